/* Finds the key in a file as people save it: alone, in a .env or in the e2b CLI's config.json, in
 * UTF-8 or UTF-16, and with any line ends. A failure's message completes "the file ...". */
#pragma once
#include <stdbool.h>
#include <stddef.h>

#include "base/fault.h"

#define KEYFILE_MAX_SIZE ((size_t)1 << 20)

/* Owns its strings. What the file does not set is NULL. */
struct keyfile {
	char *secret;
	char *api_url, *domain, *sandbox_url, *debug; /* from a .env */
	char *team, *team_id; /* its name and ID, from the CLI's config.json */
};

/* Each fills in an empty @file, which the caller frees whatever the result. On success .secret is
 * set and safe to put in an HTTP header. */
bool keyfile_parse_key(struct keyfile *file, const char *data, size_t size, struct fault *fault);
bool keyfile_parse_token(struct keyfile *file, const char *data, size_t size, struct fault *fault);
void keyfile_free(struct keyfile *file);
