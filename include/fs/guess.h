/* A guess is a request that no reader has asked for yet. Nobody chose to take its risks, so this
 * module decides what may be guessed at all, and leaves out what is already at hand.
 *
 * The remote must have been entered. */
#pragma once
#include "fs/query.h"

/* Whether another guess would still leave room for the requests that readers wait for. */
bool guess_has_room(const struct remote *remote);
/* Whether @path is known to be a directory that is cheap and harmless to list. */
bool guess_may_list(struct remote *remote, const char *path);
/* Whether the file at @path has bytes to fetch, and reading them has no effect on the sandbox. */
bool guess_may_read(const char *path, const struct file_info *info);

/* These three return whether they sent a request. They send none if one is under way, if the last
 * one failed, or if its answer will still serve when the reader comes. */
bool guess_stat(struct remote *remote, const char *path, nanos now);
bool guess_listing(struct remote *remote, const char *path, nanos now);
/* It also leaves out bytes that a reader has taken at @used_since or later. */
bool guess_first_bytes(struct remote *remote, const char *path, const struct file_info *info,
		       nanos used_since, nanos now);
