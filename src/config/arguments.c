#include "config/arguments.h"

#include <errno.h>
#include <fnmatch.h>
#include <pwd.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/secret.h"
#include "base/text.h"
#include "config/options.h"

#define OPERAND 1 /* what getopt() returns for an argument that is no option */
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

static bool seems_secret(const char *name, size_t length)
{
	return memmem(name, length, "key", 3) || memmem(name, length, "token", 5);
}

static bool unknown(const char *dashes, const char *name, size_t length, struct fault *fault)
{
	if (seems_secret(name, length))
		return fail(fault, EINVAL,
			    "unknown option %s%.*s (no option takes the key itself); " KEY_ADVICE,
			    dashes, (int)length, name);
	return fail(fault, EINVAL, "unknown option %s%.*s; see e2bfs --help", dashes, (int)length,
		    name);
}

static bool is_metadata(const struct option_spec *option)
{
	return option && option->type == &value_pair;
}

static bool check_no_spaces(const char *pair, struct fault *fault)
{
	const char *sign = pair ? strchr(pair, '=') : NULL;

	return !sign || (sign[1] != ' ' && (sign == pair || sign[-1] != ' ')) ||
	       fail(fault, EINVAL,
		    "metadata has a space beside its '='; write --metadata=a=b, or -o "
		    "'metadata=a\\ =\\ b' if the spaces are meant");
}

/* When a user mounts an fstab line that has "user", mount(8) adds their name to it, and adds nosuid
 * and nodev to the @list. */
static bool is_from_mount(const char *name, const char *list)
{
	const struct passwd *user = getpwuid(getuid());

	return user && strcmp(user->pw_name, name) == 0 && strstr(list, "nosuid") &&
	       strstr(list, "nodev");
}

/* Parses an @item of @list that is none of our options. @previous is the option before, or NULL. */
static bool parse_foreign(struct config *config, const char *item, const char *list,
			  const struct option_spec *previous, struct fault *fault)
{
	size_t length = strcspn(item, "=");

	config->read_only |= strcmp(item, "ro") == 0;
	if (is_metadata(previous) && text_starts_with(item, "user=") &&
	    !is_from_mount(item + length + 1, list))
		return fail(fault, EINVAL,
			    "user=NAME after metadata may be a filter or an option of mount; write "
			    "metadata=user=NAME for the filter, or else put it before metadata");
	/* A template may well be named dev. From fstab, dev always comes with suid or nosuid. */
	bool may_be_template = previous && previous->type == &value_templates &&
			       strcmp(item, "dev") == 0 && !strstr(list, "suid");

	if (is_ignored(item) && !may_be_template)
		return true;
	if (previous && previous->several && !seems_secret(item, length))
		return fail(fault, EINVAL,
			    "unknown option %.*s; in -o a comma ends an option, so write several "
			    "values as %s, or see e2bfs --help",
			    (int)length, item, previous->several);
	return unknown("", item, length, fault);
}

/* Splits the value of -o at its commas. getsubopt() would also split at an escaped comma. */
static bool parse_list(struct config *config, const char *list, struct fault *fault)
{
	const struct option_spec *previous = NULL;
	struct buffer item = { 0 };
	const char *at = list;
	bool ok;

	do {
		bool spaces_meant = false;

		buffer_cut(&item, 0);
		for (; *at && *at != ','; at++) {
			if (at[0] == '\\' && at[1] && strchr(", \\", at[1]))
				spaces_meant |= *++at == ' ';
			buffer_add_char(&item, *at);
		}
		size_t length = strcspn(item.data, "=");
		const char *value = item.data[length] ? item.data + length + 1 : NULL;
		const struct option_spec *option = option_find(item.data, length);

		ok = option ? option_set(option, config, value, fault)
			    : parse_foreign(config, item.data, list, previous, fault);
		if (ok && is_metadata(option) && !spaces_meant)
			ok = check_no_spaces(value, fault);
		previous = option;
	} while (ok && *at++);
	buffer_free(&item);
	return ok;
}

/* Parses the argument "--" @typed. If it needs a value and has no '=', that is argv[optind]. */
static bool parse_long(struct config *config, const char *typed, char *const *argv,
		       struct fault *fault)
{
	size_t length = strcspn(typed, "=");
	const struct option_spec *option = option_find(typed, length);
	const char *value = typed[length] ? typed + length + 1 : NULL;

	if (typed != argv[optind - 1] + 2) /* getopt() also finds the '-' in -f-lazy */
		return unknown("-", "-", 1, fault);
	if (!option)
		return unknown("--", typed, length, fault);
	if (option->value && !value && argv[optind])
		value = argv[optind++];
	if (is_metadata(option) && value && fnmatch("*=*,*=*", value, 0) == 0)
		return fail(fault, EINVAL,
			    "this metadata may be two pairs or one; write --metadata=a=1 "
			    "--metadata=b=2 for two, or -o 'metadata=a=1\\,b=2' for one");
	return option_set(option, config, value, fault) &&
	       (!is_metadata(option) || check_no_spaces(value, fault));
}

static bool parse_short(struct config *config, char letter, struct fault *fault)
{
	if (letter == 'o')
		return fail(fault, EINVAL, "-o needs a list of options; write -o NAME=VALUE,...");
	for (const struct option_spec *option = options; option->name; option++)
		if (option->letter == letter)
			return option_set(option, config, NULL, fault);
	return unknown("-", &letter, 1, fault);
}

static bool parse_operand(struct config *config, const char *text, struct fault *fault)
{
	if (config->source)
		return fail(fault, EINVAL, "too many arguments; " USAGE);
	config->source = config->mountpoint;
	config->mountpoint = xstrdup(text);
	return true;
}

/* getopt_long() accepts abbreviations, which a new option could make ambiguous and so break a
 * script. So we use getopt(), to which --NAME is the option '-' with the value NAME. */
static bool parse_options(struct config *config, int argc, char *const *argv, struct fault *fault)
{
	bool ok = true;

	optind = 0; /* makes getopt() start afresh */
	/* "-" keeps the order, whatever POSIXLY_CORRECT says, and ":" leaves the messages to us. */
	for (int found; ok && (found = getopt(argc, argv, "-:o:-:")) != -1;) {
		if (found == OPERAND)
			ok = parse_operand(config, optarg, fault);
		else if (found == '-')
			ok = parse_long(config, optarg, argv, fault);
		else if (found == 'o')
			ok = parse_list(config, optarg, fault);
		else /* getopt() leaves any other letter in optopt, as it does -o without a value */
			ok = parse_short(config, (char)optopt, fault);
	}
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
		return fail(fault, EINVAL, "token_file does not name a team; give team_id too");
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
	static const char *const commands[] = { "unmount", "umount", "stop", NULL };
	bool ok = parse_options(config, argc, argv, fault);
	const char *first = config->source ? config->source : config->mountpoint;

	while (ok && optind < argc) /* the arguments after "--", which are taken as written */
		ok = parse_operand(config, argv[optind++], fault);
	if (ok && config->source && first && value_find_word(commands, first) >= 0)
		ok = fail(
			fault, EINVAL,
			"%s is no command, and would be the label of a new mount; to unmount, run "
			"fusermount3 -u MOUNTPOINT, or for that label write e2bfs -- %s MOUNTPOINT",
			first, first);
	options_set_defaults(config);
	return ok && check_combination(config, fault);
}
