/* Asks the alias route which template each name in the template option stands for, and tells the
 * template filter. The first listing waits for the answers. Later they are renewed in the
 * background, because a template can be made, or made again, while the mount lasts. */
#pragma once
#include "cache/cache.h"
#include "fleet/template_filter.h"

/* Others may read the fields. It must not move once initialised. */
struct aliases {
	struct template_filter *templates;
	VECTOR(char *) names; /* as the route takes them */
	struct pool answers;  /* one for each name */
	bool are_known;	      /* each name has had an answer */
	struct fault fault;   /* why one has not; its code is 0 if no request has failed */
};

void aliases_init(struct aliases *aliases, struct cache *cache, struct template_filter *templates);
void aliases_destroy(struct aliases *aliases);

/* Returns 0 if the template filter may be used, PENDING, or an errno. */
int aliases_demand(struct aliases *aliases, struct demand *demand);
/* Has the next demand ask again. */
void aliases_invalidate(struct aliases *aliases, nanos now);
