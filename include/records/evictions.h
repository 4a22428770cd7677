/* When one tail -f follows more logs than the journals' pool holds, one of them is dropped and
 * gives ESTALE. But tail then opens it again. Fetching it for tail would push out the next log, and
 * so on for ever.
 *
 * So this module remembers which process has lost which journal. That process keeps getting ESTALE
 * for it while the journals in use leave no room. Any other reader has it fetched as usual. */
#pragma once
#include "records/journal.h"
#include "vfs/node.h"

/* Whether @op may demand the journal of @type and @key in @pool. If not, its answer is ESTALE. */
bool evictions_admit(const struct op *op, struct pool *pool, const struct resource_type *type,
		     const char *key);
/* Call it when @op has demanded @journal. */
void evictions_note_read(const struct op *op, struct journal *journal);
