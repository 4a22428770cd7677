#include "fleet/observations.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

struct observation {
	struct sandbox *sandbox; /* NULL if asked for by ID and not found */
	nanos asked;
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
	/* Pages that were asked for together have no order in time, so the later run wins. */
	bool is_later = !rival || asked > observation->asked ||
			(asked == observation->asked &&
			 sandbox_start_micros(sandbox) >= sandbox_start_micros(rival));

	/* Even a later page may be behind what the detail route has said. */
	if (is_later && !observation->confirmed)
		record(observation, sandbox, asked);
	else
		sandbox_unref(sandbox);
}

/* Whether @kept should have been listed, and has not. */
static bool is_missing(const struct observations *observations, const struct sandbox *kept)
{
	bool in_scope = observations->scope == SCOPE_ONE_PAGE ||
			observations->scope == (kept->paused ? SCOPE_PAUSED : SCOPE_RUNNING);

	return in_scope && kept->seen <= observations->started && !find(observations, kept->id);
}

/* Whether a running sandbox has paused is left to the refresh of the running, so that it is asked
 * about only once. */
static bool counts(const struct observations *observations, const struct observation *observation)
{
	if (observation->confirmed || observations->scope == SCOPE_ONE_PAGE ||
	    observations->scope == SCOPE_RUNNING || !observation->sandbox->paused)
		return true;
	const struct sandbox *kept = listing_find(observations->store->kept, observation->id);

	return !kept || kept->paused;
}

static bool is_doubtful(const struct observations *observations,
			const struct observation *observation)
{
	return !observation->confirmed &&
	       store_doubts(observations->store, observation->sandbox, observation->asked) &&
	       counts(observations, observation);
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

/* The version that will be shown if the detail route is not asked, or NULL for none. */
static struct sandbox *by_the_list(const struct store *store, const struct observation *observation)
{
	if (observation->sandbox && store_refutes(store, observation->sandbox))
		return listing_find(store->kept, observation->id);
	return observation->sandbox;
}

bool observations_add_detail(struct observations *observations, const struct sandbox *suspect,
			     struct reply *reply)
{
	struct observation *observation = find_or_add(observations, suspect->id);
	const struct sandbox *kept = listing_find(observations->store->kept, suspect->id);
	struct sandbox *listed = by_the_list(observations->store, observation);
	struct sandbox *told = reply->body ? store_read_detail(observations->store, reply->body,
							       kept ? kept : suspect)
					   : NULL;

	if (told && told->paused && observations->only_running) {
		sandbox_unref(told);
		told = NULL;
	}
	/* The detail route also gives a 404 while a sandbox expires into its snapshot. */
	bool expiring = !reply->body && listed && listed->paused && kept && !kept->paused;
	bool agreed = expiring || (told && listed && sandbox_same_phase(told, listed));

	observation->confirmed = true;
	observation->filtered = reply->body != NULL;
	/* Where the two agree the list's row stays, as the detail differs in small ways. */
	record(observation, agreed ? sandbox_ref(listed) : told, reply->asked);
	if (agreed)
		sandbox_unref(told);
	return !agreed && (told || listed);
}

void observations_commit(const struct observations *observations)
{
	const struct store *store = observations->store;
	/* With a state left out, a sandbox that is not listed may only have changed its state. */
	bool partial = store->states != STATES_ALL || observations->only_running;
	VECTOR(struct finding) findings = { 0 };

	for (size_t i = 0; i < store->kept->count; i++) {
		const struct sandbox *kept = store->kept->sandboxes[i];

		if (is_missing(observations, kept))
			VECTOR_PUSH(&findings, ((struct finding){ kept->id, NULL, partial,
								  observations->started }));
	}
	for (size_t i = 0; i < observations->all.count; i++) {
		const struct observation *seen = observations->all.items[i];

		if (counts(observations, seen) &&
		    (seen->confirmed || !store_refutes(store, seen->sandbox)))
			VECTOR_PUSH(&findings, ((struct finding){ seen->id, seen->sandbox,
								  seen->filtered, seen->asked }));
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
