/* sandboxes.tsv, sandboxes.jsonl and events, which give the whole fleet in one read. */
#pragma once
#include "vfs/node.h"

extern const struct component tables_component;
