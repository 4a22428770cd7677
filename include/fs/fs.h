/* The feature that shows the files inside each sandbox, as sandboxes/ID/fs. This module ties it to
 * the mount: it adds that name to the sandboxes' directories, and does the work that is due in each
 * turn of the loop.
 *
 * Nothing can be written. envd cannot replace a file both atomically and with its mode, and its
 * Remove is recursive. */
#pragma once
#include "vfs/node.h"

/* Its state is a struct remotes. */
extern const struct component fs_component;
