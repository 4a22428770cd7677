/* The input is a command line, an argument a line. It gives usable settings or advice. Its last
 * line is also tried as an option's value, which must mean the same in each spelling. */
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "base/text.h"
#include "config/arguments.h"
#include "config/options.h"
#include "fuzz.h"

static void check_url(const char *url)
{
	REQUIRE(strncasecmp(url, "http://", 7) == 0 || strncasecmp(url, "https://", 8) == 0);
	const char *host = strstr(url, "://") + 3;

	REQUIRE(*host && *host != '/' && strcspn(host, "@") >= strcspn(host, "/"));
	REQUIRE(is_printable(url, "") && !strpbrk(url, " ?#\\") && url[strlen(url) - 1] != '/');
}

static void check_settings(const struct config *config)
{
	const nanos durations[] = { config->ttl, config->max_stale, config->timeout, config->poll };

	for (size_t i = 0; i < COUNT_OF(durations); i++)
		REQUIRE(durations[i] >= 0 && durations[i] <= FOREVER);
	REQUIRE(config->timeout > 0);
	REQUIRE(config->mountpoint || config->help || config->version || config->print_config);
	if (config->api_url)
		check_url(config->api_url);
	if (config->team_id)
		REQUIRE(is_printable(config->team_id, ""));
	for (size_t i = 0; i < config->filter.metadata.count; i++)
		for (size_t j = 0; j < i; j++)
			REQUIRE(strcmp(config->filter.metadata.items[i].key,
				       config->filter.metadata.items[j].key) != 0);
}

/* The settings, or else the complaint. The caller frees it. */
static char *outcome(int argc, char *const *argv)
{
	struct config config = { 0 };
	struct fault fault = { 0 };
	struct buffer text = { 0 };

	if (arguments_parse(&config, argc, argv, &fault)) {
		check_settings(&config);
		for (const struct option_spec *option = options; option->name; option++) {
			option_print(option, &config, &text);
			buffer_add_char(&text, '\n');
		}
	} else {
		REQUIRE(fault.code == EINVAL && is_printable(fault.message, ""));
		REQUIRE(strlen(fault.message) + 1 == sizeof(fault.message) || is_explained(&fault));
		buffer_add_string(&text, fault.message);
	}
	config_free(&config);
	return buffer_take(&text);
}

static void check_spellings(const struct option_spec *option, const char *value)
{
	char program[] = "e2bfs", mountpoint[] = "/mnt";
	char *long_form = xformat("--%s=%s", option->name, value);
	struct buffer listed = { 0 };

	buffer_format(&listed, "-orw,%s=", option->name);
	for (; *value; value++) {
		buffer_add(&listed, "\\", strchr(", \\", *value) != NULL);
		buffer_add_char(&listed, *value);
	}
	buffer_add_string(&listed, ",nofail");
	char *one = outcome(3, (char *[]){ program, long_form, mountpoint, NULL });
	char *other = outcome(3, (char *[]){ program, mountpoint, listed.data, NULL });

	/* Only -o has a spelling for ambiguous metadata, which the other form points to. */
	REQUIRE(strcmp(one, other) == 0 || strstr(one, "or -o 'metadata="));
	free(one);
	free(other);
	free(long_form);
	buffer_free(&listed);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	char *text = xstrndup((const char *)data, size), *rest = text;
	VECTOR(char *) arguments = { 0 };

	VECTOR_PUSH(&arguments, xstrdup("e2bfs"));
	/* Each in memory of its own, so that ASan sees a read past its end. */
	do
		VECTOR_PUSH(&arguments, xstrdup(strsep(&rest, "\n")));
	while (rest && *rest);
	for (const struct option_spec *option = options; option->name; option++)
		if (option->value)
			check_spellings(option, arguments.items[arguments.count - 1]);
	VECTOR_PUSH(&arguments, NULL);
	free(outcome((int)arguments.count - 1, arguments.items));

	for (size_t i = 0; i < arguments.count; i++)
		free(arguments.items[i]);
	free(arguments.items);
	free(text);
	return 0;
}
