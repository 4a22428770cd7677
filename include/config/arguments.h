/* Parses the command line. People write long options and mount(8) writes lists after -o, so every
 * option is accepted in both forms. */
#pragma once
#include "config/config.h"

/* Fills in an all-zero @config from the arguments of main(). Every failure is a usage error. The
 * caller frees @config whatever the result. */
bool arguments_parse(struct config *config, int argc, char *const *argv, struct fault *fault);
