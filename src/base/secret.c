#include "base/secret.h"

#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"
#include "base/text.h"

#define SHORTEST_SECRET 16

static const struct format {
	const char *prefix, *alphabet;
} formats[] = {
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

	for (const struct format *format = formats; format < formats + COUNT_OF(formats);
	     format++) {
		for (char *at = text; (at = strstr(at, format->prefix));) {
			at += strlen(format->prefix);
			size_t length = strspn(at, format->alphabet);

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
