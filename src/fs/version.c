#include "fs/version.h"

#include <assert.h>
#include <stdlib.h>
#include <string.h>

#include "fs/file_log.h"

/* A rotated file can be renamed again while its rest is read. But a sandbox must not be able to
 * keep us searching for ever. */
#define MOST_SEARCHES 4

static bool is_waiting_at_end(const struct version *version)
{
	return version->position == POSITION_UNREAD || version->position == POSITION_AT_END;
}

/* A search costs a listing, so it is made only for a reader who is waiting for more. Empty samples
 * would match any file. */
bool version_is_worth_searching_for(const struct version *version)
{
	if (version->position == POSITION_ELSEWHERE)
		return false;
	return version->samples.first.size > 0 && version->searches < MOST_SEARCHES;
}

bool is_shorter_file(const struct file_info *info, const struct version *version)
{
	return S_ISREG(info->mode) && info->size < version->info.size;
}

bool version_has_moved(const struct version *version)
{
	return strcmp(version->path, version->name) != 0;
}

/* Returns the state for a version of which no more can be had. That depends on what has taken its
 * place. */
static enum version_state state_by_successor(const struct version *version)
{
	const struct file_info *successor = &version->successor.info;
	bool is_as_long = S_ISREG(successor->mode) && successor->size == version->info.size;

	if (is_shorter_file(successor, version) && is_waiting_at_end(version))
		return VERSION_SHORTENED;
	if (is_as_long && !version_has_moved(version))
		return VERSION_TOUCHED;
	return VERSION_REPLACED;
}

bool version_is_watched(const struct version *version)
{
	enum version_state state = version->state;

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
		assert(version_is_watched(version));
		return state == VERSION_TOUCHED ? VERSION_CURRENT : state;
	case ONLY_MTIME_CHANGED:
		assert(state == VERSION_CURRENT);
		return VERSION_TOUCHED;
	case PATH_LOST_VERSION:
		assert(version_is_watched(version));
		if (version_is_worth_searching_for(version))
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

bool version_needs_new_inode(const struct version *version)
{
	if (version->state == VERSION_ROTATED)
		return !is_shorter_file(&version->successor.info, version);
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

void version_adopt_entry(struct version *version, const struct dated_info *entry, nanos last_reply)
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
int version_take_first_bytes(struct version *version, struct demand *demand)
{
	struct opening *opening = &version->opening;
	int answer = opening_run(opening, version->remote, version->path, demand);

	if (answer)
		return answer;
	version_adopt_entry(version, &opening->entry,
			    MAX(opening->entry.fetched, opening->bytes_fetched));
	if (opening->bytes.content)
		answer = keep_first_bytes(version, demand->now);
	opening_end(opening);
	return answer;
}

int version_open(struct version *version, struct demand *demand)
{
	int answer = version_take_first_bytes(version, demand);

	if (answer)
		return answer;
	version->read_to = version->info.size;
	version_apply(version, FIRST_BYTES_CAME, "it has been opened");
	return 0;
}
