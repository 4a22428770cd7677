#include "sandboxes.h"

cJSON *row_of(const char *shorthand)
{
	const char *state = strchrnul(shorthand, ':'), *run = strchrnul(state, '@');

	assert_true(*run);
	return json_format(
		"{'sandboxID':'%.*s','state':'%.*s','startedAt':'1970-01-01T00:00:0%sZ'}",
		(int)(state - shorthand), shorthand, (int)(run - state - 1), state + 1, run + 1);
}

struct sandbox *sandbox_of(const char *shorthand)
{
	cJSON *row = row_of(shorthand);
	struct sandbox *sandbox = sandbox_new(row);

	cJSON_Delete(row);
	return sandbox;
}

static void add_shorthand(struct buffer *out, const struct sandbox *sandbox)
{
	add_word(out, sandbox->id, strlen(sandbox->id));
	buffer_format(out, ":%s@%ld", sandbox->state, (long)sandbox->started.tv_sec);
}

void open_store(struct store *store, enum states states)
{
	static struct filter filter;

	filter.states = states;
	store_init(store, &filter);
	store->loaded = true;
}

void commit_row(struct store *store, cJSON *row, nanos asked)
{
	struct reports reports = { 0 };

	store_read_row(store, row, asked, &reports);
	store_commit(store, &reports);
	cJSON_Delete(row);
}

void commit_absence(struct store *store, const char *id, nanos asked)
{
	store_commit_absence(store, id, IS_GONE, asked, "a test says so");
}

void check_listing(const struct listing *listing, const char *expected, const char *file, int line)
{
	struct buffer text = { 0 };

	for (size_t i = 0; i < listing->count; i++)
		add_shorthand(&text, listing->sandboxes[i]);
	check_text(&text, expected, file, line);
}

void check_events(const struct store *store, const char *expected, const char *file, int line)
{
	struct buffer text = { 0 };

	for (const char *at = store->events->held.data; *at; at += strcspn(at, "\n") + 1) {
		for (int column = 0; column < 2; column++) {
			at += strcspn(at, "\t") + 1;
			add_word(&text, at, strcspn(at, "\t"));
		}
	}
	check_text(&text, expected, file, line);
}
