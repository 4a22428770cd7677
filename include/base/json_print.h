/* Trees from json.h as text. Each function appends to @out, without a final newline. */
#pragma once
#include <cJSON.h>

#include "base/buffer.h"

/* Laid out as jq does. */
void json_print_pretty(struct buffer *out, const cJSON *value);
/* On one line, with no control character of any kind. */
void json_print_compact(struct buffer *out, const cJSON *value);
/* A string's own characters, nothing for a blank value, and anything else as compact JSON. */
void json_print_bare(struct buffer *out, const cJSON *value);
/* The same, with a string's control characters escaped. */
void json_print_line(struct buffer *out, const cJSON *value);
/* The same, with "-" for a blank value: a cell of a table. */
void json_print_cell(struct buffer *out, const cJSON *value);
