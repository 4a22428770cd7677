#include "config/usage.h"

#include <stdlib.h>

#include "base/secret.h"
#include "base/text.h"
#include "config/options.h"

#define HELP_COLUMN 28
#define EPILOGUE                                                                                   \
	"Each directory in sandboxes/ also has live files, which cost a request and so open by\n"  \
	"name but are not listed: logs, metrics.json, metrics.tsv, detail.json, history.tsv.\n"    \
	"\n"                                                                                       \
	"Exit status: 0 mounted, 1 could not mount, 2 bad usage.\n"                                \
	"\n"                                                                                       \
	"Examples:\n"                                                                              \
	"  e2bfs ~/e2b                            the whole team, with E2B_API_KEY or the e2b "    \
	"login\n"                                                                                  \
	"  e2bfs --metadata=env=prod ~/e2b        only the sandboxes with this metadata\n"         \
	"  e2bfs -o files,ctl=extend:pause ~/e2b  read their files too, and extend or pause "      \
	"them\n"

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
		     "Mounts a team's E2B sandboxes as files, read-only unless --ctl is given.\n"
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
	buffer_add_string(out, "\n\n" EPILOGUE);
}

static const char *origin_of(const struct option_spec *option, const struct config *config)
{
	if (option->offset == offsetof(struct config, api_url))
		return config->api_url_origin;
	if (option->offset == offsetof(struct config, sandbox_url) && config->sandbox_url_origin)
		return config->sandbox_url_origin;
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
