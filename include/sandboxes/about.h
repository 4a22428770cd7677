/* The files about the mount itself: a README for whoever finds it without its manual, and
 * status.json, which tells whether it is healthy. Neither ever waits or causes a request. */
#pragma once
#include "vfs/node.h"

extern const struct component about_component;
