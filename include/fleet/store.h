/* Holds the listings of the sandboxes that exist and that have ended, and alone changes them. It
 * puts replies in order by when they were asked for, decides which rows of the list can be
 * believed, and writes the events.
 *
 * The list is served by replicas that may be behind, and it hides a sandbox that is taking a
 * snapshot. So it is believed only when it shows a step forward: a new sandbox, a later run or a
 * later expiry. A kill, a pause or a shortened timeout leaves a tombstone, so that a row from
 * before that step cannot pass for a step forward. */
#pragma once
#include "base/alloc.h"
#include "base/content.h"
#include "cache/lru.h"
#include "config/config.h"
#include "fleet/listing.h"

#define MOST_TOMBSTONES 4096

/* Others read the fields. They take a reference to keep a listing past the next change. */
struct store {
	const struct filter *filter;
	/* The states that we ask for and keep. They are the filter's, unless that is "paused" and
	 * the fleet has several pages. Then we watch the running too, as they may pause next. */
	enum states states;
	bool lacks_paused;    /* the server cannot list them */
	bool loaded;	      /* a whole listing has arrived, so that differences are events */
	bool gap_due;	      /* changes may have gone unseen, which the next commit notes first */
	struct listing *kept; /* every sandbox that may exist */
	struct listing
		*shown; /* .kept without the withdrawn and the states that are filtered out */
	/* The service has no row for a sandbox that has ended, but people look for its logs just
	 * then. These have the state "gone", which changed when they ended. */
	struct listing *gone;	  /* the last versions of those that we saw end */
	struct listing *recalled; /* those that were asked for by ID; they have no other field */
	struct content *events;
	struct lru tombstones;
	struct lru template_ids; /* as keys: the IDs that the template filter's aliases stand for */
};

enum presence {
	IS_GONE,
	HAS_LEFT,     /* it may well exist, but not for this mount */
	IS_WITHDRAWN, /* it is missing, and is kept out of sight until we know why */
	IS_PRESENT,
};

/* What one request has said of one sandbox. */
struct finding {
	struct sandbox *sandbox; /* unless it is IS_PRESENT, the last version that we knew */
	enum presence presence;
	nanos asked;
};

/* It holds a reference to each sandbox. All zeroes is empty. */
struct findings {
	struct finding *items;
	size_t count, capacity;
};

void findings_add(struct findings *findings, struct sandbox *sandbox, enum presence presence,
		  nanos asked);
void findings_clear(struct findings *findings);

void store_init(struct store *store, const struct filter *filter);
void store_destroy(struct store *store);

/* Adds a @row of the list to @findings, unless it is unchanged or filtered out. @row has a usable
 * ID, and may be edited. */
void store_read_row(struct store *store, cJSON *row, nanos asked, struct findings *findings);
/* Applies all @findings at once, and empties them. Those that are outdated are ignored. */
void store_commit(struct store *store, struct findings *findings);
/* The same for findings from the list, of which it applies only the steps forward. The rest stay in
 * @findings, and are called suspects. */
void store_commit_progress(struct store *store, struct findings *findings);
/* Applies the detail route's reply, and uses it up. If it agrees with @listed, which may be NULL,
 * that version is taken, because a detail differs from a row in small ways. */
void store_commit_detail(struct store *store, cJSON *detail, struct sandbox *listed, nanos asked);
/* @presence is anything but IS_PRESENT. */
void store_commit_absence(struct store *store, const char *id, enum presence presence, nanos asked);
/* Adds a sandbox that we never saw, and that ended at @time. */
void store_recall(struct store *store, const char *id, struct timespec time);

/* Notes that an alias in the template filter stands for the templateID of @object, if it has one.
 */
void store_note_template(struct store *store, const cJSON *object);

/* Whether the template filter, if there is one, lets the sandboxes of @template_id pass.
 * @template_id may be NULL. */
bool store_admits_template(const struct store *store, const char *template_id);
/* Returns a number that grows whenever store_admits_template() begins to admit another ID. */
size_t store_templates_known(const struct store *store);

/* Lends @id from .gone or .recalled, or gives NULL. */
struct sandbox *store_find_ended(const struct store *store, const char *id);
/* Whether a later request has told of the same sandbox. */
bool store_outdates(const struct store *store, const struct finding *finding);
/* Whether @finding is a row that would undo a recent step that has a tombstone. */
bool store_refutes(const struct store *store, const struct finding *finding);
/* Whether @id has lately been seen to end. */
bool store_knows_gone(const struct store *store, const char *id, nanos now);
/* What it means if no list has a sandbox: IS_GONE, or HAS_LEFT if one of the states is not read. */
enum presence store_unlisted(const struct store *store);
