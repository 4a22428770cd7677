/* Only text that the documented grammar matches passes as a command, and it means what it says. */
#include <errno.h>
#include <regex.h>
#include <stdlib.h>
#include <string.h>

#include "ctl/command.h"
#include "fuzz.h"

#define ID "iabc"
#define SPACE "[ \t\r\n]*"
#define DURATION "[ \t]+(([0-9]+\\.?[0-9]*|\\.[0-9]+)[ \t]*[a-z]*[ \t]*)+"
#define GRAMMAR                                                                                    \
	"^(\xEF\xBB\xBF)?" SPACE "(extend" DURATION "|pause|resume(" DURATION ")?|kill[ \t]+" ID   \
	"([ \t]+if-paused)?)" SPACE "$"

static bool is_grammatical(const char *text)
{
	static regex_t grammar;
	static bool compiled;

	compiled =
		compiled || regcomp(&grammar, GRAMMAR, REG_EXTENDED | REG_ICASE | REG_NOSUB) == 0;
	REQUIRE(compiled);
	return regexec(&grammar, text, 0, NULL, 0) == 0;
}

/* @text has been accepted, so a unit is known by its first letters. */
static long double seconds_in(const char *text)
{
	static const struct {
		const char *start;
		long double seconds;
	} units[] = { { "ms", 0.001L }, { "m", 60 },	 { "h", 3600 },
		      { "d", 86400 },	{ "w", 604800 }, { "", 1 } };
	long double total = 0;

	for (char *end; (text = strpbrk(text, "0123456789.")); text = end) {
		long double number = strtold(text, &end);
		size_t i = 0;

		while (strncasecmp(end + strspn(end, " \t"), units[i].start,
				   strlen(units[i].start)) != 0)
			i++;
		total += number * units[i].seconds;
	}
	return total;
}

static void check_accepted(struct span span, const char *text, const struct command *command)
{
	struct fault fault;

	REQUIRE(span.size <= COMMAND_LONGEST && strlen(text) == span.size && is_grammatical(text));
	REQUIRE(strcasestr(text, ctl_verb_names[command->verb]));
	REQUIRE(command->verb != CTL_KILL || strstr(text, ID));
	REQUIRE(command->if_paused == (strcasestr(text, "if-paused") != NULL));
	REQUIRE(command->seconds <= INT32_MAX && (command->seconds || command->verb != CTL_EXTEND));
	REQUIRE(command->seconds > seconds_in(text) - 0.01L);
	REQUIRE(command->seconds < seconds_in(text) + 1);
	REQUIRE(!command_parse(span, ID, ~CTL_BIT(command->verb), &(struct command){ 0 }, &fault));
	REQUIRE(fault.code == EPERM && is_explained(&fault));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct span span = { (const char *)data, size };
	char *text = xstrndup(span.data, size);
	struct command command;
	struct fault fault;

	if (command_parse(span, ID, ~0U, &command, &fault))
		check_accepted(span, text, &command);
	else
		REQUIRE(fault.code == EINVAL && is_explained(&fault));
	free(text);
	return 0;
}
