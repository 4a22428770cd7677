#include "ctl/command.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "base/text.h"

#define BLANKS " \t"
#define BYTE_ORDER_MARK "\xEF\xBB\xBF"

enum argument {
	ARGUMENT_NONE,
	ARGUMENT_DURATION,
	ARGUMENT_ID,
};

static const struct verb {
	enum argument argument;
	const char *fallback; /* for an argument that may be left out */
	const char *usage;
} verbs[CTL_VERB_COUNT] = {
	[CTL_EXTEND] = { ARGUMENT_DURATION, NULL, "extend DURATION" },
	[CTL_PAUSE] = { ARGUMENT_NONE, NULL, "pause" },
	[CTL_RESUME] = { ARGUMENT_DURATION, "5m", "resume [DURATION]" },
	[CTL_KILL] = { ARGUMENT_ID, NULL, "kill ID" },
};

/* Copies @text to @line as a string, without its line end. */
static bool copy_line(struct span text, char line[static COMMAND_LONGEST + 1], struct fault *fault)
{
	if (text.size > COMMAND_LONGEST || memchr(text.data, '\0', text.size))
		return fail(fault, EINVAL, "that is no command; write one short line of text");
	*(char *)mempcpy(line, text.data, text.size) = '\0';
	char *end = line + strcspn(line, "\r\n");

	if (*end && strcmp(end, "\n") != 0 && strcmp(end, "\r\n") != 0)
		return fail(fault, EINVAL,
			    "there are several lines in one write; write each command on its own");
	*end = '\0';
	return true;
}

/* Zero is refused because a sandbox that is resumed for no time expires at once. */
static bool parse_duration(const char *text, unsigned *seconds, struct fault *fault)
{
	char *unit;
	double number = strtod(text, &unit);
	/* strtod() also takes signs, exponents, "inf" and hexadecimal. */
	bool well_formed = unit == text + strspn(text, "0123456789.") &&
			   (!*unit || (!unit[1] && strchr("smh", *unit)));

	number *= *unit == 'h' ? 3600 : *unit == 'm' ? 60 : 1;
	if (!well_formed || number < 1 || number > INT32_MAX)
		return fail(fault, EINVAL,
			    "that is no usable duration; give a second or more, as in 90, 90s, 30m "
			    "or 1.5h");
	/* This rounds up, but not for the error in a binary fraction such as 1.1. */
	*seconds = (unsigned)(number + 0.999);
	return true;
}

static bool parse_words(char *line, const char *id, struct command *command, struct fault *fault)
{
	char *rest;
	const char *name = strtok_r(line, BLANKS, &rest);
	enum ctl_verb found = 0;

	while (name && found < CTL_VERB_COUNT && strcmp(ctl_verb_names[found], name) != 0)
		found++;
	if (!name || found == CTL_VERB_COUNT)
		return fail(fault, EINVAL,
			    "there is no such command; write extend DURATION, pause, resume "
			    "[DURATION] or kill ID");
	const struct verb *verb = &verbs[found];
	const char *given = strtok_r(NULL, BLANKS, &rest);
	const char *argument = given ? given : verb->fallback;

	*command = (struct command){ .verb = found };
	if (strtok_r(NULL, BLANKS, &rest) || !argument != (verb->argument == ARGUMENT_NONE))
		return fail(fault, EINVAL, "there are too many or too few words; write %s",
			    verb->usage);
	if (verb->argument == ARGUMENT_ID && strcmp(argument, id) != 0)
		return fail(fault, EINVAL,
			    "that is not this sandbox's ID; check that you mean this one, and "
			    "write %s %s",
			    name, id);
	return verb->argument != ARGUMENT_DURATION ||
	       parse_duration(argument, &command->seconds, fault);
}

bool command_parse(struct span text, const char *id, unsigned allowed, struct command *command,
		   struct fault *fault)
{
	char line[COMMAND_LONGEST + 1];

	if (!copy_line(text, line, fault))
		return false;
	size_t skipped = text_starts_with(line, BYTE_ORDER_MARK) ? strlen(BYTE_ORDER_MARK) : 0;

	if (!parse_words(line + skipped, id, command, fault))
		return false;
	const char *name = ctl_verb_names[command->verb];

	return (allowed & CTL_BIT(command->verb)) ||
	       fail(fault, EPERM, "this mount does not allow %s; mount with ctl=%s", name, name);
}
