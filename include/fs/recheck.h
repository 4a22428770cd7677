/* envd, the file server inside a sandbox, opens the path anew for each request. So we have to keep
 * finding out whether that path still has the open version. An entry is what envd's stat of a path
 * gives. This module goes by three rules:
 *
 * - A file with the same size and mtime is the same version.
 * - A longer file is the same version if it has the samples of fs/sample.h.
 * - Bytes are of the version if they were asked for after it was opened, and an entry that was
 *   asked for after they came finds the version still there.
 *
 * The remote must have been entered. Each function returns 0, PENDING or an errno. */
#pragma once
#include "fs/version.h"

/* Brings .state and .info up to date, if ttl has passed or nothing has confirmed them since @after.
 * After a success the state is not SEARCHING. */
int recheck_version(struct version *version, nanos after, struct demand *demand);
/* Checks that a reply, which had come by @arrived and has @stamp, belongs to the version. The errno
 * is ESTALE if it does not. After PENDING, .path and .valid_from may have changed. */
int recheck_reply(struct version *version, const struct stamp *stamp, nanos arrived,
		  struct demand *demand);
/* Says that a reply, which had come by @arrived, contradicts the bytes that were read before. It
 * answers as recheck_reply() does, but never with 0. */
int recheck_after_contradiction(struct version *version, nanos arrived, struct demand *demand);
