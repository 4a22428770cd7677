/* Applies the template option, which goes by templateID. A template can have several aliases, and a
 * sandbox shows just one of them, so each name in the option has to be resolved to an ID.
 *
 * The alias route does that (aliases.h). A name that the route does not know is resolved by the
 * rows that show it. Either way, an ID that has passed once passes for as long as the
 * mount lasts. */
#pragma once
#include "base/string_map.h"
#include "config/config.h"

/* All zeroes but .filter is ready for use. Of the maps, only the keys matter. */
struct template_filter {
	const struct filter *filter;
	struct string_map ids;	    /* what the names stand for */
	struct string_map resolved; /* the names that the route knows, in lower case */
	struct string_map refused;  /* the IDs of the rows that have not passed */

	/* The owner clears these two when it has acted on them. */
	bool has_missed_rows; /* an ID passes whose rows were refused earlier */
	bool may_have_moved;  /* a new sandbox shows a resolved name, but another ID */
};

void template_filter_destroy(struct template_filter *templates);

/* Takes the alias route's word that @name, in lower case, stands for @id. */
void template_filter_resolve(struct template_filter *templates, const char *name, const char *id);
/* Learns from the alias in @row. If @is_news, the row comes after the first listing. */
void template_filter_learn(struct template_filter *templates, const cJSON *row, bool is_news);

/* Whether the sandboxes of @id, which may be NULL, pass. Without the option, all do. */
bool template_filter_admits(const struct template_filter *templates, const char *id);
/* Whether @row passes. If it does not, its ID is remembered as refused. */
bool template_filter_admits_row(struct template_filter *templates, const cJSON *row);
