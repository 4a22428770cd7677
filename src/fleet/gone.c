#include "fleet/gone.h"

#include <stdlib.h>

#include "base/alloc.h"
#include "base/json.h"

void gone_init(struct gone *gone)
{
	*gone = (struct gone){ .seen = listing_new_empty(), .recalled = listing_new_empty() };
}

void gone_destroy(struct gone *gone)
{
	listing_unref(gone->seen);
	listing_unref(gone->recalled);
}

static void remove_from(struct listing **listing, const char *id)
{
	if (listing_find(*listing, id))
		listing_edit(listing, &(struct edit){ .id = id }, 1);
}

static const struct sandbox *oldest_in(const struct listing *listing)
{
	const struct sandbox *oldest = listing->sandboxes[0];

	for (size_t i = 1; i < listing->count; i++)
		if (listing->sandboxes[i]->seen < oldest->seen)
			oldest = listing->sandboxes[i];
	return oldest;
}

static void add(struct gone *gone, struct listing **listing, const struct sandbox *last,
		struct timespec time)
{
	cJSON *row = sandbox_parse_row(last);

	json_set(row, "state", cJSON_CreateString("gone"));
	struct sandbox *sandbox = sandbox_new(row);

	sandbox_succeed(sandbox, last, time);
	sandbox->seen = gone->additions++;
	listing_edit(listing, &(struct edit){ sandbox->id, sandbox }, 1);
	if ((*listing)->count > MOST_GONE)
		remove_from(listing, oldest_in(*listing)->id);
	sandbox_unref(sandbox);
	cJSON_Delete(row);
}

void gone_add_seen(struct gone *gone, const struct sandbox *last, struct timespec time)
{
	add(gone, &gone->seen, last, time);
}

void gone_add_recalled(struct gone *gone, const char *id, struct timespec time)
{
	cJSON *row = cJSON_CreateObject();

	json_set(row, "sandboxID", cJSON_CreateString(id));
	struct sandbox *last = sandbox_new(row);

	last->started = time;
	add(gone, &gone->recalled, last, time);
	sandbox_unref(last);
	cJSON_Delete(row);
}

void gone_remove(struct gone *gone, const char *id)
{
	remove_from(&gone->seen, id);
	remove_from(&gone->recalled, id);
}

struct sandbox *gone_find(const struct gone *gone, const char *id)
{
	struct sandbox *sandbox = listing_find(gone->seen, id);

	return sandbox ? sandbox : listing_find(gone->recalled, id);
}
