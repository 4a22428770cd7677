/* Paths on the host. */
#pragma once
#include <stdbool.h>

/* @path from the root, with a leading "~/" expanded (no shell does that after "-o name=") and its
 * symlinks kept. The caller frees it. */
char *path_absolute(const char *path);
/* @path with its symlinks resolved, which the caller frees; or NULL, with errno set. Unlike
 * realpath(), this works on the root of a dead or hung mount. */
char *path_resolve(const char *path);
/* Whether opening the absolute @path passes through the resolved @directory. */
bool path_leads_through(const char *path, const char *directory);
/* Lends the user's home directory, from HOME or else the password file; NULL if there is none. */
const char *path_home(void);
