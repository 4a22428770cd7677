#include "templates/catalog.h"

#define POOL_LIMIT ((size_t)64 << 20)

static const struct route templates_route = { .name = "templates", LIST_ROWS };

const struct list_type templates_list = {
	.resource = LIST_RESOURCE(&templates_route),
	.prefix = "/v2/templates",
	.older_path = "/templates",
	.sort_by = "templateID",
	.is_directory = true,
	.is_optional = true,
	.columns = { "templateID", "names", "buildStatus", "spawnCount", "lastSpawnedAt",
		     "createdAt", "cpuCount", "memoryMB", "diskSizeMB" },
};

bool catalog_is_shown(const struct tree *tree)
{
	return !filter_may_hide_rows(&tree->config->filter);
}

int catalog_get(struct op *op, const struct list_type *type, const char *key, struct list **list)
{
	struct lists *lists = component_state(op->tree, &catalog_component);

	return list_get(lists, type, key, &op->demand, list);
}

static void start(void *state, struct tree *tree)
{
	struct lists *lists = state;

	pool_init(&lists->pool, &tree->cache, POOL_LIMIT, lists);
}

static void stop(void *state)
{
	struct lists *lists = state;

	pool_destroy(&lists->pool);
}

const struct component catalog_component = {
	.size = sizeof(struct lists),
	.start = start,
	.stop = stop,
};
