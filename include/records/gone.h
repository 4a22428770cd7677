/* People look for a sandbox's logs just when it has ended, and the API then has no row for it. So
 * gone/ has a directory for each ended sandbox, with what is left of it.
 *
 * This module only shows them. A sandbox gets here in one of two ways:
 *
 * 1. The mount sees it end. A refresh misses it in the list, a check gets a 404 for its detail
 *    (fleet/checks.h), and the store moves its last version into the listing .gone (fleet/store.h).
 *    A kill through ctl, or a 404 for any other reader of its detail, takes the same last step.
 *    gone/ lists these. Each has its fields, logs, metrics.tsv and history.tsv.
 * 2. It ended unseen, and someone looks its ID up. recall.h then asks the API, and the store
 *    adds it to .recalled. gone/ does not list these, and of their fields only the ID is known. */
#pragma once
#include "vfs/node.h"

extern const struct component gone_component;
