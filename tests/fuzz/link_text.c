/* Whatever a sandbox gives as a link's target, the rewritten one stays below the sandbox's root.
 * The input is the link's directory, a newline, and the target. */
#include "fs/link_text.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "base/alloc.h"
#include "base/buffer.h"
#include "fuzz.h"

#define LINK_NAME "link"

struct place {
	const char *names[PATH_MAX];
	size_t depth;
	bool escaped, turned_back, too_long;
};

/* Follows @path, which it cuts up, as the kernel would if no name in it were a link. */
static void follow(struct place *place, char *path)
{
	bool descended = false;

	for (char *name; (name = strsep(&path, "/")) && place->depth < COUNT_OF(place->names);) {
		place->too_long |= strlen(name) > NAME_MAX;
		if (strcmp(name, "..") == 0) {
			place->escaped |= !place->depth;
			place->turned_back |= descended;
			place->depth -= place->depth > 0;
		} else if (*name && strcmp(name, ".") != 0) {
			place->names[place->depth++] = name;
			descended = true;
		}
	}
}

static bool is_same_place(const struct place *left, const struct place *right)
{
	for (size_t i = 0; i < left->depth && i < right->depth; i++)
		if (strcmp(left->names[i], right->names[i]) != 0)
			return false;
	return left->depth == right->depth;
}

static void check(const struct place *directory, const char *path, char *target)
{
	struct place meant, reached;
	char text[PATH_MAX];

	file_link_text(path, target, text);
	bool is_broken = strcmp(text, BROKEN_LINK_TEXT) == 0;

	REQUIRE(*text && *text != '/' && !strstr(text, "//"));
	meant = reached = *directory;
	meant.depth = *target == '/' ? 0 : meant.depth;
	follow(&meant, target);
	follow(&reached, text);
	/* After a name, which may itself be a link, ".." could lead anywhere. */
	REQUIRE(!reached.escaped && !reached.turned_back && !reached.too_long);
	REQUIRE(is_broken || is_same_place(&meant, &reached));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct place directory = { 0 };
	char *input = xstrndup((const char *)data, MIN(size, PATH_MAX)), *target = input;
	struct buffer path = { 0 };

	follow(&directory, strsep(&target, "\n"));
	directory.escaped = directory.turned_back = false;
	for (size_t i = 0; i < directory.depth; i++)
		buffer_format(&path, "/%s", directory.names[i]);
	buffer_add_string(&path, "/" LINK_NAME);
	if (target && !directory.too_long && path.size < PATH_MAX)
		check(&directory, path.data, target);
	buffer_free(&path);
	free(input);
	return 0;
}
