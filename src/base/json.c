#include "base/json.h"

#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"
#include "base/text.h"

/* cJSON's own search calls strcmp() for every member, which takes a tenth of the time to list a
 * fleet. */
cJSON *json_get(const cJSON *object, const char *key)
{
	if (!cJSON_IsObject(object))
		return NULL;
	for (cJSON *member = object->child; member; member = member->next)
		if (member->string[0] == key[0] && strcmp(member->string, key) == 0)
			return member;
	return NULL;
}

const char *json_get_string(const cJSON *object, const char *key)
{
	return cJSON_GetStringValue(json_get(object, key));
}

bool json_has_string(const cJSON *object, const char *key, const char *value)
{
	const char *found = json_get_string(object, key);

	return found && strcmp(found, value) == 0;
}

bool json_is_blank(const cJSON *value)
{
	if (!value || cJSON_IsNull(value))
		return true;
	return cJSON_IsString(value) && value->valuestring[0] == '\0';
}

/* Merges two sorted chains of members. Of equal keys, those of @left come first. */
static cJSON *merge(cJSON *left, cJSON *right)
{
	cJSON *first = NULL;
	cJSON **end = &first;

	while (left && right) {
		cJSON **lesser = text_compare(left->string, right->string) <= 0 ? &left : &right;

		*end = *lesser;
		end = &(*lesser)->next;
		*lesser = *end;
	}
	*end = left ? left : right;
	return first;
}

/* Takes @count members off *@chain, and returns them as a sorted chain. Unlike qsort(), this needs
 * no memory, so it cannot fail however large an object a server sends. */
static cJSON *take_sorted(cJSON **chain, size_t count)
{
	if (count == 1) {
		cJSON *member = *chain;

		*chain = member->next;
		member->next = NULL;
		return member;
	}
	cJSON *left = take_sorted(chain, count / 2);
	cJSON *right = take_sorted(chain, count - count / 2);

	return merge(left, right);
}

void json_sort(cJSON *object)
{
	size_t count = (size_t)cJSON_GetArraySize(object);

	if (count == 0)
		return;
	cJSON *member = take_sorted(&object->child, count);

	while (member) {
		cJSON *next = member->next;

		member->next = NULL;
		if (next && strcmp(member->string, next->string) == 0)
			cJSON_Delete(member);
		else
			cJSON_AddItemToArray(object, member); /* keeps the key that it has */
		member = next;
	}
}

void json_remove(cJSON *object, const char *key)
{
	cJSON_Delete(cJSON_DetachItemViaPointer(object, json_get(object, key)));
}

void json_set(cJSON *object, const char *key, cJSON *value)
{
	json_remove(object, key);
	cJSON_AddItemToObject(object, key, value);

	/* The new member is last, so those that sort after it are moved behind it. */
	cJSON *member = object->child;

	while (member != value) {
		cJSON *next = member->next;

		if (text_compare(member->string, key) > 0)
			cJSON_AddItemToArray(object, cJSON_DetachItemViaPointer(object, member));
		member = next;
	}
}

void json_set_text(cJSON *object, const char *key, const char *text)
{
	cJSON *value = text ? cJSON_CreateString(text) : cJSON_CreateNull();
	char *name = xstrdup(key);

	text_repair_utf8(name);
	if (text)
		text_repair_utf8(value->valuestring);
	json_set(object, name, value);
	free(name);
}
