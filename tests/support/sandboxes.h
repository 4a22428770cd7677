/* Sandboxes in shorthand: "a:running@2" is the sandbox a, in the run that began at second 2. */
#pragma once
#include "fleet/store.h"
#include "support.h"

/* The caller owns each result. */
cJSON *row_of(const char *shorthand);
struct sandbox *sandbox_of(const char *shorthand);

/* The store is loaded, and has no filter but @states. */
void open_store(struct store *store, enum states states);

/* Commits the row as the word of a request that went out at @asked, and deletes it. */
void commit_row(struct store *store, cJSON *row, nanos asked);
void commit_absence(struct store *store, const char *id, nanos asked);

/* @expected is like "a:running@1 b:paused@1". */
#define assert_listing(listing, expected) check_listing(listing, expected, __FILE__, __LINE__)
void check_listing(const struct listing *listing, const char *expected, const char *file, int line);

/* @expected has the kind and ID of each event so far, like "created a gone a". */
#define assert_events(store, expected) check_events(store, expected, __FILE__, __LINE__)
void check_events(const struct store *store, const char *expected, const char *file, int line);
