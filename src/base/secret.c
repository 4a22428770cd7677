#include "base/secret.h"

#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"
#include "base/text.h"

#define SHORTEST_SECRET 16

static const struct shape {
	const char *prefix, *alphabet;
} shapes[] = {
	{ "e2b_", TEXT_ALPHANUMERIC },
	{ "eyJ", TEXT_ALPHANUMERIC "-_." },
};

void secret_mask(char *data, size_t size, const char *secret)
{
	size_t length = strlen(secret);

	if (length < SHORTEST_SECRET)
		return;
	for (char *at = data; (at = memmem(at, size - (size_t)(at - data), secret, length));
	     at += length)
		memset(at, '*', length);
}

bool secret_mask_lookalikes(char *text)
{
	bool found = false;

	for (const struct shape *shape = shapes; shape < shapes + COUNT_OF(shapes); shape++) {
		for (char *at = text; (at = strstr(at, shape->prefix));) {
			at += strlen(shape->prefix);
			size_t length = strspn(at, shape->alphabet);

			if (length >= SHORTEST_SECRET) {
				memset(at, '*', length);
				found = true;
			}
		}
	}
	return found;
}

void secret_free(char *secret)
{
	if (secret)
		explicit_bzero(secret, strlen(secret));
	free(secret);
}
