/* The README inside the mount. */
#pragma once
#include "tree/generated.h"

int readme_produce(struct tree *tree, const struct source *source, struct demand *demand,
		   struct content **content);
