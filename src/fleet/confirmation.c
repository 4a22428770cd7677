#include "fleet/confirmation.h"

#include <errno.h>
#include <stdlib.h>

#include "fleet/routes.h"

struct question {
	struct confirmation *confirmation;
	struct sandbox *suspect;
	struct request *request;
};

struct confirmation {
	struct confirmation_plan plan;
	struct suspects suspects; /* not yet asked about; the last goes first */
	struct question round[QUESTIONS_A_ROUND];
	size_t unanswered;
	bool overturned; /* in this round */
	struct fault fault;
};

void confirmation_cancel(struct confirmation *confirmation)
{
	if (!confirmation)
		return;
	for (size_t i = 0; i < QUESTIONS_A_ROUND; i++) {
		queue_cancel(confirmation->round[i].request);
		sandbox_unref(confirmation->round[i].suspect);
	}
	suspects_clear(&confirmation->suspects);
	free(confirmation);
}

static void on_answer(void *context, struct reply *reply, nanos now);

static void ask_round(struct confirmation *confirmation, nanos now)
{
	const struct confirmation_plan *plan = &confirmation->plan;
	struct suspects *suspects = &confirmation->suspects;

	confirmation->overturned = false;
	while (suspects->count && confirmation->unanswered < QUESTIONS_A_ROUND) {
		struct question *question = &confirmation->round[confirmation->unanswered++];
		struct handler handler = { on_answer, question, .background = plan->background };

		question->confirmation = confirmation;
		question->suspect = suspects->items[--suspects->count];
		question->request = request_detail(plan->api, question->suspect->id, handler, now);
	}
}

static bool needs_another_round(struct confirmation *confirmation)
{
	if (confirmation->fault.code || (confirmation->plan.sampling && !confirmation->overturned))
		return false;
	/* The store may have changed while we asked. */
	if (!confirmation->suspects.count)
		observations_find_suspects(confirmation->plan.observations,
					   &confirmation->suspects);
	return confirmation->suspects.count > 0;
}

static void on_answer(void *context, struct reply *reply, nanos now)
{
	struct question *question = context;
	struct confirmation *confirmation = question->confirmation;
	struct confirmation_plan plan = confirmation->plan;
	int code = reply->fault.code;

	if (code && code != ENOENT)
		confirmation->fault = reply->fault;
	else if (observations_add_detail(plan.observations, question->suspect, reply))
		confirmation->overturned = true;
	sandbox_unref(question->suspect);
	*question = (struct question){ 0 };

	if (--confirmation->unanswered)
		return;
	if (needs_another_round(confirmation)) {
		ask_round(confirmation, now);
		return;
	}
	struct fault fault = confirmation->fault;

	confirmation_cancel(confirmation);
	plan.on_end(plan.context, fault.code ? &fault : NULL, now);
}

/* The sample is for those that the list would wrongly remove. So first come the sandboxes that we
 * show as running, and of those the ones with a snapshot to expire into. */
static int rank(const struct sandbox *suspect)
{
	bool shown = suspect->seen != LONG_AGO;

	return !shown ? 0 : suspect->paused ? 1 : 2 + suspect->has_snapshot;
}

/* Within a rank, the more time a sandbox had left, the likelier it is to be still there. */
static int likeliest_survivor_last(const void *a, const void *b)
{
	const struct sandbox *left = *(struct sandbox *const *)a,
			     *right = *(struct sandbox *const *)b;

	if (rank(left) != rank(right))
		return rank(left) - rank(right);
	return (left->ends.tv_sec > right->ends.tv_sec) - (left->ends.tv_sec < right->ends.tv_sec);
}

struct confirmation *confirmation_start(const struct confirmation_plan *plan,
					struct suspects *suspects, nanos now)
{
	struct confirmation *confirmation = xzalloc(sizeof(*confirmation));

	VECTOR_SORT(suspects, likeliest_survivor_last);
	confirmation->plan = *plan;
	confirmation->suspects = *suspects;
	*suspects = (struct suspects){ 0 };
	ask_round(confirmation, now);
	return confirmation;
}
