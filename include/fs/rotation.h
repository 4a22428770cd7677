/* A log is rotated by renaming it, or by copying it and then emptying it. Either way its last lines
 * are now under another name, such as app.log.1. A program in the sandbox would still have them
 * behind its descriptor, but envd can only open paths. So we search the directory for that name.
 *
 * A candidate is a regular file whose name begins as the log's does, up to its first dot, and that
 * is neither older nor shorter than the log was. The search succeeds if exactly one candidate has
 * the log's samples. fs/version.h says what is done with it. */
#pragma once
#include "fs/opening.h"
#include "fs/sample.h"

/* The log as its follower last knew it. */
struct lost_log {
	struct remote *remote;
	const char *path;
	const struct file_info *info;
	const struct samples *samples;
	nanos lost_at; /* when its path was found to have something else */
};

struct candidate {
	char *path;
	struct dated_info entry;
	enum {
		CANDIDATE_UNCHECKED,
		CANDIDATE_MATCHES,
		CANDIDATE_DIFFERS
	} verdict;
};

/* All zeroes is a search that has yet to begin. The fields are the module's own. */
struct rotation_search {
	bool has_listed, listing_failed;
	VECTOR(struct candidate) candidates;
};

struct rotation_result {
	const struct candidate *match; /* on loan until the search is ended, or NULL */
	const char *reason;	       /* says for the log why there is a match, or none */
};

/* Goes on with the search. Returns 0 once there is a @result, PENDING, or an errno if the sandbox
 * cannot be reached. After an errno it may be called again. */
int rotation_search_run(struct rotation_search *search, const struct lost_log *log,
			struct demand *demand, struct rotation_result *result);
/* Frees what the search holds, and makes it one that has yet to begin. */
void rotation_search_end(struct rotation_search *search);
