#include "config/options.h"

#include <assert.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/secret.h"
#include "base/text.h"

#define FIELD(name) offsetof(struct config, name)
#define HELP_COLUMN 28
#define NAMES_IN_A_LINE 9

/* clang-format off */
const struct option_spec options[] = {
	{ "api_url", "URL", &value_url, FIELD(api_url),
	  .help = "the server (default: E2B_API_URL, E2B_DOMAIN, https://api.e2b.app)" },
	{ "key_file", "PATH", &value_text, FIELD(key_file),
	  .help = "a bare key, .env or e2b config (default: E2B_API_KEY, the e2b login)" },
	{ "token_file", "PATH", &value_text, FIELD(token_file),
	  .help = "a bearer token in place of a key; needs team_id" },
	{ "team_id", "ID", &value_id, FIELD(team_id),
	  .help = "the team, for token_file and metrics.tsv (default: the e2b login's)" },
	{ "ca_file", "PATH", &value_text, FIELD(ca_file),
	  .help = "the only certificates to trust (default: the system's)" },
	{ "metadata", "KEY=VALUE", &value_pair, FIELD(filter),
	  .help = "show only sandboxes with this metadata; repeatable",
	  .several = "metadata=a=1,metadata=b=2" },
	{ "state", "STATES", &value_states, FIELD(filter), .fallback = "all",
	  .help = "show only running or only paused sandboxes",
	  .several = "state=running,state=paused" },
	{ "template", "NAMES", &value_templates, FIELD(filter),
	  .help = "show only sandboxes of these templates, by alias or templateID",
	  .several = "template=base,template=desktop" },
	{ "since", "DURATION", &value_since, FIELD(since), .fallback = "all",
	  .help = "how far back logs and histories begin" },
	{ "api", "VERSION", &value_api, FIELD(api), .fallback = "auto",
	  .help = "the listing route: v2, v1 (running only) or auto" },
	{ "ttl", "DURATION", &value_ttl, FIELD(ttl), .fallback = "2",
	  .help = "how long an answer from the API stays fresh" },
	{ "max_stale", "DURATION", &value_max_stale, FIELD(max_stale), .fallback = "60",
	  .help = "how long to serve old data while the API fails, or inf" },
	{ "timeout", "DURATION", &value_timeout, FIELD(timeout), .fallback = "10",
	  .help = "how long to wait and try again without progress" },
	{ "poll", "DURATION", &value_poll, FIELD(poll), .fallback = "off",
	  .help = "refresh this often even when idle" },
	{ "files", NULL, &value_switch, FIELD(files),
	  .help = "offer each running sandbox's own files as fs/, read-only" },
	{ "allow_wake", NULL, &value_switch, FIELD(allow_wake),
	  .help = "let fs/ also reach sandboxes that traffic could wake" },
	{ "sandbox_url", "URL", &value_url, FIELD(sandbox_url),
	  .help = "one base URL for all sandboxes, in place of E2B_SANDBOX_URL" },
	{ "ctl", "VERBS", &value_verbs, FIELD(ctl), .fallback = "off",
	  .help = "offer ctl, for any of extend:pause:resume:kill, or all",
	  .several = "ctl=pause:kill or ctl=pause,ctl=kill" },
	{ "list_live", NULL, &value_switch, FIELD(list_live),
	  .help = "list the live files in each sandbox's directory" },
	{ "uid", "NUMBER", &value_owner, FIELD(uid),
	  .help = "the owner of every file (default: whoever mounts)" },
	{ "gid", "NUMBER", &value_owner, FIELD(gid),
	  .help = "the group of every file (default: that of whoever mounts)" },
	{ "lazy", NULL, &value_switch, FIELD(lazy),
	  .help = "mount without asking the API first" },
	{ "allow_other", NULL, &value_switch, FIELD(allow_other),
	  .help = "let all users read the mount" },
	{ "allow_root", NULL, &value_switch, FIELD(allow_root),
	  .help = "let root read the mount too" },
	{ "auto_unmount", NULL, &value_switch, FIELD(auto_unmount),
	  .help = "unmount even if the daemon is killed" },
	{ "foreground", NULL, &value_switch, FIELD(foreground), .letter = 'f',
	  .help = "stay in the foreground and log to stderr" },
	{ "debug", NULL, &value_switch, FIELD(debug), .letter = 'd',
	  .help = "log every request and decision too; implies -f" },
	{ "print_config", NULL, &value_switch, FIELD(print_config), .action = true,
	  .help = "print the settings and their origins, without connecting" },
	{ "help", NULL, &value_switch, FIELD(help), .letter = 'h', .action = true,
	  .help = "print this help" },
	{ "version", NULL, &value_switch, FIELD(version), .letter = 'V', .action = true,
	  .help = "print the version" },
	{ 0 },
};

static const char epilogue[] =
	"\n\n"
	"A DURATION is seconds, or has units: 90, 5s, 1h30m, 2d. Repeated lists add up.\n"
	"Live files cost a request, so they open by name but are not listed. Each sandbox has\n"
	"logs, metrics.json, metrics.tsv, detail.json, history.tsv.\n"
	"Exit status: 0 mounted, 1 could not mount, 2 bad usage.\n"
	"\n"
	"Examples:\n"
	"  e2bfs ~/e2b                            the whole team\n"
	"  e2bfs --metadata=env=prod ~/e2b        only the sandboxes with this metadata\n"
	"  e2bfs -o files,ctl=extend:pause ~/e2b  read their files, and extend or pause them\n";
/* clang-format on */

static bool has_name(const struct option_spec *option, const char *typed, size_t length)
{
	if (strlen(option->name) != length)
		return false;
	for (size_t i = 0; i < length; i++) {
		bool is_dash_for_underscore = typed[i] == '-' && option->name[i] == '_';

		if (typed[i] != option->name[i] && !is_dash_for_underscore)
			return false;
	}
	return true;
}

const struct option_spec *option_find(const char *name, size_t length)
{
	for (const struct option_spec *option = options; option->name; option++)
		if (has_name(option, name, length))
			return option;
	return NULL;
}

static void *field_of(const struct option_spec *option, struct config *config)
{
	return (char *)config + option->offset;
}

static uint64_t bit_of(const struct option_spec *option)
{
	_Static_assert(COUNT_OF(options) <= 64, "config.given has a bit for each option");
	return UINT64_C(1) << (option - options);
}

bool option_set(const struct option_spec *option, struct config *config, const char *value,
		struct fault *fault)
{
	bool has_value = value && *value;

	if (option->value && !has_value)
		return fail(fault, EINVAL, "%s needs a value; write %s=%s", option->name,
			    option->name, option->value);
	config->given |= bit_of(option);
	/* The message leaves the value out, because it may be a secret in the wrong place. */
	if (!value_parse(option->type, field_of(option, config), value))
		return fail(fault, EINVAL, "bad value for %s; give %s", option->name,
			    option->type->expected);
	return true;
}

void option_print(const struct option_spec *option, const struct config *config, struct buffer *out)
{
	value_print(option->type, out, (const char *)config + option->offset);
}

static bool was_given(const char *name, const struct config *config)
{
	const struct option_spec *option = option_find(name, strlen(name));

	assert(option);
	return config->given & bit_of(option);
}

void options_set_defaults(struct config *config)
{
	for (const struct option_spec *option = options; option->name; option++)
		if (option->fallback && !was_given(option->name, config))
			value_parse(option->type, field_of(option, config), option->fallback);
	if (!was_given("max_stale", config))
		config->max_stale = MAX(config->max_stale, config->ttl);
	if (!was_given("uid", config))
		config->uid = getuid();
	if (!was_given("gid", config))
		config->gid = getgid();
	if (config->debug)
		config->foreground = true;
}

static void describe(struct buffer *out, const struct option_spec *option)
{
	size_t start = out->size;

	if (option->letter)
		buffer_format(out, "  -%c, --", option->letter);
	else
		buffer_add_string(out, "      --");
	for (const char *at = option->name; *at; at++)
		buffer_add_char(out, (char)(*at == '_' ? '-' : *at));
	if (option->value)
		buffer_format(out, "=%s", option->value);

	int padding = HELP_COLUMN - (int)(out->size - start);

	buffer_format(out, "%*s%s", padding, "", option->help);
	if (option->fallback)
		buffer_format(out, " (default: %s)", option->fallback);
	buffer_add_char(out, '\n');
}

void options_print_help(struct buffer *out)
{
	buffer_add_string(
		out, "Usage: e2bfs [OPTIONS] [SOURCE] MOUNTPOINT\n"
		     "Mounts a team's E2B sandboxes as files, read-only unless --ctl is given.\n"
		     "SOURCE is a label for mount and df. To unmount: fusermount3 -u MOUNTPOINT\n"
		     "\n"
		     "Options:\n");
	for (const struct option_spec *option = options; option->name; option++)
		describe(out, option);

	buffer_add_string(out,
			  "\nAs in fstab, -o NAME[=VALUE],... takes these too (a comma is \\,):");
	for (size_t i = 0; options[i].name; i++) {
		if (options[i].action || options[i].letter)
			continue;
		bool starts_line = i % NAMES_IN_A_LINE == 0;

		buffer_add_string(out, starts_line ? "\n  " : " ");
		buffer_add_string(out, options[i].name);
	}
	buffer_add_string(out, epilogue);
}

static const char *origin_of(const struct option_spec *option, const struct config *config)
{
	if (option->offset == FIELD(api_url) && config->api_url_origin)
		return config->api_url_origin;
	if (option->offset == FIELD(sandbox_url) && config->sandbox_url &&
	    config->sandbox_url_origin)
		return config->sandbox_url_origin;
	return was_given(option->name, config) ? "option" : "default";
}

void options_print_settings(struct buffer *out, const struct config *config)
{
	const struct credentials *credentials = &config->credentials;

	if (credentials->secret) {
		buffer_add_string(out, "key = hidden  (");
		text_add_line(out, credentials->source);
		buffer_add_string(out, ")\n");
	} else {
		buffer_add_string(out, "key = none  (not found)\n");
	}

	for (const struct option_spec *option = options; option->name; option++) {
		if (option->action)
			continue;
		buffer_format(out, "%s = ", option->name);
		option_print(option, config, out);
		buffer_format(out, "  (%s)\n", origin_of(option, config));
	}
	secret_mask_lookalikes(out->data);
}
