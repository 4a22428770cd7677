#include "records/streak.h"

#include "base/map.h"
#include "cache/freshness.h"

void streak_note_failure(struct streak *streak, const char *id, int error, nanos started, nanos now)
{
	uint64_t hash = hash_string(id);

	if (error != streak->error || now - streak->latest >= FAILURE_MEMORY)
		streak->count = 0;
	streak->error = error;
	streak->latest = now;
	/* The route has worked for another while this one waited. */
	if (started < streak->succeeded)
		return;
	for (unsigned i = 0; i < streak->count; i++)
		if (streak->ids[i] == hash)
			return;
	if (streak->count < STREAK_THAT_BLAMES_ROUTE)
		streak->ids[streak->count++] = hash;
}

void streak_note_success(struct streak *streak, nanos now)
{
	streak->succeeded = now;
	streak->count = 0;
}

int streak_route_error(const struct streak *streak, nanos now)
{
	bool blamed =
		streak->count == STREAK_THAT_BLAMES_ROUTE && now - streak->latest < FAILURE_MEMORY;

	return blamed ? streak->error : 0;
}
