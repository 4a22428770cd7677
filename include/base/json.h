/* JSON from outside, as cJSON trees that lose nothing: strings are as text.h describes, numbers are
 * cJSON_Raw with their digits as sent, and an object's keys are sorted and distinct. */
#pragma once
#include <cJSON.h>
#include <stddef.h>

#include "base/fault.h"

#define JSON_MAX_DEPTH 128
#define JSON_MAX_VALUES 4000000

/* Returns a tree that the caller ends with cJSON_Delete(), or NULL. @fault then has a phrase that
 * completes "the text is ...", and EFBIG if a limit above was the reason. */
cJSON *json_parse(const char *data, size_t size, struct fault *fault);

/* These lend the member @key, or give NULL if it is missing, of another type, or @object is none.
 */
cJSON *json_get(const cJSON *object, const char *key);
const char *json_get_string(const cJSON *object, const char *key);

/* Gives @value to @object in place of any member @key, and keeps the keys sorted. */
void json_set(cJSON *object, const char *key, cJSON *value);

/* Whether @value is missing, null or "". */
bool json_is_blank(const cJSON *value);
