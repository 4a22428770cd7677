#include "cache/survey.h"

#include <errno.h>
#include <stdlib.h>

#include "base/timestamp.h"

/* A sandbox is listed a little after its startedAt. One that is later still is running, and so is
 * found by the next refresh. */
#define HEAD_MARGIN_MICROS 2000000
/* Up to here, one page after another is as quick as splitting, and costs less. */
#define FEW_PAGES 5
#define FEW_SUSPECTS 16
/* A snapshot can outlast both walks, so this many unexplained stops are still asked for each. */
#define MOST_QUESTIONS_OWED 64
#define QUESTIONS_AT_ONCE 8

enum stage {
	FIRST_WALK,
	HEAD_WALK,
	SECOND_WALK,
};

struct question {
	struct survey *survey;
	struct sandbox *suspect;
	struct request *request;
};

struct survey {
	struct survey_plan plan;
	struct survey_result result;
	struct sightings sightings;
	enum stage stage;
	struct walk *walk;

	struct suspects suspects;
	struct question questions[QUESTIONS_AT_ONCE];
	size_t unanswered;
	size_t owed; /* questions to ask; after those, we stop at a round that overturns nothing */
	bool overturned; /* by an answer in the current round of questions */
};

void survey_cancel(struct survey *survey)
{
	if (!survey)
		return;
	walk_cancel(survey->walk);
	for (size_t i = 0; i < QUESTIONS_AT_ONCE; i++) {
		client_cancel(survey->questions[i].request);
		sandbox_unref(survey->questions[i].suspect);
	}
	suspects_clear(&survey->suspects);
	sightings_destroy(&survey->sightings);
	free(survey);
}

static void finish(struct survey *survey, const struct fault *fault, nanos now)
{
	survey->result.fault = fault;
	survey->result.sightings = &survey->sightings;
	survey->plan.on_end(survey->plan.context, &survey->result, now);
	survey_cancel(survey);
}

static bool is_background(const struct survey *survey)
{
	return survey->plan.scope == SCOPE_SETTLED;
}

static void question_suspects(struct survey *survey, nanos now);

static void on_answer(void *context, struct reply *reply, nanos now)
{
	struct question *question = context;
	struct survey *survey = question->survey;
	int code = reply->fault.code;

	question->request = NULL;
	if (code && code != ENOENT && code != EOPNOTSUPP) {
		finish(survey, &reply->fault, now);
		return;
	}
	survey->overturned |= sightings_add_detail(&survey->sightings, question->suspect, reply,
						   survey->plan.server->api == API_V1);
	sandbox_unref(question->suspect);
	question->suspect = NULL;
	if (--survey->unanswered)
		return;
	if (!survey->owed && !survey->overturned)
		finish(survey, NULL, now);
	else
		question_suspects(survey, now);
}

static void question_suspects(struct survey *survey, nanos now)
{
	struct suspects *suspects = &survey->suspects;

	/* The store may have changed while we asked. */
	if (!suspects->count)
		sightings_find_suspects(&survey->sightings, suspects);
	if (!suspects->count) {
		finish(survey, NULL, now);
		return;
	}
	survey->overturned = false;
	while (suspects->count && survey->unanswered < QUESTIONS_AT_ONCE) {
		struct question *question = &survey->questions[survey->unanswered++];
		struct handler handler = { on_answer, question, is_background(survey) };

		survey->owed -= survey->owed > 0;
		question->survey = survey;
		question->suspect = suspects->items[--suspects->count];
		question->request =
			routes_detail(survey->plan.client, question->suspect->id, handler, now);
	}
}

static void on_row(void *context, cJSON *row, nanos asked)
{
	struct survey *survey = context;

	survey->result.rows += survey->stage == FIRST_WALK;
	sightings_add_row(&survey->sightings, row, asked);
}

static void on_walk_end(void *context, const struct walk_result *result, nanos now);

static void walk(struct survey *survey, enum stage stage, enum states states, int64_t since,
		 size_t expected_pages, nanos now)
{
	const struct survey_plan *plan = &survey->plan;
	struct walk_plan walk_plan = {
		.client = plan->client,
		.server = plan->server,
		.filter = plan->store->filter,
		.states = states,
		.since = since,
		.pages_in_a_row = expected_pages <= FEW_PAGES ? FEW_PAGES : 1,
		.width = plan->width,
		.background = is_background(survey),
		.context = survey,
		.on_row = on_row,
		.on_end = on_walk_end,
	};

	survey->stage = stage;
	survey->walk = walk_start(&walk_plan, now);
}

static size_t pages_for(size_t rows)
{
	return (rows + ROWS_PER_PAGE - 1) / ROWS_PER_PAGE;
}

/* A guess at the pages that the server has from @since on, of which we may keep only a part. */
static size_t pages_since(const struct survey *survey, int64_t since)
{
	const struct listing *kept = survey->plan.store->kept;
	uint64_t rows = 0;

	for (size_t i = 0; i < kept->count; i++)
		rows += sandbox_start_micros(kept->sandboxes[i]) >= since;
	if (kept->count && survey->plan.fleet_size > kept->count)
		rows = rows * survey->plan.fleet_size / kept->count;
	return pages_for((size_t)rows);
}

/* Counts those that were running with time left, and moves them to where the questions begin. */
static size_t put_unexplained_last(struct suspects *suspects)
{
	time_t now = timestamp_now().tv_sec;
	size_t boundary = suspects->count;

	for (size_t i = suspects->count; i-- > 0;) {
		struct sandbox *suspect = suspects->items[i];

		if (!suspect->paused && suspect->ends.tv_sec > now) {
			suspects->items[i] = suspects->items[--boundary];
			suspects->items[boundary] = suspect;
		}
	}
	return suspects->count - boundary;
}

/* One reply is not proof. The second opinion is by ID or by another walk, whichever costs less. */
static void confirm(struct survey *survey, nanos now)
{
	const struct suspects *suspects = &survey->suspects;
	int64_t oldest = INT64_MAX;

	sightings_find_suspects(&survey->sightings, &survey->suspects);
	for (size_t i = 0; i < suspects->count; i++)
		oldest = MIN(oldest, sandbox_start_micros(suspects->items[i]));
	size_t pages = suspects->count > FEW_SUSPECTS ? pages_since(survey, oldest) : SIZE_MAX;

	if (!suspects->count) {
		finish(survey, NULL, now);
	} else if (suspects->count > pages && survey->stage != SECOND_WALK) {
		walk(survey, SECOND_WALK, survey->plan.store->states, oldest, pages, now);
	} else {
		survey->owed = SIZE_MAX;
		if (survey->stage == SECOND_WALK && suspects->count > FEW_SUSPECTS) {
			size_t unexplained = put_unexplained_last(&survey->suspects);

			survey->owed = unexplained <= MOST_QUESTIONS_OWED ? unexplained : 0;
		}
		question_suspects(survey, now);
	}
}

static void on_walk_end(void *context, const struct walk_result *result, nanos now)
{
	struct survey *survey = context;
	const struct survey_plan *plan = &survey->plan;
	bool active = plan->scope == SCOPE_ACTIVE;

	survey->walk = NULL;
	survey->result.pages += result->pages;
	survey->sightings.partial =
		plan->store->states != STATES_ALL || plan->server->api == API_V1;
	if (survey->stage == FIRST_WALK)
		survey->result.skipped = result->skipped;
	if (survey->stage != SECOND_WALK)
		survey->result.newest = result->newest;

	if (result->fault) {
		finish(survey, result->fault, now);
	} else if (survey->stage == FIRST_WALK && (active || result->pages > 1)) {
		int64_t head = active ? plan->head : result->newest;

		walk(survey, HEAD_WALK, plan->store->states,
		     head == ANY_TIME ? ANY_TIME : head - HEAD_MARGIN_MICROS, 1, now);
	} else {
		confirm(survey, now);
	}
}

static size_t count_active(const struct listing *listing)
{
	size_t count = 0;

	for (size_t i = 0; i < listing->count; i++)
		count += !listing->sandboxes[i]->paused;
	return count;
}

struct survey *survey_start(const struct survey_plan *plan, nanos now)
{
	struct survey *survey = xzalloc(sizeof(*survey));
	struct store *store = plan->store;

	survey->plan = *plan;
	survey->sightings =
		(struct sightings){ .store = store, .scope = plan->scope, .started = now };
	if (plan->scope == SCOPE_ACTIVE)
		walk(survey, FIRST_WALK, STATES_RUNNING, ANY_TIME,
		     pages_for(count_active(store->kept)), now);
	else
		walk(survey, FIRST_WALK, store->states, ANY_TIME,
		     store->loaded ? pages_for(plan->fleet_size) : SIZE_MAX, now);
	return survey;
}
