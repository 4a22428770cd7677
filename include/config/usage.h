/* Generates the output of --help and --print-config from the option table, appending to @out. */
#pragma once
#include "base/buffer.h"
#include "config/config.h"

void usage_help(struct buffer *out);
/* @config must be resolved. The output shows where the key came from, never the key. */
void usage_settings(struct buffer *out, const struct config *config);
