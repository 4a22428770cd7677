/* A query is one question to a sandbox and its latest answer, kept as a resource in the remote's
 * pool. Each request leaves a line in the sandbox's log, so readers share what they can.
 *
 * The remote must have been entered. Paths are absolute, and "" is the root. What is lent lasts
 * until the next turn of the loop. */
#pragma once
#include "fs/remote.h"

/* A file up to this size comes whole with its first request. */
#define SMALL_FILE ((size_t)512 << 10)

struct query {
	struct resource resource;
	struct envd_query question;
	struct envd_result result;
	struct file_info version; /* of a file's first bytes: the entry that they were asked for */
	nanos used;		  /* when a reader last took the answer; 0 if none has */
	bool guessed;		  /* it was fetched ahead of any reader */

	/* For a listing: the lookups in its directory. prefetch.c owns these. */
	struct usage {
		unsigned lookups;   /* of different names, since the listing was last fetched */
		uint64_t last_name; /* the hash of the name that was looked up last */
	} usage;

	/* The rest is the module's own. */
	bool guess_in_flight;
};

/* An entry, and when the request that told of it began and ended. */
struct found {
	const struct file_entry *entry;
	nanos asked, fetched;
	bool listed; /* it comes from a listing */
};

/* Both lend a query, however old. If there is none, only the second adds it. */
struct query *query_find(struct remote *remote, struct envd_query question);
struct query *query_use(struct remote *remote, struct envd_query question);
/* Whether @query, which may be NULL, is fresh enough for a call made at @since. */
bool query_is_fresh(const struct query *query, nanos since);
bool query_is_fetching(const struct query *query);
bool query_has_failed(const struct query *query);
/* These two return when its last good request began and ended, as in freshness.h. */
nanos query_asked(const struct query *query);
nanos query_fetched(const struct query *query);
/* Answers @demand with a reply to a request that was made at @after or later. Metadata must be
 * fresh as well, but a range never gets too old by itself. That a file is missing is a result. */
int query_demand(struct query *query, nanos after, struct demand *demand);
/* Fetches @query, which is not being fetched, for a reader who will probably come. */
void query_guess(struct query *query, nanos now);

/* Copies the path of the directory that @path is in, and lends the last name of @path. */
const char *path_split(const char *path, char directory[static PATH_MAX]);
/* Finds the entry at @path in its directory's listing if that is fresh, and otherwise by Stat. */
int query_entry(struct remote *remote, const char *path, nanos after, struct demand *demand,
		struct found *found);
/* Whether query_entry() would answer a call made at @since without a request. */
bool query_entry_is_fresh(struct remote *remote, const char *path, nanos since);
/* Lends what was last known of the file at @path, or gives NULL. It fetches nothing. */
const struct file_info *query_known_info(struct remote *remote, const char *path);

/* Whether the size of a regular file is known only once it has been fetched whole. */
bool file_is_unsized(const char *path, const struct file_info *info);
/* The first question about a file's bytes. For a large file it is small, so `head` stays cheap. */
struct envd_query query_first_bytes(const char *path, const struct file_info *info);
/* Whether @query, which may be NULL, has or is fetching the first bytes of the version @info. */
bool query_serves(const struct query *query, const struct file_info *info, nanos since);
