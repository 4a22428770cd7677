#include "fs/recheck.h"

#include <errno.h>
#include <stdlib.h>

/* The request that checks a longer file also brings this much of what is new, so tail -f needs no
 * other. */
#define GROWTH_READ_AHEAD ((uint64_t)256 << 10)

/* Says that .path now has what .latest describes, and that this is not the version. */
static void lose(struct version *version, const char *reason, nanos now)
{
	if (!version_has_moved(version))
		version->successor = version->latest;
	version->next_check = CHECK_ENTRY;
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
	if (has_new_mtime && version_is_worth_searching_for(version)) {
		version->next_check = CHECK_SAMPLES;
		return;
	}
	version->confirmed = version->latest.asked;
	version->recheck_at = version->latest.fetched + version->remote->lifetime;
	if (has_new_mtime)
		note_new_mtime(version, now);
}

static void judge_longer_entry(struct version *version)
{
	if (version->info.size > 0) {
		version->next_check = CHECK_SAMPLES;
		return;
	}
	version->next_check = CHECK_FIRST_BYTES;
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

	version->next_check = CHECK_ENTRY;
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
	int answer = version_take_first_bytes(version, demand);

	if (answer == PENDING)
		return PENDING;
	version->next_check = CHECK_ENTRY;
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
		version_adopt_entry(version, &result.match->entry, demand->now);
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
	if (!version_is_watched(version) || file_is_unsized(version->path, &version->info))
		return true;
	return version->confirmed >= after && demand->since < version->recheck_at;
}

static int take_next_step(struct version *version, nanos after, struct demand *demand)
{
	if (version->state == VERSION_SEARCHING)
		return search_for_new_name(version, demand);
	switch (version->next_check) {
	case CHECK_ENTRY:
		return check_entry(version, after, demand);
	case CHECK_SAMPLES:
		return compare_samples(version, demand);
	case CHECK_FIRST_BYTES:
		return grow_from_empty(version, demand);
	}
	abort();
}

int recheck_version(struct version *version, nanos after, struct demand *demand)
{
	int answer = 0;

	while (!answer && !is_up_to_date(version, after, demand))
		answer = take_next_step(version, after, demand);
	return answer;
}

/* As recheck_version(), on behalf of a reply that came from .path. Returns 0 only if the version is
 * still there. If it has turned up under another name, the reader has to ask anew. */
static int recheck_for_reply(struct version *version, nanos arrived, struct demand *demand)
{
	nanos valid_from = version->valid_from;
	int answer = recheck_version(version, arrived, demand);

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

int recheck_reply(struct version *version, const struct stamp *stamp, nanos arrived,
		  struct demand *demand)
{
	int answer = recheck_for_reply(version, arrived, demand);

	if (answer)
		return answer;
	if (stamp->size < version->info.size || stamp->size > version->longest)
		return fail_on_wrong_size(version->remote);
	return 0;
}

/* A new entry comes first, because what happens next depends on the size of the successor. */
int recheck_after_contradiction(struct version *version, nanos arrived, struct demand *demand)
{
	int answer = recheck_for_reply(version, arrived, demand);

	if (answer)
		return answer;
	lose(version, "a transfer has brought other bytes than were read before", demand->now);
	answer = recheck_for_reply(version, LONG_AGO, demand);
	return answer ? answer : ESTALE;
}
