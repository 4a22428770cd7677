#include "config/arguments.h"

#include <errno.h>
#include <fnmatch.h>
#include <getopt.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/secret.h"
#include "base/text.h"
#include "config/options.h"

#define OPERAND 1 /* what getopt_long() returns for an argument that is no option */
#define USAGE "write e2bfs [OPTIONS] [SOURCE] MOUNTPOINT, or see e2bfs --help"
#define KEY_ADVICE "set E2B_API_KEY or give key_file=PATH"

/* mount(8) passes these along from fstab. None of them changes what the mount offers. */
static bool is_ignored(const char *item)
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
	const struct option_spec *option = option_find(item, length);

	config->read_only |= strcmp(item, "ro") == 0;
	if (!option)
		return is_ignored(item) || unknown("", item, length, fault);
	return option_set(option, config, item[length] ? item + length + 1 : NULL, fault);
}

/* Splits the value of -o at its commas. getsubopt() would also split at an escaped comma. */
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

/* getopt_long() accepts abbreviations, which a new option could make ambiguous and so break a
 * script. We therefore look up the name as it was typed. */
static bool parse_long(struct config *config, const char *typed, struct fault *fault)
{
	size_t length = strcspn(typed, "=");
	const struct option_spec *option = option_find(typed, length);

	return option ? option_set(option, config, optarg, fault)
		      : unknown("--", typed, length, fault);
}

static bool parse_short(struct config *config, int letter, struct fault *fault)
{
	if (letter == 'o')
		return parse_list(config, optarg, fault);
	if (letter == ':')
		return fail(fault, EINVAL, "-o needs a list of options; write -o NAME=VALUE,...");
	for (const struct option_spec *option = options; option->name; option++)
		if (option->letter == letter)
			return option_set(option, config, NULL, fault);
	return unknown("-", &(char){ (char)optopt }, 1, fault);
}

static bool parse_operand(struct config *config, const char *text, struct fault *fault)
{
	if (config->source)
		return fail(fault, EINVAL, "too many arguments; " USAGE);
	config->source = config->mountpoint;
	config->mountpoint = xstrdup(text);
	return true;
}

static bool parse_options(struct config *config, int argc, char *const *argv, struct fault *fault)
{
	VECTOR(struct option) names = { 0 };
	struct buffer letters = { 0 };
	bool ok = true;

	/* "-" keeps the order, whatever POSIXLY_CORRECT says, and ":" leaves the messages to us. */
	buffer_add_string(&letters, "-:o:");
	for (const struct option_spec *option = options; option->name; option++) {
		int takes = option->value ? required_argument : optional_argument;

		/* Both --max-stale and --max_stale are accepted. */
		VECTOR_PUSH(&names, ((struct option){ option_long_name(option), takes, NULL, 0 }));
		VECTOR_PUSH(&names, ((struct option){ xstrdup(option->name), takes, NULL, 0 }));
		if (option->letter)
			buffer_add_char(&letters, option->letter);
	}
	VECTOR_PUSH(&names, (struct option){ 0 });

	optind = 0; /* makes getopt_long() start afresh */
	for (int at = 1, found;
	     ok && (found = getopt_long(argc, argv, letters.data, names.items, NULL)) != -1;
	     at = optind) {
		if (found == OPERAND)
			ok = parse_operand(config, optarg, fault);
		else if (text_starts_with(argv[at], "--"))
			ok = parse_long(config, argv[at] + 2, fault);
		else
			ok = parse_short(config, found, fault);
	}
	for (size_t i = 0; i < names.count; i++)
		free((char *)names.items[i].name);
	free(names.items);
	buffer_free(&letters);
	return ok;
}

static bool check_combination(struct config *config, struct fault *fault)
{
	if (config->help || config->version)
		return true;
	if (!config->mountpoint && !config->print_config)
		return fail(fault, EINVAL, "no mount point; " USAGE);
	if (config->source && secret_mask_lookalikes(config->source))
		return fail(
			fault, EINVAL,
			"SOURCE looks like a key, but is a label that all users see; " KEY_ADVICE);
	if (config->token_file && !config->team_id)
		return fail(fault, EINVAL, "a token does not name its team; give team_id too");
	if (config->token_file && config->key_file)
		return fail(fault, EINVAL, "token_file takes the place of key_file; give only one");
	if (config->allow_other && config->allow_root)
		return fail(fault, EINVAL, "allow_other includes allow_root; give only one");
	/* Only the mode of the top directory keeps other users from what the kernel has cached. */
	if (config->allow_root && config->uid != getuid())
		return fail(fault, EINVAL,
			    "allow_root admits only you and root, but uid gives the files to "
			    "another user; give allow_other instead");
	if (config->ctl && config->read_only)
		return fail(fault, EINVAL,
			    "ctl is written to, which ro forbids; drop one of the two");
	if (config->api == API_V1 && config->filter.states == STATES_PAUSED)
		return fail(fault, EINVAL,
			    "api=v1 lists running sandboxes only, so state=paused would show none; "
			    "drop one of the two");
	return true;
}

bool arguments_parse(struct config *config, int argc, char *const *argv, struct fault *fault)
{
	bool ok = parse_options(config, argc, argv, fault);

	while (ok && optind < argc) /* the arguments after "--" */
		ok = parse_operand(config, argv[optind++], fault);
	options_set_defaults(config);
	return ok && check_combination(config, fault);
}
