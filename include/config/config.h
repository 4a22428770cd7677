/* The settings that all other modules read. arguments_parse() fills them from the command line,
 * and config_resolve() completes them from the environment and the key file. */
#pragma once
#include <stdbool.h>
#include <sys/types.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/fault.h"
#include "config/credentials.h"
#include "config/filter.h"

enum api_version {
	API_AUTO,
	API_V2,
	API_V1,
};

/* The commands of a sandbox's ctl file. A set of them has the bit CTL_BIT(verb) for each. */
enum ctl_verb {
	CTL_EXTEND,
	CTL_PAUSE,
	CTL_RESUME,
	CTL_KILL,
	CTL_VERB_COUNT,
};

#define CTL_BIT(verb) (1U << (verb))

/* The names of the values of the two enums above. Each list ends in NULL. */
extern const char *const api_version_names[];
extern const char *const ctl_verb_names[];

/* It owns all that it points to. A string that was not given is NULL. */
struct config {
	char *source, *mountpoint;
	bool help, version, print_config;
	bool foreground, debug, lazy;
	bool allow_other, allow_root, auto_unmount;
	bool files, allow_wake, list_live;
	bool read_only; /* "ro" was given */
	unsigned ctl;	/* the CTL_BIT() of each verb that is allowed; 0 for no ctl file */
	id_t uid, gid;	/* the owner of every file */

	char *api_url;	   /* once resolved, without a trailing slash */
	char *sandbox_url; /* the base URL of every sandbox, without a trailing slash; or NULL */
	char *domain;	   /* of the sandboxes' hosts, where the API names none; or NULL */
	char *api_url_origin, *sandbox_url_origin; /* the variable that set each, if one did */
	char *key_file, *token_file, *team_id, *ca_file;
	struct credentials credentials;
	/* The files and directories of the key and the certificates, which are read again while the
	 * mount is served. Each pair is the name of a setting, and an absolute path. */
	VECTOR(struct pair) local_files;
	enum api_version api;
	struct filter filter;
	nanos ttl, max_stale, timeout;
	nanos poll;  /* 0 for off */
	nanos since; /* how far back logs and histories begin; FOREVER for all */

	uint64_t given; /* a bit for each row of options[] that the command line set */
};

/* Lends the option team_id, or else the ID that the e2b CLI saved beside the key; or NULL. It is
 * valid until the next credentials_reload(). */
const char *config_team_id(const struct config *config);
void config_free(struct config *config);
