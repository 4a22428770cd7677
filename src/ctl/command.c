#include "ctl/command.h"

#include <errno.h>
#include <string.h>
#include <strings.h>

#include "base/text.h"
#include "config/values.h"

#define SPACE " \t\r\n"
#define BYTE_ORDER_MARK "\uFEFF"
#define IF_PAUSED "if-paused"
/* A bare resume runs the sandbox for as many seconds as the SDKs do. */
#define DEFAULT_RUN 300U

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

/* Ends the first word of @text with a NUL, and lends what follows the space after it. */
static char *split_word(char *text)
{
	char *end = text + strcspn(text, SPACE);
	char *rest = end + strspn(end, SPACE);

	*end = '\0';
	return rest;
}

static bool parse_kill(char *arguments, const char *id, struct command *command,
		       struct fault *fault)
{
	const char *condition = split_word(arguments);
	const char *named_id = arguments;

	if (!*named_id)
		return fail(
			fault, EINVAL,
			"the command is kill ID; check that you mean this one, and write kill %s",
			id);
	if (strcmp(named_id, id) != 0)
		return fail(
			fault, EINVAL,
			"that is not this sandbox's ID; check that you mean this one, and write "
			"kill %s",
			id);
	if (!*condition)
		return true;
	if (strcasecmp(condition, IF_PAUSED) != 0)
		return fail(fault, EINVAL,
			    "there is no such condition; write kill %s " IF_PAUSED
			    ", or leave it out",
			    id);
	command->if_paused = true;
	return true;
}

static bool parse_arguments(char *arguments, const char *id, struct command *command,
			    struct fault *fault)
{
	if (command->verb == CTL_KILL)
		return parse_kill(arguments, id, command, fault);
	if (command->verb == CTL_EXTEND)
		return parse_seconds(arguments, &command->seconds, fault);
	if (!*arguments)
		return true;
	if (command->verb == CTL_RESUME)
		return parse_seconds(arguments, &command->seconds, fault);
	return fail(fault, EINVAL, "there are too many words; write pause");
}

static bool parse_line(char *line, const char *id, struct command *command, struct fault *fault)
{
	if (strpbrk(line, "\r\n"))
		return fail(fault, EINVAL,
			    "there are several lines in one write; write each command on its own");
	char *arguments = split_word(line);
	int verb = value_find_word(ctl_verb_names, line);

	if (verb < 0)
		return fail(fault, EINVAL,
			    "there is no such command; write extend DURATION, pause, resume "
			    "[DURATION] or kill ID [" IF_PAUSED "]");
	*command = (struct command){ .verb = (enum ctl_verb)verb };
	return parse_arguments(arguments, id, command, fault);
}

/* Lends @text without the byte order mark and the white space that an editor may put around it. */
static char *trim(char *text)
{
	size_t length = strlen(text);

	while (length > 0 && strchr(SPACE, text[length - 1]))
		length--;
	text[length] = '\0';
	if (text_starts_with(text, BYTE_ORDER_MARK))
		text += strlen(BYTE_ORDER_MARK);
	return text + strspn(text, SPACE);
}

bool command_parse(struct span text, const char *id, unsigned allowed, struct command *command,
		   struct fault *fault)
{
	char copy[COMMAND_LONGEST + 1] = "";

	if (text.size > COMMAND_LONGEST || memchr(text.data, '\0', text.size))
		return fail(fault, EINVAL, "that is no command; write one short line of text");
	memcpy(copy, text.data, text.size);
	if (!parse_line(trim(copy), id, command, fault))
		return false;
	if (allowed & CTL_BIT(command->verb))
		return true;
	const char *verb = ctl_verb_names[command->verb];

	return fail(fault, EPERM, "this mount does not allow %s; mount with ctl=%s", verb, verb);
}

unsigned command_run_seconds(const struct command *command)
{
	return command->seconds ? command->seconds : DEFAULT_RUN;
}

void command_print(struct buffer *out, const struct command *command)
{
	buffer_add_string(out, ctl_verb_names[command->verb]);
	if (command->verb == CTL_EXTEND || command->verb == CTL_RESUME)
		buffer_format(out, " %us", command_run_seconds(command));
	if (command->if_paused)
		buffer_add_string(out, " " IF_PAUSED);
}
