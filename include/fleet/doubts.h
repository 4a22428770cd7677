/* A doubt is a sandbox of which the list says something that we cannot take on trust, such as that
 * it is missing. This module settles doubts by asking the detail route, which is never behind and
 * hides no sandbox. Each doubt has its own request and its own failure, so none holds up another.
 *
 * A running sandbox is called gone only on a 404. Even a 404 is not enough for one that may be
 * expiring, because the route also gives it while a sandbox goes back to an earlier snapshot. Such
 * a sandbox is withdrawn at once, and asked about again a little later. */
#pragma once
#include "cache/resource.h"
#include "fleet/store.h"

/* Others may read the fields. */
struct doubt {
	struct lru_item item; /* its key is the ID */
	struct doubts *doubts;
	struct finding suspect;	 /* what the list last said */
	nanos raised;		 /* when the doubt began */
	struct request *request; /* NULL unless a detail request is under way */
	nanos requested;	 /* when the last one was made */
	int error;		 /* of the last one, or 0 */
	nanos gone_from;	 /* a 404 counts only if it is asked for at this time or later */
	bool scheduled;		 /* doubts_run() is to make a request, from .gone_from on */
};

/* It must not move once initialised. */
struct doubts {
	struct cache *cache;
	struct store *store;
	struct lru all; /* never trimmed; the scheduled are asked about in this order */
	nanos due;	/* no scheduled request is due before this */
	size_t in_flight;
	struct activity asking;
	const struct doubt *reported; /* the doubt whose fault is in .asking, or NULL */
};

void doubts_init(struct doubts *doubts, struct cache *cache, struct store *store);
void doubts_destroy(struct doubts *doubts);

/* Asks about @suspect, unless a request is under way or has failed since the list said so. The
 * result is on loan until the next reply. */
const struct doubt *doubts_ask(struct doubts *doubts, const struct finding *suspect, nanos now);
/* Has @suspect checked in the background, for a caller that is about to believe the list. Returns
 * the presence to commit it with. */
enum presence doubts_defer(struct doubts *doubts, const struct finding *suspect, nanos now);
/* Lends the doubt about @id until the next reply, or gives NULL. */
struct doubt *doubts_find(const struct doubts *doubts, const char *id);
/* Takes the detail route's @reply about @id, whoever has asked for it. A body is used up. A reply
 * with any fault but ENOENT changes nothing. */
void doubts_learn(struct doubts *doubts, const char *id, struct reply *reply, nanos now);

/* Drops the failed doubts that the list has settled, and asks again about the withdrawn. Call it
 * only after a refresh, so that an idle mount repeats nothing. */
void doubts_review(struct doubts *doubts, nanos now);
/* Sends the requests that are due, and returns when the next one will be. */
nanos doubts_run(struct doubts *doubts, nanos now);
