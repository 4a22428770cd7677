/* The files that cost a request each. They are opened by name, so that walking the tree is free.
 * Only the list_live option makes a sandbox's directory list them. */
#pragma once
#include "vfs/generated.h"

/* Whether a directory at @place has a live file called @name. If so, *@found describes it for
 * generated_enter(). */
bool live_files_find(enum live_place place, const char *name, struct generated *found);
/* The name of the live file number @index at @place; NULL past the last. */
const char *live_files_name(enum live_place place, uint64_t index);
/* How many of them a sandbox's directory at @place lists. */
uint64_t live_files_listed(const struct config *config, enum live_place place);
