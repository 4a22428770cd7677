/* The API's replies hold secrets, and a newer server may add more. So a reply is cut down to the
 * members that a list of rules allows, before any feature sees it. */
#pragma once
#include <cJSON.h>

enum keep {
	KEEP_SCALAR, /* dropped if it has become a container, which may hide a secret */
	KEEP_WHOLE,
	KEEP_EITHER, /* a scalar, or what the rules within allow */
	KEEP_NAME,   /* the value becomes "[redacted]" */
	KEEP_HOST,   /* without any "user:password@" */
};

/* A list of rules ends in an empty one, which drops whatever reaches it. */
struct rule {
	const char *key; /* "*" is any member or element */
	enum keep action;
	const struct rule *within;
};

/* clang-format off */
#define KEEP(name) { .key = (name) }
#define WITHIN(...) .within = (const struct rule[]){ __VA_ARGS__, { 0 } }
/* clang-format on */

/* Drops from @container all that @rules do not allow. */
void redact_by_rules(cJSON *container, const struct rule *rules);
/* The .redact of a route whose replies hold no secret, or are shown only by named fields. */
void redact_nothing(cJSON *body);
