#include "sandboxes/about.h"

#include <unistd.h>

#include "base/json.h"
#include "base/json_print.h"
#include "base/secret.h"
#include "vfs/row.h"

/* clang-format off */
static const char readme[] =
	"e2bfs: a team's E2B sandboxes as files. See also: man e2bfs\n"
	"\n"
	"  sandboxes/ID/                  state, template, endAt, metadata.json, ...\n"
	"  sandboxes/ID/fs/               with -o files: the sandbox's own files\n"
	"  sandboxes/ID/ctl               with -o ctl=VERBS: extend, pause, resume, kill\n"
	"  gone/ID/                       those that have ended, by ID for a week\n"
	"  by-state/STATE/ID  by-template/NAME/ID  by-metadata/KEY/VALUE/ID  by-volume/\n"
	"  sandboxes.tsv sandboxes.jsonl  the whole fleet, a line each\n"
	"  templates/ID/ templates/ALIAS  buildStatus, spawnCount, lastSpawnedAt, ...\n"
	"  templates.tsv snapshots.tsv volumes.tsv    the team's, a line each\n"
	"  events                         changes as they are seen\n"
	"  status.json                    the mount's health and its last error\n"
	"\n"
	"Live files cost a request, so ls does not show them; open them by name:\n"
	"  at the top       history.tsv (all that happened), metrics.tsv (how many ran)\n"
	"  sandboxes/ID/    logs history.tsv metrics.json metrics.tsv detail.json\n"
	"                   (logs is the platform's log, not the programs' output)\n"
	"  templates/ID/    tags.tsv builds/ID/status builds/ID/reason builds/ID/logs\n"
	"In a view, grep -r needs the */, or it skips the links and finds nothing.\n"
	"\n"
	"  column -ts \"$(printf '\\t')\" sandboxes.tsv\n"
	"  grep -r alice by-state/running/*/\n"
	"  grep ERROR by-metadata/user/alice/*/logs\n"
	"  tail -f history.tsv";
/* clang-format on */

static int print_readme(struct op *op, const struct row *row, struct printout *out)
{
	(void)row;
	buffer_add_string(&out->text, readme);
	out->created = op->tree->mounted;
	return 0;
}

static cJSON *describe_filters(const struct filter *filter)
{
	cJSON *filters = cJSON_CreateObject();

	if (filter->metadata.count) {
		cJSON *metadata = cJSON_CreateObject();

		for (size_t i = 0; i < filter->metadata.count; i++)
			json_set_text(metadata, filter->metadata.items[i].key,
				      filter->metadata.items[i].value);
		json_set(filters, "metadata", metadata);
	}
	if (filter->states != STATES_ALL)
		json_set_text(filters, "state", states_names[filter->states]);
	if (filter->templates.count) {
		struct buffer names = { 0 };

		filter_print_templates(&names, filter);
		json_set_text(filters, "template", names.data);
		buffer_free(&names);
	}
	return filters;
}

static cJSON *describe(const struct tree *tree, nanos now)
{
	const struct config *config = tree->config;
	const struct fault *worst = health_worst(&tree->cache.health);
	cJSON *status = cJSON_CreateObject();

	json_set_text(status, "apiUrl", config->api_url);
	json_set(status, "filters", describe_filters(&config->filter));
	json_set_text(status, "keySource", config->credentials.source);
	json_set_text(status, "lastError", worst ? worst->message : NULL);
	json_set(status, "pid", cJSON_CreateNumber(getpid()));
	json_set(status, "requests", cJSON_CreateNumber((double)tree->cache.api->service.sent));
	json_set_text(status, "team", config->credentials.saved.team);
	json_set_text(status, "version", E2BFS_VERSION);
	for (size_t i = 0; i < tree->instances.count; i++) {
		const struct instance *instance = &tree->instances.items[i];

		if (instance->component->describe)
			instance->component->describe(instance->state, status, now);
	}
	return status;
}

static int print_status(struct op *op, const struct row *row, struct printout *out)
{
	cJSON *status = describe(op->tree, op->demand.now);

	(void)row;
	json_print_pretty(&out->text, status);
	secret_mask(out->text.data, out->text.size, op->tree->config->credentials.secret);
	cJSON_Delete(status);
	return 0;
}

static const struct row rows[] = {
	{ "README", &generated_type, .print = print_readme },
	{ "status.json", &generated_type, .print = print_status },
	{ 0 },
};

const struct component about_component = { .top_rows = rows };
