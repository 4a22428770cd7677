/* The tables at the top of the mount that describe the team and not its sandboxes: templates.tsv,
 * snapshots.tsv, volumes.tsv and metrics.tsv.
 *
 * The route of a single volume is never used, as it mints a token that can delete the volume. */
#pragma once
#include "vfs/node.h"

extern const struct component team_component;
