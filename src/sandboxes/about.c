#include "sandboxes/about.h"

#include <unistd.h>

#include "base/json.h"
#include "base/json_print.h"
#include "base/secret.h"
#include "base/text.h"
#include "vfs/row.h"

/* A line of the README is left out on a mount that lacks what it describes. */
enum need {
	NEEDS_NOTHING,
	NEEDS_RUNNING, /* the mount shows the running sandboxes */
	NEEDS_TEAM,    /* no filter hides a part of the team */
};

struct readme_line {
	const char *text;
	enum need need;
};

/* clang-format off */
static const struct readme_line names[] = {
	{ "e2bfs: a team's E2B sandboxes as files. See also: man e2bfs", NEEDS_NOTHING },
	{ "  sandboxes/ID/     state, template, endAt, ...; gone/ID/ once it has ended", NEEDS_NOTHING },
	{ "  by-state/STATE/ID  by-template/NAME/ID  by-metadata/KEY/VALUE/ID  by-volume/", NEEDS_NOTHING },
	{ "  sandboxes.tsv sandboxes.jsonl  events (changes)  status.json (health, errors)", NEEDS_NOTHING },
	{ "  templates/ID/ templates/ALIAS  templates.tsv snapshots.tsv volumes.tsv", NEEDS_TEAM },
	{ "Live files cost a request, so ls may not show them; open them by name:", NEEDS_NOTHING },
	{ "  history.tsv       all that happened", NEEDS_NOTHING },
	{ "  runs.tsv top.tsv  who has used what; what is busy now", NEEDS_RUNNING },
	{ "  metrics.tsv       how many ran", NEEDS_TEAM },
	{ "  sandboxes/ID/     logs history.tsv metrics.json metrics.tsv detail.json", NEEDS_NOTHING },
	{ "                    (logs is the platform's log, not the programs' output)", NEEDS_NOTHING },
	{ "  templates/ID/     tags.tsv builds/ID/status builds/ID/reason builds/ID/logs", NEEDS_TEAM },
	{ 0 },
};

static const struct readme_line recipes[] = {
	{ "In a view, grep -r needs the */, or it skips the links and finds nothing.", NEEDS_NOTHING },
	{ "", NEEDS_NOTHING },
	{ "  column -ts \"$(printf '\\t')\" sandboxes.tsv", NEEDS_NOTHING },
	{ "  grep -r alice by-state/running/*/", NEEDS_RUNNING },
	{ "  grep ERROR by-metadata/user/alice/*/logs", NEEDS_NOTHING },
	{ "  tail ---disable-inotify -f history.tsv", NEEDS_NOTHING },
	{ 0 },
};
/* clang-format on */

static bool is_met(enum need need, const struct filter *filter)
{
	switch (need) {
	case NEEDS_RUNNING:
		return filter->states != STATES_PAUSED;
	case NEEDS_TEAM:
		return !filter_may_hide_rows(filter);
	case NEEDS_NOTHING:
		break;
	}
	return true;
}

static void print_lines(struct buffer *out, const struct readme_line *lines,
			const struct filter *filter)
{
	for (const struct readme_line *line = lines; line->text; line++)
		if (is_met(line->need, filter))
			buffer_format(out, "%s\n", line->text);
}

static cJSON *describe_metadata(const struct filter *filter)
{
	cJSON *metadata = cJSON_CreateObject();

	for (size_t i = 0; i < filter->metadata.count; i++) {
		const struct pair *pair = &filter->metadata.items[i];

		json_set_text(metadata, pair->key, pair->value);
	}
	return metadata;
}

static cJSON *describe_filters(const struct filter *filter)
{
	cJSON *filters = cJSON_CreateObject();

	if (filter->metadata.count > 0)
		json_set(filters, "metadata", describe_metadata(filter));
	if (filter->states != STATES_ALL)
		json_set_text(filters, "state", states_names[filter->states]);
	if (filter->templates.count > 0) {
		struct buffer templates = { 0 };

		filter_print_templates(&templates, filter);
		json_set_text(filters, "template", templates.data);
		buffer_free(&templates);
	}
	return filters;
}

static cJSON *describe_verbs(const struct config *config)
{
	cJSON *verbs = cJSON_CreateArray();

	for (enum ctl_verb verb = 0; verb < CTL_VERB_COUNT; verb++)
		if (config->ctl & CTL_BIT(verb))
			cJSON_AddItemToArray(verbs, cJSON_CreateString(ctl_verb_names[verb]));
	return verbs;
}

static void print_files_setting(struct buffer *out, const struct config *config)
{
	if (!config->files)
		buffer_add_string(out, "  files is off: -o files offers a sandbox's own files, as "
				       "sandboxes/ID/fs/\n");
	else if (!config->allow_wake)
		buffer_add_string(out, "  files is on: sandboxes/ID/fs/; -o allow_wake adds those "
				       "that reading may wake\n");
	else
		buffer_add_string(out, "  files is on: sandboxes/ID/fs/; with allow_wake, reading "
				       "may wake a sandbox\n");
}

static void print_ctl_setting(struct buffer *out, const struct config *config)
{
	if (!config->ctl) {
		buffer_add_string(out,
				  "  ctl is off: -o ctl=VERBS offers sandboxes/ID/ctl: extend, "
				  "pause, resume, kill\n");
		return;
	}

	cJSON *verbs = describe_verbs(config);

	buffer_add_string(out, "  ctl is on: sandboxes/ID/ctl takes ");
	json_print_joined(out, verbs, ':');
	buffer_add_string(out, ", set by -o ctl\n");
	cJSON_Delete(verbs);
}

static void print_list_live_setting(struct buffer *out, const struct config *config)
{
	if (config->list_live)
		buffer_add_string(out, "  list_live is on: ls shows live files, but for the "
				       "history, runs and top tables\n");
	else
		buffer_add_string(out, "  list_live is off: -o list_live makes ls show a sandbox's "
				       "live files\n");
}

/* @key is NULL for a filter that has only a value. */
static void print_filter(struct buffer *out, const char *option, const char *key, const char *value)
{
	buffer_format(out, "  filtered by -o %s=", option);
	if (key) {
		text_add_line(out, key);
		buffer_add_char(out, '=');
	}
	text_add_line(out, value);
	buffer_add_char(out, '\n');
}

static void print_filter_settings(struct buffer *out, const struct config *config)
{
	const struct filter *filter = &config->filter;
	cJSON *filters = describe_filters(filter);
	const cJSON *metadata = json_get(filters, "metadata");
	const char *state = json_get_string(filters, "state");
	const char *template = json_get_string(filters, "template");

	if (!filters->child)
		buffer_add_string(out, "  no filter: -o metadata, -o state and -o template show "
				       "fewer sandboxes\n");
	for (const cJSON *pair = metadata ? metadata->child : NULL; pair; pair = pair->next)
		print_filter(out, "metadata", pair->string, pair->valuestring);
	if (template)
		print_filter(out, "template", NULL, template);
	if (filter_may_hide_rows(filter))
		buffer_add_string(out, "    which also hides the team's templates, snapshots, "
				       "volumes and metrics\n");
	if (state)
		print_filter(out, "state", NULL, state);
	if (filter->states == STATES_PAUSED)
		buffer_add_string(out, "    which also hides runs.tsv and top.tsv\n");
	cJSON_Delete(filters);
}

static void print_settings(struct buffer *out, const struct config *config)
{
	buffer_add_string(out, "On this mount (to change an option, mount again):\n");
	print_files_setting(out, config);
	print_ctl_setting(out, config);
	print_list_live_setting(out, config);
	print_filter_settings(out, config);
	if (config->api == API_V1)
		buffer_add_string(out, "  filtered by -o api=v1, which lists no paused sandbox\n");
	if (config->since != FOREVER)
		buffer_format(out,
			      "  filtered by -o since=%.0fs: logs, histories and runs begin no "
			      "earlier\n",
			      clock_seconds(config->since));
}

static int print_readme(struct op *op, const struct row *row, struct printout *out)
{
	const struct config *config = op->tree->config;
	struct buffer *text = &out->text;

	(void)row;
	print_lines(text, names, &config->filter);
	print_settings(text, config);
	print_lines(text, recipes, &config->filter);
	buffer_cut(text, text->size - 1); /* the final newline is added for every printed file */
	secret_mask(text->data, text->size, config->credentials.secret);
	out->created = op->tree->mounted;
	return 0;
}

static cJSON *describe(const struct tree *tree, nanos now)
{
	const struct config *config = tree->config;
	const struct fault *worst = health_worst(&tree->cache.health);
	cJSON *status = cJSON_CreateObject();

	json_set_text(status, "apiUrl", config->api_url);
	json_set(status, "ctl", describe_verbs(config));
	json_set(status, "files", cJSON_CreateBool(config->files));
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
	{ .name = "README", .type = &generated_type, .print = print_readme },
	{ .name = "status.json", .type = &generated_type, .print = print_status },
	{ 0 },
};

const struct component about_component = { .top_rows = rows };
