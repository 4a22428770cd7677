#include "base/secret.h"

#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"
#include "base/text.h"

#define SHORTEST_SECRET 16

static const struct format {
	const char *prefix, *alphabet;
} formats[] = {
	{ .prefix = "e2b_", .alphabet = TEXT_ALPHANUMERIC },
	{ .prefix = "eyJ", .alphabet = TEXT_ALPHANUMERIC "-_." }, /* a JWT */
};

void secret_mask(char *data, size_t size, const char *secret)
{
	size_t length = strlen(secret);

	if (length < SHORTEST_SECRET)
		return;
	const char *end = data + size;
	char *found = memmem(data, size, secret, length);

	while (found) {
		char *rest = found + length;

		memset(found, '*', length);
		found = memmem(rest, (size_t)(end - rest), secret, length);
	}
}

/* Masks what has @format in @text, apart from its prefix, and tells whether there was any. */
static bool mask_format(char *text, const struct format *format)
{
	char *found = strstr(text, format->prefix);
	bool masked = false;

	while (found) {
		char *rest = found + strlen(format->prefix);
		size_t length = strspn(rest, format->alphabet);

		if (length >= SHORTEST_SECRET) {
			memset(rest, '*', length);
			masked = true;
		}
		found = strstr(rest, format->prefix);
	}
	return masked;
}

bool secret_mask_lookalikes(char *text)
{
	bool masked = false;

	for (size_t i = 0; i < COUNT_OF(formats); i++)
		if (mask_format(text, &formats[i]))
			masked = true;
	return masked;
}

void secret_free(char *secret)
{
	if (secret)
		explicit_bzero(secret, strlen(secret));
	free(secret);
}
