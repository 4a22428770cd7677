/* Some commands are valid, and scripts may rely on them, but they seldom mean what they say. Each
 * keeps its meaning and gets a line on stderr about what was probably meant. */
#pragma once
#include "config/config.h"

/* Call it after config_resolve(), whatever that returned. */
void hints_log(const struct config *config);
