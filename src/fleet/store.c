#include "fleet/store.h"

#include <stdlib.h>
#include <string.h>

#include "base/json.h"
#include "base/timestamp.h"
#include "fleet/events.h"
#include "fleet/routes.h"

/* We take a replica of the list to be at most this far behind. */
#define LONGEST_LAG (120 * SECOND)
#define MOST_GONE 1000
/* As a tombstone's .run: the sandbox does not exist. */
#define EVERY_RUN INT64_MAX

struct tombstone {
	struct lru_item item;
	int64_t run;	  /* the startedAt, in microseconds, up to which rows are out of date */
	nanos asked;	  /* when the request that showed it went out */
	bool seen_to_end; /* as opposed to an ID that may be yet to come */
};

/* The changes of one commit. */
struct batch {
	VECTOR(struct edit) kept, shown;
	struct buffer events;
	struct timespec time;
};

void findings_add(struct findings *findings, struct sandbox *sandbox, enum presence presence,
		  nanos asked)
{
	VECTOR_PUSH(findings, ((struct finding){ sandbox_ref(sandbox), presence, asked }));
}

void findings_clear(struct findings *findings)
{
	for (size_t i = 0; i < findings->count; i++)
		sandbox_unref(findings->items[i].sandbox);
	free(findings->items);
	*findings = (struct findings){ 0 };
}

void store_note_template(struct store *store, const cJSON *object)
{
	const char *id = json_get_string(object, "templateID");

	if (id && !filter_names_template(store->filter, id))
		lru_use(&store->template_ids, NULL, id, sizeof(struct lru_item));
}

bool store_admits_template(const struct store *store, const char *template_id)
{
	if (!store->filter->templates.count || filter_names_template(store->filter, template_id))
		return true;
	return template_id && lru_find(&store->template_ids, NULL, template_id);
}

size_t store_templates_known(const struct store *store)
{
	return store->template_ids.by_key.count;
}

/* It also notes the template of a row that passes by its alias. */
static bool admits_row(struct store *store, const cJSON *row)
{
	const struct filter *filter = store->filter;

	if (!filter_admits_metadata(filter, json_get(row, "metadata")))
		return false;
	if (!filter_names_template(filter, json_get_string(row, "alias")))
		return !filter->templates.count ||
		       filter_names_template(filter, json_get_string(row, "templateID"));
	store_note_template(store, row);
	return true;
}

static bool is_in(enum states states, const struct sandbox *sandbox)
{
	return states == STATES_ALL ||
	       (states == STATES_RUNNING ? sandbox->running : sandbox->paused);
}

void store_init(struct store *store, const struct filter *filter)
{
	*store = (struct store){
		.filter = filter,
		.states = filter->states,
		.kept = listing_new_empty(),
		.shown = listing_new_empty(),
		.gone = listing_new_empty(),
		.recalled = listing_new_empty(),
		.events = content_new(&(struct buffer){ 0 }),
	};
	lru_init(&store->tombstones, SIZE_MAX, NULL);
	lru_init(&store->template_ids, SIZE_MAX, NULL);
}

void store_destroy(struct store *store)
{
	lru_destroy(&store->tombstones);
	lru_destroy(&store->template_ids);
	listing_unref(store->kept);
	listing_unref(store->shown);
	listing_unref(store->gone);
	listing_unref(store->recalled);
	content_unref(store->events);
}

static struct tombstone *add_tombstone(struct store *store, const char *id, int64_t run,
				       nanos asked)
{
	struct lru *all = &store->tombstones;
	struct tombstone *tombstone = lru_use(all, NULL, id, sizeof(*tombstone));

	if (all->by_key.count > MOST_TOMBSTONES)
		lru_drop(all, TAILQ_LAST(&all->by_use, lru_items));
	tombstone->run = run;
	tombstone->asked = MAX(tombstone->asked, asked);
	return tombstone;
}

bool store_outdates(const struct store *store, const struct finding *finding)
{
	const struct sandbox *kept = listing_find(store->kept, finding->sandbox->id);
	const struct tombstone *tombstone =
		kept ? NULL : lru_find(&store->tombstones, NULL, finding->sandbox->id);

	return finding->asked < (kept ? kept->seen : tombstone ? tombstone->asked : LONG_AGO);
}

bool store_refutes(const struct store *store, const struct finding *finding)
{
	const struct sandbox *row = finding->sandbox;
	const struct tombstone *tombstone = lru_find(&store->tombstones, NULL, row->id);

	if (finding->presence != IS_PRESENT || !tombstone ||
	    sandbox_start_micros(row) > tombstone->run ||
	    finding->asked - tombstone->asked > LONGEST_LAG)
		return false;
	const struct sandbox *kept = listing_find(store->kept, row->id);

	return !kept || !sandbox_same_phase(kept, row);
}

bool store_knows_gone(const struct store *store, const char *id, nanos now)
{
	const struct tombstone *tombstone = lru_find(&store->tombstones, NULL, id);

	return tombstone && tombstone->seen_to_end && now - tombstone->asked <= LONGEST_LAG &&
	       !listing_find(store->kept, id);
}

enum presence store_unlisted(const struct store *store)
{
	return store->states == STATES_ALL && !store->lacks_paused ? IS_GONE : HAS_LEFT;
}

static void remove_from(struct listing **listing, const char *id)
{
	if (listing_find(*listing, id))
		listing_edit(listing, &(struct edit){ .id = id }, 1);
}

/* Adds to *@listing the successor of @last that ended at @time, and drops the oldest if need be.
 * They are ordered by .seen, because @time may be in the past. */
static void add_ended(struct listing **listing, const struct sandbox *last, struct timespec time)
{
	cJSON *row = sandbox_parse_row(last);

	json_set(row, "state", cJSON_CreateString("gone"));
	struct sandbox *ended = sandbox_new(row), *oldest = ended;

	sandbox_inherit(ended, last, time);
	ended->seen = clock_now();
	listing_edit(listing, &(struct edit){ ended->id, ended }, 1);
	for (size_t i = 0; i < (*listing)->count; i++)
		if ((*listing)->sandboxes[i]->seen < oldest->seen)
			oldest = (*listing)->sandboxes[i];
	if ((*listing)->count > MOST_GONE)
		remove_from(listing, oldest->id);
	sandbox_unref(ended);
	cJSON_Delete(row);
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
	struct sandbox *sandbox = listing_find(store->gone, id);

	return sandbox ? sandbox : listing_find(store->recalled, id);
}

static bool is_step_back(const struct sandbox *old, const struct sandbox *new)
{
	if (sandbox_start_micros(new) != sandbox_start_micros(old))
		return sandbox_start_micros(new) < sandbox_start_micros(old);
	return new->paused != old->paused ||
	       (!new->paused &&timestamp_to_micros(new->ends) < timestamp_to_micros(old->ends));
}

static bool is_progress(const struct store *store, const struct finding *finding)
{
	const struct sandbox *kept = listing_find(store->kept, finding->sandbox->id);

	return finding->presence == IS_PRESENT && !store_refutes(store, finding) &&
	       !(kept && (kept->withdrawn || is_step_back(kept, finding->sandbox)));
}

/* Puts the version that @finding has, or none, in the place of @old, which may be NULL. */
static void replace(struct store *store, struct sandbox *old, const struct finding *finding,
		    struct batch *batch)
{
	struct sandbox *found = finding->sandbox;
	const char *id = found->id;
	bool present = finding->presence == IS_PRESENT;
	struct sandbox *before = old && is_in(store->filter->states, old) ? old : NULL;
	struct sandbox *after = present && is_in(store->filter->states, found) ? found : NULL;

	if (finding->presence == IS_GONE) {
		add_tombstone(store, id, EVERY_RUN, finding->asked)->seen_to_end = true;
		add_ended(&store->gone, old, batch->time);
	} else if (old && (!present || is_step_back(old, found))) {
		add_tombstone(store, id, sandbox_start_micros(old), finding->asked);
	}
	if (present) {
		found->seen = finding->asked;
		found->withdrawn = false;
	}
	if (!old) {
		remove_from(&store->gone, id);
		remove_from(&store->recalled, id);
	} else if (present && found != old) {
		sandbox_inherit(found, old, batch->time);
	}
	VECTOR_PUSH(&batch->kept, ((struct edit){ id, present ? found : NULL }));
	if (before || after)
		VECTOR_PUSH(&batch->shown, ((struct edit){ id, after }));
	if (store->loaded)
		events_describe(&batch->events, batch->time, before, after,
				finding->presence != IS_GONE);
}

static void apply(struct store *store, const struct finding *finding, struct batch *batch)
{
	struct sandbox *old = listing_find(store->kept, finding->sandbox->id);

	if (old && finding->presence == IS_WITHDRAWN) {
		if (!old->withdrawn)
			VECTOR_PUSH(&batch->shown, ((struct edit){ .id = old->id }));
		old->withdrawn = true;
		old->seen = finding->asked;
	} else if (old && finding->presence == IS_PRESENT && !old->withdrawn &&
		   strcmp(old->row, finding->sandbox->row) == 0) {
		old->seen = finding->asked;
	} else if (old || finding->presence == IS_PRESENT) {
		replace(store, old, finding, batch);
	}
}

/* Of one sandbox's findings, the one that counts goes last. Pages that were asked for together have
 * no order in time, so among those a row beats an absence, and the later run wins. */
static int compare_findings(const void *a, const void *b)
{
	const struct finding *left = a, *right = b;
	int order = strcmp(left->sandbox->id, right->sandbox->id);

	if (order || left->asked != right->asked)
		return order ? order : COMPARE(left->asked, right->asked);
	if (left->presence != right->presence)
		return COMPARE(left->presence, right->presence);
	return COMPARE(sandbox_start_micros(left->sandbox), sandbox_start_micros(right->sandbox));
}

static void commit(struct store *store, struct findings *findings, bool only_progress)
{
	struct batch batch = { .time = timestamp_now() };
	struct findings suspects = { 0 };

	if (store->gap_due && store->loaded)
		events_describe_gap(&batch.events, batch.time);
	store->gap_due = false;
	VECTOR_SORT(findings, compare_findings);
	for (size_t i = 0; i < findings->count; i++) {
		const struct finding *finding = &findings->items[i];
		bool superseded = i + 1 < findings->count &&
				  strcmp(finding->sandbox->id, finding[1].sandbox->id) == 0;

		if (superseded || store_outdates(store, finding))
			continue;
		if (only_progress && !is_progress(store, finding))
			findings_add(&suspects, finding->sandbox, finding->presence,
				     finding->asked);
		else
			apply(store, finding, &batch);
	}
	listing_edit(&store->shown, batch.shown.items, batch.shown.count);
	listing_edit(&store->kept, batch.kept.items, batch.kept.count);
	events_append(store->events, &batch.events);
	buffer_free(&batch.events);
	free(batch.shown.items);
	free(batch.kept.items);
	findings_clear(findings);
	*findings = suspects;
}

void store_commit(struct store *store, struct findings *findings)
{
	commit(store, findings, false);
}

void store_commit_progress(struct store *store, struct findings *findings)
{
	commit(store, findings, true);
}

static void commit_one(struct store *store, struct sandbox *sandbox, enum presence presence,
		       nanos asked)
{
	struct findings findings = { 0 };

	findings_add(&findings, sandbox, presence, asked);
	store_commit(store, &findings);
}

void store_commit_absence(struct store *store, const char *id, enum presence presence, nanos asked)
{
	struct sandbox *kept = listing_find(store->kept, id);

	if (kept)
		commit_one(store, kept, presence, asked);
	else if (presence == IS_GONE)
		add_tombstone(store, id, EVERY_RUN, asked);
}

/* Most rows of a refresh are what we have. They only renew its age, and so take no memory. */
void store_read_row(struct store *store, cJSON *row, nanos asked, struct findings *findings)
{
	if (!admits_row(store, row))
		return;
	struct sandbox *listed = sandbox_new(row), *kept = listing_find(store->kept, listed->id);

	if (kept && listed->paused)
		kept->has_snapshot = true;
	if (kept && !kept->withdrawn && strcmp(kept->row, listed->row) == 0)
		kept->seen = MAX(kept->seen, asked);
	else if (is_in(store->states, listed))
		findings_add(findings, listed, IS_PRESENT, asked);
	sandbox_unref(listed);
}

/* A detail lacks some of a row's fields, so only those that can change are laid over @base. */
static cJSON *overlay(const struct sandbox *base, cJSON *detail)
{
	static const char *const changeable[] = { "state", "startedAt", "endAt", "alias" };
	cJSON *row = sandbox_parse_row(base);

	for (size_t i = 0; i < COUNT_OF(changeable); i++) {
		cJSON *value = json_get(detail, changeable[i]);

		if (!json_is_blank(value))
			json_set(row, changeable[i], cJSON_DetachItemViaPointer(detail, value));
	}
	return row;
}

void store_commit_detail(struct store *store, cJSON *detail, struct sandbox *listed, nanos asked)
{
	const struct sandbox *kept = listing_find(store->kept, sandbox_id_in(detail));

	redact_detail_to_row(detail);
	cJSON *merged = kept ? overlay(kept, detail) : NULL, *row = merged ? merged : detail;
	struct sandbox *told = sandbox_new(row);

	/* A paused one that the server cannot list would be missing again at the next refresh. */
	if (!admits_row(store, row) || !is_in(store->states, told) ||
	    (told->paused && store->lacks_paused))
		commit_one(store, told, HAS_LEFT, asked);
	else
		commit_one(store, listed && sandbox_same_phase(listed, told) ? listed : told,
			   IS_PRESENT, asked);
	sandbox_unref(told);
	cJSON_Delete(merged);
}
