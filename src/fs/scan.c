#include "fs/scan.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "fs/file_log.h"
#include "fs/guess.h"

/* A guess costs one credit, and one more for each BYTES_PER_CREDIT. */
#define BYTES_PER_CREDIT ((uint64_t)32 << 10)
#define FIRST_CREDIT 128
#define MOST_CREDIT 160
/* A visit earns at most this many times its cost. */
#define MOST_GAIN 16
#define MOST_SCANS 256

/* This much credit is set aside for the entries of a directory whose listing has yet to come. The
 * directories further on would otherwise take it all. */
static const long reserve_for_listing[VISIT_KINDS] = { [VISIT_DIRECTORY] = 2, [VISIT_FILE] = 8 };

/* A scan goes through these stages in order, and skips those that do not apply to it. */
enum stage {
	STAGE_LISTING,
	STAGE_FILES,
	STAGE_SUBDIRECTORIES,
	STAGE_DONE,
};

struct scan {
	TAILQ_ENTRY(scan) link;
	struct place *place;
	enum reach reach;
	enum stage stage;
	size_t start; /* the index of the entry at which this stage began */
	size_t taken; /* how many entries this stage has dealt with */
};

/* One run of a scanner. */
struct run {
	struct scanner *scanner;
	nanos now;
	long reserved;	      /* credit that is set aside for the scans that wait */
	struct scan *current; /* NULL once all have had their turn */
};

static void end_scan(struct scanner *scanner, struct scan *scan)
{
	TAILQ_REMOVE(&scanner->scans, scan, link);
	scanner->count--;
	free(scan);
}

void scanner_init(struct scanner *scanner, struct remote *remote, struct traversal *traversal,
		  enum visit_kind kind)
{
	*scanner = (struct scanner){ .remote = remote, .traversal = traversal, .kind = kind };
	TAILQ_INIT(&scanner->scans);
}

/* Ends the scans that are furthest from the reader, until only @most are left. */
static void limit_scans(struct scanner *scanner, size_t most)
{
	struct scan *scan = TAILQ_LAST(&scanner->scans, scans);

	while (scanner->count > most) {
		struct scan *nearer = TAILQ_PREV(scan, scans, link);

		end_scan(scanner, scan);
		scan = nearer;
	}
}

void scanner_reset(struct scanner *scanner, nanos now)
{
	limit_scans(scanner, 0);
	scanner->credit = FIRST_CREDIT;
	scanner->last_visit = now;
}

bool scanner_covers_file(const char *path, const struct file_info *info)
{
	return guess_may_read(path, info) && info->size <= SMALL_FILE;
}

static long cost_of(uint64_t size)
{
	return 1 + (long)(size / BYTES_PER_CREDIT);
}

/* Returns how many times its cost a visit earns that had to wait. The guesses then go further
 * ahead, but only by as many visits as fit into ttl at the reader's pace. */
static long gain_after_wait(const struct scanner *scanner, nanos now)
{
	nanos visits_per_ttl = scanner->remote->lifetime / MAX(now - scanner->last_visit, 1);

	return (long)MIN(1 + visits_per_ttl, MOST_GAIN);
}

void scanner_earn(struct scanner *scanner, enum timing timing, uint64_t size, nanos now)
{
	switch (timing) {
	case TIMING_LATE:
		scanner->credit += cost_of(size) * gain_after_wait(scanner, now);
		break;
	case TIMING_IN_TIME: /* the guesses stay as far ahead as they are */
		scanner->credit += cost_of(size);
		break;
	case TIMING_EARLY: /* listings further ahead would expire unused, whereas bytes keep */
		if (scanner->kind == VISIT_DIRECTORY)
			scanner->credit /= 2;
		break;
	}
	scanner->credit = MIN(scanner->credit, MOST_CREDIT);
	scanner->last_visit = now;
}

static const struct query *listing_query(const struct scanner *scanner, const struct place *place)
{
	return query_find(scanner->remote, LISTING_OF(place->path));
}

/* Lends the latest listing of @place, however old it is, or returns NULL. */
static const struct file_list *known_entries(const struct scanner *scanner,
					     const struct place *place)
{
	const struct query *query = listing_query(scanner, place);

	return query ? query->result.list : NULL;
}

/* Returns the index of the entry @name in @place, or 0 if there is none. */
static size_t index_of(const struct scanner *scanner, const struct place *place, const char *name)
{
	const struct file_list *list = known_entries(scanner, place);
	const struct file_entry *entry = list ? file_list_find(list, name) : NULL;

	return entry ? (size_t)(entry - list->entries) : 0;
}

static void end_scan_of(struct scanner *scanner, const struct place *place)
{
	struct scan *scan;

	TAILQ_FOREACH (scan, &scanner->scans, link) {
		if (scan->place == place) {
			end_scan(scanner, scan);
			return;
		}
	}
}

/* Returns a scan that replaces any other of @place. The caller puts it into the scanner's list. */
static struct scan *scan_new(struct scanner *scanner, struct place *place, enum reach reach)
{
	struct scan *scan = xmalloc(sizeof(*scan));

	*scan = (struct scan){ .place = place, .reach = reach, .stage = STAGE_LISTING };
	end_scan_of(scanner, place);
	scanner->count++;
	return scan;
}

static enum stage stage_after(const struct scanner *scanner, const struct scan *scan)
{
	switch (scan->stage) {
	case STAGE_LISTING:
		return scanner->kind == VISIT_FILE ? STAGE_FILES : STAGE_SUBDIRECTORIES;
	case STAGE_FILES:
		return scan->reach == REACH_SUBDIRECTORIES ? STAGE_SUBDIRECTORIES : STAGE_DONE;
	case STAGE_SUBDIRECTORIES:
	case STAGE_DONE:
		return STAGE_DONE;
	}
	abort();
}

/* rsync reads all files of a directory before any subdirectory. So the subdirectories are taken
 * from the one that the reader was in last, wherever its last file lies. */
static void finish_stage(const struct scanner *scanner, struct scan *scan)
{
	const struct place *last_child = scan->place->last_child[scanner->kind];

	scan->stage = stage_after(scanner, scan);
	scan->taken = 0;
	if (scan->stage != STAGE_SUBDIRECTORIES)
		return;
	scan->start = last_child ? index_of(scanner, scan->place, place_name(last_child)) : 0;
}

struct scan *scanner_begin(struct scanner *scanner, struct scan *after, struct place *place,
			   const char *name, enum reach reach)
{
	struct scan *scan = scan_new(scanner, place, reach);

	scan->start = index_of(scanner, place, name);
	/* The listing is not renewed, as the reader may have left before the scan has credit. */
	finish_stage(scanner, scan);
	if (after)
		TAILQ_INSERT_AFTER(&scanner->scans, after, scan, link);
	else
		TAILQ_INSERT_HEAD(&scanner->scans, scan, link);
	return scan;
}

static bool may_go_on(const struct run *run)
{
	const struct scanner *scanner = run->scanner;

	return scanner->credit > run->reserved && guess_has_room(scanner->remote) &&
	       !traversal_is_full(scanner->traversal);
}

/* Leaves the current scan as it is until the next run, and turns to the one after it. */
static void pass_over(struct run *run)
{
	run->current = TAILQ_NEXT(run->current, link);
}

static void pay(struct run *run, enum visit_kind kind, uint64_t size)
{
	struct place *place = run->current->place;

	run->scanner->credit -= cost_of(size);
	place_count_guess(place, kind);
	if (!place_allows_guess(place, kind))
		file_log(run->scanner->remote, place->path, "is as far as the guesses go",
			 "the reader has not followed them");
}

/* The listing is renewed even if the entries are known, because the reader needs a fresh one to
 * open any of them. rsync, for one, comes for the files long after it has listed them. */
static void renew_listing(struct run *run)
{
	struct scan *scan = run->current;
	bool allowed = place_allows_guess(scan->place, VISIT_DIRECTORY);

	if (run->scanner->kind == VISIT_DIRECTORY && !scan->place->first_scanned)
		scan->place->first_scanned = run->now;
	if (allowed && guess_listing(run->scanner->remote, scan->place->path, run->now))
		pay(run, VISIT_DIRECTORY, 0);
	finish_stage(run->scanner, scan);
}

/* Lends the entries that the current stage may go by, or returns NULL. Any listing will do for
 * finding subdirectories. But a file is read only if it was a regular one at most two ttls ago. */
static const struct file_list *usable_entries(const struct run *run, const struct query *listing)
{
	bool is_recent = query_is_fresh(listing, run->now - run->scanner->remote->lifetime);

	if (!listing || (run->current->stage == STAGE_FILES && !is_recent))
		return NULL;
	return listing->result.list;
}

/* The scan waits if its listing is on the way, and otherwise gives up the stage. */
static void do_without_entries(struct run *run, const struct query *listing)
{
	bool is_coming = listing && query_is_fetching(listing);

	if (!is_coming) {
		finish_stage(run->scanner, run->current);
		return;
	}
	run->reserved += reserve_for_listing[run->scanner->kind];
	pass_over(run);
}

static bool write_path(const struct place *place, const char *name, char path[static PATH_MAX])
{
	return snprintf(path, PATH_MAX, "%s/%s", place->path, name) < PATH_MAX;
}

static void take_file(struct run *run, const struct file_entry *entry)
{
	struct scanner *scanner = run->scanner;
	struct scan *scan = run->current;
	char path[PATH_MAX];

	if (!place_allows_guess(scan->place, VISIT_FILE)) {
		pass_over(run);
		return;
	}
	scan->taken++;
	if (!write_path(scan->place, entry->name, path) || !scanner_covers_file(path, &entry->info))
		return;
	if (guess_first_bytes(scanner->remote, path, &entry->info, scanner->traversal->began,
			      run->now))
		pay(run, VISIT_FILE, entry->info.size);
}

/* A subdirectory that the reader has visited is left out, since that visit began a scan of it. */
static void take_subdirectory(struct run *run, const struct file_entry *entry)
{
	struct scanner *scanner = run->scanner;
	struct scan *scan = run->current;
	char path[PATH_MAX];

	if (!place_allows_guess(scan->place, VISIT_DIRECTORY)) {
		pass_over(run);
		return;
	}
	scan->taken++;
	if (!S_ISDIR(entry->info.mode) || !write_path(scan->place, entry->name, path))
		return;
	struct place *child = traversal_place(scanner->traversal, path);

	if (child->visits[scanner->kind])
		return;
	run->current = scan_new(scanner, child, REACH_SUBDIRECTORIES);
	TAILQ_INSERT_BEFORE(scan, run->current, link);
}

static void take_entry(struct run *run, void (*take)(struct run *, const struct file_entry *))
{
	struct scan *scan = run->current;
	const struct query *listing = listing_query(run->scanner, scan->place);
	const struct file_list *list = usable_entries(run, listing);

	if (!list)
		do_without_entries(run, listing);
	else if (scan->taken >= list->count)
		finish_stage(run->scanner, scan);
	else
		take(run, &list->entries[(scan->start + scan->taken) % list->count]);
}

static void take_step(struct run *run)
{
	struct scan *scan = run->current;

	switch (scan->stage) {
	case STAGE_LISTING:
		renew_listing(run);
		break;
	case STAGE_FILES:
		take_entry(run, take_file);
		break;
	case STAGE_SUBDIRECTORIES:
		take_entry(run, take_subdirectory);
		break;
	case STAGE_DONE:
		pass_over(run);
		end_scan(run->scanner, scan);
		break;
	}
}

void scanner_run(struct scanner *scanner, nanos now)
{
	struct run run = {
		.scanner = scanner,
		.now = now,
		.current = TAILQ_FIRST(&scanner->scans),
	};

	while (run.current && may_go_on(&run))
		take_step(&run);
	limit_scans(scanner, MOST_SCANS);
}
