/* gone/, which has what is left of the sandboxes that have ended.
 *
 * The service has no route that says whether an ID is that of a sandbox which ended without our
 * seeing it. So a lookup fetches the live files, which the reader probably wants anyway. The
 * sandbox has ended if it has no detail, but has a history or a log. */
#pragma once
#include "vfs/node.h"

extern const struct component gone_component;
