#include "cache/fleet/observations.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

struct sighting {
	struct sandbox *sandbox; /* NULL if asked for by ID and not found */
	nanos asked;
	bool was_active; /* not paused, in any of this survey's replies */
	bool confirmed, filtered;
	char id[];
};

static bool sighting_matches(const void *sighting, const void *id)
{
	return strcmp(((const struct sighting *)sighting)->id, id) == 0;
}

static struct sighting *find(const struct sightings *sightings, const char *id)
{
	return map_find(&sightings->by_id, hash_string(id), sighting_matches, id);
}

static struct sighting *find_or_add(struct sightings *sightings, const char *id)
{
	struct sighting *sighting = find(sightings, id);

	if (!sighting) {
		sighting = xzalloc(sizeof(*sighting) + strlen(id) + 1);
		memcpy(sighting->id, id, strlen(id) + 1);
		map_add(&sightings->by_id, hash_string(id), sighting);
		VECTOR_PUSH(&sightings->all, sighting);
	}
	return sighting;
}

/* Takes over the reference to @sandbox. */
static void record(struct sighting *sighting, struct sandbox *sandbox, nanos asked)
{
	sandbox_unref(sighting->sandbox);
	sighting->sandbox = sandbox;
	sighting->asked = asked;
}

void sightings_add_row(struct sightings *sightings, cJSON *row, nanos asked)
{
	struct sandbox *sandbox = store_read_row(sightings->store, row);

	if (!sandbox)
		return;
	struct sighting *sighting = find_or_add(sightings, sandbox->id);
	const struct sandbox *rival = sighting->sandbox;

	sighting->was_active |= !sandbox->paused;
	/* Pages asked for together have no order in time; then the later run is the later word. */
	if (!rival || asked > sighting->asked ||
	    (asked == sighting->asked &&
	     sandbox_start_micros(sandbox) >= sandbox_start_micros(rival)))
		record(sighting, sandbox, asked);
	else
		sandbox_unref(sandbox);
}

/* Whether @kept should have turned up, and has not. */
static bool is_missing(const struct sightings *sightings, const struct sandbox *kept)
{
	return sightings->scope != (kept->paused ? SCOPE_ACTIVE : SCOPE_SETTLED) &&
	       kept->seen <= sightings->started && !find(sightings, kept->id);
}

static bool is_in_scope(const struct sightings *sightings, const struct sighting *sighting)
{
	if (sightings->scope != SCOPE_SETTLED || sighting->confirmed)
		return true;
	const struct sandbox *kept = listing_find(sightings->store->kept, sighting->id);

	return sighting->sandbox->paused && (!kept || kept->paused);
}

/* A sandbox in mid-snapshot is listed as its previous snapshot: paused, and perhaps older. */
static bool is_doubtful(const struct sightings *sightings, const struct sighting *sighting)
{
	if (sighting->confirmed)
		return false;
	const struct sandbox *sighted = sighting->sandbox;
	const struct sandbox *kept = listing_find(sightings->store->kept, sighting->id);

	if (kept && kept->seen > sighting->asked)
		return false;
	bool stopped = sighted->paused && (sighting->was_active || (kept && !kept->paused));
	bool went_back = kept && sandbox_start_micros(sighted) < sandbox_start_micros(kept);

	return (stopped || went_back) && is_in_scope(sightings, sighting);
}

void suspects_clear(struct suspects *suspects)
{
	for (size_t i = 0; i < suspects->count; i++)
		sandbox_unref(suspects->items[i]);
	free(suspects->items);
	*suspects = (struct suspects){ 0 };
}

void sightings_find_suspects(const struct sightings *sightings, struct suspects *suspects)
{
	const struct listing *kept = sightings->store->kept;

	suspects_clear(suspects);
	for (size_t i = 0; i < kept->count; i++)
		if (is_missing(sightings, kept->sandboxes[i]))
			VECTOR_PUSH(suspects, sandbox_ref(kept->sandboxes[i]));
	for (size_t i = 0; i < sightings->all.count; i++) {
		const struct sighting *sighting = sightings->all.items[i];

		if (!is_doubtful(sightings, sighting))
			continue;
		struct sandbox *before = listing_find(kept, sighting->id);

		VECTOR_PUSH(suspects, sandbox_ref(before ? before : sighting->sandbox));
	}
}

bool sightings_add_detail(struct sightings *sightings, const struct sandbox *suspect,
			  struct reply *reply, bool only_running)
{
	struct sighting *sighting = find_or_add(sightings, suspect->id);
	const struct sandbox *listed = sighting->sandbox;
	const struct sandbox *kept = listing_find(sightings->store->kept, suspect->id);

	sighting->confirmed = true;
	sighting->filtered = reply->body || (reply->fault.code != ENOENT && sightings->partial);
	if (!reply->body) {
		/* What is listed stays: a sandbox that is expiring into its snapshot gives
		 * a 404. */
		if (!listed)
			record(sighting, NULL, reply->asked);
		return false;
	}
	struct sandbox *told =
		store_read_detail(sightings->store, reply->body, kept ? kept : suspect);

	/* Where the two agree the listing's row stays, as the detail's differs in small ways. */
	if (told && told->paused && (only_running || (listed && listed->paused))) {
		sandbox_unref(told);
		if (!listed)
			record(sighting, NULL, reply->asked);
		return false;
	}
	record(sighting, told, reply->asked);
	return told != NULL;
}

void sightings_commit(const struct sightings *sightings)
{
	const struct listing *kept = sightings->store->kept;
	VECTOR(struct finding) findings = { 0 };

	for (size_t i = 0; i < kept->count; i++) {
		struct finding finding = { kept->sandboxes[i]->id, NULL, sightings->partial,
					   sightings->started };

		if (is_missing(sightings, kept->sandboxes[i]))
			VECTOR_PUSH(&findings, finding);
	}
	for (size_t i = 0; i < sightings->all.count; i++) {
		const struct sighting *sighting = sightings->all.items[i];
		struct finding finding = { sighting->id, sighting->sandbox, sighting->filtered,
					   sighting->asked };

		if (is_in_scope(sightings, sighting))
			VECTOR_PUSH(&findings, finding);
	}
	store_commit(sightings->store, findings.items, findings.count);
	free(findings.items);
}

void sightings_destroy(struct sightings *sightings)
{
	for (size_t i = 0; i < sightings->all.count; i++) {
		sandbox_unref(sightings->all.items[i]->sandbox);
		free(sightings->all.items[i]);
	}
	free(sightings->all.items);
	map_free(&sightings->by_id);
}
