/* The settings that every other layer reads. arguments_parse() fills them from the command line,
 * and config_resolve() completes them from the environment and the key file. */
#pragma once
#include <stdbool.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/fault.h"
#include "base/map.h"
#include "config/credentials.h"

enum api_version {
	API_AUTO,
	API_V2,
	API_V1,
};

/* A set of states. The API itself knows only these two. */
enum states {
	STATES_ALL,
	STATES_RUNNING,
	STATES_PAUSED,
};

/* The names of the values of the two enums above. Each list ends in NULL. */
extern const char *const api_version_names[];
extern const char *const states_names[];

struct pair {
	char *key, *value;
};

struct filter {
	VECTOR(struct pair) metadata; /* distinct keys */
	enum states states;
	char *template; /* NULL for all */
};

/* Owns all that it points to. A string that was not given is NULL. */
struct config {
	char *source, *mountpoint;
	bool help, version, print_config;
	bool foreground, debug, lazy;
	bool allow_other, allow_root, auto_unmount;

	char *api_url; /* once resolved, without a trailing slash */
	char *api_url_origin;
	char *key_file, *token_file, *team_id, *ca_file;
	struct credentials credentials;
	enum api_version api;
	struct filter filter;
	nanos ttl, max_stale, timeout;
	nanos poll; /* 0 for off */

	struct map given; /* the fields that the command line set, by their offset */
};

/* Finds the key and the server, and makes paths absolute. It connects to nothing. An unusable key
 * is a failure, but a missing one only leaves .credentials.secret NULL. */
bool config_resolve(struct config *config, struct fault *fault);
/* Fails, saying how to give one, if there is no key. */
bool config_require_key(const struct config *config, struct fault *fault);
void config_free(struct config *config);
