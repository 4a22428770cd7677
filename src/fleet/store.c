#include "fleet/store.h"

#include <stdlib.h>
#include <string.h>

#include "base/json.h"
#include "base/timestamp.h"
#include "fleet/events.h"
#include "fleet/filter.h"
#include "fleet/routes.h"

/* A finding that changes the listing. */
struct change {
	char prefix[8]; /* of the ID, so that sorting does not chase pointers */
	const struct finding *finding;
};

void store_init(struct store *store, const struct filter *filter)
{
	*store = (struct store){
		.filter = filter,
		.states = filter->states,
		.kept = listing_new_empty(),
		.shown = listing_new_empty(),
		.events = content_new(&(struct buffer){ 0 }),
	};
}

void store_destroy(struct store *store)
{
	tombstones_destroy(&store->tombstones);
	listing_unref(store->kept);
	listing_unref(store->shown);
	content_unref(store->events);
}

struct sandbox *store_read_row(const struct store *store, cJSON *row)
{
	if (!filter_admits_row(store->filter, row))
		return NULL;
	struct sandbox *sandbox = sandbox_new(row);
	struct sandbox *kept = listing_find(store->kept, sandbox->id);
	bool same = kept && strcmp(kept->row, sandbox->row) == 0;

	if (!same && filter_admits_state(store->states, sandbox))
		return sandbox;
	sandbox_unref(sandbox);
	return same ? sandbox_ref(kept) : NULL;
}

struct sandbox *store_read_detail(const struct store *store, cJSON *detail,
				  const struct sandbox *base)
{
	static const char *const changeable[] = { "state", "startedAt", "endAt", "alias" };

	redact_detail_to_row(detail);
	if (!base)
		return store_read_row(store, detail);
	cJSON *row = sandbox_parse_row(base);

	for (size_t i = 0; i < COUNT_OF(changeable); i++) {
		cJSON *value = json_get(detail, changeable[i]);

		if (!json_is_blank(value))
			json_set(row, changeable[i], cJSON_DetachItemViaPointer(detail, value));
	}
	struct sandbox *sandbox = store_read_row(store, row);

	cJSON_Delete(row);
	return sandbox;
}

static bool is_step_forward(const struct sandbox *old, const struct sandbox *new)
{
	if (sandbox_start_micros(new) != sandbox_start_micros(old))
		return sandbox_start_micros(new) > sandbox_start_micros(old);
	return new->paused == old->paused &&
	       (new->paused || timestamp_to_micros(new->ends) >= timestamp_to_micros(old->ends));
}

/* When the latest request that told of @id went out. @kept is its version in the store, or NULL. */
static nanos last_asked(const struct store *store, const struct sandbox *kept, const char *id)
{
	const struct tombstone *tombstone = kept ? NULL : tombstones_find(&store->tombstones, id);

	return kept ? kept->seen : tombstone ? tombstone->asked : LONG_AGO;
}

bool store_refutes(const struct store *store, const struct sandbox *listed)
{
	const struct tombstone *tombstone = tombstones_find(&store->tombstones, listed->id);

	if (!tombstone || sandbox_start_micros(listed) > tombstone->run)
		return false;
	const struct sandbox *kept = listing_find(store->kept, listed->id);

	return !kept || !sandbox_same_phase(kept, listed);
}

bool store_doubts(const struct store *store, const struct sandbox *listed, nanos asked)
{
	const struct sandbox *kept = listing_find(store->kept, listed->id);

	if (kept == listed || asked < last_asked(store, kept, listed->id))
		return false;
	return (kept && !is_step_forward(kept, listed)) || store_refutes(store, listed);
}

bool store_knows_gone(const struct store *store, const char *id)
{
	const struct tombstone *tombstone = tombstones_find(&store->tombstones, id);

	return tombstone && tombstone->run == EVERY_RUN && !listing_find(store->kept, id);
}

/* Takes note of @finding, and tells whether the listing must change for it. */
static bool record_finding(struct store *store, const struct finding *finding, struct timespec time)
{
	struct sandbox *old = listing_find(store->kept, finding->id), *found = finding->sandbox;

	if (finding->asked < last_asked(store, old, finding->id))
		return false;
	if (!found && !finding->filtered)
		tombstones_add(&store->tombstones, finding->id, EVERY_RUN, finding->asked);
	else if (old && !(found && is_step_forward(old, found)))
		tombstones_add(&store->tombstones, finding->id, sandbox_start_micros(old),
			       finding->asked);
	if (!found)
		return old != NULL;
	if (old && (old == found || strcmp(old->row, found->row) == 0)) {
		old->seen = finding->asked;
		return false;
	}
	found->seen = finding->asked;
	if (old)
		sandbox_succeed(found, old, time);
	return true;
}

static int compare_changes(const void *a, const void *b)
{
	const struct change *left = a, *right = b;
	int order = memcmp(left->prefix, right->prefix, sizeof(left->prefix));

	return order ? order : strcmp(left->finding->id, right->finding->id);
}

/* Edits *@listing by those of the sorted @changes that pass @states. */
static void apply(struct listing **listing, const struct change *changes, size_t count,
		  enum states states)
{
	struct edit *edits = xmalloc(count * sizeof(*edits));
	struct listing *old = *listing;

	for (size_t i = 0; i < count; i++) {
		struct sandbox *sandbox = changes[i].finding->sandbox;
		bool admitted = sandbox && filter_admits_state(states, sandbox);

		edits[i] = (struct edit){ changes[i].finding->id, admitted ? sandbox : NULL };
	}
	*listing = listing_edit(old, edits, count);
	listing_unref(old);
	free(edits);
}

static void add_events(struct store *store, struct buffer *lines)
{
	if (store->loaded)
		events_append(store->events, lines);
	buffer_free(lines);
}

static void publish(struct store *store, const struct change *changes, size_t count,
		    struct timespec time)
{
	struct listing *before = listing_ref(store->shown);
	/* The IDs in the findings may point into this listing. */
	struct listing *kept_before = listing_ref(store->kept);
	struct buffer lines = { 0 };

	apply(&store->kept, changes, count, STATES_ALL);
	if (store->states == store->filter->states) {
		listing_unref(store->shown);
		store->shown = listing_ref(store->kept);
	} else {
		apply(&store->shown, changes, count, store->filter->states);
	}

	for (size_t i = 0; store->loaded && i < count; i++)
		events_describe(&lines, time, listing_find(before, changes[i].finding->id),
				listing_find(store->shown, changes[i].finding->id),
				changes[i].finding->filtered || changes[i].finding->sandbox);
	add_events(store, &lines);
	for (size_t i = 0; store->on_gone && i < count; i++)
		if (!changes[i].finding->sandbox && !changes[i].finding->filtered)
			store->on_gone(store->context,
				       listing_find(kept_before, changes[i].finding->id));
	listing_unref(kept_before);
	listing_unref(before);
}

void store_commit(struct store *store, const struct finding *findings, size_t count)
{
	VECTOR(struct change) changes = { 0 };
	struct timespec time = timestamp_now();

	for (const struct finding *finding = findings; count--; finding++) {
		struct change item = { .finding = finding };

		if (!record_finding(store, finding, time))
			continue;
		memcpy(item.prefix, finding->id, strnlen(finding->id, sizeof(item.prefix)));
		VECTOR_PUSH(&changes, item);
	}
	VECTOR_SORT(&changes, compare_changes);
	if (changes.count)
		publish(store, changes.items, changes.count, time);
	free(changes.items);
}

void store_note_gap(struct store *store)
{
	struct buffer line = { 0 };

	events_describe_gap(&line, timestamp_now());
	add_events(store, &line);
}

void store_note_loaded(struct store *store)
{
	store->loaded = true;
}

void store_keep_all_states(struct store *store)
{
	store->states = STATES_ALL;
}
