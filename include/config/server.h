/* An option, the key file and the environment can each name the server. This chooses among them as
 * the SDKs do. The source that names the API also names the sandboxes' hosts, so that one server's
 * tokens never go to another's. */
#pragma once
#include "config/config.h"

/* Completes the URLs and the domain of @config, and notes which variable set each. */
bool server_choose(struct config *config, const struct server_variables *file,
		   const struct server_variables *environment, struct fault *fault);
