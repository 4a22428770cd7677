/* Drives a type of journal without a cache or an API, as records/journal.c would. */
#pragma once
#include "records/journal.h"

/* Makes an empty journal of a mount without filters. It has no header. */
struct journal *test_journal_new(const struct journal_type *type);
void test_journal_free(struct journal *journal);
/* Begins a pass. The one before it, if any, must have ended. */
void test_journal_begin(struct journal *journal, bool reads_all, int64_t now);
