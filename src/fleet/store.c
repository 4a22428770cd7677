#include "fleet/store.h"

#include <assert.h>
#include <stdlib.h>
#include <string.h>

#include "base/json.h"
#include "base/log.h"
#include "base/timestamp.h"
#include "fleet/events.h"
#include "fleet/routes.h"

/* Each of .gone and .recalled holds at most this many. */
#define MOST_ENDED 1000

/* The changes of one commit, which readers see all at once. The edits are in the order of IDs. */
struct batch {
	VECTOR(struct edit) kept, shown;
	struct buffer events;
	struct timespec time;
};

void store_init(struct store *store, const struct filter *filter)
{
	struct buffer no_events = { 0 };

	*store = (struct store){
		.filter = filter,
		.states = filter->states,
		.kept = listing_new_empty(),
		.shown = listing_new_empty(),
		.gone = listing_new_empty(),
		.recalled = listing_new_empty(),
		.events = content_new(&no_events),
		.templates = { .filter = filter },
	};
}

void store_destroy(struct store *store)
{
	cutoffs_destroy(&store->cutoffs);
	template_filter_destroy(&store->templates);
	listing_unref(store->kept);
	listing_unref(store->shown);
	listing_unref(store->gone);
	listing_unref(store->recalled);
	content_unref(store->events);
}

bool store_admits_template(const struct store *store, const char *template_id)
{
	return template_filter_admits(&store->templates, template_id);
}

size_t store_templates_known(const struct store *store)
{
	return string_map_count(&store->templates.ids);
}

/* Even a row that the metadata filter hides can tell what an alias stands for. */
static bool admits_row(struct store *store, const cJSON *row)
{
	template_filter_learn(&store->templates, row, store->loaded);
	if (!filter_admits_metadata(store->filter, json_get(row, "metadata")))
		return false;
	return template_filter_admits_row(&store->templates, row);
}

static bool is_in(enum states states, const struct sandbox *sandbox)
{
	if (states == STATES_RUNNING)
		return sandbox->running;
	if (states == STATES_PAUSED)
		return sandbox->paused;
	return true;
}

bool store_has_newer(const struct store *store, const struct report *report)
{
	const char *id = report->sandbox->id;
	const struct sandbox *kept = listing_find(store->kept, id);
	nanos latest = kept ? kept->seen : cutoffs_time(&store->cutoffs, id);

	return report->asked < latest;
}

bool store_is_past(const struct store *store, const struct report *report)
{
	const struct sandbox *row = report->sandbox;

	if (report->presence != IS_PRESENT || !cutoffs_cover(&store->cutoffs, row, report->asked))
		return false;

	const struct sandbox *kept = listing_find(store->kept, row->id);

	return !kept || !sandbox_same_phase(kept, row);
}

bool store_knows_gone(const struct store *store, const char *id, nanos now)
{
	return cutoffs_say_gone(&store->cutoffs, id, now) && !listing_find(store->kept, id);
}

enum presence store_presence_if_unlisted(const struct store *store)
{
	bool reads_both_states = store->states == STATES_ALL && !store->lacks_paused;

	return reads_both_states ? IS_GONE : HAS_LEFT;
}

/* @listing is not empty. */
static const struct sandbox *least_recently_seen(const struct listing *listing)
{
	const struct sandbox *oldest = listing->sandboxes[0];

	for (size_t i = 1; i < listing->count; i++)
		if (listing->sandboxes[i]->seen < oldest->seen)
			oldest = listing->sandboxes[i];
	return oldest;
}

/* Adds to *@listing the successor of @last that ended at @time. If that makes too many, the one
 * that was added first is dropped. */
static void add_ended(struct listing **listing, const struct sandbox *last, struct timespec time)
{
	struct sandbox *ended = sandbox_new_ended(last, time);

	ended->seen = clock_now();
	listing_put(listing, ended);
	sandbox_unref(ended);
	if ((*listing)->count > MOST_ENDED)
		listing_remove(listing, least_recently_seen(*listing)->id);
}

void store_recall(struct store *store, const char *id, struct timespec time)
{
	cJSON *row = cJSON_CreateObject();

	json_set(row, "sandboxID", cJSON_CreateString(id));

	struct sandbox *last = sandbox_new(row);

	last->started = time;
	add_ended(&store->recalled, last, time);
	sandbox_unref(last);
	cJSON_Delete(row);
}

struct sandbox *store_find_ended(const struct store *store, const char *id)
{
	struct sandbox *gone = listing_find(store->gone, id);

	return gone ? gone : listing_find(store->recalled, id);
}

/* Returns @version, which may be NULL, or NULL if the state filter hides it. */
static struct sandbox *if_visible(const struct store *store, struct sandbox *version)
{
	return version && is_in(store->filter->states, version) ? version : NULL;
}

/* Has the batch put @found in the place of @old, and write the events. Either may be NULL. */
static void add_change(struct store *store, struct sandbox *old, struct sandbox *found,
		       enum presence presence, struct batch *batch)
{
	const char *id = found ? found->id : old->id;
	struct edit kept = { .id = id, .sandbox = found };
	struct edit shown = { .id = id, .sandbox = if_visible(store, found) };
	const struct sandbox *before = if_visible(store, old);

	VECTOR_PUSH(&batch->kept, kept);
	if (old && old->paused)
		store->paused_count--;
	if (found && found->paused)
		store->paused_count++;
	if (!before && !shown.sandbox)
		return;
	VECTOR_PUSH(&batch->shown, shown);
	if (found && !shown.sandbox)
		log_debug("sandbox %s has left the mount: the state filter now hides it", id);
	if (store->loaded)
		events_describe(&batch->events, batch->time, before, shown.sandbox,
				presence != IS_GONE);
}

/* @old is NULL for a new sandbox. */
static void apply_present(struct store *store, struct sandbox *old, const struct report *report,
			  struct batch *batch)
{
	struct sandbox *found = report->sandbox;

	if (old && sandbox_is_confirmed_by(old, found)) {
		old->seen = report->asked;
		return;
	}
	if (old && old->hidden)
		log_debug("sandbox %s is back in the mount: %s", old->id, report->reason);
	if (old && sandbox_is_step_back(old, found))
		cutoffs_add_run(&store->cutoffs, old, report->asked);
	if (old && old != found)
		sandbox_inherit(found, old, batch->time);
	if (!old) {
		listing_remove(&store->gone, found->id);
		listing_remove(&store->recalled, found->id);
	}
	found->seen = report->asked;
	found->hidden = false;
	add_change(store, old, found, IS_PRESENT, batch);
}

/* There is no event yet, because the sandbox may come back as it was. */
static void apply_missing(struct sandbox *old, const struct report *report, struct batch *batch)
{
	struct edit removal = { .id = old->id };

	old->seen = report->asked;
	if (old->hidden)
		return;
	log_debug("sandbox %s is out of sight until a check tells more: %s", old->id,
		  report->reason);
	old->hidden = true;
	VECTOR_PUSH(&batch->shown, removal);
}

static void apply_left(struct store *store, struct sandbox *old, const struct report *report,
		       struct batch *batch)
{
	log_debug("sandbox %s has left the mount, but may exist: %s", old->id, report->reason);
	cutoffs_add_run(&store->cutoffs, old, report->asked);
	add_change(store, old, NULL, HAS_LEFT, batch);
}

static void apply_gone(struct store *store, struct sandbox *old, const struct report *report,
		       struct batch *batch)
{
	log_debug("sandbox %s is gone: %s", old->id, report->reason);
	cutoffs_add_gone(&store->cutoffs, old->id, report->asked);
	add_ended(&store->gone, old, batch->time);
	add_change(store, old, NULL, IS_GONE, batch);
}

static void apply(struct store *store, const struct report *report, struct batch *batch)
{
	struct sandbox *old = listing_find(store->kept, report->sandbox->id);

	if (!old && report->presence != IS_PRESENT)
		return;
	switch (report->presence) {
	case IS_PRESENT:
		apply_present(store, old, report, batch);
		break;
	case IS_MISSING:
		apply_missing(old, report, batch);
		break;
	case HAS_LEFT:
		apply_left(store, old, report, batch);
		break;
	case IS_GONE:
		apply_gone(store, old, report, batch);
		break;
	}
}

static bool is_step_forward(const struct store *store, const struct report *report)
{
	const struct sandbox *kept = listing_find(store->kept, report->sandbox->id);

	if (report->presence != IS_PRESENT || store_is_past(store, report))
		return false;
	if (!kept)
		return true;
	return !kept->hidden && !sandbox_is_step_back(kept, report->sandbox);
}

static struct batch begin_batch(struct store *store)
{
	struct batch batch = { .time = timestamp_now() };

	if (store->gap_due && store->loaded)
		events_describe_gap(&batch.events, batch.time);
	store->gap_due = false;
	return batch;
}

/* The IDs of the edits may belong to sandboxes that only .kept holds, so that goes last. */
static void end_batch(struct store *store, struct batch *batch)
{
	listing_edit(&store->shown, batch->shown.items, batch->shown.count);
	listing_edit(&store->kept, batch->kept.items, batch->kept.count);
	events_append(store->events, &batch->events);
	buffer_free(&batch->events);
	free(batch->shown.items);
	free(batch->kept.items);
}

/* Applies and empties @reports. If @unconfirmed is not NULL, all but the steps forward go there. */
static void commit(struct store *store, struct reports *reports, struct reports *unconfirmed)
{
	struct batch batch = begin_batch(store);

	reports_keep_latest(reports);
	for (size_t i = 0; i < reports->count; i++) {
		const struct report *report = &reports->items[i];

		if (store_has_newer(store, report))
			continue;
		if (unconfirmed && !is_step_forward(store, report))
			reports_add(unconfirmed, report);
		else
			apply(store, report, &batch);
	}
	end_batch(store, &batch);
	reports_clear(reports);
}

void store_commit(struct store *store, struct reports *reports)
{
	commit(store, reports, NULL);
}

void store_commit_progress(struct store *store, struct reports *reports)
{
	struct reports unconfirmed = { 0 };

	commit(store, reports, &unconfirmed);
	*reports = unconfirmed;
}

static void commit_one(struct store *store, const struct report *report)
{
	struct reports reports = { 0 };

	reports_add(&reports, report);
	store_commit(store, &reports);
}

void store_commit_absence(struct store *store, const char *id, enum presence presence, nanos asked,
			  const char *reason)
{
	struct report report = {
		.sandbox = listing_find(store->kept, id),
		.presence = presence,
		.asked = asked,
		.reason = reason,
	};

	assert(presence != IS_PRESENT);
	if (report.sandbox)
		commit_one(store, &report);
	else if (presence == IS_GONE)
		cutoffs_add_unknown(&store->cutoffs, id, asked);
}

/* Most rows of a refresh are what we have. They only renew its age, and so take no memory. */
void store_read_row(struct store *store, cJSON *row, nanos asked, struct reports *reports)
{
	if (!admits_row(store, row))
		return;

	struct sandbox *listed = sandbox_new(row);
	struct sandbox *kept = listing_find(store->kept, listed->id);
	struct report report = {
		.sandbox = listed,
		.presence = IS_PRESENT,
		.asked = asked,
		.reason = "the list has it",
	};

	/* A running sandbox that is listed as paused has a snapshot, if the server itself
	 * says so. */
	if (kept && listed->paused && !store->infers_states)
		kept->has_snapshot = true;
	if (kept && sandbox_is_confirmed_by(kept, listed))
		kept->seen = MAX(kept->seen, asked);
	else if (is_in(store->states, listed))
		reports_add(reports, &report);
	sandbox_unref(listed);
}

/* Returns the row that @detail stands for, which the caller deletes. A detail lacks some of a row's
 * fields, so if we have a row, only the fields that can change are taken from the detail. */
static cJSON *row_for_detail(const struct sandbox *known, cJSON *detail)
{
	static const char *const changeable[] = { "state", "startedAt", "endAt", "alias" };

	redact_detail_to_row(detail);
	if (!known)
		return cJSON_Duplicate(detail, true);

	cJSON *row = sandbox_parse_row(known);

	for (size_t i = 0; i < COUNT_OF(changeable); i++) {
		cJSON *value = json_get(detail, changeable[i]);

		if (!json_is_blank(value))
			json_set(row, changeable[i], cJSON_DetachItemViaPointer(detail, value));
	}
	return row;
}

/* Returns why the mount does not follow @sandbox, whose row is @row, or NULL if it does. */
static const char *why_not_followed(struct store *store, const struct sandbox *sandbox,
				    const cJSON *row)
{
	if (!admits_row(store, row) || !is_in(store->states, sandbox))
		return "its detail does not pass the filters";
	if (sandbox->paused && store->lacks_paused)
		return "it is paused, and the server lists only the running";
	return NULL;
}

void store_commit_detail(struct store *store, cJSON *detail, struct sandbox *listed, nanos asked)
{
	/* A detail without a state confirms only that the sandbox exists. */
	if (store->infers_states && listed && json_is_blank(json_get(detail, "state")))
		json_set(detail, "state", cJSON_CreateString(listed->state));

	const struct sandbox *kept = listing_find(store->kept, sandbox_id_in(detail));
	cJSON *row = row_for_detail(kept, detail);
	struct sandbox *told = sandbox_new(row);
	const char *objection = why_not_followed(store, told, row);
	struct report report = {
		.sandbox = told,
		.presence = IS_PRESENT,
		.asked = asked,
		.reason = "the detail route has it",
	};

	if (objection) {
		report.presence = HAS_LEFT;
		report.reason = objection;
	} else if (listed && sandbox_same_phase(listed, told)) {
		report.sandbox = listed;
	}
	commit_one(store, &report);
	sandbox_unref(told);
	cJSON_Delete(row);
}
