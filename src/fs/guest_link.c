#include "fs/guest_link.h"

#include <stdbool.h>
#include <stdio.h>
#include <string.h>

#include "base/buffer.h"

/* Walks @names from @place, which is "" or "/a/b". As in the sandbox, the root's parent is the
 * root. False if a name is too long. */
static bool walk(struct buffer *place, const char *names)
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

void guest_link_rewrite(const char *path, const char *target, char text[static PATH_MAX])
{
	const char *name = strrchr(path, '/') + 1;
	size_t directory_length = (size_t)(name - 1 - path);
	struct buffer place = { 0 }, relative = { 0 };

	buffer_add(&place, path, target && *target != '/' ? directory_length : 0);
	if (target && walk(&place, target))
		print_relative(&relative, path, directory_length, place.data);
	snprintf(text, PATH_MAX, "%s",
		 relative.size && relative.size <= PATH_MAX ? relative.data + 1 : name);
	buffer_free(&place);
	buffer_free(&relative);
}
