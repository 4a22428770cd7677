/* top.tsv tells what is busy now: it has every running sandbox with its latest sample, busiest
 * first. It fetches nothing of its own, but reads the same samples as each metrics.json. */
#pragma once
#include "cache/cache.h"

/* Answers @demand, and with 0 appends the table to @out, without its final newline. @samples is the
 * pool of the latest samples. While the answer is PENDING, the progress is kept in @demand. */
int top_print(struct buffer *out, struct pool *samples, struct demand *demand);
