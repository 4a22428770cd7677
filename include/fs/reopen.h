/* sendfile() and mmap() go by the size that the kernel was told before the open. So an open that
 * finds another version than its lookup did must answer ESTALE. The kernel then looks the name up
 * and opens it once more, but only once.
 *
 * A busy file could change again in between. So the reader of the first attempt waits here, and the
 * same thread's second lookup and open both get its version. */
#pragma once
#include "fs/reader.h"

/* Takes over @reader, which @op has opened. It is freed if the thread does not come back. */
void reopen_keep(const struct op *op, struct reader *reader);
/* Lends the reader of @path that waits for the caller of @op, or gives NULL. */
const struct reader *reopen_find(const struct op *op, struct remote *remote, const char *path);
/* The same, but the caller owns the reader. */
struct reader *reopen_take(const struct op *op, struct remote *remote, const char *path);
