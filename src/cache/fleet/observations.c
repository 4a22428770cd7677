#include "cache/fleet/observations.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

struct observation {
	struct sandbox *sandbox; /* NULL if asked for by ID and not found */
	nanos asked;
	bool was_active; /* not paused, in any of this refresh's replies */
	bool confirmed, filtered;
	char id[];
};

static bool observation_matches(const void *observation, const void *id)
{
	return strcmp(((const struct observation *)observation)->id, id) == 0;
}

static struct observation *find(const struct observations *observations, const char *id)
{
	return map_find(&observations->by_id, hash_string(id), observation_matches, id);
}

static struct observation *find_or_add(struct observations *observations, const char *id)
{
	struct observation *observation = find(observations, id);

	if (!observation) {
		observation = xzalloc(sizeof(*observation) + strlen(id) + 1);
		memcpy(observation->id, id, strlen(id) + 1);
		map_add(&observations->by_id, hash_string(id), observation);
		VECTOR_PUSH(&observations->all, observation);
	}
	return observation;
}

/* Takes over the reference to @sandbox. */
static void record(struct observation *observation, struct sandbox *sandbox, nanos asked)
{
	sandbox_unref(observation->sandbox);
	observation->sandbox = sandbox;
	observation->asked = asked;
}

void observations_add_row(struct observations *observations, cJSON *row, nanos asked)
{
	struct sandbox *sandbox = store_read_row(observations->store, row);

	if (!sandbox)
		return;
	struct observation *observation = find_or_add(observations, sandbox->id);
	const struct sandbox *rival = observation->sandbox;

	observation->was_active |= !sandbox->paused;
	/* Pages asked for together have no order in time; then the later run is the later word. */
	if (!rival || asked > observation->asked ||
	    (asked == observation->asked &&
	     sandbox_start_micros(sandbox) >= sandbox_start_micros(rival)))
		record(observation, sandbox, asked);
	else
		sandbox_unref(sandbox);
}

/* Whether @kept should have turned up, and has not. */
static bool is_missing(const struct observations *observations, const struct sandbox *kept)
{
	return observations->scope != (kept->paused ? SCOPE_ACTIVE : SCOPE_SETTLED) &&
	       kept->seen <= observations->started && !find(observations, kept->id);
}

static bool is_in_scope(const struct observations *observations,
			const struct observation *observation)
{
	if (observations->scope != SCOPE_SETTLED || observation->confirmed)
		return true;
	const struct sandbox *kept = listing_find(observations->store->kept, observation->id);

	return observation->sandbox->paused && (!kept || kept->paused);
}

/* A sandbox in mid-snapshot is listed as its previous snapshot: paused, and perhaps older. */
static bool is_doubtful(const struct observations *observations,
			const struct observation *observation)
{
	if (observation->confirmed)
		return false;
	const struct sandbox *observed = observation->sandbox;
	const struct sandbox *kept = listing_find(observations->store->kept, observation->id);

	if (kept && kept->seen > observation->asked)
		return false;
	bool stopped = observed->paused && (observation->was_active || (kept && !kept->paused));
	bool went_back = kept && sandbox_start_micros(observed) < sandbox_start_micros(kept);

	return (stopped || went_back) && is_in_scope(observations, observation);
}

void suspects_clear(struct suspects *suspects)
{
	for (size_t i = 0; i < suspects->count; i++)
		sandbox_unref(suspects->items[i]);
	free(suspects->items);
	*suspects = (struct suspects){ 0 };
}

void observations_find_suspects(const struct observations *observations, struct suspects *suspects)
{
	const struct listing *kept = observations->store->kept;

	suspects_clear(suspects);
	for (size_t i = 0; i < kept->count; i++)
		if (is_missing(observations, kept->sandboxes[i]))
			VECTOR_PUSH(suspects, sandbox_ref(kept->sandboxes[i]));
	for (size_t i = 0; i < observations->all.count; i++) {
		const struct observation *observation = observations->all.items[i];

		if (!is_doubtful(observations, observation))
			continue;
		struct sandbox *before = listing_find(kept, observation->id);

		VECTOR_PUSH(suspects, sandbox_ref(before ? before : observation->sandbox));
	}
}

bool observations_add_detail(struct observations *observations, const struct sandbox *suspect,
			     struct reply *reply, bool only_running)
{
	struct observation *observation = find_or_add(observations, suspect->id);
	const struct sandbox *listed = observation->sandbox;
	const struct sandbox *kept = listing_find(observations->store->kept, suspect->id);

	observation->confirmed = true;
	observation->filtered =
		reply->body || (reply->fault.code != ENOENT && observations->partial);
	if (!reply->body) {
		/* What is listed stays: a sandbox that is expiring into its snapshot gives
		 * a 404. */
		if (!listed)
			record(observation, NULL, reply->asked);
		return false;
	}
	struct sandbox *told =
		store_read_detail(observations->store, reply->body, kept ? kept : suspect);

	/* Where the two agree the listing's row stays, as the detail's differs in small ways. */
	if (told && told->paused && (only_running || (listed && listed->paused))) {
		sandbox_unref(told);
		if (!listed)
			record(observation, NULL, reply->asked);
		return false;
	}
	record(observation, told, reply->asked);
	return told != NULL;
}

void observations_commit(const struct observations *observations)
{
	const struct listing *kept = observations->store->kept;
	VECTOR(struct finding) findings = { 0 };

	for (size_t i = 0; i < kept->count; i++) {
		struct finding finding = { kept->sandboxes[i]->id, NULL, observations->partial,
					   observations->started };

		if (is_missing(observations, kept->sandboxes[i]))
			VECTOR_PUSH(&findings, finding);
	}
	for (size_t i = 0; i < observations->all.count; i++) {
		const struct observation *observation = observations->all.items[i];
		struct finding finding = { observation->id, observation->sandbox,
					   observation->filtered, observation->asked };

		if (is_in_scope(observations, observation))
			VECTOR_PUSH(&findings, finding);
	}
	store_commit(observations->store, findings.items, findings.count);
	free(findings.items);
}

void observations_destroy(struct observations *observations)
{
	for (size_t i = 0; i < observations->all.count; i++) {
		sandbox_unref(observations->all.items[i]->sandbox);
		free(observations->all.items[i]);
	}
	free(observations->all.items);
	map_free(&observations->by_id);
}
