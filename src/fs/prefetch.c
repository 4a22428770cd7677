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
#define FIRST_CREDIT 128
#define MOST_CREDIT 160
#define MOST_JOBS 256
/* A walk is over once its reader has been away for this long. */
#define LONGEST_REST (2 * SECOND)

enum kind {
	DIRECTORIES,
	FILES,
	KINDS,
};

/* How many steps in or below a directory show that a reader who has read it is going through all
 * of it. Its own listing is one of them. */
static const unsigned enough_steps[KINDS] = { [DIRECTORIES] = 3, [FILES] = 4 };

/* One round through the entries of a directory, which begins where the reader is. */
struct job {
	TAILQ_ENTRY(job) link;
	size_t start, done;
	bool deep; /* it makes a job for each subdirectory */
	char path[];
};

/* How a sandbox is being read. It lives in the remote's pool, and is emptied with that. */
struct walk {
	struct resource resource;
	nanos began, latest;
	char trail[PATH_MAX]; /* the latest path that was looked up */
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

	return !*path || (info && S_ISDIR(info->mode) && !info->bare &&
			  info->size <= LARGEST_GUESSED_DIRECTORY && !envd_is_kernel_path(path));
}

/* Puts a new job in front of @next, or last if that is NULL. */
static struct job *add_job(struct plan *plan, struct job *next, const char *path, size_t start,
			   bool deep)
{
	struct job *job = xmalloc(sizeof(*job) + strlen(path) + 1);

	*job = (struct job){ .start = start, .deep = deep };
	memcpy(job->path, path, strlen(path) + 1);
	if (next)
		TAILQ_INSERT_BEFORE(next, job, link);
	else
		TAILQ_INSERT_TAIL(&plan->jobs, job, link);
	plan->count++;
	return job;
}

static struct usage *usage_of(const struct walk *walk, struct query *list)
{
	if (list->usage.walk != walk->began) {
		list->usage.steps[DIRECTORIES] = list->usage.steps[FILES] = 0;
		list->usage.walked = false;
	}
	list->usage.walk = walk->began;
	list->usage.walked |= list->result.list && list->result.list->was_read;
	return &list->usage;
}

static size_t place_of(const struct query *list, const char *name)
{
	const struct file_list *files = list->result.list;
	const struct file_entry *entry = files ? file_list_find(files, name) : NULL;

	return entry ? (size_t)(entry - files->entries) : 0;
}

/* Counts a step at @name in the directory @here, and in the walked ones above it. One that has had
 * enough gets a job, and gets it anew after a @miss. Many tools look at a few names in each
 * directory above their own, so one that was not read counts as walked only after three of its
 * own subdirectories. */
static void take_step(struct walk *walk, enum kind kind, struct query *here, const char *name,
		      bool miss)
{
	struct plan *plan = &walk->plans[kind];
	struct job *older = TAILQ_FIRST(&plan->jobs);
	unsigned steps_here = usage_of(walk, here)->steps[kind] + 1;
	size_t place = place_of(here, name);
	bool in_walk = false;
	char above[PATH_MAX];
	struct query *list = here;

	for (unsigned height = 0; !height || steps_in(walk, list, DIRECTORIES); height++) {
		struct usage *usage = usage_of(walk, list);
		bool was_enough = usage->walked && usage->steps[kind] >= enough_steps[kind];

		usage->steps[kind] += usage->walked || height <= (kind == DIRECTORIES);
		usage->walked |= usage->steps[DIRECTORIES] > enough_steps[DIRECTORIES];
		if (usage->walked && usage->steps[kind] >= enough_steps[kind]) {
			in_walk = true;
			if (!was_enough || miss)
				add_job(plan, older, list->question.path, place_of(list, name),
					true);
		}
		if (!*list->question.path)
			break;
		name = path_split(list->question.path, above);
		list = query_find(walk->resource.pool->owner, listing_of(above));
	}
	/* The jobs above pass over a directory in which the reader has been. */
	if (in_walk ? steps_here == 1 || miss : kind == FILES && steps_here >= 2 && miss)
		add_job(plan, TAILQ_FIRST(&plan->jobs), here->question.path, place, in_walk);
	for (struct job *job = TAILQ_LAST(&plan->jobs, jobs), *newer; plan->count > MOST_JOBS;
	     job = newer) {
		newer = TAILQ_PREV(job, jobs, link);
		end_job(plan, job);
	}
}

/* Credits the reader for a step that needs @query. A slow reader earns less, as what is fetched far
 * ahead of it would be old when it got there. */
static void note_step(struct walk *walk, enum kind kind, const struct query *query, bool served,
		      long cost, nanos now)
{
	const struct remote *remote = walk->resource.pool->owner;
	struct plan *plan = &walk->plans[kind];
	bool waits = !served || query->resource.freshness.busy;

	/* A reader who needs again what it has used is starting over, as a second grep does. */
	if (!served && query->used >= walk->began)
		begin_walk(walk, now);
	nanos gain = MIN(remote->lifetime / MAX(now - plan->stepped, 1) + 1, MOST_GAIN);

	plan->credit = MIN(plan->credit + cost * (waits ? (long)gain : 1), MOST_CREDIT);
	plan->stepped = now;
}

static void note_listed(struct walk *walk, struct query *list, const struct demand *demand)
{
	bool served = list->resource.freshness.busy || query_is_fresh(list, demand->since);

	if (steps_in(walk, list, DIRECTORIES) && (served || demand->repeated))
		return;
	note_step(walk, DIRECTORIES, list, served, 1, demand->now);
	take_step(walk, DIRECTORIES, list, "", !served);
}

void prefetch_note_list(struct remote *remote, const char *path, const struct demand *demand)
{
	struct walk *walk = continue_walk(remote, demand->now);

	note_listed(walk, query_use(remote, listing_of(path)), demand);
}

/* Whether @query is under way, has failed, or will still be fresh when a reader gets to it. */
static bool needs_no_guess(const struct remote *remote, const struct query *query, nanos now)
{
	return query && (query->resource.freshness.busy || query->resource.freshness.failures ||
			 query_is_fresh(query, now + remote->lifetime / 4));
}

/* Returns the credit that it has spent, as guess_bytes() does. */
static long guess_metadata(struct remote *remote, struct envd_query question, nanos now)
{
	if (needs_no_guess(remote, query_find(remote, question), now))
		return 0;
	query_guess(query_use(remote, question), now);
	return 1;
}

/* A tool that comes back to a directory above its own is looking for a file such as .gitignore, and
 * will look in each one on the way down. */
static void list_trail(struct walk *walk, const char *directory, nanos now)
{
	struct remote *remote = walk->resource.pool->owner;
	size_t length = strlen(directory);
	char *trail = walk->trail;

	if (strncmp(trail, directory, length) != 0 || trail[length] != '/')
		return;
	for (; strlen(trail) > length; *strrchr(trail, '/') = '\0')
		if (may_guess_listing(remote, trail))
			guess_metadata(remote, listing_of(trail), now);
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

	if (wanted && !steps_in(walk, list, DIRECTORIES)) {
		note_listed(walk, list, demand);
		if (!files && !freshness->busy)
			query_guess(list, demand->now);
		list_trail(walk, directory, demand->now);
	}
	snprintf(walk->trail, sizeof(walk->trail), "%s", path);
	if (!(wanted || (freshness->busy && list->guessed)) ||
	    query_is_fresh(list, demand->since) ||
	    query_is_fresh(query_find(remote, (struct envd_query){ ENVD_STAT, .path = path }),
			   demand->since))
		return 0;
	return query_demand(list, LONG_AGO, demand) == PENDING ? PENDING : 0;
}

static long cost_of(const struct file_info *info)
{
	return 1 + (long)(info->size / BYTES_PER_CREDIT);
}

static bool is_plain_file(const char *path, const struct file_info *info)
{
	return S_ISREG(info->mode) && info->size && !file_is_unsized(path, info);
}

static bool is_small_file(const char *path, const struct file_info *info)
{
	return is_plain_file(path, info) && info->size <= SMALL_FILE;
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
	const char *name = path_split(path, directory);

	note_step(walk, FILES, bytes, served, cost_of(info), demand->now);
	take_step(walk, FILES, query_use(remote, listing_of(directory)), name, !served);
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
	while (files && job->done < files->count && has_room(remote, plan)) {
		const struct file_entry *entry =
			&files->entries[(job->start + job->done++) % files->count];

		if (snprintf(path, sizeof(path), "%s/%s", job->path, entry->name) >= PATH_MAX)
			continue;
		if (kind == FILES && is_small_file(path, &entry->info))
			plan->credit -= guess_bytes(remote, path, &entry->info, walk->began, now);
		else if (S_ISDIR(entry->info.mode) && job->deep &&
			 !steps_in(walk, query_find(remote, listing_of(path)), kind))
			return add_job(plan, job, path, 0, true);
	}
	list = query_find(remote, listing_of(job->path));
	if (files ? job->done >= files->count : !list || !list->resource.freshness.busy)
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

/* What a reader asks of one sandbox after another. */
struct errand {
	struct remotes *remotes;
	struct envd_query question;
};

/* The question has to wait for the sandbox's detail. */
static void add_wish(void *context, const char *id, nanos now)
{
	const struct errand *errand = context;
	struct fleet *fleet = errand->remotes->fleet;
	const struct sandbox *sandbox = listing_find(fleet->store.shown, id);
	struct envd_query wish = errand->question;
	struct demand demand = demand_new(now, now);

	if (!sandbox || sandbox->paused)
		return;
	struct remote *remote = remote_get(errand->remotes, id);

	demand.passive = true;
	bool needless =
		remote_enter(remote, &demand) > 0 || (!*wish.path && wish.call == ENVD_STAT);

	resource_prefetch(&fleet->details, &detail_type, id, now);
	for (size_t i = 0; i < remote->wishes.count; i++)
		needless |= remote->wishes.items[i].call == wish.call &&
			    strcmp(remote->wishes.items[i].path, wish.path) == 0;
	if (!needless) {
		wish.path = xstrdup(wish.path);
		VECTOR_PUSH(&remote->wishes, wish);
	}
	remote_unref(remote);
}

/* A loop passes quickly over the many sandboxes that cannot be entered, so the window is wide. It
 * stays within the directory that was listed last, as each guess leaves a line in a log. */
void prefetch_note_sandbox(const struct op *op, struct remote *remote, struct envd_query question)
{
	const struct pattern pattern = {
		.key = hash_string(question.path) + question.call,
		.lifetime = remote->lifetime,
		.longest_step = 32,
		.growth = 48,
		.most = 96,
		.only_listed = true,
		.prefetch = add_wish,
		.context = &(struct errand){ remote->remotes, question },
	};

	readahead_note_read(op, &pattern, remote->id);
}

/* Only a regular file may be opened, so its bytes wait for its entry. */
static void grant_wishes(struct remote *remote, nanos now)
{
	for (size_t i = 0; i < remote->wishes.count; i++) {
		struct envd_query wish = remote->wishes.items[i];
		const struct file_info *info =
			*wish.path ? query_known_info(remote, wish.path) : NULL;

		if (wish.call == ENVD_STAT ||
		    (wish.call == ENVD_LIST && may_guess_listing(remote, wish.path)))
			guess_metadata(remote, wish, now);
		else if (wish.call == ENVD_READ_RANGE && info && is_plain_file(wish.path, info))
			guess_bytes(remote, wish.path, info, FOREVER, now);
	}
}

/* A sandbox that could be woken is never contacted on a guess about its neighbours. */
void prefetch_run(struct remotes *remotes, nanos now)
{
	struct remote *remote;

	LIST_FOREACH (remote, &remotes->in_use, link) {
		if (remote->envd.lane.closed)
			continue;
		run_walk(remote, now);
		if (!remote->detail->wakeable)
			grant_wishes(remote, now);
		if (!remote->guesses)
			remote_drop_wishes(remote);
	}
}
