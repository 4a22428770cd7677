#include "fs/listing.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"
#include "base/content.h"
#include "base/json.h"
#include "base/text.h"
#include "base/timestamp.h"

#define PERMISSION_BITS 9
#define MALLOC_OVERHEAD 32
/* A parsed value takes some fifty times the bytes that it is written in. */
#define LARGEST_PARSE ((size_t)2 << 20)

/* Go writes these letters before the nine bits. Of the types, the first that is there counts. */
static const struct flag {
	char letter;
	mode_t type, bit;
} flags[] = {
	{ 'L', .type = S_IFLNK }, { 'p', .type = S_IFIFO }, { 'S', .type = S_IFSOCK },
	{ 'c', .type = S_IFCHR }, { 'D', .type = S_IFBLK }, { 'u', .bit = S_ISUID },
	{ 'g', .bit = S_ISGID },  { 't', .bit = S_ISVTX },
};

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
	bool directory = json_has_string(json, "type", "FILE_TYPE_DIRECTORY");
	bool regular = json_has_string(json, "type", "FILE_TYPE_FILE");
	mode_t mode = permissions ? parse_permissions(permissions) : directory ? 0555 : 0444;

	if (S_ISLNK(mode) || json_has_string(json, "type", "FILE_TYPE_SYMLINK") ||
	    cJSON_IsTrue(json_get(json, "isSymlink")) ||
	    !json_is_blank(json_get(json, "symlinkTarget")))
		return S_IFLNK | ACCESSPERMS;
	if (mode & S_IFMT)
		return mode;
	/* What has no known type becomes a socket, because nothing can open that. */
	return mode | (directory ? S_IFDIR : regular ? S_IFREG : S_IFSOCK);
}

/* Protobuf's JSON has a size as a string or a number, and leaves out a zero. */
static bool parse_size(const cJSON *json, uint64_t *size)
{
	if (!json)
		return true;
	if (!json->valuestring || !text_consists_of(json->valuestring, "0123456789"))
		return false;
	*size = strtoull(json->valuestring, NULL, 10);
	return *size <= LARGEST_FILE;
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

static char *keep(struct file_list *list, const char *text)
{
	list->memory += strlen(text) + MALLOC_OVERHEAD;
	return xstrdup(text);
}

static bool add_entry(struct file_list *list, const cJSON *json, const char *name)
{
	const char *permissions = json_get_string(json, "permissions");
	const char *target = json_get_string(json, "symlinkTarget");
	struct file_entry entry = { .info.bare = !permissions };

	if (!cJSON_IsObject(json) || (permissions && strlen(permissions) < PERMISSION_BITS) ||
	    !parse_size(json_get(json, "size"), &entry.info.size))
		return false;
	timestamp_parse(json_get_string(json, "modifiedTime"), &entry.info.modified);
	entry.info.mode = mode_of(json, permissions);
	entry.name = keep(list, name);
	entry.target = fits(target, PATH_MAX - 1) ? keep(list, target) : NULL;
	list->entries[list->count++] = entry;
	return true;
}

static struct file_list *list_new(size_t capacity)
{
	size_t size = sizeof(struct file_list) + capacity * sizeof(struct file_entry);
	struct file_list *list = xmalloc(size);

	*list = (struct file_list){ .refs = 1, .memory = size, .entries = (void *)(list + 1) };
	return list;
}

static void entry_free(struct file_entry *entry)
{
	free(entry->name);
	free(entry->target);
}

static int compare_with_name(const void *name, const void *entry)
{
	return strcmp(name, ((const struct file_entry *)entry)->name);
}

static int compare_entries(const void *left, const void *right)
{
	return compare_with_name(((const struct file_entry *)left)->name, right);
}

static void sort_without_repeats(struct file_list *list)
{
	struct file_entry *entries = list->entries;
	size_t kept = 0;

	qsort(entries, list->count, sizeof(*entries), compare_entries);
	for (size_t i = 0; i < list->count; i++) {
		if (kept && compare_entries(&entries[kept - 1], &entries[i]) == 0)
			entry_free(&entries[i]);
		else
			entries[kept++] = entries[i];
	}
	list->count = kept;
}

static cJSON *parse(const char *data, size_t size)
{
	struct fault syntax;

	return size <= LARGEST_PARSE ? json_parse(data, size, &syntax) : NULL;
}

/* A large listing as one JSON tree would take hundreds of megabytes, so each entry is parsed alone.
 * The outline is what is left of the text with each entry emptied to "{}". */
struct pieces {
	VECTOR(struct span) entries;
	struct buffer outline;
};

static void split(const struct buffer *text, struct pieces *pieces)
{
	const char *copied = text->data, *end = text->data + text->size, *entry = NULL;
	bool quoted = false;
	long depth = 0;

	for (const char *at = copied; at < end && pieces->entries.count <= MOST_ENTRIES; at++) {
		if (quoted || *at == '"') {
			quoted ^= *at == '"';
			at += *at == '\\';
		} else if ((*at == '{' || *at == '[') && ++depth == 3) {
			entry = at;
		} else if ((*at == '}' || *at == ']') && depth-- == 3) {
			VECTOR_PUSH(&pieces->entries,
				    ((struct span){ entry, (size_t)(at + 1 - entry) }));
			buffer_add(&pieces->outline, copied, (size_t)(entry - copied));
			buffer_add_string(&pieces->outline, "{}");
			copied = at + 1;
		}
	}
	buffer_add(&pieces->outline, copied, (size_t)(end - copied));
}

/* An empty directory is "{}". Any other object without entries must not pass for one. */
static bool is_outline_of_listing(const struct pieces *pieces)
{
	cJSON *body = parse(pieces->outline.data, pieces->outline.size);
	const cJSON *entries = json_get(body, "entries"), *entry;
	bool right = cJSON_IsObject(body) && (!body->child || cJSON_IsArray(entries)) &&
		     (size_t)cJSON_GetArraySize(entries) == pieces->entries.count;

	cJSON_ArrayForEach (entry, entries)
		right = right && cJSON_IsObject(entry);
	cJSON_Delete(body);
	return right;
}

static int conclude(struct file_list **list, int error)
{
	if (error) {
		file_list_unref(*list);
		*list = NULL;
	} else {
		sort_without_repeats(*list);
	}
	return error;
}

int file_list_of_directory(const struct buffer *text, struct file_list **list)
{
	struct pieces pieces = { 0 };

	split(text, &pieces);
	size_t count = pieces.entries.count;
	int error = count > MOST_ENTRIES ? EFBIG : is_outline_of_listing(&pieces) ? 0 : EIO;

	*list = list_new(count);
	for (size_t i = 0; i < count && !error; i++) {
		cJSON *json = parse(pieces.entries.items[i].data, pieces.entries.items[i].size);
		const char *name = json_get_string(json, "name");

		if (!cJSON_IsObject(json) ||
		    (is_possible_name(name) && !add_entry(*list, json, name)))
			error = EIO;
		cJSON_Delete(json);
	}
	free(pieces.entries.items);
	buffer_free(&pieces.outline);
	return conclude(list, error);
}

int file_list_of_stat(const struct buffer *text, struct file_list **list)
{
	cJSON *body = parse(text->data, text->size);

	*list = list_new(1);
	bool added = add_entry(*list, json_get(body, "entry"), "");

	cJSON_Delete(body);
	return conclude(list, added ? 0 : EIO);
}

struct file_list *file_list_ref(struct file_list *list)
{
	list->refs++;
	return list;
}

void file_list_unref(struct file_list *list)
{
	if (!list || --list->refs)
		return;
	for (size_t i = 0; i < list->count; i++)
		entry_free(&list->entries[i]);
	free(list);
}

const struct file_entry *file_list_find(const struct file_list *list, const char *name)
{
	return bsearch(name, list->entries, list->count, sizeof(*list->entries), compare_with_name);
}

bool file_is_same_version(const struct file_info *left, const struct file_info *right)
{
	return left->size == right->size && left->modified.tv_sec == right->modified.tv_sec &&
	       left->modified.tv_nsec == right->modified.tv_nsec;
}

/* Follows the path @names from @place, which is "" or "/a/b". As in the sandbox, the root's parent
 * is the root. False if a name is too long. */
static bool follow(struct buffer *place, const char *names)
{
	for (size_t length; *names; names += length + (names[length] == '/')) {
		length = strcspn(names, "/");
		if (length > NAME_MAX)
			return false;
		if (length == 2 && memcmp(names, "..", 2) == 0) {
			const char *slash = memrchr(place->data, '/', place->size);

			buffer_cut(place, slash ? (size_t)(slash - place->data) : 0);
		} else if (length > 1 || (length == 1 && *names != '.')) {
			buffer_add_char(place, '/');
			buffer_add(place, names, length);
		}
	}
	return true;
}

static bool is_within(const char *place, const char *directory, size_t length)
{
	return strncmp(place, directory, length) == 0 && (!place[length] || place[length] == '/');
}

/* The relative path is as short as can be, so that a copy of a subdirectory keeps the links within
 * it. */
static void print_relative(struct buffer *relative, const char *directory, size_t length,
			   const char *place)
{
	for (; !is_within(place, directory, length); buffer_add_string(relative, "/.."))
		length = (size_t)((const char *)memrchr(directory, '/', length) - directory);
	buffer_add_string(relative, place + length);
	buffer_add_string(relative, relative->size ? "" : "/.");
}

/* envd gives a broken or looping link its own path as its target. */
void file_link_text(const char *path, const char *target, char text[static PATH_MAX])
{
	size_t directory_length = (size_t)(strrchr(path, '/') - path);
	struct buffer place = { 0 }, relative = { 0 };

	buffer_add(&place, path, target && *target != '/' ? directory_length : 0);
	if (target && follow(&place, target) && strcmp(place.data, path) != 0)
		print_relative(&relative, path, directory_length, place.data);
	snprintf(text, PATH_MAX, "%s",
		 relative.size && relative.size <= PATH_MAX ? relative.data + 1 : BROKEN_LINK_TEXT);
	buffer_free(&place);
	buffer_free(&relative);
}
