/* What sandboxes are made from, as files: templates/ with each template's builds, and the tables of
 * templates, snapshots, volumes and the team's metrics. Each file but a build's log is printed from
 * a list when it is looked up.
 *
 * The route of a single volume is never used, as it mints a token that can delete the volume. */
#pragma once
#include "vfs/node.h"

extern const struct component templates_component;
