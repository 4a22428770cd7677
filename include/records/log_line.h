/* The API gives a log's entries as JSON, and grep and tail want lines. This module prints an entry
 * as one line: its time, level and message, and then its fields as key=value. */
#pragma once
#include <cJSON.h>
#include <time.h>

#include "base/buffer.h"

/* Appends the line of @entry, with its newline. @time is the entry's own, or a guess. */
void log_line_print(struct buffer *out, const cJSON *entry, struct timespec time);
