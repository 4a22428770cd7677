/* Holds the listings of the sandboxes that exist and of those that have ended, and alone changes
 * them. It applies reports, ignores those that a later request has overtaken, and writes the
 * events.
 *
 * The list may be behind, and it hides a sandbox that is taking a snapshot. So the store believes
 * the list only where it shows no step back, as with a new sandbox, a later run or a later expiry.
 * Any other report from the list is handed back as unconfirmed, and has to be
 * checked (checks.h). */
#pragma once
#include "base/content.h"
#include "config/config.h"
#include "fleet/cutoffs.h"
#include "fleet/listing.h"
#include "fleet/report.h"
#include "fleet/template_filter.h"

/* Others read the fields. They take a reference to keep a listing past the next change. */
struct store {
	const struct filter *filter;
	/* The states that we ask for and keep. They start as the filter's. */
	enum states states;
	bool lacks_paused;  /* the server cannot list them */
	bool infers_states; /* rows come without one, and get the state that was asked for */
	bool loaded;	    /* a whole listing has arrived, so that differences are events */
	nanos observed;	    /* when the last good refresh ended */
	bool gap_due;	    /* changes may have gone unseen, which the next commit notes first */

	struct listing *kept;  /* every sandbox that may exist */
	struct listing *shown; /* .kept without the hidden and the states that are filtered out */
	/* The service has no row for a sandbox that has ended, but people look for its logs just
	 * then. These have the state "gone", which changed when we learnt of their end. */
	struct listing *gone;	  /* the last versions of those that we saw end */
	struct listing *recalled; /* those that were asked for by ID; they have no other field */
	struct content *events;
	size_t paused_count; /* in .kept */

	struct cutoffs cutoffs;
	struct template_filter templates;
};

void store_init(struct store *store, const struct filter *filter);
void store_destroy(struct store *store);

/* Adds a @row of the list to @reports, unless it is unchanged or filtered out. @row has a usable
 * ID, and may be edited. */
void store_read_row(struct store *store, cJSON *row, nanos asked, struct reports *reports);
/* Applies all @reports at once, and empties them. */
void store_commit(struct store *store, struct reports *reports);
/* Applies those @reports that show a step forward. The unconfirmed ones stay in @reports. */
void store_commit_progress(struct store *store, struct reports *reports);
/* Applies the detail route's reply, and uses it up. If it agrees with @listed, which may be NULL,
 * that version is taken, because a detail differs from a row in small ways. */
void store_commit_detail(struct store *store, cJSON *detail, struct sandbox *listed, nanos asked);
/* Applies one report on @id, whose @presence is anything but IS_PRESENT. */
void store_commit_absence(struct store *store, const char *id, enum presence presence, nanos asked,
			  const char *reason);
/* Adds a sandbox that we never saw, and that ended at @time. */
void store_recall(struct store *store, const char *id, struct timespec time);

/* Whether the template filter, if there is one, lets the sandboxes of @template_id pass.
 * @template_id may be NULL. */
bool store_admits_template(const struct store *store, const char *template_id);
/* Returns a number that grows whenever store_admits_template() begins to admit another ID. */
size_t store_templates_known(const struct store *store);

/* Lends @id from .gone or .recalled, or gives NULL. */
struct sandbox *store_find_ended(const struct store *store, const char *id);
/* Whether we have lately seen @id end. */
bool store_knows_gone(const struct store *store, const char *id, nanos now);
/* Whether a later request than that of @report has told of the same sandbox. */
bool store_has_newer(const struct store *store, const struct report *report);
/* Whether @report is a row that would undo a recent kill, pause or shortened timeout. */
bool store_is_past(const struct store *store, const struct report *report);
/* What it means if no list has a sandbox: IS_GONE, or HAS_LEFT if one of the states is not read. */
enum presence store_presence_if_unlisted(const struct store *store);
