/* The front of the cache: all that the tree and the mount may call. Behind it, fleet/ keeps the
 * listing and live/ the files that cost a request each. Nothing here blocks. The time that ages
 * count on comes in as an argument, and what is lent lasts until the next cache_run(). */
#pragma once
#include "api/e2b.h"
#include "cache/freshness.h"
#include "ctl/job.h"
#include "fleet/listing.h"
#include "fs/file.h"
#include "records/live_file.h"

struct cache;

/* @api must outlive the result. Nothing is fetched yet. */
struct cache *cache_new(struct e2b *api);
/* NULL is fine. */
void cache_free(struct cache *cache);
/* Takes in replies and sends what is due. Returns when to call it again if nothing happens. */
nanos cache_run(struct cache *cache, nanos now);
/* How the first request went: 0, PENDING, or an errno with @fault filled in. */
int cache_check_access(const struct cache *cache, struct fault *fault);
/* From now on, failures are logged. Until the mount is up, main() reports them. */
void cache_start_logging(struct cache *cache);
/* Has the whole listing read as soon as possible. */
void cache_read_all(struct cache *cache);

/* What status.json shows. Its strings are on loan. */
struct cache_status {
	const char *health, *error; /* .error is NULL while all works */
	enum api_version api;
	struct timespec refreshed; /* all zeroes before the first listing */
	size_t skipped;
	long loaded; /* rows so far of a first listing or a sweep; -1 if there is none */
	uint64_t requests;
	nanos sweep_period; /* 0 while every refresh reads the whole listing */
	bool sweeping;
};

struct cache_status cache_status(const struct cache *cache, nanos now);

/* Starts the refresh that @demand calls for. 0 if the listing may be used, PENDING, or an errno. */
int cache_demand(struct cache *cache, struct demand *demand);
/* These three lend what is known now, and fetch nothing. */
struct listing *cache_listing(const struct cache *cache);
struct content *cache_events(const struct cache *cache);
bool cache_has(const struct cache *cache, const char *id);
/* Returns 0, PENDING, ENOENT or the errno of an outage. Whatever it returns, *@sandbox lends the
 * last version that we know, or is NULL. */
int cache_find(struct cache *cache, const char *id, struct demand *demand,
	       struct sandbox **sandbox);
/* The same, but it asks the API for an ID that the listing lacks, which may be brand new. */
int cache_discover(struct cache *cache, const char *id, struct demand *demand,
		   struct sandbox **sandbox);

/* Lends the sandboxes that we have seen end. */
struct listing *cache_gone_listing(const struct cache *cache);
/* Lends the sandbox @id, if it is one of those or cache_discover_gone() has found it; else NULL. */
struct sandbox *cache_find_gone(const struct cache *cache, const char *id);
/* Finds out whether @id has ended, by asking the API if we do not know it. Returns 0 once
 * cache_find_gone() has the answer; else PENDING, ENOENT or the errno of a failure. */
int cache_discover_gone(struct cache *cache, const char *id, struct demand *demand);
/* Whether @id is in the listing or known to have ended. */
bool cache_knows(const struct cache *cache, const char *id);

/* The live files are numbered from 0. This describes the one of @kind, or is NULL past the last. */
const struct live_file *cache_live_file(unsigned kind);
/* Returns PENDING, an errno, or 0 with *@content on loan. A file that grows keeps its content; the
 * others get new content when they change. @id may be WHOLE_TEAM.
 * @following says that a reader is back for more. */
int cache_live_demand(struct cache *cache, unsigned kind, const char *id, bool following,
		      struct demand *demand, struct content **content);
/* How long a live file of this kind stays fresh. */
nanos cache_live_lifetime(const struct cache *cache, unsigned kind);
/* Fetches a file that will probably be read soon, unless the API fails or its rate limit is nearly
 * used up. */
void cache_live_prefetch(struct cache *cache, unsigned kind, const char *id, nanos now);

/* The files inside a sandbox. A demand fails with EHOSTDOWN if the sandbox is paused, with EPERM if
 * it could be woken, and with ESTALE if it has ended. ENOENT means that there is no such file. */

/* For the root, it only finds out whether the sandbox may be entered, and leaves @found alone. */
int cache_guest_find(struct cache *cache, struct guest_path where, struct demand *demand,
		     struct guest_entry *found);
/* With 0, *@listing is on loan until the next call. */
int cache_guest_list(struct cache *cache, struct guest_path where, struct demand *demand,
		     struct envd_listing **listing);
/* Makes a reader of the regular file @found. It fetches nothing. */
struct guest_reader cache_guest_open(const struct cache *cache, struct guest_path where,
				     const struct guest_entry *found, nanos now);
/* Brings the attributes in @reader up to date. The rest is as for tree_stat() and tree_read(). */
int cache_guest_stat(struct cache *cache, struct guest_path where, struct guest_reader *reader,
		     bool about_to_read, struct demand *demand);
int cache_guest_read(struct cache *cache, struct guest_path where, struct guest_reader *reader,
		     uint64_t offset, size_t size, struct demand *demand, struct span *span);
/* Fetches the entry at @where, and perhaps its first @bytes, unless the API's rate limit is nearly
 * used up or the sandbox could be woken. */
void cache_guest_prefetch(struct cache *cache, struct guest_path where, bool bytes, nanos now);

/* Takes what was written to a ctl file, and sends nothing yet. The caller releases the result. */
struct job *cache_command_submit(struct cache *cache, const struct job_request *request);
/* Carries @job out. Returns PENDING, and then its result as often as it is asked: 0 or an errno.
 * If @demand is abandoned before the command has been sent, it waits for another demand. */
int cache_command_demand(struct job *job, struct demand *demand);
/* A command that has been sent still goes on to its end. NULL is fine. */
void cache_command_release(struct job *job);
/* Lends the line that tells of the last command for the sandbox @id, or gives NULL. */
struct content *cache_command_outcome(const struct cache *cache, const char *id);
/* Whether a command is under way. The cache must not be freed until none is. */
bool cache_has_commands(const struct cache *cache);
