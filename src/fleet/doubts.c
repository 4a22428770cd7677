#include "fleet/doubts.h"

#include <errno.h>

#include "base/json.h"
#include "fleet/routes.h"

/* The 404 of an expiry into a snapshot is over within this time. */
#define LONGEST_EXPIRY (2 * SECOND)
/* Requests that nobody waits for take at most half of those that may be in flight. */
#define MOST_IN_BACKGROUND (API_MOST_IN_FLIGHT / 2)
/* Beyond either of these we stop asking, and say of a withdrawn sandbox only that it has left. */
#define MOST_DOUBTS 5000
#define LONGEST_DOUBT (600 * SECOND)

struct doubt *doubts_find(const struct doubts *doubts, const char *id)
{
	return lru_find(&doubts->all, NULL, id);
}

static struct doubt *find_or_add(struct doubts *doubts, const struct finding *suspect, nanos now)
{
	struct doubt *doubt = lru_use(&doubts->all, NULL, suspect->sandbox->id, sizeof(*doubt));

	if (!doubt->doubts) {
		doubt->doubts = doubts;
		doubt->raised = now;
	}
	sandbox_ref(suspect->sandbox);
	sandbox_unref(doubt->suspect.sandbox);
	doubt->suspect = *suspect;
	return doubt;
}

static void release(struct lru_item *item)
{
	struct doubt *doubt = (struct doubt *)item;
	struct doubts *doubts = doubt->doubts;

	if (doubts->reported == doubt) {
		doubts->reported = NULL;
		health_clear(&doubts->cache->health, &doubts->asking);
	}
	doubts->in_flight -= doubt->request != NULL;
	queue_cancel(doubt->request);
	sandbox_unref(doubt->suspect.sandbox);
}

void doubts_init(struct doubts *doubts, struct cache *cache, struct store *store)
{
	*doubts = (struct doubts){ .cache = cache, .store = store };
	lru_init(&doubts->all, SIZE_MAX, release);
	health_add(&cache->health, &doubts->asking);
}

void doubts_destroy(struct doubts *doubts)
{
	doubts->reported = NULL; /* the health's other activities may have been freed */
	lru_destroy(&doubts->all);
}

static void schedule(struct doubt *doubt)
{
	doubt->scheduled = true;
	doubt->doubts->due = MIN(doubt->doubts->due, doubt->gone_from);
}

/* A sandbox that is known to have a snapshot counts at any time, because its timeout may have been
 * cut short unseen. We know the service's clock only to within a second. */
static bool may_be_expiring(const struct doubts *doubts, const struct sandbox *sandbox, nanos now)
{
	return !sandbox->paused &&
	       (sandbox->has_snapshot ||
		sandbox->ends.tv_sec <= e2b_time(doubts->cache->api, now).tv_sec + 1);
}

/* Returns what a 404 that was @asked for means for the sandbox that we have @kept. */
static enum presence judge_404(struct doubts *doubts, struct sandbox *kept, nanos asked, nanos now)
{
	struct doubt *doubt = doubts_find(doubts, kept->id);

	if (kept->withdrawn ? asked >= doubt->gone_from : !may_be_expiring(doubts, kept, now))
		return IS_GONE;
	if (!kept->withdrawn) {
		doubt = find_or_add(doubts, &(struct finding){ kept, IS_WITHDRAWN, asked }, now);
		/* The reply may have come after this turn of the loop read the clock. */
		doubt->gone_from = clock_now() + LONGEST_EXPIRY;
	}
	schedule(doubt);
	return IS_WITHDRAWN;
}

/* Whether @doubt still stands: the sandbox is withdrawn, or nothing newer has been heard of it. */
static bool is_open(const struct doubt *doubt)
{
	const struct sandbox *kept = listing_find(doubt->doubts->store->kept, doubt->item.key);

	return kept && (kept->withdrawn || kept->seen < doubt->suspect.asked);
}

void doubts_learn(struct doubts *doubts, const char *id, struct reply *reply, nanos now)
{
	struct sandbox *kept = listing_find(doubts->store->kept, id);
	struct doubt *doubt = doubts_find(doubts, id);
	bool is_listed = doubt && doubt->suspect.presence == IS_PRESENT;

	if (json_has_string(reply->body, "sandboxID", id))
		store_commit_detail(doubts->store, reply->body,
				    is_listed ? doubt->suspect.sandbox : NULL, reply->asked);
	else if (reply->fault.code == ENOENT)
		store_commit_absence(doubts->store, id,
				     kept ? judge_404(doubts, kept, reply->asked, now) : IS_GONE,
				     reply->asked);
	if (doubt && !is_open(doubt))
		lru_drop(&doubts->all, &doubt->item);
}

static void report(struct doubt *doubt, const struct fault *cause)
{
	struct doubts *doubts = doubt->doubts;
	struct fault fault;

	if (doubts->reported && doubts->reported != doubt)
		return;
	doubts->reported = doubt;
	fault_set(&fault, cause->code, "the state of %s is in doubt: %s", doubt->item.key,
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
	if (reply->body && !json_has_string(reply->body, "sandboxID", doubt->item.key))
		fault_set(&reply->fault, EIO,
			  "the API answered about another sandbox; check the API's URL");
	doubt->error = reply->fault.code == ENOENT ? 0 : reply->fault.code;
	/* On a server without the route, we can only believe the list. */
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
	doubt->requested = now;
	doubt->request = request_detail(doubt->doubts->cache->api, doubt->item.key, handler, now);
	doubt->doubts->in_flight++;
}

const struct doubt *doubts_ask(struct doubts *doubts, const struct finding *suspect, nanos now)
{
	struct doubt *doubt = find_or_add(doubts, suspect, now);

	if (!doubt->error || doubt->requested < suspect->asked)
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
	if (doubts->all.by_key.count >= MOST_DOUBTS)
		return suspect->presence == IS_WITHDRAWN ? HAS_LEFT : suspect->presence;
	struct doubt *doubt = find_or_add(doubts, suspect, now);

	doubt->gone_from = now + (may_be_expiring(doubts, kept, now) ? LONGEST_EXPIRY : 0);
	schedule(doubt);
	/* There may be thousands of these, and the second 404 of an expiry must not wait for them.
	 */
	lru_demote(&doubts->all, &doubt->item);
	return suspect->presence;
}

void doubts_review(struct doubts *doubts, nanos now)
{
	for (struct lru_item *item = TAILQ_FIRST(&doubts->all.by_use), *next; item; item = next) {
		struct doubt *doubt = (struct doubt *)item;

		next = TAILQ_NEXT(item, link);
		if (doubt->request || doubt->scheduled)
			continue;
		const struct sandbox *kept = listing_find(doubts->store->kept, item->key);

		if (kept && kept->withdrawn && now - doubt->raised < LONGEST_DOUBT)
			schedule(doubt);
		else if (kept && kept->withdrawn)
			store_commit_absence(doubts->store, kept->id, HAS_LEFT, now);
		if (!is_open(doubt))
			lru_drop(&doubts->all, item);
	}
}

nanos doubts_run(struct doubts *doubts, nanos now)
{
	struct lru_item *item;
	nanos due = FOREVER;

	if (now < doubts->due)
		return doubts->due;
	TAILQ_FOREACH (item, &doubts->all.by_use, link) {
		struct doubt *doubt = (struct doubt *)item;

		if (doubts->in_flight >= MOST_IN_BACKGROUND)
			return FOREVER;
		if (doubt->scheduled && now < doubt->gone_from) {
			due = MIN(due, doubt->gone_from);
		} else if (doubt->scheduled) {
			doubt->scheduled = false;
			ask(doubt, true, now);
		}
	}
	doubts->due = due;
	return due;
}
