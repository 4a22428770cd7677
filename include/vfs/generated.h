/* Files whose content is made, or fetched, by their row's .produce when someone looks.
 *
 * Each lookup gets a node of its own, at once, and the first stat() gives that node its content.
 * So the wait blocks no directory, and readers of a growing file do not share a page cache, in
 * which concurrent runs of tail -f would read NUL bytes. */
#pragma once
#include "vfs/row.h"

extern const struct node_type generated_type;
