#include "fs/file_list.h"

#include <assert.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "base/alloc.h"
#include "base/content.h"
#include "base/json.h"
#include "base/memory.h"
#include "base/text.h"
#include "base/timestamp.h"

/* The length of "rwxr-xr-x". */
#define PERMISSION_BITS 9
#define MALLOC_OVERHEAD 32
/* A parsed value takes some fifty times the bytes that it is written in. */
#define LARGEST_PARSE ((size_t)2 << 20)
/* In {"entries":[{...}]}, this many brackets are open inside an entry. */
#define ENTRY_DEPTH 3

/* envd gives permissions as Go prints them, with letters for the file's type and its special bits
 * in front of the usual nine. */
struct mode_letter {
	char letter;
	mode_t mode;
};

/* The first of these that is present counts, since a character device has both 'D' and 'c'. */
static const struct mode_letter type_letters[] = {
	{ 'L', S_IFLNK }, { 'p', S_IFIFO }, { 'S', S_IFSOCK }, { 'c', S_IFCHR }, { 'D', S_IFBLK },
};

static const struct mode_letter special_bit_letters[] = {
	{ 'u', S_ISUID },
	{ 'g', S_ISGID },
	{ 't', S_ISVTX },
};

static bool has_letter(const char *permissions, char letter)
{
	const char *found = strchr(permissions, letter);

	return found && strlen(found) > PERMISSION_BITS;
}

/* Returns the type of a link or a special file, and 0 for any other. */
static mode_t parse_special_type(const char *permissions)
{
	for (size_t i = 0; i < COUNT_OF(type_letters); i++)
		if (has_letter(permissions, type_letters[i].letter))
			return type_letters[i].mode;
	return 0;
}

static mode_t parse_bits(const char *permissions)
{
	const char *usual = permissions + strlen(permissions) - PERMISSION_BITS;
	mode_t bits = 0;

	for (size_t i = 0; i < PERMISSION_BITS; i++)
		if (usual[i] != '-')
			bits |= (mode_t)S_IRUSR >> i;
	for (size_t i = 0; i < COUNT_OF(special_bit_letters); i++)
		if (has_letter(permissions, special_bit_letters[i].letter))
			bits |= special_bit_letters[i].mode;
	return bits;
}

/* Each version of envd marks a link in its own way. */
static bool is_marked_as_link(const cJSON *json)
{
	return json_has_string(json, "type", "FILE_TYPE_SYMLINK") ||
	       cJSON_IsTrue(json_get(json, "isSymlink")) ||
	       !json_is_blank(json_get(json, "symlinkTarget"));
}

/* The member "type" comes last, because it describes a link's target and says nothing of a special
 * file. A file of no known type becomes a socket, since nothing can open that. */
static mode_t type_of(const cJSON *json, const char *permissions)
{
	mode_t special_type = permissions ? parse_special_type(permissions) : 0;

	if (is_marked_as_link(json))
		return S_IFLNK;
	if (special_type)
		return special_type;
	if (json_has_string(json, "type", "FILE_TYPE_DIRECTORY"))
		return S_IFDIR;
	if (json_has_string(json, "type", "FILE_TYPE_FILE"))
		return S_IFREG;
	return S_IFSOCK;
}

/* @permissions is NULL if an old envd has left them out. */
static mode_t mode_of(const cJSON *json, const char *permissions)
{
	mode_t type = type_of(json, permissions);

	if (type == S_IFLNK)
		return type | 0777;
	if (permissions)
		return type | parse_bits(permissions);
	return type | (type == S_IFDIR ? 0555 : 0444);
}

/* Protobuf's JSON has a size as a string or a number, and leaves out a zero. */
static bool parse_size(const cJSON *json, uint64_t *size)
{
	*size = 0;
	if (!json)
		return true;
	if (!json->valuestring || !text_consists_of(json->valuestring, "0123456789"))
		return false;
	*size = strtoull(json->valuestring, NULL, 10);
	return *size <= LARGEST_FILE;
}

static bool parse_info(const cJSON *json, struct file_info *info)
{
	const char *permissions = json_get_string(json, "permissions");

	if (!cJSON_IsObject(json))
		return false;
	if (permissions && strlen(permissions) < PERMISSION_BITS)
		return false;
	*info = (struct file_info){ .mode = mode_of(json, permissions), .bare = !permissions };
	timestamp_parse(json_get_string(json, "modifiedTime"), &info->modified);
	return parse_size(json_get(json, "size"), &info->size);
}

static bool is_possible_path(const char *text, size_t longest)
{
	return text && *text && strlen(text) <= longest && !strstr(text, TEXT_NUL);
}

static bool is_possible_name(const char *name)
{
	if (!is_possible_path(name, NAME_MAX) || strchr(name, '/'))
		return false;
	return strcmp(name, ".") != 0 && strcmp(name, "..") != 0;
}

/* The entries lie in the same allocation, straight after the list. */
static size_t list_size(size_t capacity)
{
	return sizeof(struct file_list) + capacity * sizeof(struct file_entry);
}

static struct file_list *list_new(size_t capacity)
{
	size_t size = list_size(capacity);
	struct file_list *list = xmalloc(size);

	*list = (struct file_list){ .refs = 1, .memory = size, .entries = (void *)(list + 1) };
	return list;
}

/* Returns a copy of @text, whose memory counts as the list's. */
static char *copy_for(struct file_list *list, const char *text)
{
	list->memory += strlen(text) + MALLOC_OVERHEAD;
	return xstrdup(text);
}

/* Fails if @json does not describe a file. */
static bool add_entry(struct file_list *list, const cJSON *json, const char *name)
{
	const char *target = json_get_string(json, "symlinkTarget");
	struct file_entry entry = { 0 };

	if (!parse_info(json, &entry.info))
		return false;
	entry.name = copy_for(list, name);
	if (is_possible_path(target, PATH_MAX - 1))
		entry.target = copy_for(list, target);
	list->entries[list->count++] = entry;
	return true;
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
		bool is_repeat = kept > 0 && compare_entries(&entries[kept - 1], &entries[i]) == 0;

		if (is_repeat)
			entry_free(&entries[i]);
		else
			entries[kept++] = entries[i];
	}
	list->count = kept;
}

/* Returns 0 and a tree that the caller deletes, ENOMEM, or EIO if the text is too large or is not
 * JSON. */
static int parse(const char *data, size_t size, cJSON **json)
{
	struct fault fault;

	if (size > LARGEST_PARSE)
		return EIO;
	*json = json_parse(data, size, &fault);
	if (*json)
		return 0;
	return fault.code == ENOMEM ? ENOMEM : EIO;
}

/* A large listing as one JSON tree would take hundreds of megabytes. So its text is first split
 * into pieces, and each of them is parsed alone. */
struct pieces {
	VECTOR(struct span) entries;
	struct buffer outline; /* the rest of the text, with "{}" in place of each entry */
	const char *outlined;  /* where in the text the outline has got to */
};

/* Returns the offset of the quote that ends the string at @start, or the size of @text. */
static size_t find_closing_quote(const struct buffer *text, size_t start)
{
	for (size_t at = start + 1; at < text->size; at++) {
		if (text->data[at] == '"')
			return at;
		if (text->data[at] == '\\')
			at++;
	}
	return text->size;
}

/* An outline that is too large to parse will be refused, so no more of it is copied. */
static void extend_outline(struct pieces *pieces, const char *end)
{
	size_t size = (size_t)(end - pieces->outlined);

	if (pieces->outline.size <= LARGEST_PARSE)
		buffer_add(&pieces->outline, pieces->outlined, MIN(size, LARGEST_PARSE + 1));
}

static void cut_out_entry(struct pieces *pieces, const char *start, const char *end)
{
	struct span entry = { .data = start, .size = (size_t)(end - start) };

	VECTOR_PUSH(&pieces->entries, entry);
	extend_outline(pieces, start);
	buffer_add_string(&pieces->outline, "{}");
	pieces->outlined = end;
}

/* This only counts brackets. Text that is not JSON fails later, when its pieces are parsed. */
static int split(const struct buffer *text, struct pieces *pieces)
{
	size_t entry_start = 0;
	long depth = 0;

	pieces->outlined = text->data;
	for (size_t at = 0; at < text->size; at++) {
		char byte = text->data[at];

		if (byte == '"') {
			at = find_closing_quote(text, at);
		} else if (byte == '{' || byte == '[') {
			depth++;
			if (depth == ENTRY_DEPTH)
				entry_start = at;
		} else if (byte == '}' || byte == ']') {
			if (depth == ENTRY_DEPTH)
				cut_out_entry(pieces, text->data + entry_start,
					      text->data + at + 1);
			depth--;
		}
		if (pieces->entries.count > MOST_ENTRIES)
			return EFBIG;
	}
	extend_outline(pieces, text->data + text->size);
	return 0;
}

/* Whether @outline is that of a listing, and all @count pieces were cut out of its entries. */
static bool is_listing(const cJSON *outline, size_t count)
{
	const cJSON *entries = json_get(outline, "entries");
	const cJSON *entry;

	if (!cJSON_IsObject(outline))
		return false;
	/* An empty directory is "{}". No other object without entries may pass for one. */
	if (outline->child && !cJSON_IsArray(entries))
		return false;
	cJSON_ArrayForEach (entry, entries)
		if (!cJSON_IsObject(entry))
			return false;
	return (size_t)cJSON_GetArraySize(entries) == count;
}

static int check_outline(const struct pieces *pieces)
{
	cJSON *outline;
	int error = parse(pieces->outline.data, pieces->outline.size, &outline);

	if (error)
		return error;
	bool valid = is_listing(outline, pieces->entries.count);

	cJSON_Delete(outline);
	return valid ? 0 : EIO;
}

/* A @piece that does not describe a file is an error. One with an impossible name is left out. */
static int add_piece(struct file_list *list, struct span piece)
{
	cJSON *json;
	int error = parse(piece.data, piece.size, &json);

	if (error)
		return error;
	const char *name = json_get_string(json, "name");
	bool valid = cJSON_IsObject(json);

	if (valid && is_possible_name(name))
		valid = add_entry(list, json, name);
	cJSON_Delete(json);
	return valid ? 0 : EIO;
}

static int parse_entries(const struct pieces *pieces, struct file_list **result)
{
	if (!memory_claim(list_size(pieces->entries.count)))
		return ENOMEM;
	struct file_list *list = list_new(pieces->entries.count);

	for (size_t i = 0; i < pieces->entries.count; i++) {
		int error = add_piece(list, pieces->entries.items[i]);

		if (error) {
			file_list_unref(list);
			return error;
		}
	}
	sort_without_repeats(list);
	*result = list;
	return 0;
}

int file_list_of_directory(const struct buffer *text, struct file_list **list)
{
	struct pieces pieces = { 0 };
	int error = split(text, &pieces);

	*list = NULL;
	if (!error)
		error = check_outline(&pieces);
	if (!error)
		error = parse_entries(&pieces, list);
	free(pieces.entries.items);
	buffer_free(&pieces.outline);
	return error;
}

int file_list_of_stat(const struct buffer *text, struct file_list **list)
{
	cJSON *body;
	int error = parse(text->data, text->size, &body);

	*list = NULL;
	if (error)
		return error;
	struct file_list *single = list_new(1);

	if (add_entry(single, json_get(body, "entry"), ""))
		*list = single;
	else
		file_list_unref(single);
	cJSON_Delete(body);
	return *list ? 0 : EIO;
}

struct file_list *file_list_ref(struct file_list *list)
{
	list->refs++;
	return list;
}

void file_list_unref(struct file_list *list)
{
	if (!list)
		return;
	assert(list->refs > 0);
	list->refs--;
	if (list->refs > 0)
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
