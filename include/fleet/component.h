/* Gives the fleet its part in the mount: it runs the refreshes in each turn of the loop, checks the
 * key before mounting, and describes the listing in status.json. */
#pragma once
#include "fleet/fleet.h"
#include "vfs/node.h"

extern const struct component fleet_component;

/* Lends the fleet of @tree. */
struct fleet *fleet_of(const struct tree *tree);
