/* gone/, which has what is left of the sandboxes that have ended.
 *
 * The service has no route that says whether an ID is that of a sandbox which ended without our
 * seeing it. So a lookup reads the live files, which whoever asks is about to read anyway: there
 * must be no detail, and some history or log. */
#pragma once
#include "vfs/node.h"

extern const struct component gone_component;
