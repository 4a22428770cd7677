#include "fs/prefetch.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "sandboxes/readahead.h"

/* A huge listing takes hundreds of megabytes in the sandbox. This size is some 3,000 entries. */
#define LARGEST_GUESSED_DIRECTORY ((uint64_t)64 << 10)
/* A listing costs a sandbox about as much as one Stat for each of this many entries. */
#define ENTRIES_PER_STAT 100
/* More guesses than these in flight would hold up the requests that a reader waits for. */
#define MOST_GUESSES 64
#define MOST_GUESSED_BYTES ((size_t)2 << 20)
/* A guess costs one credit, and one more for each of this many bytes. A guess that is used earns
 * its cost back. A reader who has to wait earns up to this many times as much. */
#define BYTES_PER_CREDIT ((uint64_t)32 << 10)
#define MOST_GAIN 16
#define FIRST_CREDIT 64
#define MOST_CREDIT 128
#define MOST_JOBS 256
/* A walk is over once its reader has been away for this long. */
#define LONGEST_REST (2 * SECOND)

enum kind {
	DIRECTORIES,
	FILES,
	KINDS,
};

/* How many steps in or below a directory show that the reader is going through all of it. Its own
 * listing is one of them. And how many levels of it are then fetched. */
static const unsigned enough_steps[KINDS] = { 3, 4 }, levels[KINDS] = { 2, 8 };

/* One round through the entries of a directory, which begins where the reader is. */
struct job {
	TAILQ_ENTRY(job) link;
	size_t start, done;
	unsigned levels;
	char path[];
};

/* How a sandbox is being read. It lives in the remote's pool, and is emptied with that. */
struct walk {
	struct resource resource;
	nanos began, latest;
	struct plan {
		TAILQ_HEAD(jobs, job) jobs; /* nearest to the reader first */
		size_t count;
		long credit;
		nanos stepped;
	} plans[KINDS];
};

static void end_job(struct plan *plan, struct job *job)
{
	TAILQ_REMOVE(&plan->jobs, job, link);
	plan->count--;
	free(job);
}

static void end_jobs(struct resource *resource)
{
	struct walk *walk = (struct walk *)resource;

	for (struct plan *plan = walk->plans; plan < walk->plans + KINDS; plan++)
		for (struct job *job = TAILQ_FIRST(&plan->jobs), *next; job; job = next) {
			next = TAILQ_NEXT(job, link);
			end_job(plan, job);
		}
}

static const struct resource_type walk_type = { .release = end_jobs, .size = sizeof(struct walk) };

static void begin_walk(struct walk *walk, nanos now)
{
	end_jobs(&walk->resource);
	walk->began = now;
	for (struct plan *plan = walk->plans; plan < walk->plans + KINDS; plan++) {
		*plan = (struct plan){ .credit = FIRST_CREDIT, .stepped = now };
		TAILQ_INIT(&plan->jobs);
	}
}

static struct walk *continue_walk(struct remote *remote, nanos now)
{
	struct walk *walk = resource_use(&remote->pool, &walk_type, "");

	walk->resource.item.pins = 1;
	if (!walk->began || now - walk->latest > LONGEST_REST)
		begin_walk(walk, now);
	walk->latest = now;
	return walk;
}

static struct envd_query listing_of(const char *path)
{
	return (struct envd_query){ ENVD_LIST, .path = path };
}

static unsigned steps_in(const struct walk *walk, const struct query *list, enum kind kind)
{
	return list && list->usage.walk == walk->began ? list->usage.steps[kind] : 0;
}

static bool may_guess_listing(struct remote *remote, const char *path)
{
	const struct file_info *info = *path ? query_known_info(remote, path) : NULL;

	return !*path || (info && !info->bare && info->size <= LARGEST_GUESSED_DIRECTORY &&
			  !envd_is_kernel_path(path));
}

/* Puts a new job in front of @next, or last if that is NULL. */
static struct job *add_job(struct plan *plan, struct job *next, const char *path, size_t start,
			   unsigned depth)
{
	struct job *job = xmalloc(sizeof(*job) + strlen(path) + 1);

	*job = (struct job){ .start = start, .levels = depth };
	memcpy(job->path, path, strlen(path) + 1);
	if (next)
		TAILQ_INSERT_BEFORE(next, job, link);
	else
		TAILQ_INSERT_TAIL(&plan->jobs, job, link);
	plan->count++;
	return job;
}

/* Counts a step in the directory @path, and in the listed ones above it. Each that has had enough
 * gets a job, and gets it anew if the reader is @ahead_of_plan. @name is where in @path it is. */
static void take_step(struct walk *walk, enum kind kind, const char *path, const char *name,
		      bool ahead_of_plan)
{
	struct remote *remote = walk->resource.pool->owner;
	struct plan *plan = &walk->plans[kind];
	struct job *older = TAILQ_FIRST(&plan->jobs);
	struct query *list = query_use(remote, listing_of(path));
	unsigned enough = kind == FILES ? 2 : enough_steps[kind];
	char above[PATH_MAX];

	do {
		const struct file_list *files = list->result.list;
		const struct file_entry *entry = files ? file_list_find(files, name) : NULL;

		if (list->usage.walk != walk->began)
			list->usage.steps[DIRECTORIES] = list->usage.steps[FILES] = 0;
		list->usage.walk = walk->began;
		unsigned steps = ++list->usage.steps[kind];
		bool is_walked = enough == enough_steps[kind];

		if (steps == enough || (steps > enough && ahead_of_plan))
			add_job(plan, older, list->question.path,
				entry ? (size_t)(entry - files->entries) : 0,
				is_walked ? levels[kind] : 1);
		if (!*list->question.path)
			break;
		name = path_split(list->question.path, above);
		list = query_find(remote, listing_of(above));
		enough = enough_steps[kind];
	} while (steps_in(walk, list, DIRECTORIES));
	while (plan->count > MOST_JOBS)
		end_job(plan, TAILQ_LAST(&plan->jobs, jobs)); /* NOLINT(*.Malloc): see queue.c */
}

/* Credits the reader for a step that needs @query. A slow reader earns less, as what is fetched far
 * ahead of it would be old when it got there. */
static void note_step(struct remote *remote, enum kind kind, const struct query *query, bool served,
		      long cost, nanos now)
{
	struct walk *walk = continue_walk(remote, now);
	struct plan *plan = &walk->plans[kind];
	bool waits = !served || query->resource.freshness.busy;

	/* To need again what has expired since it was used is to start over, as a second grep does.
	 */
	if (!served && query->used >= walk->began)
		begin_walk(walk, now);
	nanos gain = MIN(remote->lifetime / MAX(now - plan->stepped, 1) + 1, MOST_GAIN);

	plan->credit = MIN(plan->credit + cost * (waits ? (long)gain : 1), MOST_CREDIT);
	plan->stepped = now;
}

void prefetch_note_list(struct remote *remote, const char *path, const struct demand *demand)
{
	struct walk *walk = continue_walk(remote, demand->now);
	const struct query *list = query_use(remote, listing_of(path));
	bool served = list->resource.freshness.busy || query_is_fresh(list, demand->since);

	if (steps_in(walk, list, DIRECTORIES) && (served || demand->repeated))
		return;
	note_step(remote, DIRECTORIES, list, served, 1, demand->now);
	take_step(walk, DIRECTORIES, path, "", !served);
}

/* A reader who goes from name to name is served best by a listing, and one who follows a single
 * file is not. A large directory is listed again for a reader who has made much use of it. */
int prefetch_note_lookup(struct remote *remote, const char *path, struct demand *demand)
{
	char directory[PATH_MAX];
	uint64_t name = hash_string(path_split(path, directory));
	struct walk *walk = continue_walk(remote, demand->now);
	struct query *list = query_use(remote, listing_of(directory));
	const struct freshness *freshness = &list->resource.freshness;
	const struct file_list *files = list->result.list;
	bool is_other = list->usage.last_name != name && !demand->repeated;

	list->usage.lookups += is_other;
	list->usage.last_name = is_other ? name : list->usage.last_name;
	bool wanted = list->usage.lookups >= 2 + (files ? files->count / ENTRIES_PER_STAT : 0) &&
		      !freshness->failures && !envd_is_kernel_path(directory) &&
		      (files || may_guess_listing(remote, directory));

	if (wanted && !steps_in(walk, list, DIRECTORIES))
		prefetch_note_list(remote, directory, demand);
	if (!(wanted || (freshness->busy && list->guessed)) ||
	    query_is_fresh(list, demand->since) ||
	    query_is_fresh(query_find(remote, (struct envd_query){ ENVD_STAT, .path = path }),
			   demand->since))
		return 0;
	if (!freshness->busy && !files)
		query_guess(list, demand->now);
	return query_demand(list, LONG_AGO, demand) == PENDING ? PENDING : 0;
}

static long cost_of(const struct file_info *info)
{
	return 1 + (long)(info->size / BYTES_PER_CREDIT);
}

static bool is_small_file(const char *path, const struct file_info *info)
{
	return S_ISREG(info->mode) && info->size && info->size <= SMALL_FILE &&
	       !file_is_unsized(path, info);
}

void prefetch_note_open(struct remote *remote, const char *path, const struct file_info *info,
			const struct demand *demand)
{
	struct walk *walk = continue_walk(remote, demand->now);
	char directory[PATH_MAX];

	if (demand->repeated || !is_small_file(path, info))
		return;
	const struct query *bytes = query_use(remote, query_first_bytes(path, info));
	bool served = query_serves(bytes, info, demand->since);

	if (served && bytes->used >= walk->began)
		return;
	note_step(remote, FILES, bytes, served, cost_of(info), demand->now);
	take_step(walk, FILES, directory, path_split(path, directory), !served);
}

/* Whether @query has an answer that will still be fresh when a reader gets to it, or is hopeless.
 */
static bool needs_no_guess(const struct remote *remote, const struct query *query, nanos now)
{
	return query && (query->resource.freshness.busy || query->resource.freshness.failures ||
			 query_is_fresh(query, now + remote->lifetime / 4));
}

/* Both return the credit that they have spent. */
static long guess_metadata(struct remote *remote, struct envd_query question, nanos now)
{
	if (needs_no_guess(remote, query_find(remote, question), now))
		return 0;
	query_guess(query_use(remote, question), now);
	return 1;
}

static long guess_bytes(struct remote *remote, const char *path, const struct file_info *info,
			nanos used_since, nanos now)
{
	struct query *query = query_use(remote, query_first_bytes(path, info));
	const struct freshness *freshness = &query->resource.freshness;

	if (freshness->busy || freshness->failures || query->used >= used_since ||
	    query_serves(query, info, now))
		return 0;
	query->version = *info;
	query_guess(query, now);
	return cost_of(info);
}

static bool has_room(const struct remote *remote, const struct plan *plan)
{
	return plan->credit > 0 && remote->guesses < MOST_GUESSES &&
	       remote->guessed_bytes < MOST_GUESSED_BYTES;
}

/* Goes on with @job, and returns the one to go on with next: a new one for a subdirectory, or the
 * following one if @job has ended or has to wait for its listing. A directory in which the reader
 * has been is left to the reader's own steps. */
static struct job *advance(struct walk *walk, enum kind kind, struct job *job, nanos now)
{
	struct remote *remote = walk->resource.pool->owner;
	struct plan *plan = &walk->plans[kind];
	struct job *next = TAILQ_NEXT(job, link);
	const struct query *list = query_find(remote, listing_of(job->path));
	bool usable = query_is_fresh(list, job->done ? now - remote->lifetime : now);
	const struct file_list *files = usable ? list->result.list : NULL;
	char path[PATH_MAX];

	if (!usable && may_guess_listing(remote, job->path))
		plan->credit -= guess_metadata(remote, listing_of(job->path), now);
	while (files && job->levels && job->done < files->count && has_room(remote, plan)) {
		const struct file_entry *entry =
			&files->entries[(job->start + job->done++) % files->count];

		if (snprintf(path, sizeof(path), "%s/%s", job->path, entry->name) >= PATH_MAX)
			continue;
		if (kind == FILES && is_small_file(path, &entry->info))
			plan->credit -= guess_bytes(remote, path, &entry->info, walk->began, now);
		else if (S_ISDIR(entry->info.mode) && job->levels > (kind == FILES) &&
			 !steps_in(walk, query_find(remote, listing_of(path)), kind))
			return add_job(plan, job, path, 0, job->levels - 1);
	}
	list = query_find(remote, listing_of(job->path));
	if (!job->levels ||
	    (files ? job->done >= files->count : !list || !list->resource.freshness.busy))
		end_job(plan, job);
	return next;
}

static void run_walk(struct remote *remote, nanos now)
{
	struct walk *walk = resource_find(&remote->pool, &walk_type, "");

	for (enum kind kind = 0; walk && kind < KINDS && now - walk->latest < LONGEST_REST; kind++)
		for (struct job *job = TAILQ_FIRST(&walk->plans[kind].jobs);
		     job && has_room(remote, &walk->plans[kind]);)
			job = advance(walk, kind, job, now);
}

static void expect_reader(void *context, const char *id, nanos now)
{
	struct remotes *remotes = context;
	const struct sandbox *sandbox = listing_find(remotes->fleet->store.shown, id);
	struct demand demand = demand_new(now, now);

	if (!sandbox || sandbox->paused)
		return;
	struct remote *remote = remote_get(remotes, id);

	demand.passive = true;
	remote_enter(remote, &demand);
	resource_prefetch(&remotes->fleet->details, &detail_type, id, now);
	remote->expected_until = now + remote->lifetime;
	remote_unref(remote);
}

/* A new wish takes the place of the one that was asked for longest ago. */
static void note_wish(struct neighbours *neighbours, const struct remote *remote,
		      struct envd_query question, nanos now)
{
	struct wish *wish = neighbours->wishes, *oldest = wish, *end = wish + MOST_WISHES;

	for (; wish < end; wish++) {
		if (wish->path && wish->call == question.call && !strcmp(wish->path, question.path))
			break;
		oldest = wish->latest < oldest->latest ? wish : oldest;
	}
	if (wish == end) {
		free(oldest->path);
		wish = oldest;
		*wish = (struct wish){ xstrdup(question.path), .call = question.call };
	}
	wish->sandboxes += wish->last_id != hash_string(remote->id);
	wish->last_id = hash_string(remote->id);
	wish->latest = now;
}

/* A loop passes quickly over the many sandboxes that cannot be entered, so the window is wide. It
 * stays within the directory that was listed last, as each guess leaves a line in a log. */
void prefetch_note_sandbox(struct neighbours *neighbours, const struct op *op,
			   const struct remote *remote, struct envd_query question)
{
	const struct pattern pattern = {
		.key = hash_string(question.path) + question.call,
		.lifetime = remote->lifetime,
		.longest_step = 16,
		.growth = 8,
		.most = 96,
		.only_listed = true,
		.prefetch = expect_reader,
		.context = neighbours->remotes,
	};

	if (!op->demand.passive && (*question.path || question.call == ENVD_LIST))
		note_wish(neighbours, remote, question, op->demand.now);
	readahead_note_read(op, &pattern, remote->id);
}

/* Returns whether it has to be called again, once the file's entry has come. */
static bool grant(struct remote *remote, const struct wish *wish, nanos now)
{
	struct envd_query question = { wish->call, .path = wish->path };

	if (wish->call == ENVD_STAT) {
		guess_metadata(remote, question, now);
		return false;
	}
	const struct file_info *info = *wish->path ? query_known_info(remote, wish->path) : NULL;

	if (wish->call == ENVD_LIST && may_guess_listing(remote, wish->path))
		guess_metadata(remote, question, now);
	else if (info && S_ISREG(info->mode) && info->size && !file_is_unsized(wish->path, info))
		guess_bytes(remote, wish->path, info, FOREVER, now);
	return remote->envd.service.in_flight || remote->guesses;
}

/* A sandbox that could be woken is never contacted on a guess about its neighbours. */
static void run_wishes(const struct neighbours *neighbours, struct remote *remote, nanos now)
{
	bool unfinished = false;

	for (enum envd_call call = ENVD_STAT; call <= ENVD_READ_RANGE; call++)
		for (const struct wish *wish = neighbours->wishes;
		     wish < neighbours->wishes + MOST_WISHES; wish++)
			if (wish->call == call && wish->sandboxes >= 2 &&
			    !remote->detail->wakeable && now - wish->latest < LONGEST_REST)
				unfinished |= grant(remote, wish, now);
	if (!unfinished)
		remote->expected_until = 0;
}

void prefetch_run(struct neighbours *neighbours, nanos now)
{
	struct remote *remote;

	LIST_FOREACH (remote, &neighbours->remotes->in_use, link) {
		if (remote->envd.lane.closed)
			continue;
		run_walk(remote, now);
		if (now < remote->expected_until)
			run_wishes(neighbours, remote, now);
	}
}

void neighbours_destroy(struct neighbours *neighbours)
{
	for (size_t i = 0; i < MOST_WISHES; i++)
		free(neighbours->wishes[i].path);
}
