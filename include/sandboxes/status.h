/* status.json, which tells whether the mount is healthy. It never waits or causes a request. */
#pragma once
#include "vfs/generated.h"

int status_produce(struct tree *tree, const struct source *source, struct demand *demand,
		   struct content **content);
