/* The README inside the mount, for whoever finds the mount without its manual. */
#pragma once
#include "vfs/generated.h"

int readme_produce(struct tree *tree, const struct source *source, struct demand *demand,
		   struct content **content);
