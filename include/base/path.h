/* Helpers for paths on this machine, which must stay valid after the daemon changes directory, and
 * must be usable even when they name a dead mount. */
#pragma once
#include <stdbool.h>

/* Makes @path absolute without resolving symlinks. It expands a leading "~/", as no shell does that
 * after "-o name=". The caller frees the result. */
char *path_absolute(const char *path);
/* Resolves the symlinks in @path, and returns a string that the caller frees, or NULL with errno
 * set. Unlike realpath(), this works on the root of a dead or hung mount. */
char *path_resolve(const char *path);
/* Whether opening the absolute @path passes through the resolved @directory. */
bool path_leads_through(const char *path, const char *directory);
/* Returns the N of /dev/fd/N or /proc/self/fd/N if that is a regular file, and so can be read
 * again. Otherwise, as for NULL, it returns -1. */
int path_descriptor(const char *path);
/* Lends the user's home directory, from HOME or else the password file; NULL if there is none. */
const char *path_home(void);
