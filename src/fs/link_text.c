#include "fs/link_text.h"

#include <assert.h>
#include <stdio.h>
#include <string.h>

#include "base/buffer.h"
#include "base/text.h"

/* The paths in this file are absolute, and "" is the root. */

/* Moves @path to its parent. As in the sandbox, the root's parent is the root. */
static void go_up(struct buffer *path)
{
	const char *slash = strrchr(path->data, '/');

	if (slash)
		buffer_cut(path, (size_t)(slash - path->data));
}

static void follow_name(struct buffer *path, const char *name)
{
	if (strcmp(name, "") == 0 || strcmp(name, ".") == 0)
		return;
	if (strcmp(name, "..") == 0)
		go_up(path);
	else
		buffer_format(path, "/%s", name);
}

/* Moves @path along @names, which are separated by slashes. Fails if one of them is too long. */
static bool follow_names(struct buffer *path, const char *names)
{
	while (*names) {
		size_t length = strcspn(names, "/");
		char name[NAME_MAX + 1];

		if (length > NAME_MAX)
			return false;
		memcpy(name, names, length);
		name[length] = '\0';
		follow_name(path, name);
		names += length;
		names += strspn(names, "/");
	}
	return true;
}

static void add_directory_of(struct buffer *directory, const char *path)
{
	buffer_add_string(directory, path);
	go_up(directory);
}

/* Finds where the link at @path leads. Fails if the link is broken or loops, which envd shows by
 * giving the link's own path as its target. */
static bool resolve(const char *path, const char *target, struct buffer *destination)
{
	if (!target)
		return false;
	if (*target == '/')
		buffer_add_string(destination, "");
	else
		add_directory_of(destination, path);
	return follow_names(destination, target) && strcmp(destination->data, path) != 0;
}

/* Writes the shortest way from the link at @path to @destination, so that a copy of a subdirectory
 * keeps the links within it. Fails if that does not fit. */
static bool write_way(const char *path, const char *destination, char text[static PATH_MAX])
{
	struct buffer ancestor = { 0 };
	struct buffer way = { 0 }; /* has a slash before each name */

	add_directory_of(&ancestor, path);
	while (!text_path_is_within(destination, ancestor.data)) {
		go_up(&ancestor);
		buffer_add_string(&way, "/..");
	}
	buffer_add_string(&way, destination + ancestor.size);
	int length = snprintf(text, PATH_MAX, "%s", way.size ? way.data + 1 : ".");

	buffer_free(&ancestor);
	buffer_free(&way);
	return length < PATH_MAX;
}

void file_link_text(const char *path, const char *target, char text[static PATH_MAX])
{
	struct buffer destination = { 0 };

	assert(*path == '/');
	if (!resolve(path, target, &destination) || !write_way(path, destination.data, text))
		snprintf(text, PATH_MAX, "%s", BROKEN_LINK_TEXT);
	buffer_free(&destination);
}
