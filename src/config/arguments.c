#include "config/arguments.h"

#include <assert.h>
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
	assert(pair && strchr(pair, '=')); /* option_set() has accepted it */
	const char *sign = strchr(pair, '=');
	bool has_space_before = sign > pair && sign[-1] == ' ';
	bool has_space_after = sign[1] == ' ';

	if (has_space_before || has_space_after)
		return fail(fault, EINVAL,
			    "metadata has a space beside its '='; write --metadata=a=b, or -o "
			    "'metadata=a\\ =\\ b' if the spaces are meant");
	return true;
}

/* Lends what follows the first '=' in @item, or returns NULL if there is none. */
static const char *value_of(const char *item)
{
	const char *sign = strchr(item, '=');

	return sign ? sign + 1 : NULL;
}

/* When a user mounts an fstab line that has "user", mount(8) adds their name to it, and adds nosuid
 * and nodev to the @list. */
static bool is_from_mount(const char *name, const char *list)
{
	const struct passwd *user = getpwuid(getuid());

	if (!user || strcmp(user->pw_name, name) != 0)
		return false;
	return strstr(list, "nosuid") && strstr(list, "nodev");
}

/* A template may well be named dev. From fstab, dev always comes with suid or nosuid. */
static bool may_be_template(const char *item, const char *list, const struct option_spec *previous)
{
	if (!previous || previous->type != &value_templates)
		return false;
	return strcmp(item, "dev") == 0 && !strstr(list, "suid");
}

/* Parses an @item of @list that is none of our options. @previous is the option before, or NULL. */
static bool parse_foreign(struct config *config, const char *item, const char *list,
			  const struct option_spec *previous, struct fault *fault)
{
	size_t length = strcspn(item, "=");

	if (strcmp(item, "ro") == 0)
		config->read_only = true;
	if (is_metadata(previous) && text_starts_with(item, "user=") &&
	    !is_from_mount(item + strlen("user="), list))
		return fail(fault, EINVAL,
			    "user=NAME after metadata may be a filter or an option of mount; write "
			    "metadata=user=NAME for the filter, or else put it before metadata");
	if (is_ignored(item) && !may_be_template(item, list, previous))
		return true;
	if (previous && previous->several && !seems_secret(item, length))
		return fail(fault, EINVAL,
			    "unknown option %.*s; in -o a comma ends an option, so write several "
			    "values as %s, or see e2bfs --help",
			    (int)length, item, previous->several);
	return unknown("", item, length, fault);
}

/* Copies the first item of @list to @item without its escapes, and returns where it ends. Sets
 * *@spaces_meant if a space was escaped. */
static const char *take_item(const char *list, struct buffer *item, bool *spaces_meant)
{
	const char *at = list;

	buffer_cut(item, 0);
	for (; *at && *at != ','; at++) {
		bool is_escape = at[0] == '\\' && at[1] && strchr(", \\", at[1]);

		if (is_escape)
			at++;
		if (is_escape && *at == ' ')
			*spaces_meant = true;
		buffer_add_char(item, *at);
	}
	return at;
}

/* Splits the value of -o at its commas. getsubopt() would also split at an escaped comma. */
static bool parse_list(struct config *config, const char *list, struct fault *fault)
{
	const struct option_spec *previous = NULL;
	struct buffer item = { 0 };
	const char *rest = list;
	bool ok = true;

	while (ok && rest) {
		bool spaces_meant = false;
		const char *end = take_item(rest, &item, &spaces_meant);
		const struct option_spec *option = option_find(item.data, strcspn(item.data, "="));
		const char *value = value_of(item.data);

		if (option)
			ok = option_set(option, config, value, fault);
		else
			ok = parse_foreign(config, item.data, list, previous, fault);
		if (ok && is_metadata(option) && !spaces_meant)
			ok = check_no_spaces(value, fault);
		previous = option;
		rest = *end == ',' ? end + 1 : NULL;
	}
	buffer_free(&item);
	return ok;
}

static bool parse_long_metadata(struct config *config, const struct option_spec *option,
				const char *value, struct fault *fault)
{
	if (value && fnmatch("*=*,*=*", value, 0) == 0)
		return fail(fault, EINVAL,
			    "this metadata may be two pairs or one; write --metadata=a=1 "
			    "--metadata=b=2 for two, or -o 'metadata=a=1\\,b=2' for one");
	return option_set(option, config, value, fault) && check_no_spaces(value, fault);
}

/* Parses the argument "--" @typed. If it needs a value and has no '=', that is argv[optind]. */
static bool parse_long(struct config *config, const char *typed, char *const *argv,
		       struct fault *fault)
{
	size_t length = strcspn(typed, "=");
	const struct option_spec *option = option_find(typed, length);
	const char *value = value_of(typed);
	bool starts_argument = typed == argv[optind - 1] + strlen("--");

	if (!starts_argument) /* getopt() also finds the '-' in -f-lazy */
		return unknown("-", "-", 1, fault);
	if (!option)
		return unknown("--", typed, length, fault);
	if (option->value && !value && argv[optind])
		value = argv[optind++];
	if (is_metadata(option))
		return parse_long_metadata(config, option, value, fault);
	return option_set(option, config, value, fault);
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
	while (ok) {
		/* The first "-" keeps the order, whatever POSIXLY_CORRECT says, and the first ":"
		 * leaves the messages to us. */
		switch (getopt(argc, argv, "-:o:-:")) {
		case -1:
			return true;
		case OPERAND:
			ok = parse_operand(config, optarg, fault);
			break;
		case '-':
			ok = parse_long(config, optarg, argv, fault);
			break;
		case 'o':
			ok = parse_list(config, optarg, fault);
			break;
		default: /* getopt() leaves any other letter in optopt, and also a bare -o */
			ok = parse_short(config, (char)optopt, fault);
			break;
		}
	}
	return false;
}

/* Parses the operands after "--", which are taken as written. An operand before it that looks like
 * a command is refused as a label, because "e2bfs unmount mnt" must not mount. */
static bool finish_operands(struct config *config, int argc, char *const *argv, struct fault *fault)
{
	static const char *const commands[] = { "unmount", "umount", "stop", NULL };
	const char *first = config->source ? config->source : config->mountpoint;

	for (int i = optind; i < argc; i++)
		if (!parse_operand(config, argv[i], fault))
			return false;
	if (config->source && first && value_find_word(commands, first) >= 0)
		return fail(
			fault, EINVAL,
			"%s is no command, and would be the label of a new mount; to unmount, run "
			"fusermount3 -u MOUNTPOINT, or for that label write e2bfs -- %s MOUNTPOINT",
			first, first);
	return true;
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
	if (!parse_options(config, argc, argv, fault) ||
	    !finish_operands(config, argc, argv, fault))
		return false;
	options_set_defaults(config);
	return check_combination(config, fault);
}
