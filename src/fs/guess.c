#include "fs/guess.h"

/* A huge listing takes hundreds of megabytes in the sandbox. This size is some 3,000 entries. */
#define LARGEST_GUESSED_DIRECTORY ((uint64_t)64 << 10)
/* These two limit the guesses that are in flight to one sandbox. */
#define MOST_GUESSES 64
#define MOST_GUESSED_BYTES ((size_t)2 << 20)

bool guess_has_room(const struct remote *remote)
{
	return remote->guesses < MOST_GUESSES && remote->guessed_bytes < MOST_GUESSED_BYTES;
}

bool guess_may_list(struct remote *remote, const char *path)
{
	if (!*path)
		return true;
	if (envd_is_kernel_path(path))
		return false;
	const struct file_info *info = query_known_info(remote, path);

	if (!info || info->bare)
		return false;
	return S_ISDIR(info->mode) && info->size <= LARGEST_GUESSED_DIRECTORY;
}

bool guess_may_read(const char *path, const struct file_info *info)
{
	return S_ISREG(info->mode) && info->size > 0 && !file_is_unsized(path, info);
}

static bool is_under_way_or_failed(const struct query *query)
{
	return query_is_fetching(query) || query_has_failed(query);
}

/* Returns the time until which an answer has to stay fresh, to be of use to the reader. */
static nanos expected_arrival(const struct remote *remote, nanos now)
{
	return now + remote->lifetime / 4;
}

static bool guess_metadata(struct remote *remote, struct envd_query question, nanos now)
{
	struct query *query = query_use(remote, question);

	if (is_under_way_or_failed(query) || query_is_fresh(query, expected_arrival(remote, now)))
		return false;
	query_guess(query, now);
	return true;
}

bool guess_stat(struct remote *remote, const char *path, nanos now)
{
	if (!*path || query_entry_is_fresh(remote, path, expected_arrival(remote, now)))
		return false;
	return guess_metadata(remote, STAT_OF(path), now);
}

bool guess_listing(struct remote *remote, const char *path, nanos now)
{
	return guess_may_list(remote, path) && guess_metadata(remote, LISTING_OF(path), now);
}

bool guess_first_bytes(struct remote *remote, const char *path, const struct file_info *info,
		       nanos used_since, nanos now)
{
	if (!guess_may_read(path, info))
		return false;
	struct query *query = query_use(remote, query_first_bytes(path, info));

	if (is_under_way_or_failed(query) || query_serves(query, info, now))
		return false;
	if (query->used >= used_since)
		return false;
	query->version = *info;
	query_guess(query, now);
	return true;
}
