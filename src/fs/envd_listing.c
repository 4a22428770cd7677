#include "fs/envd_listing.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"
#include "base/json.h"
#include "base/text.h"
#include "base/timestamp.h"

#define PERMISSION_BITS 9
#define MALLOC_OVERHEAD 32

/* Go writes these letters before the nine bits. Of the types, the first that is there counts. */
static const struct flag {
	char letter;
	mode_t type, bit;
} flags[] = {
	{ 'L', .type = S_IFLNK }, { 'p', .type = S_IFIFO }, { 'S', .type = S_IFSOCK },
	{ 'c', .type = S_IFCHR }, { 'D', .type = S_IFBLK }, { 'u', .bit = S_ISUID },
	{ 'g', .bit = S_ISGID },  { 't', .bit = S_ISVTX },
};

static bool has_type(const cJSON *json, const char *type)
{
	const char *told = json_get_string(json, "type");

	return told && strcmp(told, type) == 0;
}

/* "type" and "mode" describe a link's target, and say nothing of a special file. */
static mode_t parse_permissions(const char *text)
{
	size_t letters = strlen(text) - PERMISSION_BITS;
	mode_t type = 0, bits = 0;

	for (size_t i = 0; i < PERMISSION_BITS; i++)
		bits = bits << 1 | (text[letters + i] != '-');
	for (const struct flag *flag = flags; flag < flags + COUNT_OF(flags); flag++) {
		if (strchrnul(text, flag->letter) < text + letters) {
			type = type ? type : flag->type;
			bits |= flag->bit;
		}
	}
	return type | bits;
}

static mode_t mode_of(const cJSON *json, const char *permissions)
{
	bool directory = has_type(json, "FILE_TYPE_DIRECTORY");
	mode_t mode = permissions ? parse_permissions(permissions) : directory ? 0555 : 0444;

	if (S_ISLNK(mode) || has_type(json, "FILE_TYPE_SYMLINK") ||
	    cJSON_IsTrue(json_get(json, "isSymlink")) ||
	    !json_is_blank(json_get(json, "symlinkTarget")))
		return S_IFLNK | ACCESSPERMS;
	if (mode & S_IFMT)
		return mode;
	/* What has no known type becomes a socket, because nothing can open that. */
	return mode | (directory ? S_IFDIR : has_type(json, "FILE_TYPE_FILE") ? S_IFREG : S_IFSOCK);
}

/* Protobuf's JSON has it as a string or a number, and leaves out a zero. */
static bool parse_size(const cJSON *json, uint64_t *size)
{
	if (!json)
		return true;
	if (!json->valuestring || !text_consists_of(json->valuestring, "0123456789"))
		return false;
	*size = strtoull(json->valuestring, NULL, 10);
	return *size <= ENVD_LARGEST_FILE;
}

static bool fits(const char *text, size_t longest)
{
	return text && *text && strlen(text) <= longest && !strstr(text, TEXT_NUL);
}

static bool is_possible_name(const char *name)
{
	return fits(name, NAME_MAX) && !strchr(name, '/') && strcmp(name, ".") != 0 &&
	       strcmp(name, "..") != 0;
}

static char *keep(struct envd_listing *listing, const char *text)
{
	listing->memory += strlen(text) + MALLOC_OVERHEAD;
	return xstrdup(text);
}

static bool add_entry(struct envd_listing *listing, const cJSON *json, const char *name)
{
	const char *permissions = json_get_string(json, "permissions");
	const char *target = json_get_string(json, "symlinkTarget");
	struct envd_entry entry = { .bare = !permissions };

	if (!cJSON_IsObject(json) || (permissions && strlen(permissions) < PERMISSION_BITS) ||
	    !parse_size(json_get(json, "size"), &entry.size))
		return false;
	timestamp_parse(json_get_string(json, "modifiedTime"), &entry.modified);
	entry.mode = mode_of(json, permissions);
	entry.name = keep(listing, name);
	entry.target = fits(target, PATH_MAX - 1) ? keep(listing, target) : NULL;
	listing->entries[listing->count++] = entry;
	return true;
}

static struct envd_listing *listing_new(size_t capacity)
{
	size_t size = sizeof(struct envd_listing) + capacity * sizeof(struct envd_entry);
	struct envd_listing *listing = xmalloc(size);

	*listing = (struct envd_listing){ .refs = 1, .memory = size };
	return listing;
}

static void entry_free(struct envd_entry *entry)
{
	free(entry->name);
	free(entry->target);
}

static int compare_with_name(const void *name, const void *entry)
{
	return strcmp(name, ((const struct envd_entry *)entry)->name);
}

static int compare_entries(const void *left, const void *right)
{
	return compare_with_name(((const struct envd_entry *)left)->name, right);
}

static void sort_without_repeats(struct envd_listing *listing)
{
	struct envd_entry *entries = listing->entries;
	size_t kept = 0;

	qsort(entries, listing->count, sizeof(*entries), compare_entries);
	for (size_t i = 0; i < listing->count; i++) {
		if (kept && compare_entries(&entries[kept - 1], &entries[i]) == 0)
			entry_free(&entries[i]);
		else
			entries[kept++] = entries[i];
	}
	listing->count = kept;
}

struct envd_listing *envd_listing_of_directory(const cJSON *body)
{
	const cJSON *entries = json_get(body, "entries"), *json;

	/* An empty directory is "{}". Any other object without entries must not pass for one. */
	if (!cJSON_IsObject(body) || (body->child && !cJSON_IsArray(entries)))
		return NULL;
	struct envd_listing *listing = listing_new((size_t)cJSON_GetArraySize(entries));

	cJSON_ArrayForEach (json, entries) {
		const char *name = json_get_string(json, "name");

		if (!cJSON_IsObject(json) ||
		    (is_possible_name(name) && !add_entry(listing, json, name))) {
			envd_listing_unref(listing);
			return NULL;
		}
	}
	sort_without_repeats(listing);
	return listing;
}

struct envd_listing *envd_listing_of_stat(const cJSON *body)
{
	struct envd_listing *listing = listing_new(1);

	if (add_entry(listing, json_get(body, "entry"), ""))
		return listing;
	envd_listing_unref(listing);
	return NULL;
}

struct envd_listing *envd_listing_ref(struct envd_listing *listing)
{
	listing->refs++;
	return listing;
}

void envd_listing_unref(struct envd_listing *listing)
{
	if (!listing || --listing->refs)
		return;
	for (size_t i = 0; i < listing->count; i++)
		entry_free(&listing->entries[i]);
	free(listing);
}

const struct envd_entry *envd_listing_find(const struct envd_listing *listing, const char *name)
{
	return bsearch(name, listing->entries, listing->count, sizeof(*listing->entries),
		       compare_with_name);
}
