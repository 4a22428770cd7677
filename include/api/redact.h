/* Cuts the secrets out of replies by allowlist, in place, before any feature sees them. */
#pragma once
#include <cJSON.h>

enum keep {
	KEEP_SCALAR, /* not a container, as a field that has become one may have gained a secret */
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
void redact(cJSON *container, const struct rule *rules);
/* The redaction of a route whose replies are shown whole, or only through named columns. */
void redact_nothing(cJSON *body);
