/* Reads a log, oldest entry first, as a journal of one line for each entry.
 *
 * A log route's cursor counts milliseconds, but entries have nanosecond times and no IDs. So pages
 * overlap, and an entry is recognised by its content. The overlap also tells the end of a log from
 * the empty page that the service sends when its log store fails. */
#pragma once
#include "records/journal.h"

/* For any route that has a log's cursor, and its entries in the member "logs". */
extern const struct journal_format log_format;
/* Its key is a sandbox's ID. */
extern const struct journal_type sandbox_log;
