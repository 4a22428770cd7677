/* Only text that the documented grammar matches passes as a command, and it means what it says. */
#include <errno.h>
#include <regex.h>
#include <stdlib.h>
#include <string.h>

#include "ctl/command.h"
#include "fuzz.h"

#define ID "iabc"
#define DURATION "[ \t]+([0-9]+\\.?[0-9]*|\\.[0-9]+)[smh]?"
#define GRAMMAR                                                                                    \
	"^(\xEF\xBB\xBF)?[ \t]*(extend" DURATION "|pause|resume(" DURATION ")?|kill[ \t]+" ID      \
	")[ \t]*(\r?\n)?$"

static bool is_grammatical(const char *text)
{
	static regex_t grammar;
	static bool compiled;

	compiled = compiled || regcomp(&grammar, GRAMMAR, REG_EXTENDED | REG_NOSUB) == 0;
	REQUIRE(compiled);
	return regexec(&grammar, text, 0, NULL, 0) == 0;
}

/* @text is grammatical. */
static long double seconds_in(const char *text)
{
	const char *number = strpbrk(text, "0123456789.");
	char *unit;

	if (!number)
		return strstr(text, "resume") ? 300 : 0;
	long double value = strtold(number, &unit);

	return value * (*unit == 'h' ? 3600 : *unit == 'm' ? 60 : 1);
}

static void check_accepted(struct span span, const char *text, const struct command *command)
{
	bool timed = command->verb == CTL_EXTEND || command->verb == CTL_RESUME;
	struct fault fault;

	REQUIRE(strstr(text, ctl_verb_names[command->verb]));
	REQUIRE(timed ? command->seconds >= 1 && command->seconds <= INT32_MAX : !command->seconds);
	REQUIRE(command->seconds > seconds_in(text) - 0.01L);
	REQUIRE(command->seconds < seconds_in(text) + 1);
	REQUIRE(!command_parse(span, ID, ~CTL_BIT(command->verb), &(struct command){ 0 }, &fault));
	REQUIRE(fault.code == EPERM && is_explained(&fault));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct span span = { (const char *)data, size };
	char *text = xstrndup(span.data, size);
	bool grammatical = size <= COMMAND_LONGEST && strlen(text) == size && is_grammatical(text);
	struct command command;
	struct fault fault;

	if (command_parse(span, ID, ~0U, &command, &fault)) {
		REQUIRE(grammatical);
		check_accepted(span, text, &command);
	} else {
		REQUIRE(fault.code == EINVAL && is_explained(&fault));
		REQUIRE(!grammatical ||
			(strpbrk(text, "0123456789") &&
			 (seconds_in(text) < 1.01L || seconds_in(text) > INT32_MAX - 1)));
	}
	free(text);
	return 0;
}
