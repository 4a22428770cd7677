/* A log that is dropped from the journals' pool while it is open is fetched again for its reader.
 * But when one tail -f follows more logs than the pool holds, that would push out the next log, and
 * so on for ever. So the reader gets ESTALE instead, if the journals in use leave no room.
 *
 * tail then opens the log again, so this module remembers which process has lost which journal.
 * Any other reader has it fetched as usual. */
#pragma once
#include "records/journal.h"
#include "vfs/node.h"

/* Whether @op may demand the journal of @type and @key in @pool. If not, its answer is ESTALE. */
bool evictions_admit(const struct op *op, struct pool *pool, const struct resource_type *type,
		     const char *key);
/* Call it when @op has demanded @journal. */
void evictions_note_read(const struct op *op, struct journal *journal);
