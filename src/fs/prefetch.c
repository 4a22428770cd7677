#include "fs/prefetch.h"

#include <stdio.h>
#include <string.h>

#include "base/text.h"
#include "fs/file_log.h"
#include "fs/guess.h"
#include "fs/scan.h"

/* A directory is listed once this many different names have been looked up in it. */
#define ENOUGH_NAMES 2
/* A listing costs a sandbox about as much as one Stat for each of this many entries. */
#define ENTRIES_PER_STAT 100
/* A traversal is over once its reader has made no call for this long. */
#define LONGEST_IDLE (2 * SECOND)

/* The state for one sandbox. It lives in the remote's pool, and so ends when that is emptied. */
struct prefetcher {
	struct resource resource;
	struct remote *remote;
	struct traversal traversal;
	struct scanner scanners[VISIT_KINDS];
	nanos last_call;
	char last_lookup[PATH_MAX];
};

struct visit {
	enum visit_kind kind;
	struct place *place;
	const char *name; /* of the file that is opened in that place, or else "" */
	bool missed;	  /* no guess has asked for what the reader needs */
};

static void reset_scanners(struct prefetcher *prefetcher, nanos now)
{
	for (enum visit_kind kind = 0; kind < VISIT_KINDS; kind++)
		scanner_reset(&prefetcher->scanners[kind], now);
}

static void forget_traversal(struct prefetcher *prefetcher, nanos now)
{
	reset_scanners(prefetcher, now);
	traversal_clear(&prefetcher->traversal, now);
}

static void release(struct resource *resource)
{
	forget_traversal((struct prefetcher *)resource, LONG_AGO);
}

static const struct resource_type prefetcher_type = {
	.release = release,
	.size = sizeof(struct prefetcher),
};

static void prefetcher_init(struct prefetcher *prefetcher, struct remote *remote)
{
	prefetcher->resource.item.pins++;
	prefetcher->remote = remote;
	prefetcher->last_call = LONG_AGO;
	for (enum visit_kind kind = 0; kind < VISIT_KINDS; kind++)
		scanner_init(&prefetcher->scanners[kind], remote, &prefetcher->traversal, kind);
}

/* Lends the prefetcher of @remote, whose reader is making a call. */
static struct prefetcher *note_call(struct remote *remote, nanos now)
{
	struct prefetcher *prefetcher = resource_use(&remote->pool, &prefetcher_type, "");

	if (!prefetcher->remote)
		prefetcher_init(prefetcher, remote);
	if (now - prefetcher->last_call > LONGEST_IDLE || traversal_is_full(&prefetcher->traversal))
		forget_traversal(prefetcher, now);
	prefetcher->last_call = now;
	prefetcher->resource.memory = prefetcher->traversal.memory;
	resource_weigh(&prefetcher->resource);
	return prefetcher;
}

/* Scans leave out what the reader has had. A second grep, or git's second pass, needs it again. */
static void start_over(struct prefetcher *prefetcher, const char *path, nanos now)
{
	file_log(prefetcher->remote, path, "makes the guesses start over",
		 "the reader needs it a second time");
	reset_scanners(prefetcher, now);
	traversal_start_over(&prefetcher->traversal, now - LONGEST_IDLE, now);
}

/* The place has to remember a readdir(), because the next listing will not. */
static void note_readdir(const struct prefetcher *prefetcher, struct place *place)
{
	const struct query *listing = query_find(prefetcher->remote, LISTING_OF(place->path));

	if (listing && listing->result.list && listing->result.list->was_read)
		place->was_read = true;
}

/* Counts @visit in its directory and in the listed ones above it. Returns whether that has shown
 * one of them to be walked. */
static bool count_visit(const struct prefetcher *prefetcher, const struct visit *visit)
{
	static const char *const reasons[VISIT_KINDS] = {
		[VISIT_DIRECTORY] = "the reader lists one directory after another in it",
		[VISIT_FILE] = "the reader opens one file after another in it",
	};
	bool found_walk = false;
	unsigned depth = 0;

	for (struct place *place = visit->place; place; place = place_above(place)) {
		bool was_walked = place_is_walked(place, visit->kind);

		note_readdir(prefetcher, place);
		place_count_visit(place, visit->kind, depth++);
		if (!was_walked && place_is_walked(place, visit->kind)) {
			file_log(prefetcher->remote, place->path, "is read ahead",
				 reasons[visit->kind]);
			found_walk = true;
		}
	}
	return found_walk;
}

/* Whether the reader walks through @place, or through a directory above it. */
static bool is_within_walk(const struct place *place, enum visit_kind kind)
{
	for (; place; place = place_above(place))
		if (place_is_walked(place, kind))
			return true;
	return false;
}

/* Has the scans begin again from where the reader is: in its own directory, and then in each walked
 * one above it. They pass over what is at hand for free. */
static void scan_from(struct prefetcher *prefetcher, const struct visit *visit)
{
	struct scanner *scanner = &prefetcher->scanners[visit->kind];
	struct place *child = visit->place;
	struct scan *scan = scanner_begin(scanner, NULL, child, visit->name, REACH_SUBDIRECTORIES);

	for (struct place *place = place_above(child); place; place = place_above(place)) {
		if (place_is_walked(place, visit->kind))
			scan = scanner_begin(scanner, scan, place, place_name(child),
					     REACH_SUBDIRECTORIES);
		child = place;
	}
}

/* The kernel checks each directory on the way to a file, one after the other. In a deep tree that
 * would take many round trips each time that ttl has passed. @place itself is left out, as the
 * reader has mostly left it by then. */
static void renew_way_to(const struct prefetcher *prefetcher, const struct place *place, nanos now)
{
	for (const struct place *above = place_above(place); above; above = place_above(above))
		guess_stat(prefetcher->remote, above->path, now);
}

/* Outside a walk, a second file that has to be fetched has the rest of its directory fetched. */
static bool calls_for_other_files(const struct visit *visit)
{
	return visit->kind == VISIT_FILE && visit->missed && visit->place->visits[VISIT_FILE] > 1;
}

/* Counts @visit, and makes the guesses that it calls for. */
static void note_visit(struct prefetcher *prefetcher, const struct visit *visit, nanos now)
{
	struct scanner *scanner = &prefetcher->scanners[visit->kind];
	bool found_walk = count_visit(prefetcher, visit);

	if (!is_within_walk(visit->place, visit->kind)) {
		if (calls_for_other_files(visit))
			scanner_begin(scanner, NULL, visit->place, visit->name, REACH_FILES);
		return;
	}
	/* The scans above leave out a visited directory, so its first visit begins one of
	 * its own. */
	bool is_first = visit->place->visits[visit->kind] == 1;

	renew_way_to(prefetcher, visit->place, now);
	if (found_walk || visit->missed)
		scan_from(prefetcher, visit);
	else if (is_first)
		scanner_begin(scanner, NULL, visit->place, visit->name, REACH_SUBDIRECTORIES);
}

/* Returns when the guess for @visit was made, or 0. A listing may have been renewed since, and that
 * must not hide how early the first guess was. */
static nanos time_of_guess(const struct visit *visit, const struct query *query)
{
	return visit->kind == VISIT_FILE ? query_asked(query) : visit->place->first_scanned;
}

/* Judges how the scans have served @visit, which needs @query. */
static enum timing timing_of(const struct remote *remote, const struct visit *visit,
			     const struct query *query, nanos now)
{
	nanos guessed = time_of_guess(visit, query);

	if (visit->missed || query_is_fetching(query))
		return TIMING_LATE;
	if (guessed && now - guessed > remote->lifetime / 2)
		return TIMING_EARLY;
	return TIMING_IN_TIME;
}

static bool is_missed(const struct query *listing, const struct demand *demand)
{
	return !query_is_fetching(listing) && !query_is_fresh(listing, demand->since);
}

static void visit_directory(struct prefetcher *prefetcher, struct place *place,
			    const struct query *listing, const struct demand *demand)
{
	const struct visit visit = {
		.kind = VISIT_DIRECTORY,
		.place = place,
		.name = "",
		.missed = is_missed(listing, demand),
	};
	enum timing timing = timing_of(prefetcher->remote, &visit, listing, demand->now);

	traversal_move_to(&prefetcher->traversal, place, VISIT_DIRECTORY, demand->now);
	scanner_earn(&prefetcher->scanners[VISIT_DIRECTORY], timing, 0, demand->now);
	note_visit(prefetcher, &visit, demand->now);
}

static bool is_visited(const struct place *place)
{
	return place->visits[VISIT_DIRECTORY] > 0;
}

/* A walk opens a directory again on its way back up, which is not the start of a new pass. */
static bool begins_new_pass(const struct prefetcher *prefetcher, const struct place *place,
			    const struct query *listing, const struct demand *demand)
{
	if (demand->repeated || !is_visited(place))
		return false;
	return is_missed(listing, demand) && !traversal_is_within(&prefetcher->traversal, place);
}

void prefetch_note_list(struct remote *remote, const char *path, const struct demand *demand)
{
	struct prefetcher *prefetcher = note_call(remote, demand->now);
	struct place *place = traversal_place(&prefetcher->traversal, path);
	const struct query *listing = query_use(remote, LISTING_OF(path));

	if (begins_new_pass(prefetcher, place, listing, demand))
		start_over(prefetcher, path, demand->now);
	if (!is_visited(place))
		visit_directory(prefetcher, place, listing, demand);
	else if (!demand->repeated)
		traversal_move_to(&prefetcher->traversal, place, VISIT_DIRECTORY, demand->now);
}

/* A tool that comes back to a directory above its own is looking for a file such as .gitignore, and
 * will look in each one on the way down. */
static void list_down_to_last_lookup(const struct prefetcher *prefetcher, const char *directory,
				     nanos now)
{
	char path[PATH_MAX];

	if (!text_path_is_within(prefetcher->last_lookup, directory))
		return;
	snprintf(path, sizeof(path), "%s", prefetcher->last_lookup);
	while (strlen(path) > strlen(directory)) {
		guess_listing(prefetcher->remote, path, now);
		*strrchr(path, '/') = '\0';
	}
}

static void count_lookup(struct query *listing, const char *name, const struct demand *demand)
{
	uint64_t hash = hash_string(name);

	if (demand->repeated || listing->usage.last_name == hash)
		return;
	listing->usage.lookups++;
	listing->usage.last_name = hash;
}

/* One listing answers the lookups of many names, but a Stat is cheaper for a single name. So a
 * directory is listed once @names different ones have been looked up since its last listing, and
 * one more for each Stat that its size is worth. */
static bool is_worth_listing(struct remote *remote, const struct query *listing, size_t names)
{
	const char *path = listing->question.path;
	const struct file_list *known = listing->result.list;

	if (query_has_failed(listing) || envd_is_kernel_path(path))
		return false;
	if (known)
		return listing->usage.lookups >= names + known->count / ENTRIES_PER_STAT;
	return listing->usage.lookups >= names && guess_may_list(remote, path);
}

/* A tool that knows its names, as git does from its index, goes through a tree by lookups alone. */
static void visit_by_lookups(struct prefetcher *prefetcher, struct place *place,
			     struct query *listing, const struct demand *demand)
{
	visit_directory(prefetcher, place, listing, demand);
	if (!listing->result.list && !query_is_fetching(listing))
		query_guess(listing, demand->now);
	list_down_to_last_lookup(prefetcher, place->path, demand->now);
}

/* The reader has come for the files of @place after its listing expired. The listings that lie
 * ahead are as old, so they are renewed together rather than one by one. */
static void catch_up(struct prefetcher *prefetcher, struct place *place, const char *name,
		     nanos now)
{
	const struct visit visit = { .kind = VISIT_FILE, .place = place, .name = name };

	scanner_earn(&prefetcher->scanners[VISIT_FILE], TIMING_LATE, 0, now);
	scan_from(prefetcher, &visit);
}

static bool opens_every_file(const struct place *place)
{
	return place->listed && is_within_walk(place, VISIT_FILE);
}

/* Whether a lookup in @place should be answered by its @listing rather than by a Stat. Where the
 * reader opens every file, a second name is sure to follow the first. */
static bool prefers_listing(struct remote *remote, const struct place *place,
			    const struct query *listing)
{
	if (listing->guessed && query_is_fetching(listing))
		return true;
	return is_worth_listing(remote, listing, opens_every_file(place) ? 1 : ENOUGH_NAMES);
}

int prefetch_note_lookup(struct remote *remote, const char *path, struct demand *demand)
{
	char directory[PATH_MAX];
	const char *name = path_split(path, directory);
	struct prefetcher *prefetcher = note_call(remote, demand->now);
	struct place *place = traversal_place(&prefetcher->traversal, directory);
	struct query *listing = query_use(remote, LISTING_OF(directory));

	count_lookup(listing, name, demand);
	if (!is_visited(place) && is_worth_listing(remote, listing, ENOUGH_NAMES))
		visit_by_lookups(prefetcher, place, listing, demand);
	snprintf(prefetcher->last_lookup, sizeof(prefetcher->last_lookup), "%s", path);

	if (!prefers_listing(remote, place, listing))
		return 0;
	if (query_entry_is_fresh(remote, path, demand->since))
		return 0;
	if (opens_every_file(place) && !query_is_fetching(listing))
		catch_up(prefetcher, place, name, demand->now);
	int answer = query_demand(listing, LONG_AGO, demand);

	/* If the listing has failed, the lookup goes on with a Stat. */
	return answer == PENDING ? PENDING : 0;
}

static void visit_file(struct prefetcher *prefetcher, const char *path,
		       const struct file_info *info, const struct query *bytes,
		       const struct demand *demand)
{
	char directory[PATH_MAX];
	const char *name = path_split(path, directory);
	const struct visit visit = {
		.kind = VISIT_FILE,
		.place = traversal_place(&prefetcher->traversal, directory),
		.name = name,
		.missed = !query_serves(bytes, info, demand->since),
	};
	enum timing timing = timing_of(prefetcher->remote, &visit, bytes, demand->now);

	traversal_move_to(&prefetcher->traversal, visit.place, VISIT_FILE, demand->now);
	scanner_earn(&prefetcher->scanners[VISIT_FILE], timing, info->size, demand->now);
	note_visit(prefetcher, &visit, demand->now);
	/* Lookups are slow to have a large directory listed again, and its scan needs
	 * the listing. */
	if (calls_for_other_files(&visit))
		guess_listing(prefetcher->remote, directory, demand->now);
}

void prefetch_note_open(struct remote *remote, const char *path, const struct file_info *info,
			const struct demand *demand)
{
	struct prefetcher *prefetcher = note_call(remote, demand->now);

	if (demand->repeated || !scanner_covers_file(path, info))
		return;
	const struct query *bytes = query_use(remote, query_first_bytes(path, info));
	bool was_opened = bytes->used >= prefetcher->traversal.began;

	if (was_opened && query_serves(bytes, info, demand->since))
		return;
	if (was_opened)
		start_over(prefetcher, path, demand->now);
	visit_file(prefetcher, path, info, bytes, demand);
}

void prefetch_run(struct remote *remote, nanos now)
{
	struct prefetcher *prefetcher = resource_find(&remote->pool, &prefetcher_type, "");

	if (!prefetcher || !remote_may_guess(remote))
		return;
	/* The other half of ttl is for the guesses that wait in the queue. */
	if (now - prefetcher->last_call >= MIN(remote->lifetime / 2, LONGEST_IDLE))
		return;
	for (enum visit_kind kind = 0; kind < VISIT_KINDS; kind++)
		scanner_run(&prefetcher->scanners[kind], now);
}
