/* What --help and --print-config say, both drawn from the option table and appended to @out. */
#pragma once
#include "base/buffer.h"
#include "config/config.h"

void usage_help(struct buffer *out);
/* @config has been resolved. The key's origin is shown, never the key. */
void usage_settings(struct buffer *out, const struct config *config);
