/* Finds the key in a file as people save it: alone, in a .env or in the e2b CLI's config.json. The
 * file is taken as bytes, unless a byte order mark says that it is UTF-16. Nothing is guessed or
 * repaired, because a line that is misread could send the key to the wrong server. */
#pragma once
#include <stdbool.h>
#include <stddef.h>

#include "base/fault.h"

#define KEYFILE_MAX_SIZE ((size_t)1 << 20)

/* The E2B_ variables that name a server. One that is not set is NULL. */
struct server_variables {
	char *api_url, *domain, *sandbox_url, *debug;
};

/* It owns its strings. What the file does not set is NULL. */
struct keyfile {
	char *secret;
	struct server_variables server; /* from a .env */
	char *team, *team_id;		/* its name and ID, from the CLI's config.json */
};

enum keyfile_kind {
	KEYFILE_KEY,
	KEYFILE_TOKEN, /* a bearer token, which always stands alone and may end in '=' */
};

/* Fills in an empty @file, which the caller frees whatever the result. On success .secret is safe
 * to put in an HTTP header. A failure's message completes "the file ...", and quotes nothing. */
bool keyfile_parse(struct keyfile *file, enum keyfile_kind kind, const char *data, size_t size,
		   struct fault *fault);
void keyfile_free(struct keyfile *file);
