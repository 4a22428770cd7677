#include "config/config.h"

#include <stdlib.h>

const char *const api_version_names[] = { "auto", "v2", "v1", NULL };
const char *const ctl_verb_names[] = { "extend", "pause", "resume", "kill", NULL };

const char *config_team_id(const struct config *config)
{
	return config->team_id ? config->team_id : config->credentials.saved.team_id;
}

void config_free(struct config *config)
{
	char *strings[] = {
		config->source,
		config->mountpoint,
		config->api_url,
		config->key_file,
		config->token_file,
		config->sandbox_url,
		config->domain,
		config->team_id,
		config->ca_file,
		config->api_url_origin,
		config->sandbox_url_origin,
	};

	for (size_t i = 0; i < COUNT_OF(strings); i++)
		free(strings[i]);
	for (size_t i = 0; i < config->local_files.count; i++) {
		free(config->local_files.items[i].key);
		free(config->local_files.items[i].value);
	}
	free(config->local_files.items);
	filter_free(&config->filter);
	credentials_free(&config->credentials);
}
