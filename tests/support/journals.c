#include "journals.h"

#include <stdlib.h>

#include "records/event.h"

static const struct journal_type *type_of(const struct journal *journal)
{
	return (const struct journal_type *)journal->resource.type;
}

struct journal *test_journal_new(const struct journal_type *type)
{
	static const struct config config;
	static struct fleet fleet = { .config = &config };
	static struct event_filter filter = { .fleet = &fleet };
	static struct pool pool = { .owner = &filter };
	struct journal *journal = xzalloc(type->resource.size);

	journal->resource.item.key = "id";
	journal->resource.type = &type->resource;
	journal->resource.pool = &pool;
	journal->resource.content = content_new(&(struct buffer){ 0 });
	journal->begins = INT64_MIN;
	return journal;
}

void test_journal_free(struct journal *journal)
{
	type_of(journal)->release(journal);
	content_unref(journal->resource.content);
	free(journal);
}

void test_journal_begin(struct journal *journal, bool reads_all, int64_t now)
{
	journal->complete = journal->began++ > 0;
	journal->reads_all = reads_all || !journal->complete;
	type_of(journal)->begin_pass(journal, now);
}
