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

static void apply(struct listing **listing, struct edit edit)
{
	struct listing *old = *listing;

	*listing = listing_edit(old, &edit, 1);
	listing_unref(old);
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
	apply(listing, (struct edit){ sandbox->id, sandbox });
	if ((*listing)->count > MOST_GONE)
		apply(listing, (struct edit){ .id = oldest_in(*listing)->id });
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

static void exclude(struct listing **listing, const struct listing *existing)
{
	for (size_t i = (*listing)->count; i--;)
		if (listing_find(existing, (*listing)->sandboxes[i]->id))
			apply(listing, (struct edit){ .id = (*listing)->sandboxes[i]->id });
}

void gone_exclude(struct gone *gone, const struct listing *existing)
{
	if (gone->checked == existing->version)
		return;
	gone->checked = existing->version;
	exclude(&gone->seen, existing);
	exclude(&gone->recalled, existing);
}

struct sandbox *gone_find(const struct gone *gone, const char *id)
{
	struct sandbox *sandbox = listing_find(gone->seen, id);

	return sandbox ? sandbox : listing_find(gone->recalled, id);
}
