#include "fs/follower.h"

#include <assert.h>
#include <errno.h>
#include <stdlib.h>

void follower_note_read(struct version *version, uint64_t offset, size_t size, bool for_page_cache)
{
	bool reaches_end = offset + size == version->info.size;
	bool goes_on = offset == version->read_to && version->position != POSITION_ELSEWHERE;

	if (size)
		version->end_shown = false;
	/* We do not see the reads that the page cache answers. Once it has the last page, the
	 * process can return there at any time. */
	if (for_page_cache && version->position == POSITION_AT_END && !reaches_end)
		return;

	version->read_to = offset + size;
	if (reaches_end)
		version->position = POSITION_AT_END;
	else if (goes_on)
		version->position = POSITION_CATCHING_UP;
	else
		version->position = POSITION_ELSEWHERE;
}

bool follower_has_unread_rest(const struct version *version)
{
	return version->state == VERSION_ROTATED && version->read_to < version->longest;
}

/* A shorter successor is remembered even if it has grown longer since, as that lets tail -f go on
 * with it. */
static void note_successor(struct version *version, const struct found *found)
{
	bool was_shorter = is_shorter_file(&version->successor.info, version);
	bool is_shorter = is_shorter_file(&found->entry->info, version);

	if (is_shorter || !was_shorter)
		version->successor = dated_info_of(found);
	if (found->entry->info.size && !version->successor_written)
		version->successor_written = found->asked;
}

/* A program goes on writing to its renamed log until it is told to open the new one. It has done so
 * if the new one has bytes. Otherwise we go by a ttl in which the old one has not grown. */
static bool has_writer_left(const struct version *version)
{
	if (version->successor_written)
		return true;
	nanos last_grew = version->valid_from; /* Both growth and the search set that. */
	nanos ttl = version->remote->lifetime;

	return version->confirmed >= last_grew + ttl;
}

/* Ends the state ROTATED, unless the rotated file may still get more lines. */
static int leave_rotated_file(struct version *version, struct demand *demand)
{
	struct found found;
	int answer = query_entry(version->remote, version->name, version->lost_at, demand, &found);

	/* There is nothing to go on with yet. */
	if (answer == ENOENT)
		return 0;
	if (answer)
		return answer;
	note_successor(version, &found);

	answer = recheck_version(version, version->successor_written, demand);
	if (answer || version->state != VERSION_ROTATED)
		return answer;
	if (!follower_has_unread_rest(version) && has_writer_left(version))
		version_apply(version, REST_WAS_READ, "the rest of the rotated file has been read");
	return 0;
}

/* Whoever has read nothing may be about to read it all, so the first fstat() shows it no change. */
int follower_before_stat(struct version *version, struct demand *demand)
{
	if (version->state != VERSION_ROTATED || follower_has_unread_rest(version))
		return 0;
	if (version->position == POSITION_AT_END || version->end_shown)
		return leave_rotated_file(version, demand);
	version->end_shown = true;
	return 0;
}

/* Once we leave ROTATED, read() gives ESTALE. A caller that reads up to the end of the file would
 * then throw away the rest. So the end is first reported once, and we leave at the next call. */
int follower_before_end_of_file(struct version *version, struct demand *demand)
{
	if (version->state != VERSION_ROTATED)
		return 0;
	if (version->end_shown)
		return leave_rotated_file(version, demand);
	version->end_shown = true;
	return 0;
}

int follower_watch_successor(struct version *version, struct demand *demand)
{
	struct found found;
	int answer =
		query_entry(version->remote, version->name, version->last_reply, demand, &found);

	assert(version->state == VERSION_SHORTENED);
	if (answer && answer != ENOENT)
		return answer;
	if (answer == ENOENT || !S_ISREG(found.entry->info.mode)) {
		version_apply(version, SHORTER_FILE_VANISHED, "the shorter file is gone as well");
		return 0;
	}
	version->successor = dated_info_of(&found);
	version->last_reply = found.fetched;
	return 0;
}

static void put_successor_in_place(struct version *version)
{
	struct remote *remote = version->remote;
	struct dated_info successor = version->successor;
	char *name = xstrdup(version->name);

	version_apply(version, FOLLOWER_STARTED_AGAIN, "its follower has gone back to offset 0");
	version_destroy(version);
	version_init(version, remote, name, &successor);
	free(name);
}

int follower_start_again(struct version *version, struct demand *demand)
{
	if (version->state == VERSION_SHORTENED) {
		int answer = follower_watch_successor(version, demand);

		if (answer || version->state != VERSION_SHORTENED)
			return answer;
		put_successor_in_place(version);
	}
	return version_open(version, demand);
}
