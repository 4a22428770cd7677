/* Prints the trees of json.h in the forms that our files need. cJSON's own printer knows neither
 * jq's layout nor TEXT_NUL. Each function appends to @out, without a final newline. */
#pragma once
#include <cJSON.h>

#include "base/buffer.h"

/* Indents as jq does. */
void json_print_pretty(struct buffer *out, const cJSON *value);
/* Prints one line, with every control character escaped. */
void json_print_compact(struct buffer *out, const cJSON *value);
/* Prints a string without quotes, a blank value as nothing, and anything else as compact JSON. */
void json_print_bare(struct buffer *out, const cJSON *value);
/* Like json_print_bare(), but escapes a string's control characters. */
void json_print_line(struct buffer *out, const cJSON *value);
/* Prints each element of @array as json_print_line() does, with @separator between them. */
void json_print_joined(struct buffer *out, const cJSON *array, char separator);
/* Like json_print_line(), but prints "-" for a blank value, as a table's cell needs. */
void json_print_cell(struct buffer *out, const cJSON *value);
/* Like json_print_cell(), but prints a date in UTC and whole seconds. */
void json_print_time_cell(struct buffer *out, const cJSON *value);

/* These two print a table's header, and its cells for @object, with tabs between. @columns are the
 * names of members, up to a NULL. The API's times are called "timestamp" or end in "At", and are
 * printed as dates. An array is joined by commas. */
void json_print_header(struct buffer *out, const char *const *columns);
void json_print_cells(struct buffer *out, const char *const *columns, const cJSON *object);
