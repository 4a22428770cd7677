/* With -d, each decision about an open file is logged with its reason. The file's path comes from
 * the sandbox, which could put a newline or its own token into it, so those lines all go through
 * here. */
#pragma once
#include "fs/remote.h"

/* Logs "ID/fs/PATH @decision: @reason". Both texts must be our own. */
void file_log(const struct remote *remote, const char *path, const char *decision,
	      const char *reason);
