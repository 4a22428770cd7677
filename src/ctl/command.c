#include "ctl/command.h"

#include <errno.h>
#include <string.h>

#include "base/text.h"
#include "config/values.h"

#define SPACE " \t\r\n"
#define BYTE_ORDER_MARK "\uFEFF"

/* Zero is refused because a sandbox that is resumed for no time expires at once. */
static bool parse_seconds(const char *text, unsigned *seconds, struct fault *fault)
{
	nanos duration;

	if (!duration_parse(text, &duration) || duration < SECOND)
		return fail(fault, EINVAL,
			    "that is no usable duration; give a second or more, as in extend 90, "
			    "extend 30m or resume 1h30m");
	*seconds = (unsigned)((duration + SECOND - 1) / SECOND);
	return true;
}

static bool parse_line(char *line, const char *id, struct command *command, struct fault *fault)
{
	size_t length = strcspn(line, SPACE);
	const char *argument = line + length + strspn(line + length, SPACE);

	if (strpbrk(line, "\r\n"))
		return fail(fault, EINVAL,
			    "there are several lines in one write; write each command on its own");
	line[length] = '\0';
	int verb = value_find_word(ctl_verb_names, line);

	if (verb < 0)
		return fail(fault, EINVAL,
			    "there is no such command; write extend DURATION, pause, resume "
			    "[DURATION] or kill ID");
	*command = (struct command){ .verb = (enum ctl_verb)verb };
	if (verb == CTL_PAUSE)
		return !*argument || fail(fault, EINVAL, "there are too many words; write pause");
	if (verb == CTL_KILL)
		return strcmp(argument, id) == 0 ||
		       fail(fault, EINVAL, "%s; check that you mean this one, and write kill %s",
			    *argument ? "that is not this sandbox's ID" : "the command is kill ID",
			    id);
	return (verb == CTL_RESUME && !*argument) ||
	       parse_seconds(argument, &command->seconds, fault);
}

bool command_parse(struct span text, const char *id, unsigned allowed, struct command *command,
		   struct fault *fault)
{
	char copy[COMMAND_LONGEST + 1] = "", *line = copy;

	if (text.size > COMMAND_LONGEST || memchr(text.data, '\0', text.size))
		return fail(fault, EINVAL, "that is no command; write one short line of text");
	while (text.size && strchr(SPACE, text.data[text.size - 1]))
		text.size--;
	memcpy(copy, text.data, text.size);
	if (text_starts_with(line, BYTE_ORDER_MARK))
		line += strlen(BYTE_ORDER_MARK);
	if (!parse_line(line + strspn(line, SPACE), id, command, fault))
		return false;
	const char *name = ctl_verb_names[command->verb];

	return (allowed & CTL_BIT(command->verb)) ||
	       fail(fault, EPERM, "this mount does not allow %s; mount with ctl=%s", name, name);
}
