/* The command line, as a person or mount(8) writes it. */
#pragma once
#include <stdbool.h>

#include "config/config.h"

/* Fills in an all-zero @config from @arguments, which follow the program's name and end in NULL.
 * Every failure is bad usage. The caller frees @config whatever the result. */
bool arguments_parse(struct config *config, char *const *arguments, struct fault *fault);
