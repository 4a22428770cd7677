/* A question about the whole fleet should not take a read for each sandbox. So sandboxes.tsv and
 * sandboxes.jsonl give one version of the listing in one file, and events gives its changes. */
#pragma once
#include "vfs/node.h"

extern const struct component tables_component;
