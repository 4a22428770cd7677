/* Whoever finds a mount may have neither its manual nor its command line. So two files describe it:
 * README says what is where and which options are on, and status.json tells whether it is healthy.
 * Neither ever waits or causes a request. */
#pragma once
#include "vfs/node.h"

extern const struct component about_component;
