/* The kernel resolves a symbolic link on this machine, so a sandbox's link to /etc/passwd would
 * lead to the reader's own file. This module rewrites each target as a relative path that stays
 * inside the sandbox's fs/. */
#pragma once
#include <limits.h>

/* envd does not tell where a broken link points. Following this name gives ENOENT all the same. */
#define BROKEN_LINK_TEXT ".e2bfs-broken-link"

/* Writes the text of the link at @path: some "../", which never climb past the sandbox's root, and
 * then plain names. @target is what the sandbox gave, and may be NULL. @path is absolute, has only
 * plain names, and is shorter than PATH_MAX. */
void file_link_text(const char *path, const char *target, char text[static PATH_MAX]);
