/* Holds the current listing. Every change goes through store_commit(), which puts replies in order
 * and writes the events. */
#pragma once
#include <cJSON.h>
#include <stdbool.h>
#include <stdint.h>

#include "base/content.h"
#include "config/config.h"
#include "fleet/listing.h"
#include "fleet/tombstones.h"

/* Others read the fields. They take a reference to keep a listing past the next commit. */
struct store {
	const struct filter *filter;
	/* What we ask for and keep. It is the filter's, unless that is "paused" and the fleet has
	 * several pages. Then the running ones are watched too, as they are the next to be paused.
	 */
	enum states states;
	struct listing *kept;
	struct listing *shown; /* the same without what the state filter hides */
	bool loaded;	       /* a whole listing has arrived, so that differences are events */
	struct content *events;
	/* Hears of each sandbox that is seen to end, with its last version on loan. May be NULL. */
	void (*on_gone)(void *context, struct sandbox *last);
	void *context;
	struct tombstones tombstones;
};

/* What one request has said of one sandbox. */
struct finding {
	const char *id;
	struct sandbox *sandbox; /* on loan; NULL if it is not there, or not for this mount */
	bool filtered;		 /* with NULL: it may well exist */
	nanos asked;
};

void store_init(struct store *store, const struct filter *filter);
void store_destroy(struct store *store);

/* Returns a reference to the sandbox in @row, or NULL if that is not for this mount. It is the
 * version already kept, if the two are the same. */
struct sandbox *store_read_row(const struct store *store, cJSON *row);
/* The same for the detail route's reply, which is laid over @base (may be NULL) as it lacks some of
 * a row's fields. @detail is used up. */
struct sandbox *store_read_detail(const struct store *store, cJSON *detail,
				  const struct sandbox *base);

/* The one rule for when the list is believed: a row may show a new sandbox, a later run or a later
 * expiry. Any other change of phase is in doubt, unless we know better from after @asked. */
bool store_doubts(const struct store *store, const struct sandbox *listed, nanos asked);
/* Whether @listed would undo a step that has a tombstone. Such a row is in doubt too. */
bool store_refutes(const struct store *store, const struct sandbox *listed);
/* Whether @id has lately been seen to end. */
bool store_knows_gone(const struct store *store, const char *id);

/* Applies @findings, one for each ID, all at once. One that is older than what we have is ignored.
 */
void store_commit(struct store *store, const struct finding *findings, size_t count);
/* Notes in the events that changes may have gone unseen. */
void store_note_gap(struct store *store);
/* The two ways in which .loaded and .states change. */
void store_note_loaded(struct store *store);
void store_keep_all_states(struct store *store);
