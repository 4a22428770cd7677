/* Rewrites a sandbox's symbolic links, which the kernel would otherwise resolve on this machine. */
#pragma once
#include <limits.h>

/* Prints where the link at @path leads: "../" at most up to the sandbox's root, then plain names.
 * @path is absolute, has only plain names, and is shorter than PATH_MAX. @target is whatever the
 * sandbox said, or NULL. If it cannot be written that way, the link leads to itself. */
void guest_link_rewrite(const char *path, const char *target, char text[static PATH_MAX]);
