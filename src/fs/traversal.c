#include "fs/traversal.h"

#include <assert.h>
#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"
#include "base/text.h"

/* This is enough for some ten thousand directories. */
#define MOST_MEMORY ((size_t)2 << 20)
/* An estimate of what the map and the allocator add to a place. */
#define PLACE_OVERHEAD 80

/* It takes this many visits to show that a directory is being walked. The listing of the directory
 * itself is one of them. */
static const unsigned enough_visits[VISIT_KINDS] = { [VISIT_DIRECTORY] = 3, [VISIT_FILE] = 4 };
/* This many guesses are always allowed in a directory that the reader has not entered. */
static const unsigned least_allowance[VISIT_KINDS] = { [VISIT_DIRECTORY] = 16, [VISIT_FILE] = 48 };

void traversal_clear(struct traversal *traversal, nanos now)
{
	string_map_free(&traversal->places, free);
	*traversal = (struct traversal){ .began = now };
}

static void forget_visits(struct place *place, nanos recently)
{
	memset(place->visits, 0, sizeof(place->visits));
	place->first_scanned = 0;
	if (place->listed >= recently)
		return;
	place->listed = 0;
	place->was_read = false;
}

void traversal_start_over(struct traversal *traversal, nanos recently, nanos now)
{
	for (struct string_map_entry *entry = traversal->places.first; entry; entry = entry->next)
		forget_visits(entry->value, recently);
	traversal->began = now;
}

bool traversal_is_full(const struct traversal *traversal)
{
	return traversal->memory > MOST_MEMORY;
}

static struct place *parent_place(struct traversal *traversal, const char *path)
{
	const char *slash = strrchr(path, '/');

	if (!slash)
		return NULL;
	char *parent_path = xstrndup(path, (size_t)(slash - path));
	struct place *parent = traversal_place(traversal, parent_path);

	free(parent_path);
	return parent;
}

struct place *traversal_place(struct traversal *traversal, const char *path)
{
	struct place *place = string_map_get(&traversal->places, path);

	if (place)
		return place;
	place = xzalloc(sizeof(*place));
	place->parent = parent_place(traversal, path);
	place->path = string_map_put(&traversal->places, path, place)->key;
	traversal->memory += sizeof(*place) + strlen(path) + PLACE_OVERHEAD;
	return place;
}

/* Whether @place comes before the sibling in which the reader last listed a directory. */
static bool is_behind_reader(const struct place *place)
{
	const struct place *last = place->parent->last_child[VISIT_DIRECTORY];

	return last && strcmp(place->path, last->path) < 0;
}

void traversal_move_to(struct traversal *traversal, struct place *place, enum visit_kind kind,
		       nanos now)
{
	if (kind == VISIT_DIRECTORY) {
		place->listed = now;
		traversal->last_listed = place;
	}
	for (; place->parent; place = place->parent) {
		if (kind == VISIT_DIRECTORY && is_behind_reader(place))
			place->parent->is_out_of_order = true;
		place->parent->last_child[kind] = place;
		place->is_entered = true;
	}
	place->is_entered = true;
}

bool traversal_is_within(const struct traversal *traversal, const struct place *place)
{
	const struct place *last = traversal->last_listed;

	return last && text_path_is_within(last->path, place->path);
}

const char *place_name(const struct place *place)
{
	return place->path + strlen(place->parent->path) + 1;
}

struct place *place_above(const struct place *place)
{
	struct place *parent = place->parent;

	return parent && parent->listed ? parent : NULL;
}

/* Many tools look at a few names in each directory above their own. So without a readdir(), it
 * takes one more subdirectory to show that the reader is interested in the whole directory. */
static bool is_of_interest(const struct place *place)
{
	return place->was_read || place->visits[VISIT_DIRECTORY] > enough_visits[VISIT_DIRECTORY];
}

void place_count_visit(struct place *place, enum visit_kind kind, unsigned depth)
{
	bool is_subdirectory = kind == VISIT_DIRECTORY && depth == 1;

	if (depth == 0 || is_subdirectory || is_of_interest(place))
		place->visits[kind]++;
}

bool place_is_walked(const struct place *place, enum visit_kind kind)
{
	return is_of_interest(place) && place->visits[kind] >= enough_visits[kind];
}

/* Lends the highest directory on the way to @place that the reader has not entered, or NULL. */
static struct place *highest_unentered(struct place *place)
{
	struct place *highest = NULL;

	for (; place && !place->is_entered; place = place->parent)
		highest = place;
	return highest;
}

/* Whether the reader takes the siblings of @place in the listing's order, and has yet to
 * pass it. */
static bool is_ahead_of_reader(const struct place *place)
{
	const struct place *parent = place->parent;

	return parent->was_read && !parent->is_out_of_order && !is_behind_reader(place);
}

/* A directory that the reader is heading for may take as many guesses as the reader has made visits
 * in its parent. A walk that leaves nothing out is then not held up at each large directory. */
static unsigned allowance_of(const struct place *unentered, enum visit_kind kind)
{
	assert(unentered->parent); /* guesses follow a visit, and any visit enters the root */
	if (!is_ahead_of_reader(unentered))
		return least_allowance[kind];
	return least_allowance[kind] + unentered->parent->visits[kind];
}

bool place_allows_guess(struct place *place, enum visit_kind kind)
{
	const struct place *unentered = highest_unentered(place);

	return !unentered || unentered->guesses[kind] < allowance_of(unentered, kind);
}

void place_count_guess(struct place *place, enum visit_kind kind)
{
	struct place *unentered = highest_unentered(place);

	if (unentered)
		unentered->guesses[kind]++;
}
