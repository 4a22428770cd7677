#include "records/live_files.h"

#include <string.h>

#include "sandboxes/readahead.h"

static int produce(struct tree *tree, const struct source *source, struct demand *demand,
		   struct content **content)
{
	unsigned kind = source->file->which;
	const char *id = source->sandbox_id ? source->sandbox_id : WHOLE_TEAM;
	int answer = cache_live_demand(tree->cache, kind, id, source->following, demand, content);

	if (source->sandbox_id && !source->following)
		readahead_note_read(tree, kind, id, demand);
	return answer;
}

bool live_files_find(enum live_place place, const char *name, struct generated *found)
{
	const struct live_file *file;

	for (unsigned kind = 0; (file = cache_live_file(kind)); kind++) {
		*found = (struct generated){ file->name,  produce,	kind,
					     file->grows, .live = true, .header = file->header };
		if (file->places & place && strcmp(file->name, name) == 0)
			return true;
	}
	return false;
}

const char *live_files_name(enum live_place place, uint64_t index)
{
	const struct live_file *file;

	for (unsigned kind = 0; (file = cache_live_file(kind)); kind++)
		if (file->places & place && !index--)
			return file->name;
	return NULL;
}

uint64_t live_files_listed(const struct config *config, enum live_place place)
{
	uint64_t count = 0;

	while (config->list_live && live_files_name(place, count))
		count++;
	return count;
}
