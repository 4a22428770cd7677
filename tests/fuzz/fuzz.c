#include "fuzz.h"

#include <locale.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <wchar.h>

#include "base/json_print.h"
#include "base/text.h"

void broken(const char *property, const char *file, int line)
{
	fprintf(stderr, "%s:%d: does not hold: %s\n", file, line, property);
	abort();
}

__attribute__((constructor)) static void use_utf8(void)
{
	REQUIRE(setlocale(LC_CTYPE, "C.UTF-8"));
}

/* The length of the character that starts @data; 0 if none does. */
static size_t decode(const char *data, size_t size, wchar_t *code)
{
	size_t length = mbrtowc(code, data, size, &(mbstate_t){ 0 });

	if (length > 4 || *code > 0x10FFFF)
		return 0;
	return length ? length : 1;
}

bool is_printable(const char *text, const char *allowed)
{
	for (const char *end = text + strlen(text); text < end;) {
		wchar_t code = 0;
		size_t length = decode(text, (size_t)(end - text), &code);
		bool control = code < 0x20 || (code >= 0x7F && code < 0xA0);

		if (!length || (control && !strchr(allowed, *text)))
			return false;
		text += length;
	}
	return true;
}

char *as_text(const uint8_t *data, size_t size)
{
	struct buffer text = { 0 };

	for (const char *at = (const char *)data, *end = at + size; at < end;) {
		wchar_t code = 0;
		size_t length = decode(at, (size_t)(end - at), &code);

		if (length && code)
			buffer_add(&text, at, length);
		else
			buffer_add_string(&text, length ? TEXT_NUL : "?");
		at += length ? length : 1;
	}
	return buffer_take(&text);
}

bool is_explained(const struct fault *fault)
{
	return fault->code > 0 && is_printable(fault->message, "") && strstr(fault->message, "; ");
}

char *compact(const cJSON *value)
{
	struct buffer text = { 0 };

	json_print_compact(&text, value);
	return buffer_take(&text);
}

size_t count_of_byte(const char *text, size_t size, char byte)
{
	size_t count = 0;

	for (size_t i = 0; i < size; i++)
		count += text[i] == byte;
	return count;
}
