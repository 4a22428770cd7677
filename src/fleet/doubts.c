#include "fleet/doubts.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "base/json.h"
#include "fleet/routes.h"

/* The 404 of an expiry into a snapshot is over within this time. */
#define LONGEST_EXPIRY (2 * SECOND)
/* Questions that nobody waits for leave half of the API's requests to others. */
#define MOST_IN_BACKGROUND (API_MOST_IN_FLIGHT / 2)
/* Beyond either of these we stop asking, and say of a withdrawn sandbox only that it has left. */
#define MOST_DOUBTS 5000
#define LONGEST_DOUBT (600 * SECOND)

static const char *id_of(const struct doubt *doubt)
{
	return doubt->suspect.sandbox->id;
}

static bool is_about(const void *doubt, const void *id)
{
	return strcmp(id_of(doubt), id) == 0;
}

static struct doubt *find(const struct doubts *doubts, const char *id)
{
	return map_find(&doubts->by_id, hash_string(id), is_about, id);
}

const struct doubt *doubts_find(const struct doubts *doubts, const char *id)
{
	return find(doubts, id);
}

static struct doubt *find_or_add(struct doubts *doubts, const struct finding *suspect, nanos now)
{
	struct doubt *doubt = find(doubts, suspect->sandbox->id);

	if (!doubt) {
		doubt = xmalloc(sizeof(*doubt));
		*doubt = (struct doubt){ .doubts = doubts, .raised = now };
		map_add(&doubts->by_id, hash_string(suspect->sandbox->id), doubt);
	}
	sandbox_ref(suspect->sandbox);
	sandbox_unref(doubt->suspect.sandbox);
	doubt->suspect = *suspect;
	return doubt;
}

/* Moves @doubt to the end of @queue, or with NULL out of any. */
static void enqueue(struct doubt *doubt, struct doubt_queue *queue)
{
	if (doubt->queue)
		TAILQ_REMOVE(doubt->queue, doubt, link);
	doubt->queue = queue;
	if (queue)
		TAILQ_INSERT_TAIL(queue, doubt, link);
}

static void drop(struct doubt *doubt)
{
	struct doubts *doubts = doubt->doubts;

	if (doubts->reported == doubt) {
		doubts->reported = NULL;
		health_clear(&doubts->cache->health, &doubts->asking);
	}
	doubts->in_flight -= doubt->request != NULL;
	queue_cancel(doubt->request);
	enqueue(doubt, NULL);
	map_remove(&doubts->by_id, hash_string(id_of(doubt)), doubt);
	sandbox_unref(doubt->suspect.sandbox);
	free(doubt);
}

void doubts_init(struct doubts *doubts, struct cache *cache, struct store *store)
{
	*doubts = (struct doubts){ .cache = cache, .store = store };
	TAILQ_INIT(&doubts->expiring);
	TAILQ_INIT(&doubts->deferred);
	health_add(&cache->health, &doubts->asking);
}

void doubts_destroy(struct doubts *doubts)
{
	doubts->reported = NULL; /* the health's other activities may have been freed */
	for (struct doubt *doubt; (doubt = map_next(&doubts->by_id, &(size_t){ 0 }));)
		drop(doubt);
	map_free(&doubts->by_id);
}

/* One that is known to have a snapshot counts at any time, because its timeout may have been cut
 * short unseen. We know the service's clock only to within a second. */
static bool may_be_expiring(const struct doubts *doubts, const struct sandbox *sandbox, nanos now)
{
	return !sandbox->paused &&
	       (sandbox->has_snapshot ||
		sandbox->ends.tv_sec <= e2b_time(doubts->cache->api, now).tv_sec + 1);
}

/* Returns what a 404 that was @asked for means for the sandbox that we have @kept. */
static enum presence weigh_404(struct doubts *doubts, struct sandbox *kept, nanos asked, nanos now)
{
	struct doubt *doubt = find(doubts, kept->id);

	if (kept->withdrawn ? asked >= doubt->gone_from : !may_be_expiring(doubts, kept, now))
		return IS_GONE;
	if (!kept->withdrawn) {
		doubt = find_or_add(doubts, &(struct finding){ "", kept, IS_WITHDRAWN, asked },
				    now);
		/* The reply may have come after this turn of the loop read the clock. */
		doubt->gone_from = clock_now() + LONGEST_EXPIRY;
	}
	if (doubt->queue != &doubts->expiring)
		enqueue(doubt, &doubts->expiring);
	return IS_WITHDRAWN;
}

/* Whether the store has had no word since the list's, or has withdrawn the sandbox. */
static bool is_open(const struct doubt *doubt)
{
	const struct sandbox *kept = listing_find(doubt->doubts->store->kept, id_of(doubt));

	return kept && (kept->withdrawn || kept->seen < doubt->suspect.asked);
}

void doubts_learn(struct doubts *doubts, const char *id, struct reply *reply, nanos now)
{
	struct sandbox *kept = listing_find(doubts->store->kept, id);
	struct doubt *doubt = find(doubts, id);
	bool is_listed = doubt && doubt->suspect.presence == IS_PRESENT;

	if (json_has_string(reply->body, "sandboxID", id))
		store_commit_detail(doubts->store, reply->body,
				    is_listed ? doubt->suspect.sandbox : NULL, reply->asked);
	else if (reply->fault.code == ENOENT)
		store_commit_absence(doubts->store, id,
				     kept ? weigh_404(doubts, kept, reply->asked, now) : IS_GONE,
				     reply->asked);
	if (doubt && !is_open(doubt))
		drop(doubt);
}

static void report(struct doubt *doubt, const struct fault *cause)
{
	struct doubts *doubts = doubt->doubts;
	struct fault fault;

	if (doubts->reported && doubts->reported != doubt)
		return;
	doubts->reported = doubt;
	fault_set(&fault, cause->code, "the state of %s is in doubt: %s", id_of(doubt),
		  cause->message);
	health_report(&doubts->cache->health, &doubts->asking, &fault);
}

static void on_answer(void *context, struct reply *reply, nanos now)
{
	struct doubt *doubt = context;
	struct doubts *doubts = doubt->doubts;
	/* The doubt, and with it its ID, may end here. */
	struct sandbox *suspect = sandbox_ref(doubt->suspect.sandbox);
	const struct sandbox *kept = listing_find(doubts->store->kept, suspect->id);

	doubt->request = NULL;
	doubts->in_flight--;
	if (reply->body && !json_has_string(reply->body, "sandboxID", id_of(doubt)))
		fault_set(&reply->fault, EIO,
			  "the API answered about another sandbox; check the API's URL");
	doubt->error = reply->fault.code == ENOENT ? 0 : reply->fault.code;
	/* On a server without the route, the list's word is the only one. */
	if (doubt->error == EOPNOTSUPP && kept && kept->withdrawn)
		store_commit_absence(doubts->store, kept->id, store_unlisted(doubts->store), now);
	else if (doubt->error && doubt->error != EOPNOTSUPP && is_open(doubt))
		report(doubt, &reply->fault);
	doubts_learn(doubts, suspect->id, reply, now);
	sandbox_unref(suspect);
}

static void ask(struct doubt *doubt, bool background, nanos now)
{
	struct handler handler = { on_answer, doubt, .background = background };

	if (doubt->request)
		return;
	doubt->questioned = now;
	doubt->request = request_detail(doubt->doubts->cache->api, id_of(doubt), handler, now);
	doubt->doubts->in_flight++;
}

const struct doubt *doubts_ask(struct doubts *doubts, const struct finding *suspect, nanos now)
{
	struct doubt *doubt = find_or_add(doubts, suspect, now);

	if (!doubt->error || doubt->questioned < suspect->asked)
		ask(doubt, false, now);
	return doubt;
}

/* A sandbox that has been paused is always in one of the lists, even while it takes a snapshot. So
 * only those that were running need to be checked. */
enum presence doubts_defer(struct doubts *doubts, const struct finding *suspect, nanos now)
{
	const struct sandbox *kept = listing_find(doubts->store->kept, suspect->sandbox->id);

	if (!kept || (kept->paused && suspect->presence != IS_WITHDRAWN))
		return suspect->presence;
	if (doubts->by_id.count >= MOST_DOUBTS)
		return suspect->presence == IS_WITHDRAWN ? HAS_LEFT : suspect->presence;
	struct doubt *doubt = find_or_add(doubts, suspect, now);

	doubt->gone_from = now + (may_be_expiring(doubts, kept, now) ? LONGEST_EXPIRY : 0);
	enqueue(doubt, &doubts->deferred);
	return suspect->presence;
}

void doubts_review(struct doubts *doubts, nanos now)
{
	VECTOR(struct doubt *) idle = { 0 };
	struct doubt *doubt;

	MAP_FOREACH (doubt, &doubts->by_id)
		if (!doubt->request && !doubt->queue)
			VECTOR_PUSH(&idle, doubt);
	while (idle.count) {
		doubt = idle.items[--idle.count];
		const struct sandbox *kept = listing_find(doubts->store->kept, id_of(doubt));

		if (kept && kept->withdrawn && now - doubt->raised < LONGEST_DOUBT)
			enqueue(doubt, &doubts->deferred);
		else if (kept && kept->withdrawn)
			store_commit_absence(doubts->store, kept->id, HAS_LEFT, now);
		if (!is_open(doubt))
			drop(doubt);
	}
	free(idle.items);
}

static nanos ask_those_due(struct doubts *doubts, struct doubt_queue *queue, nanos now)
{
	struct doubt *doubt;

	while ((doubt = TAILQ_FIRST(queue)) && doubts->in_flight < MOST_IN_BACKGROUND) {
		if (now < doubt->gone_from)
			return doubt->gone_from;
		enqueue(doubt, NULL);
		ask(doubt, true, now);
	}
	return FOREVER;
}

nanos doubts_run(struct doubts *doubts, nanos now)
{
	nanos expiring = ask_those_due(doubts, &doubts->expiring, now);
	nanos deferred = ask_those_due(doubts, &doubts->deferred, now);

	return MIN(expiring, deferred);
}
