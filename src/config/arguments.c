#include "config/arguments.h"

#include <errno.h>
#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>

#include "base/secret.h"
#include "base/text.h"
#include "config/options.h"

#define USAGE "write e2bfs [OPTIONS] [SOURCE] MOUNTPOINT, or see e2bfs --help"
#define KEY_ADVICE "set E2B_API_KEY or give key_file=PATH"

/* What mount(8) passes along from fstab. None of it changes a read-only mount of plain files. */
static bool is_dropped(const char *item)
{
	static const char *const patterns[] = {
		"rw",	    "ro",	 "dev",
		"nodev",    "suid",	 "nosuid",
		"exec",	    "noexec",	 "auto",
		"noauto",   "user",	 "users",
		"nouser",   "user=*",	 "owner",
		"group",    "sync",	 "async",
		"*atime",   "*lazytime", "_netdev",
		"nofail",   "comment=*", "[xX]-*",
		"defaults", "",		 "default_permissions",
	};

	for (size_t i = 0; i < COUNT_OF(patterns); i++)
		if (fnmatch(patterns[i], item, 0) == 0)
			return true;
	return false;
}

static bool unknown(const char *dashes, const char *name, size_t length, struct fault *fault)
{
	if (memmem(name, length, "key", 3) || memmem(name, length, "token", 5))
		return fail(fault, EINVAL,
			    "unknown option %s%.*s (no option takes the key itself); " KEY_ADVICE,
			    dashes, (int)length, name);
	return fail(fault, EINVAL, "unknown option %s%.*s; see e2bfs --help", dashes, (int)length,
		    name);
}

static bool parse_item(struct config *config, const char *item, struct fault *fault)
{
	size_t length = strcspn(item, "=");
	const struct option *option = option_find(item, length);

	if (!option)
		return is_dropped(item) || unknown("", item, length, fault);
	return option_set(option, config, item[length] ? item + length + 1 : NULL, fault);
}

/* Splits what follows -o at each comma that has no backslash before it. */
static bool parse_list(struct config *config, const char *list, struct fault *fault)
{
	struct buffer item = { 0 };
	bool ok;

	do {
		buffer_cut(&item, 0);
		for (; *list && *list != ','; list++) {
			if (list[0] == '\\' && (list[1] == ',' || list[1] == '\\'))
				list++;
			buffer_add_char(&item, *list);
		}
		ok = parse_item(config, item.data, fault);
	} while (ok && *list++);
	buffer_free(&item);
	return ok;
}

/* Here and below, *@rest is the arguments not yet read, from which a value may be taken. */
static bool parse_long(struct config *config, const char *text, char *const **rest,
		       struct fault *fault)
{
	size_t length = strcspn(text, "=");
	const struct option *option = option_find(text, length);
	const char *value = text[length] ? text + length + 1 : NULL;

	if (!option)
		return unknown("--", text, length, fault);
	if (option->value && !value && **rest)
		value = *(*rest)++;
	return option_set(option, config, value, fault);
}

static bool parse_letters(struct config *config, const char *letters, char *const **rest,
			  struct fault *fault)
{
	for (; *letters && *letters != 'o'; letters++) {
		const struct option *option = options;

		while (option->name && option->letter != *letters)
			option++;
		if (!option->name)
			return unknown("-", letters, 1, fault);
		option_set(option, config, NULL, fault);
	}
	if (!*letters)
		return true;
	if (!letters[1] && !**rest)
		return fail(fault, EINVAL, "-o needs a list of options; write -o NAME=VALUE,...");
	return parse_list(config, letters[1] ? letters + 1 : *(*rest)++, fault);
}

static bool parse_operand(struct config *config, const char *text, struct fault *fault)
{
	if (config->source)
		return fail(fault, EINVAL, "too many arguments; " USAGE);
	config->source = config->mountpoint;
	config->mountpoint = xstrdup(text);
	return true;
}

static bool check_together(struct config *config, struct fault *fault)
{
	if (config->help || config->version)
		return true;
	if (!config->mountpoint && !config->print_config)
		return fail(fault, EINVAL, "no mount point; " USAGE);
	if (config->source && secret_mask_lookalikes(config->source))
		return fail(
			fault, EINVAL,
			"SOURCE looks like a key, but is a label that all users see; " KEY_ADVICE);
	if (!config->token_file != !config->team_id)
		return fail(fault, EINVAL, "token_file and team_id work only together; give both");
	if (config->token_file && config->key_file)
		return fail(fault, EINVAL, "token_file takes the place of key_file; give only one");
	if (config->allow_other && config->allow_root)
		return fail(fault, EINVAL, "allow_other includes allow_root; give only one");
	if (config->api == API_V1 && config->filter.states == STATES_PAUSED)
		return fail(fault, EINVAL,
			    "api=v1 lists running sandboxes only, so state=paused would show none; "
			    "drop one of the two");
	return true;
}

bool arguments_parse(struct config *config, char *const *arguments, struct fault *fault)
{
	bool only_operands = false, ok = true;

	while (ok && *arguments) {
		const char *text = *arguments++;

		if (only_operands || text[0] != '-' || !text[1])
			ok = parse_operand(config, text, fault);
		else if (strcmp(text, "--") == 0)
			only_operands = true;
		else if (text[1] == '-')
			ok = parse_long(config, text + 2, &arguments, fault);
		else
			ok = parse_letters(config, text + 1, &arguments, fault);
	}
	options_set_defaults(config);
	return ok && check_together(config, fault);
}
