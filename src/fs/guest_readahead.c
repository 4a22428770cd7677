#include "fs/guest_readahead.h"

#include <stdlib.h>
#include <string.h>

/* The kernel asks for each directory on the way, so one glob makes several sequences. */
#define SEQUENCES 16
#define AHEAD_PER_STEP 8
#define MOST_AHEAD 24
/* A reader passes over the paused sandboxes, and over those that lack the path. */
#define LONGEST_STEP 16

struct guest_readahead {
	struct group listed;
	struct guest_sequence {
		uint64_t key; /* a hash of what is asked for */
		long place, direction;
		unsigned steps; /* in a row, from neighbour to neighbour */
		nanos latest;
	} sequences[SEQUENCES];
};

struct guest_readahead *guest_readahead_new(void)
{
	return xzalloc(sizeof(struct guest_readahead));
}

void guest_readahead_free(struct guest_readahead *readahead)
{
	group_release(&readahead->listed);
	free(readahead);
}

void guest_readahead_note_listed(struct guest_readahead *readahead, const struct group *group)
{
	group_copy(&readahead->listed, group);
	memset(readahead->sequences, 0, sizeof(readahead->sequences));
}

/* A new one takes the place of the least recently used. */
static struct guest_sequence *sequence_for(struct guest_readahead *readahead, uint64_t key,
					   long place)
{
	struct guest_sequence *oldest = readahead->sequences;

	for (struct guest_sequence *at = oldest; at < readahead->sequences + SEQUENCES; at++) {
		if (at->key == key)
			return at;
		oldest = at->latest < oldest->latest ? at : oldest;
	}
	*oldest = (struct guest_sequence){ key, .place = place };
	return oldest;
}

void guest_readahead_note(struct tree *tree, struct guest_path where, bool bytes,
			  const struct demand *demand)
{
	const struct group *listed = &tree->guest_readahead->listed;
	long place = demand->passive ? -1 : group_place_of(listed, where.id);

	if (place < 0)
		return;
	struct guest_sequence *sequence =
		sequence_for(tree->guest_readahead, hash_string(where.path) + bytes, place);
	long step = place - sequence->place, direction = step > 0 ? 1 : -1;
	nanos away = demand->now - sequence->latest;

	sequence->latest = demand->now;
	if (demand->repeated || !step)
		return;
	sequence->steps = labs(step) > LONGEST_STEP	     ? 0
			  : direction == sequence->direction ? sequence->steps + 1
							     : 1;
	sequence->place = place;
	sequence->direction = direction;

	/* Nothing is fetched that would be old before a reader of this pace gets to it. */
	nanos within_reach = MIN(MAX(tree->config->ttl, MOMENT) / MAX(away, 1), MOST_AHEAD);
	long ahead = MIN(AHEAD_PER_STEP * ((long)sequence->steps - 1), (long)within_reach);

	for (long i = 1; i <= ahead && (where.id = group_id_at(listed, place + i * direction)); i++)
		cache_guest_prefetch(tree->cache, where, bytes, demand->now);
}
