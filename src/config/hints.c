#include "config/hints.h"

#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "base/log.h"

static bool source_is_a_command(const struct config *config)
{
	static const char *const commands[] = { "unmount", "umount", "stop" };

	for (size_t i = 0; config->source && i < COUNT_OF(commands); i++)
		if (strcmp(config->source, commands[i]) == 0)
			return true;
	return false;
}

static bool metadata_is_a_list(const struct config *config)
{
	for (size_t i = 0; i < config->filter.metadata.count; i++)
		if (fnmatch("*[,&]*=*", config->filter.metadata.items[i].value, 0) == 0)
			return true;
	return false;
}

static bool state_changed(const struct config *config)
{
	return map_find(&config->changed, offsetof(struct config, filter.states), NULL, NULL);
}

static bool is_true(const char *text)
{
	return text && strcasecmp(text, "true") == 0;
}

static bool sdks_would_debug(const struct config *config)
{
	return is_true(getenv("E2B_DEBUG")) || is_true(config->credentials.saved.debug);
}

/* No hint repeats a value, because that may be a secret. */
static const struct hint {
	bool (*applies)(const struct config *config);
	const char *text;
} hints[] = {
	{ source_is_a_command, "the first argument is a label for the mount, not a command; to "
			       "unmount, run fusermount3 -u MOUNTPOINT" },
	{ metadata_is_a_list, "all that follows the first '=' of metadata is one value; for "
			      "several keys, repeat the option: --metadata=a=1 --metadata=b=2" },
	{ state_changed, "state is given more than once, and only the last counts; for both "
			 "states, give state=all" },
	{ sdks_would_debug, "E2B_DEBUG=true makes the SDKs default to localhost, but e2bfs ignores "
			    "it; for a local server, set E2B_API_URL=http://localhost:3000" },
};

void hints_log(const struct config *config)
{
	for (size_t i = 0; i < COUNT_OF(hints); i++)
		if (hints[i].applies(config))
			log_notice("%s", hints[i].text);
}
