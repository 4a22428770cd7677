#include "config/options.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

#define FIELD(name) offsetof(struct config, name)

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
	  .help = "show only sandboxes with this metadata; repeatable" },
	{ "state", "STATE", &value_states, FIELD(filter.states), "all",
	  .help = "show only running or only paused sandboxes" },
	{ "template", "NAMES", &value_templates, FIELD(filter),
	  .help = "show only sandboxes with one of these aliases or templateIDs" },
	{ "since", "DURATION", &value_seconds_or_all, FIELD(since), "all",
	  .help = "how far back logs and histories begin" },
	{ "api", "VERSION", &value_api, FIELD(api), "auto",
	  .help = "the listing route: v2, v1 (running only) or auto" },
	{ "ttl", "DURATION", &value_seconds, FIELD(ttl), "2",
	  .help = "how long an answer from the API stays fresh" },
	{ "max_stale", "DURATION", &value_seconds_or_inf, FIELD(max_stale), "60",
	  .help = "how long to serve old data while the API fails, or inf" },
	{ "timeout", "DURATION", &value_positive_seconds, FIELD(timeout), "10",
	  .help = "the longest wait for one reply" },
	{ "poll", "DURATION", &value_seconds_or_off, FIELD(poll), "off",
	  .help = "refresh this often even when idle" },
	{ "files", NULL, &value_switch, FIELD(files),
	  .help = "offer each running sandbox's own files as fs/, read-only" },
	{ "allow_wake", NULL, &value_switch, FIELD(allow_wake),
	  .help = "let fs/ also reach sandboxes that traffic could wake" },
	{ "sandbox_url", "URL", &value_sandbox_url, FIELD(sandbox_url),
	  .help = "one base URL for all sandboxes, in place of E2B_SANDBOX_URL" },
	{ "ctl", "VERBS", &value_verbs, FIELD(ctl), "off",
	  .help = "offer ctl, for any of extend:pause:resume:kill, or all" },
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
	  .help = "log every request too; implies -f" },
	{ "print_config", NULL, &value_switch, FIELD(print_config), .action = true,
	  .help = "print the settings and their origins, without connecting" },
	{ "help", NULL, &value_switch, FIELD(help), .letter = 'h', .action = true,
	  .help = "print this help" },
	{ "version", NULL, &value_switch, FIELD(version), .letter = 'V', .action = true,
	  .help = "print the version" },
	{ 0 },
};
/* clang-format on */

char *option_long_name(const struct option_spec *option)
{
	char *name = xstrdup(option->name);

	for (char *at = name; (at = strchr(at, '_'));)
		*at = '-';
	return name;
}

const struct option_spec *option_find(const char *name, size_t length)
{
	for (const struct option_spec *option = options; option->name; option++) {
		size_t same = 0;

		while (same < length &&
		       option->name[same] == (name[same] == '-' ? '_' : name[same]))
			same++;
		if (same == length && !option->name[same])
			return option;
	}
	return NULL;
}

static uint64_t fingerprint(const struct option_spec *option, const struct config *config)
{
	struct buffer text = { 0 };

	option_print(option, config, &text);
	uint64_t hash = hash_string(text.data);

	buffer_free(&text);
	return hash;
}

bool option_set(const struct option_spec *option, struct config *config, const char *value,
		struct fault *fault)
{
	void *field = (char *)config + option->offset;

	if (option->value && (!value || !*value))
		return fail(fault, EINVAL, "%s needs a value; write %s=%s", option->name,
			    option->name, option->value);
	uint64_t before = fingerprint(option, config);

	/* The message leaves the value out, because it may be a secret in the wrong place. */
	if (!option->type->parse(field, value))
		return fail(fault, EINVAL, "bad value for %s; give %s", option->name,
			    option->type->expected);
	if (!option_was_given(option, config))
		map_add(&config->given, (size_t)(option - options), field);
	else if (fingerprint(option, config) != before)
		map_add(&config->changed, option->offset, field);
	return true;
}

bool option_was_given(const struct option_spec *option, const struct config *config)
{
	return map_find(&config->given, (size_t)(option - options), NULL, NULL) != NULL;
}

static bool was_given(const char *name, const struct config *config)
{
	return option_was_given(option_find(name, strlen(name)), config);
}

void option_print(const struct option_spec *option, const struct config *config, struct buffer *out)
{
	option->type->print(out, (const char *)config + option->offset);
}

void options_set_defaults(struct config *config)
{
	for (const struct option_spec *option = options; option->name; option++) {
		if (!option->fallback || option_was_given(option, config))
			continue;
		option->type->parse((char *)config + option->offset, option->fallback);
	}
	if (!was_given("max_stale", config))
		config->max_stale = MAX(config->max_stale, config->ttl);
	if (!was_given("uid", config))
		config->uid = getuid();
	if (!was_given("gid", config))
		config->gid = getgid();
	config->foreground |= config->debug;
}
