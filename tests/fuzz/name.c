/* Any text gives a valid, printable name, from which it can be told apart from any other text. */
#include <limits.h>
#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"
#include "base/text.h"
#include "fuzz.h"

static char *unescape(const char *name, size_t size)
{
	struct buffer text = { 0 };

	for (size_t i = 0; i < size; i++) {
		if (name[i] != '%') {
			buffer_add_char(&text, name[i]);
			continue;
		}
		REQUIRE(i + 2 < size && strspn(name + i + 1, "0123456789ABCDEF") >= 2);
		char byte = (char)strtol((char[]){ name[i + 1], name[i + 2], '\0' }, NULL, 16);

		buffer_add_string(&text, byte ? (char[]){ byte, '\0' } : TEXT_NUL);
		i += 2;
	}
	return buffer_take(&text);
}

static void check_cut_name(const char *name, const char *mark, const char *text)
{
	char *start = unescape(name, (size_t)(mark - name));
	struct buffer other = { 0 };

	REQUIRE(strlen(mark + 2) == 16 && text_consists_of(mark + 2, "0123456789abcdef"));
	REQUIRE(text_starts_with(text, start) && strlen(name) > NAME_MAX - strlen("%C2%80"));

	/* A text that differs only past the cut. */
	char *longer = xformat("%s.", text);

	text_add_name(&other, longer);
	REQUIRE(strcmp(other.data, name) != 0);
	buffer_free(&other);
	free(longer);
	free(start);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	char *text = as_text(data, size);
	struct buffer path = { 0 };

	buffer_add_string(&path, "parent/");
	text_add_name(&path, text);
	const char *name = path.data + strlen("parent/"), *mark = strstr(name, "%~");

	REQUIRE(text_starts_with(path.data, "parent/") && strlen(path.data) == path.size);
	REQUIRE(*name && strlen(name) <= NAME_MAX && !strchr(name, '/') && is_printable(name, ""));
	REQUIRE(strcmp(name, ".") != 0 && strcmp(name, "..") != 0);
	if (mark) {
		check_cut_name(name, mark, text);
	} else {
		char *again = unescape(name, strcmp(name, "%") == 0 ? 0 : strlen(name));

		REQUIRE(strcmp(again, text) == 0);
		free(again);
	}
	buffer_free(&path);
	free(text);
	return 0;
}
