/* Parses untrusted JSON without losing anything, which cJSON alone does not do. In the tree,
 * strings are as text.h describes, numbers are cJSON_Raw with their digits as sent, and an object's
 * keys are sorted and distinct. */
#pragma once
#include <cJSON.h>
#include <stddef.h>

#include "base/fault.h"

#define JSON_MAX_DEPTH 128
#define JSON_MAX_VALUES 4000000

/* Returns a tree that the caller frees with cJSON_Delete(), or NULL. The message of @fault then
 * completes "the text is ...". Its code is EFBIG if a limit above was the reason, and ENOMEM if
 * memory_claim() or malloc() refused. */
cJSON *json_parse(const char *data, size_t size, struct fault *fault);
/* Parses @text that we printed ourselves. It claims no memory, so it does not fail for lack
 * of it. */
cJSON *json_parse_own(const char *text);

/* These lend the member @key. They return NULL if it is missing or of another type, or if @object
 * is not an object. */
cJSON *json_get(const cJSON *object, const char *key);
const char *json_get_string(const cJSON *object, const char *key);
/* Whether the member @key of @object is the string @value. */
bool json_has_string(const cJSON *object, const char *key, const char *value);

/* Sorts the members of @object by key. Where a key is repeated, the last value wins. */
void json_sort(cJSON *object);
/* Deletes the member @key, if there is one. */
void json_remove(cJSON *object, const char *key);
/* Hands @value over to @object, replacing any member @key. The keys stay sorted. */
void json_set(cJSON *object, const char *key, cJSON *value);
/* Sets a copy of @text likewise, or null for NULL. Neither @key nor @text needs to be UTF-8. */
void json_set_text(cJSON *object, const char *key, const char *text);

/* Whether @value is missing, null or "". */
bool json_is_blank(const cJSON *value);
