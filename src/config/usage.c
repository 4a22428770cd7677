#include "config/usage.h"

#include <stdlib.h>

#include "base/secret.h"
#include "base/text.h"
#include "config/options.h"

#define HELP_COLUMN 28

static void describe(struct buffer *out, const struct option_spec *option)
{
	size_t start = out->size;
	char *name = option_long_name(option);

	if (option->letter)
		buffer_format(out, "  -%c, --%s", option->letter, name);
	else
		buffer_format(out, "      --%s", name);
	free(name);
	if (option->value)
		buffer_format(out, "=%s", option->value);
	buffer_format(out, "%*s%s", HELP_COLUMN - (int)(out->size - start), "", option->help);
	if (option->fallback)
		buffer_format(out, " (default: %s)", option->fallback);
	buffer_add_char(out, '\n');
}

void usage_help(struct buffer *out)
{
	buffer_add_string(
		out, "Usage: e2bfs [OPTIONS] [SOURCE] MOUNTPOINT\n"
		     "Mounts a team's E2B sandboxes as read-only files.\n"
		     "SOURCE is a label for mount and df. To unmount: fusermount3 -u MOUNTPOINT\n"
		     "\n"
		     "Options:\n");
	for (const struct option_spec *option = options; option->name; option++)
		describe(out, option);

	buffer_add_string(out,
			  "\nAs in fstab, -o NAME[=VALUE],... takes these too (a comma is \\,):");
	for (size_t i = 0; options[i].name; i++)
		if (!options[i].action && !options[i].letter)
			buffer_format(out, "%s%s", i % 9 ? " " : "\n  ", options[i].name);
	buffer_add_string(out, "\n\nExit status: 0 mounted, 1 could not mount, 2 bad usage.\n");
}

static const char *origin_of(const struct option_spec *option, const struct config *config)
{
	if (option->offset == offsetof(struct config, api_url))
		return config->api_url_origin;
	return option_was_given(option, config) ? "option" : "default";
}

void usage_settings(struct buffer *out, const struct config *config)
{
	const struct credentials *credentials = &config->credentials;

	buffer_add_string(out, credentials->secret ? "key = hidden  (" : "key = none  (");
	text_add_line(out, credentials->secret ? credentials->source : "not found");
	buffer_add_string(out, ")\n");

	for (const struct option_spec *option = options; option->name; option++) {
		if (option->action)
			continue;
		buffer_format(out, "%s = ", option->name);
		option_print(option, config, out);
		buffer_format(out, "  (%s)\n", origin_of(option, config));
	}
	secret_mask_lookalikes(out->data);
}
