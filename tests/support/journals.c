#include "journals.h"

#include <stdlib.h>

#include "records/event.h"

struct journal *test_journal_new(const struct journal_type *type)
{
	static const struct config config;
	static struct fleet fleet = { .config = &config, .store.templates.filter = &config.filter };
	static struct pool pool = { .owner = &fleet };
	struct journal *journal = xzalloc(sizeof(*journal));

	journal->state = xzalloc(type->format->state_size);
	journal->resource.type = &type->resource;
	journal->resource.pool = &pool;
	journal->resource.content = content_new(&(struct buffer){ 0 });
	journal->begins = INT64_MIN;
	return journal;
}

void test_journal_free(struct journal *journal)
{
	journal_release(&journal->resource);
	content_unref(journal->resource.content);
	free(journal);
}

void test_journal_begin(struct journal *journal, bool reads_all, int64_t now)
{
	journal->complete = journal->pass_began++ > 0;
	journal->reads_all = reads_all || !journal->complete;
	journal_type_of(journal)->format->begin_pass(journal, now);
}
