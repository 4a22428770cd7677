/* A check asks the detail route about one sandbox, because the list has said something of it that
 * we cannot take on trust, such as that it is missing. That route is never behind and hides no
 * sandbox. Each check has its own request and its own failure, so none holds up another.
 *
 * A check calls a running sandbox gone only after a 404, unless the server lacks the route. But a
 * sandbox that has been paused before does not end when it expires. It goes back to its earlier
 * snapshot, and the route gives a 404 for up to 2 s meanwhile. So one that may be expiring is only
 * hidden at first, and takes a 404 from after that time to be gone. */
#pragma once
#include "cache/cache.h"
#include "fleet/store.h"

/* A check that is settled is freed, in any of these states. */
enum check_state {
	CHECK_IDLE,	 /* it waits for the next refresh, as its last request settled nothing */
	CHECK_SCHEDULED, /* checks_run() will ask in the background, from .due on */
	CHECK_ASKING,	 /* .request is under way */
};

/* Others may read the fields. */
struct check {
	struct checks *checks;
	struct report report; /* what the list last said */
	enum check_state state;
	nanos unanswered_since; /* when it began, or a detail last showed that the sandbox exists */
	/* A request in the background goes out no earlier than this. And a 404 that was asked for
	 * earlier does not end a hidden sandbox. */
	nanos due;
	struct request *request;
	nanos requested; /* when the last request was made */
	int error;	 /* of the last request, or 0 */
};

/* It must not move once initialised. */
struct checks {
	struct cache *cache;
	struct store *store;
	struct string_map by_id; /* the scheduled checks ask in this order */
	nanos next_due;		 /* no scheduled check is due before this */
	size_t in_flight;
	struct activity activity;
	const struct check *blamed; /* the check whose fault is in .activity, or NULL */
};

void checks_init(struct checks *checks, struct cache *cache, struct store *store);
void checks_destroy(struct checks *checks);

/* Checks @report now, unless a request for its sandbox is under way or has failed since the report
 * was asked for. The request gets only a few tries, as the next refresh asks again. */
void checks_ask(struct checks *checks, const struct report *report, nanos now);
/* The same for a reader who has nothing to go on without the answer, and so waits out a failure
 * that may pass. Returns 0, PENDING or an errno. */
int checks_demand(struct checks *checks, const struct report *report, nanos now);
/* Has @report checked in the background, for a caller that is about to commit it unconfirmed. If
 * there are too many checks already, it changes @report to one that needs none. */
void checks_ask_later(struct checks *checks, struct report *report, nanos now);
/* Lends the check of @id until the next reply, or gives NULL. */
const struct check *checks_find(const struct checks *checks, const char *id);
/* Commits the detail route's @reply about @id to the store, whoever has asked for it. A body is
 * used up. A reply with any fault but ENOENT changes nothing. */
void checks_learn(struct checks *checks, const char *id, struct reply *reply, nanos now);

/* Ends the idle checks that the list has settled, and schedules those of hidden sandboxes again.
 * Call it only after a refresh, so that an idle mount repeats nothing. */
void checks_review(struct checks *checks, nanos now);
/* Sends the requests that are due, and returns when the next one will be. */
nanos checks_run(struct checks *checks, nanos now);
