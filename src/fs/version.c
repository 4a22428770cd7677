#include "fs/version.h"

#include <assert.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "fs/file_log.h"

/* The request that checks a longer file also brings this much of what is new, so tail -f needs no
 * other. */
#define GROWTH_READ_AHEAD ((uint64_t)256 << 10)
/* A rotated file can be renamed again while its rest is read. But a sandbox must not be able to
 * keep us searching for ever. */
#define MOST_SEARCHES 4

static bool has_follower(const struct version *version)
{
	return version->position == POSITION_UNREAD || version->position == POSITION_AT_END;
}

/* A search costs a listing, so it is made only for a reader who is waiting for more. Empty samples
 * would match any file. */
static bool is_worth_searching_for(const struct version *version)
{
	if (version->position == POSITION_ELSEWHERE)
		return false;
	return version->samples.first.size > 0 && version->searches < MOST_SEARCHES;
}

bool version_is_longer_than(const struct version *version, const struct file_info *info)
{
	return S_ISREG(info->mode) && info->size < version->info.size;
}

static bool has_moved(const struct version *version)
{
	return strcmp(version->path, version->name) != 0;
}

/* Returns the state for a version of which no more can be had. That depends on what has taken its
 * place. */
static enum version_state state_by_successor(const struct version *version)
{
	const struct file_info *successor = &version->successor.info;
	bool is_as_long = S_ISREG(successor->mode) && successor->size == version->info.size;

	if (version_is_longer_than(version, successor) && has_follower(version))
		return VERSION_SHORTENED;
	if (is_as_long && !has_moved(version))
		return VERSION_TOUCHED;
	return VERSION_REPLACED;
}

/* Whether the state is one in which .path is looked at again after each ttl. */
static bool is_watched(enum version_state state)
{
	return state == VERSION_CURRENT || state == VERSION_TOUCHED || state == VERSION_ROTATED;
}

static enum version_state next_state(const struct version *version, enum version_event event)
{
	enum version_state state = version->state;

	switch (event) {
	case FIRST_BYTES_CAME:
		assert(state == VERSION_OPENING);
		return VERSION_CURRENT;
	case FILE_GREW:
		assert(is_watched(state));
		return state == VERSION_TOUCHED ? VERSION_CURRENT : state;
	case ONLY_MTIME_CHANGED:
		assert(state == VERSION_CURRENT);
		return VERSION_TOUCHED;
	case PATH_LOST_VERSION:
		assert(is_watched(state));
		if (is_worth_searching_for(version))
			return VERSION_SEARCHING;
		return state_by_successor(version);
	case ROTATED_FILE_FOUND:
		assert(state == VERSION_SEARCHING);
		return VERSION_ROTATED;
	case NO_ROTATED_FILE:
		assert(state == VERSION_SEARCHING);
		return state_by_successor(version);
	case REST_WAS_READ:
		assert(state == VERSION_ROTATED);
		return state_by_successor(version);
	case SHORTER_FILE_VANISHED:
		assert(state == VERSION_SHORTENED);
		return VERSION_REPLACED;
	case FOLLOWER_STARTED_AGAIN:
		assert(state == VERSION_SHORTENED);
		return VERSION_OPENING;
	}
	abort();
}

void version_apply(struct version *version, enum version_event event, const char *reason)
{
	static const char *const decisions[] = {
		[VERSION_OPENING] = "is opened again",
		[VERSION_CURRENT] = "is readable",
		[VERSION_TOUCHED] = "is stale unless it grows",
		[VERSION_SEARCHING] = "is searched for under other names",
		[VERSION_ROTATED] = "is read on under its new name",
		[VERSION_SHORTENED] = "is stale unless it is read from offset 0",
		[VERSION_REPLACED] = "is stale",
	};
	enum version_state next = next_state(version, event);

	if (next == version->state)
		return;
	version->state = next;
	if (!version_is_readable(version))
		piece_empty(&version->piece);
	file_log(version->remote, version->name, decisions[next], reason);
}

bool version_is_readable(const struct version *version)
{
	return version->state == VERSION_CURRENT || version->state == VERSION_ROTATED;
}

bool version_is_superseded(const struct version *version)
{
	if (version->state == VERSION_ROTATED)
		return !version_is_longer_than(version, &version->successor.info);
	return version->state == VERSION_TOUCHED || version->state == VERSION_REPLACED;
}

void version_init(struct version *version, struct remote *remote, const char *path,
		  const struct dated_info *entry)
{
	*version = (struct version){
		.remote = remote,
		.name = xstrdup(path),
		.path = xstrdup(path),
		.state = VERSION_OPENING,
		.info = entry->info,
		.opening.entry = *entry,
	};
}

void version_destroy(struct version *version)
{
	opening_end(&version->opening);
	piece_empty(&version->piece);
	rotation_search_end(&version->search);
	free(version->name);
	free(version->path);
}

/* Takes @entry as the description of the version, and as the last word on it until ttl has passed
 * since @last_reply. */
static void adopt_entry(struct version *version, const struct dated_info *entry, nanos last_reply)
{
	version->info = entry->info;
	version->longest = entry->info.size;
	version->latest = *entry;
	version->confirmed = entry->asked;
	version->valid_from = entry->fetched;
	version->last_reply = last_reply;
	version->recheck_at = last_reply + version->remote->lifetime;
}

static int keep_first_bytes(struct version *version, nanos now)
{
	const struct opening *opening = &version->opening;

	version->valid_from = opening->bytes_asked;
	samples_take_first(&version->samples, &opening->bytes);
	version->samples.last = version->samples.first;
	if (file_is_unsized(version->path, &version->info))
		return piece_pin(&version->piece, version->remote, &opening->bytes);
	piece_keep(&version->piece, version->remote, &opening->bytes, now);
	return 0;
}

/* The first bytes confirm nothing beyond themselves. The file may have been replaced while they
 * were on their way, so .confirmed is the time of the entry. */
static int take_first_bytes(struct version *version, struct demand *demand)
{
	struct opening *opening = &version->opening;
	int answer = opening_run(opening, version->remote, version->path, demand);

	if (answer)
		return answer;
	adopt_entry(version, &opening->entry, MAX(opening->entry.fetched, opening->bytes_fetched));
	if (opening->bytes.content)
		answer = keep_first_bytes(version, demand->now);
	opening_end(opening);
	return answer;
}

int version_open(struct version *version, struct demand *demand)
{
	int answer = take_first_bytes(version, demand);

	if (answer)
		return answer;
	version->read_to = version->info.size;
	version_apply(version, FIRST_BYTES_CAME, "it has been opened");
	return 0;
}

/* Says that .path now has what .latest describes, and that this is not the version. */
static void lose(struct version *version, const char *reason, nanos now)
{
	if (!has_moved(version))
		version->successor = version->latest;
	version->needs_comparison = false;
	version->lost_at = now;
	version_apply(version, PATH_LOST_VERSION, reason);
}

static void lose_to_nothing(struct version *version, nanos now)
{
	version->latest = (struct dated_info){ 0 };
	lose(version, "it has been removed or renamed", now);
}

/* A new mtime alone may mean a rewrite. But it may also come from touch(1), or from an append that
 * has yet to move the size, and tail -f has to outlast those. */
static void note_new_mtime(struct version *version, nanos now)
{
	if (version->state == VERSION_ROTATED)
		lose(version, "the rotated file has a new mtime", now);
	else
		version_apply(version, ONLY_MTIME_CHANGED, "it has a new mtime, but has not grown");
}

static void judge_entry_of_same_size(struct version *version, nanos now)
{
	bool has_new_mtime = version->state != VERSION_TOUCHED &&
			     !file_is_same_version(&version->latest.info, &version->info);

	/* It may be the successor of a rotated log, which happens to be as long. */
	if (has_new_mtime && is_worth_searching_for(version)) {
		version->needs_comparison = true;
		return;
	}
	version->confirmed = version->latest.asked;
	version->recheck_at = version->latest.fetched + version->remote->lifetime;
	if (has_new_mtime)
		note_new_mtime(version, now);
}

static void judge_longer_entry(struct version *version)
{
	version->needs_comparison = true;
	/* This is for grow_from_empty(). */
	opening_end(&version->opening);
	version->opening = (struct opening){ .entry = version->latest };
}

static int check_entry(struct version *version, nanos after, struct demand *demand)
{
	struct found found;
	int answer = query_entry(version->remote, version->path, MAX(after, version->last_reply),
				 demand, &found);

	if (answer == ENOENT) {
		lose_to_nothing(version, demand->now);
		return 0;
	}
	if (answer)
		return answer;
	version->latest = dated_info_of(&found);
	version->last_reply = found.fetched;

	const struct file_info *info = &version->latest.info;

	if (!S_ISREG(info->mode))
		lose(version, "its path no longer has a regular file", demand->now);
	else if (info->size < version->info.size)
		lose(version, "its path has a shorter file", demand->now);
	else if (info->size > version->info.size)
		judge_longer_entry(version);
	else
		judge_entry_of_same_size(version, demand->now);
	return 0;
}

/* Shows the reader the longer file, of which @reply has brought the first new bytes. */
static void grow(struct version *version, const struct query *reply, nanos now)
{
	version_apply(version, FILE_GREW, "it has grown, and still has its samples");
	version->info = version->latest.info;
	version->valid_from = query_asked(reply);
	version->end_shown = false;
	samples_take_first(&version->samples, &reply->result);
	piece_keep(&version->piece, version->remote, &reply->result, now);
}

/* Whether @comparison shows that the file of .latest is the version. If not, it is lost. */
static bool passes_comparison(struct version *version, const struct comparison *comparison,
			      nanos now)
{
	const struct envd_result *result = &comparison->reply->result;

	if (!result->content) {
		lose_to_nothing(version, now);
		return false;
	}
	if (result->stamp.size < version->info.size) {
		version->latest.info.size = result->stamp.size;
		lose(version, "its path has a shorter file", now);
		return false;
	}
	if (result->stamp.size < version->latest.info.size || !comparison->matches) {
		lose(version, "its path has a file with other bytes", now);
		return false;
	}
	return true;
}

/* Finds out whether .latest is the version. Growth is shown only when ttl has passed, so the size
 * holds still for a call that merely needs some bytes confirmed. */
static int compare_samples(struct version *version, struct demand *demand)
{
	bool is_due = version->recheck_at <= demand->since;
	bool is_longer = version->latest.info.size > version->info.size;
	bool shows_growth = is_longer && is_due && !version->is_in_mid_transfer;
	uint64_t read_ahead = shows_growth ? GROWTH_READ_AHEAD : 0;
	struct comparison comparison;
	int answer = samples_compare(&version->samples, version->remote, version->path, read_ahead,
				     version->last_reply, demand, &comparison);

	if (answer)
		return answer;
	if (!passes_comparison(version, &comparison, demand->now))
		return 0;

	version->needs_comparison = false;
	version->longest = MAX(version->longest, version->latest.info.size);
	version->confirmed = version->latest.asked;
	if (is_due || version->is_in_mid_transfer)
		version->recheck_at = demand->now + version->remote->lifetime;
	if (shows_growth)
		grow(version, comparison.reply, demand->now);
	else if (!is_longer)
		note_new_mtime(version, demand->now);
	return 0;
}

/* An empty file has no samples by which to tie new bytes to the new entry. But any file continues
 * it, so its growth is taken up in the way that a file is opened. */
static int grow_from_empty(struct version *version, struct demand *demand)
{
	int answer = take_first_bytes(version, demand);

	if (answer == PENDING)
		return PENDING;
	version->needs_comparison = false;
	if (answer == ENOENT || answer == ESTALE) {
		lose_to_nothing(version, demand->now);
		return 0;
	}
	if (!answer)
		version_apply(version, FILE_GREW, "it is no longer empty");
	return answer;
}

static int search_for_new_name(struct version *version, struct demand *demand)
{
	struct lost_log log = {
		.remote = version->remote,
		.path = version->name,
		.info = &version->info,
		.samples = &version->samples,
		.lost_at = version->lost_at,
	};
	struct rotation_result result;
	int answer = rotation_search_run(&version->search, &log, demand, &result);

	if (answer)
		return answer;
	version->searches++;
	if (result.match) {
		replace_string(&version->path, xstrdup(result.match->path));
		adopt_entry(version, &result.match->entry, demand->now);
		version->end_shown = false;
		version_apply(version, ROTATED_FILE_FOUND, result.reason);
	} else {
		version_apply(version, NO_ROTATED_FILE, result.reason);
	}
	rotation_search_end(&version->search);
	return 0;
}

static bool is_up_to_date(const struct version *version, nanos after, const struct demand *demand)
{
	if (version->state == VERSION_SEARCHING)
		return false;
	if (!is_watched(version->state) || file_is_unsized(version->path, &version->info))
		return true;
	return version->confirmed >= after && demand->since < version->recheck_at;
}

int version_refresh(struct version *version, nanos after, struct demand *demand)
{
	int answer = 0;

	while (!answer && !is_up_to_date(version, after, demand)) {
		if (version->state == VERSION_SEARCHING)
			answer = search_for_new_name(version, demand);
		else if (!version->needs_comparison)
			answer = check_entry(version, after, demand);
		else if (version->info.size == 0)
			answer = grow_from_empty(version, demand);
		else
			answer = compare_samples(version, demand);
	}
	return answer;
}

/* As version_refresh(), on behalf of a reply that came from .path. Returns 0 only if the version is
 * still there. If it has turned up under another name, the reader has to ask anew. */
static int refresh_for_reply(struct version *version, nanos arrived, struct demand *demand)
{
	nanos valid_from = version->valid_from;
	int answer = version_refresh(version, arrived, demand);

	if (answer)
		return answer;
	if (!version_is_readable(version))
		return ESTALE;
	if (version->valid_from != valid_from) {
		demand_wake_by(demand, demand->now);
		return PENDING;
	}
	return 0;
}

int version_confirm(struct version *version, const struct stamp *stamp, nanos arrived,
		    struct demand *demand)
{
	int answer = refresh_for_reply(version, arrived, demand);

	if (answer)
		return answer;
	if (stamp->size < version->info.size || stamp->size > version->longest)
		return fail_on_wrong_size(version->remote);
	return 0;
}

/* A new entry comes first, because what happens next depends on the size of the successor. */
int version_refute(struct version *version, nanos arrived, struct demand *demand)
{
	int answer = refresh_for_reply(version, arrived, demand);

	if (answer)
		return answer;
	lose(version, "a transfer has brought other bytes than were read before", demand->now);
	answer = refresh_for_reply(version, LONG_AGO, demand);
	return answer ? answer : ESTALE;
}
