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
/* Credit limits how far the guesses get ahead of the reader, and so how many can be wasted. A guess
 * costs one credit, and one more for each BYTES_PER_CREDIT. See earn_credit() for the income. */
#define BYTES_PER_CREDIT ((uint64_t)32 << 10)
#define MOST_GAIN 16
#define FIRST_CREDIT 128
#define MOST_CREDIT 160
#define MOST_SCANS 256
/* A traversal is over once its reader has made no call for this long. */
#define LONGEST_IDLE (2 * SECOND)

enum kind {
	DIRECTORIES,
	FILES,
	KINDS,
};

/* After this many visits in or below a covered directory, the rest of it is fetched. The listing of
 * the directory itself is one of them. */
static const unsigned enough_visits[KINDS] = { [DIRECTORIES] = 3, [FILES] = 4 };

/* A scan guesses at each entry of one directory. It begins at the reader's, and wraps around. */
struct scan {
	TAILQ_ENTRY(scan) link;
	size_t start, done;
	bool deep; /* it starts a scan of each subdirectory */
	char path[];
};

/* The reading of one sandbox by a tool such as grep -r. It is kept in the remote's pool. */
struct traversal {
	struct resource resource;
	nanos began, last_call;
	char last_lookup[PATH_MAX];
	struct plan {
		TAILQ_HEAD(scans, scan) scans; /* nearest to the reader first */
		size_t count;
		long credit;
		nanos last_visit;
	} plans[KINDS];
};

static void end_scan(struct plan *plan, struct scan *scan)
{
	TAILQ_REMOVE(&plan->scans, scan, link); /* NOLINT(*.Malloc): it misreads TAILQ_LAST */
	plan->count--;
	free(scan);
}

static void limit_scans(struct plan *plan, size_t most)
{
	while (plan->count > most)
		end_scan(plan, TAILQ_LAST(&plan->scans, scans)); /* NOLINT(*.Malloc): as above */
}

static void end_scans(struct resource *resource)
{
	for (enum kind kind = 0; kind < KINDS; kind++)
		limit_scans(&((struct traversal *)resource)->plans[kind], 0);
}

static const struct resource_type traversal_type = { .release = end_scans,
						     .size = sizeof(struct traversal) };

static void begin_traversal(struct traversal *traversal, nanos now)
{
	end_scans(&traversal->resource);
	traversal->began = now;
	for (struct plan *plan = traversal->plans; plan < traversal->plans + KINDS; plan++) {
		*plan = (struct plan){ .credit = FIRST_CREDIT, .last_visit = now };
		TAILQ_INIT(&plan->scans);
	}
}

static struct traversal *continue_traversal(struct remote *remote, nanos now)
{
	struct traversal *traversal = resource_use(&remote->pool, &traversal_type, "");

	traversal->resource.item.pins = 1;
	if (!traversal->began || now - traversal->last_call > LONGEST_IDLE)
		begin_traversal(traversal, now);
	traversal->last_call = now;
	return traversal;
}

static unsigned visits_in(const struct traversal *traversal, const struct query *list,
			  enum kind kind)
{
	return list && list->usage.began == traversal->began ? list->usage.visits[kind] : 0;
}

static bool may_guess_listing(struct remote *remote, const char *path)
{
	const struct file_info *info = *path ? query_known_info(remote, path) : NULL;

	return !*path || (info && S_ISDIR(info->mode) && !info->bare &&
			  info->size <= LARGEST_GUESSED_DIRECTORY && !envd_is_kernel_path(path));
}

/* Puts a new scan in front of @next, or last if that is NULL. */
static struct scan *add_scan(struct plan *plan, struct scan *next, const char *path, size_t start,
			     bool deep)
{
	struct scan *scan = xmalloc(sizeof(*scan) + strlen(path) + 1);

	*scan = (struct scan){ .start = start, .deep = deep };
	memcpy(scan->path, path, strlen(path) + 1);
	if (next)
		TAILQ_INSERT_BEFORE(next, scan, link);
	else
		TAILQ_INSERT_TAIL(&plan->scans, scan, link);
	plan->count++;
	return scan;
}

/* Lends the counts of the directory @list, without those of earlier traversals. */
static struct usage *usage_of(const struct traversal *traversal, struct query *list)
{
	if (list->usage.began != traversal->began) {
		list->usage.visits[DIRECTORIES] = list->usage.visits[FILES] = 0;
		list->usage.is_covered = false;
	}
	list->usage.began = traversal->began;
	list->usage.is_covered |= list->result.list && list->result.list->was_read;
	return &list->usage;
}

static size_t index_of(const struct query *list, const char *name)
{
	const struct file_list *files = list->result.list;
	const struct file_entry *entry = files ? file_list_find(files, name) : NULL;

	return entry ? (size_t)(entry - files->entries) : 0;
}

static bool deserves_scan(const struct usage *usage, enum kind kind)
{
	return usage->is_covered && usage->visits[kind] >= enough_visits[kind];
}

/* Counts a visit @depth levels below a directory. Many tools look at a few names in each directory
 * above their own. So until one is covered, only its own files and subdirectories count, and
 * without a readdir() it takes three of those subdirectories to cover it. */
static void count_visit(struct usage *usage, enum kind kind, unsigned depth)
{
	if (usage->is_covered || depth == 0 || (depth == 1 && kind == DIRECTORIES))
		usage->visits[kind]++;
	usage->is_covered |= usage->visits[DIRECTORIES] > enough_visits[DIRECTORIES];
}

/* Counts a visit to @name in the directory @list and in the listed ones above it. Each gets a deep
 * scan when it first deserves one, and again after a @miss. Returns whether any deserves one. */
static bool scan_upward(struct traversal *traversal, enum kind kind, struct query *list,
			const char *name, bool miss)
{
	struct plan *plan = &traversal->plans[kind];
	struct scan *older = TAILQ_FIRST(&plan->scans);
	bool any = false;
	char above[PATH_MAX];

	for (unsigned depth = 0; !depth || visits_in(traversal, list, DIRECTORIES); depth++) {
		struct usage *usage = usage_of(traversal, list);
		bool was_scanned = deserves_scan(usage, kind);

		count_visit(usage, kind, depth);
		any |= deserves_scan(usage, kind);
		if (deserves_scan(usage, kind) && (!was_scanned || miss))
			add_scan(plan, older, list->question.path, index_of(list, name), true);
		if (!*list->question.path)
			break;
		name = path_split(list->question.path, above);
		list = query_find(traversal->resource.pool->owner, LISTING_OF(above));
	}
	return any;
}

/* Starts the scans that a visit to @name in the directory @here calls for. It is a @miss if no
 * guess has fetched what it needs. Deep scans skip the directories that the reader has visited, so
 * @here needs one of its own. With no deep scan, that takes a miss after its first file. */
static void note_visit(struct traversal *traversal, enum kind kind, struct query *here,
		       const char *name, bool miss)
{
	struct plan *plan = &traversal->plans[kind];
	bool deep = scan_upward(traversal, kind, here, name, miss);
	bool is_first = here->usage.visits[kind] == 1;

	if (deep ? is_first || miss : kind == FILES && !is_first && miss)
		add_scan(plan, TAILQ_FIRST(&plan->scans), here->question.path, index_of(here, name),
			 deep);
	limit_scans(plan, MOST_SCANS);
}

/* A visit that finds @query ready earns back the @cost of that guess, so the guesses stay as far
 * ahead as they are. One that has to wait earns the cost once more for each visit that fits into
 * ttl at the reader's pace: whatever is fetched further ahead would be too old when it is read. */
static void earn_credit(struct traversal *traversal, enum kind kind, const struct query *query,
			bool served, long cost, nanos now)
{
	const struct remote *remote = traversal->resource.pool->owner;
	struct plan *plan = &traversal->plans[kind];
	bool waits = !served || freshness_is_fetching(query->resource.freshness);

	/* A reader who needs again what it has used is starting over, as a second grep does. */
	if (!served && query->used >= traversal->began)
		begin_traversal(traversal, now);
	nanos visits_per_ttl = remote->lifetime / MAX(now - plan->last_visit, 1);
	long gain = waits ? (long)MIN(1 + visits_per_ttl, MOST_GAIN) : 1;

	plan->credit = MIN(plan->credit + cost * gain, MOST_CREDIT);
	plan->last_visit = now;
}

static void note_listed(struct traversal *traversal, struct query *list,
			const struct demand *demand)
{
	bool served = freshness_is_fetching(list->resource.freshness) ||
		      query_is_fresh(list, demand->since);

	if (visits_in(traversal, list, DIRECTORIES) && (served || demand->repeated))
		return;
	earn_credit(traversal, DIRECTORIES, list, served, 1, demand->now);
	note_visit(traversal, DIRECTORIES, list, "", !served);
}

void prefetch_note_list(struct remote *remote, const char *path, const struct demand *demand)
{
	struct traversal *traversal = continue_traversal(remote, demand->now);

	note_listed(traversal, query_use(remote, LISTING_OF(path)), demand);
}

/* Sends a guess, unless it is under way, has failed, or will still be fresh when a reader gets to
 * it. Returns its cost, as guess_bytes() does. */
static long guess_metadata(struct remote *remote, struct envd_query question, nanos now)
{
	const struct query *query = query_find(remote, question);

	if (query && (freshness_is_fetching(query->resource.freshness) ||
		      freshness_error(query->resource.freshness) ||
		      query_is_fresh(query, now + remote->lifetime / 4)))
		return 0;
	query_guess(query_use(remote, question), now);
	return 1;
}

/* A tool that comes back to a directory above its own is looking for a file such as .gitignore, and
 * will look in each one on the way down. */
static void list_down_to_last_lookup(struct traversal *traversal, const char *directory, nanos now)
{
	struct remote *remote = traversal->resource.pool->owner;
	size_t length = strlen(directory);
	char *below = traversal->last_lookup;

	if (strncmp(below, directory, length) != 0 || below[length] != '/')
		return;
	for (; strlen(below) > length; *strrchr(below, '/') = '\0')
		if (may_guess_listing(remote, below))
			guess_metadata(remote, LISTING_OF(below), now);
}

/* One listing answers the lookups of many names, but a Stat is cheaper for a single name. So a
 * directory is listed at the second name, and listed again once it has had as many lookups as its
 * listing costs in Stats. The lookup waits for that listing, unless its answer is already here. */
int prefetch_note_lookup(struct remote *remote, const char *path, struct demand *demand)
{
	char directory[PATH_MAX];
	uint64_t name = hash_string(path_split(path, directory));
	struct traversal *traversal = continue_traversal(remote, demand->now);
	struct query *list = query_use(remote, LISTING_OF(directory));
	const struct freshness *freshness = list->resource.freshness;
	const struct file_list *files = list->result.list;
	bool is_other = list->usage.last_name != name && !demand->repeated;

	list->usage.lookups += is_other;
	list->usage.last_name = is_other ? name : list->usage.last_name;
	bool wanted = list->usage.lookups >= 2 + (files ? files->count / ENTRIES_PER_STAT : 0) &&
		      !freshness_error(freshness) && !envd_is_kernel_path(directory) &&
		      (files || may_guess_listing(remote, directory));

	if (wanted && !visits_in(traversal, list, DIRECTORIES)) {
		note_listed(traversal, list, demand);
		if (!files && !freshness_is_fetching(freshness))
			query_guess(list, demand->now);
		list_down_to_last_lookup(traversal, directory, demand->now);
	}
	snprintf(traversal->last_lookup, sizeof(traversal->last_lookup), "%s", path);
	if (!(wanted || (freshness_is_fetching(freshness) && list->guessed)) ||
	    query_is_fresh(list, demand->since) ||
	    query_is_fresh(query_find(remote, STAT_OF(path)), demand->since))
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
	struct traversal *traversal = continue_traversal(remote, demand->now);
	char directory[PATH_MAX];

	if (demand->repeated || !is_small_file(path, info))
		return;
	const struct query *bytes = query_use(remote, query_first_bytes(path, info));
	bool served = query_serves(bytes, info, demand->since);

	if (served && bytes->used >= traversal->began)
		return;
	const char *name = path_split(path, directory);

	earn_credit(traversal, FILES, bytes, served, cost_of(info), demand->now);
	note_visit(traversal, FILES, query_use(remote, LISTING_OF(directory)), name, !served);
}

static long guess_bytes(struct remote *remote, const char *path, const struct file_info *info,
			nanos used_since, nanos now)
{
	struct query *query = query_use(remote, query_first_bytes(path, info));
	const struct freshness *freshness = query->resource.freshness;

	if (freshness_is_fetching(freshness) || freshness_error(freshness) ||
	    query->used >= used_since || query_serves(query, info, now))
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

/* Goes on with @scan, and returns the one to go on with next: a new one for a subdirectory, or the
 * following one if @scan has ended or has to wait for its listing. A directory in which the reader
 * has been is left to note_visit(). */
static struct scan *advance_scan(struct traversal *traversal, enum kind kind, struct scan *scan,
				 nanos now)
{
	struct remote *remote = traversal->resource.pool->owner;
	struct plan *plan = &traversal->plans[kind];
	struct scan *next = TAILQ_NEXT(scan, link);
	const struct query *list = query_find(remote, LISTING_OF(scan->path));
	bool usable = query_is_fresh(list, scan->done ? now - remote->lifetime : now);
	const struct file_list *files = usable ? list->result.list : NULL;
	char path[PATH_MAX];

	if (!usable && may_guess_listing(remote, scan->path))
		plan->credit -= guess_metadata(remote, LISTING_OF(scan->path), now);
	while (files && scan->done < files->count && has_room(remote, plan)) {
		const struct file_entry *entry =
			&files->entries[(scan->start + scan->done++) % files->count];

		if (snprintf(path, sizeof(path), "%s/%s", scan->path, entry->name) >= PATH_MAX)
			continue;
		if (kind == FILES && is_small_file(path, &entry->info))
			plan->credit -=
				guess_bytes(remote, path, &entry->info, traversal->began, now);
		else if (S_ISDIR(entry->info.mode) && scan->deep &&
			 !visits_in(traversal, query_find(remote, LISTING_OF(path)), kind))
			return add_scan(plan, scan, path, 0, true);
	}
	list = query_find(remote, LISTING_OF(scan->path));
	if (files ? scan->done >= files->count
		  : !list || !freshness_is_fetching(list->resource.freshness))
		end_scan(plan, scan);
	return next;
}

static void run_scans(struct remote *remote, nanos now)
{
	struct traversal *traversal = resource_find(&remote->pool, &traversal_type, "");

	for (enum kind kind = 0;
	     traversal && kind < KINDS && now - traversal->last_call < LONGEST_IDLE; kind++)
		for (struct scan *scan = TAILQ_FIRST(&traversal->plans[kind].scans);
		     scan && has_room(remote, &traversal->plans[kind]);)
			scan = advance_scan(traversal, kind, scan, now);
}

/* What a reader asks of one sandbox after another. */
struct repeated_question {
	struct remotes *remotes;
	struct envd_query question;
};

/* Fetches the detail of the sandbox @id, and keeps the question until that has come. */
static void defer_guess(void *context, const char *id, nanos now)
{
	const struct repeated_question *repeated = context;
	struct fleet *fleet = repeated->remotes->fleet;
	const struct sandbox *sandbox = listing_find(fleet->store.shown, id);
	struct envd_query guess = repeated->question;
	struct demand demand = demand_new(now, now);

	if (!sandbox || sandbox->paused)
		return;
	struct remote *remote = remote_get(repeated->remotes, id);

	demand.passive = true;
	bool needless =
		remote_enter(remote, &demand) > 0 || (!*guess.path && guess.call == ENVD_STAT);

	resource_prefetch(&fleet->details, &detail_type, id, now);
	for (size_t i = 0; i < remote->deferred.count; i++)
		needless |= remote->deferred.items[i].call == guess.call &&
			    strcmp(remote->deferred.items[i].path, guess.path) == 0;
	if (!needless) {
		guess.path = xstrdup(guess.path);
		VECTOR_PUSH(&remote->deferred, guess);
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
		.prefetch = defer_guess,
		.context = &(struct repeated_question){ remote->remotes, question },
	};

	readahead_note_read(op, &pattern, remote->id);
}

/* Reading a FIFO or a device has effects, so bytes are guessed only once their entry is known. */
static void send_deferred(struct remote *remote, nanos now)
{
	for (size_t i = 0; i < remote->deferred.count; i++) {
		struct envd_query guess = remote->deferred.items[i];
		const struct file_info *info =
			*guess.path ? query_known_info(remote, guess.path) : NULL;

		if (guess.call == ENVD_STAT ||
		    (guess.call == ENVD_LIST && may_guess_listing(remote, guess.path)))
			guess_metadata(remote, guess, now);
		else if (guess.call == ENVD_READ_RANGE && info && is_plain_file(guess.path, info))
			guess_bytes(remote, guess.path, info, FOREVER, now);
	}
}

/* A sandbox that could be woken is never contacted because its neighbours were read. Deferred
 * guesses stay while any guess is in flight, as its reply may be the entry that one needs. */
void prefetch_run(struct remotes *remotes, nanos now)
{
	struct remote *remote;

	LIST_FOREACH (remote, &remotes->in_use, link) {
		if (!remote_may_guess(remote))
			continue;
		run_scans(remote, now);
		if (!remote->detail->wakeable)
			send_deferred(remote, now);
		if (!remote->guesses)
			remote_drop_deferred(remote);
	}
}
