/* A mount may show only some of a team's sandboxes. This holds the options that choose them, and
 * the tests that every tree applies, so that all trees agree on what is shown. */
#pragma once
#include <cJSON.h>
#include <stdbool.h>

#include "base/alloc.h"
#include "base/buffer.h"

/* A set of states. The API itself knows only these two. */
enum states {
	STATES_ALL,
	STATES_RUNNING,
	STATES_PAUSED,
};

/* The name of each set of states, and then NULL. */
extern const char *const states_names[];

struct pair {
	char *key, *value;
};

/* All zeroes admits every sandbox. It owns its strings. */
struct filter {
	VECTOR(struct pair) metadata; /* distinct keys */
	enum states states;
	bool has_states;	  /* .states has been set, so that another state adds to it */
	VECTOR(char *) templates; /* aliases or templateIDs, as typed; none for all */
};

/* Whether @metadata, which may be NULL, has each of @filter's pairs. */
bool filter_admits_metadata(const struct filter *filter, const cJSON *metadata);
/* Whether there is a metadata or a template filter. */
bool filter_may_hide_rows(const struct filter *filter);
/* Whether @name, which may be NULL, is among @filter's templates in any letter case. The team in
 * "team/alias" does not count, as a sandbox has only the alias. */
bool filter_names_template(const struct filter *filter, const char *name);
/* Appends @filter's templates, joined by commas. */
void filter_print_templates(struct buffer *out, const struct filter *filter);
void filter_free(struct filter *filter);
