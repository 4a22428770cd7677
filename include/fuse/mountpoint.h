/* Checks the mount point before mounting, because libfuse's own errors do not say what to do. */
#pragma once
#include <stdbool.h>

#include "config/config.h"

/* Resolves the mount point in @config, clears a dead e2bfs mount of ours from it, and checks that
 * it and this machine's FUSE are usable. It forks, so call it before there are threads. */
bool mountpoint_prepare(struct config *config, struct fault *fault);

/* Unmounts @path if this user's e2bfs has died there, and in no other case. */
void mountpoint_clear_if_dead(const char *path);

/* Keeps another e2bfs from mounting at @path, and checks that none has meanwhile. Returns a
 * descriptor that the caller closes once it has mounted, or -1. */
int mountpoint_lock(const char *path, struct fault *fault);
