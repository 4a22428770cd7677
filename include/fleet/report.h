/* A report is what one request has said about one sandbox. The list and the detail route both
 * make reports, and the store applies them. Replies can overtake each other, so each report knows
 * when its request went out. */
#pragma once
#include "fleet/sandbox.h"

/* Where two reports on a sandbox were asked for at the same time, the higher value wins. */
enum presence {
	IS_GONE,  /* it no longer exists, and moves to gone/ */
	HAS_LEFT, /* it may well exist, but this mount no longer follows it */
	/* The list lacks it, or its 404 may be that of an expiry. It stays shown while such a
	 * report is being checked. Only committing the report hides it, until a check tells its
	 * fate. */
	IS_MISSING,
	IS_PRESENT,
};

struct report {
	struct sandbox *sandbox; /* unless it is IS_PRESENT, the last version that we knew */
	enum presence presence;
	nanos asked;
	const char *reason; /* a constant for the debug log, such as "the list lacks it" */
};

/* It holds a reference to the sandbox of each report. All zeroes is empty. */
struct reports {
	struct report *items;
	size_t count, capacity;
};

void reports_add(struct reports *reports, const struct report *report);
/* Empties @reports, and frees its memory. */
void reports_clear(struct reports *reports);
/* Sorts @reports by ID, and keeps only the one that counts for each sandbox. */
void reports_keep_latest(struct reports *reports);
