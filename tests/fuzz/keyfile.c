/* A key file gives a secret that is safe in a header, or advice; the same in any encoding. Whatever
 * it holds, a comment in it changes nothing. */
#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"
#include "base/text.h"
#include "config/keyfile.h"
#include "fuzz.h"

static const struct encoding {
	const char *mark;
	bool zero_before, zero_after, crlf;
} encodings[] = {
	{ "\xEF\xBB\xBF", .crlf = true },
	{ "\xFF\xFE", .zero_after = true, .crlf = true },
	{ "\xFE\xFF", .zero_before = true },
};

/* "" if there is none. The caller frees it. */
static char *secret_in(enum keyfile_kind kind, const char *data, size_t size)
{
	struct keyfile file = { 0 };
	struct fault fault = { 0 };
	bool found = keyfile_parse(&file, kind, data, size, &fault);

	REQUIRE(found ? text_consists_of(file.secret, TEXT_ALPHANUMERIC "-._~+/=")
		      : is_explained(&fault));
	char *secret = xstrdup(found ? file.secret : "");

	keyfile_free(&file);
	return secret;
}

static void require_secret(enum keyfile_kind kind, struct buffer *file, const char *expected)
{
	char *secret = secret_in(kind, file->data, file->size);

	REQUIRE(strcmp(secret, expected) == 0);
	free(secret);
	buffer_free(file);
}

static void add_encoded(struct buffer *out, const struct encoding *encoding, char byte)
{
	buffer_add(out, "", encoding->zero_before);
	buffer_add_char(out, byte);
	buffer_add(out, "", encoding->zero_after);
}

static bool is_plain_ascii(const char *data, size_t size)
{
	for (size_t i = 0; i < size; i++)
		if ((data[i] < ' ' || data[i] > '~') && data[i] != '\t' && data[i] != '\n')
			return false;
	return true;
}

static void check(enum keyfile_kind kind, const char *data, size_t size)
{
	char *secret = secret_in(kind, data, size);
	struct buffer file = { 0 };

	for (size_t i = 0; i < COUNT_OF(encodings) && is_plain_ascii(data, size); i++) {
		buffer_add_string(&file, encodings[i].mark);
		for (size_t at = 0; at < size; at++) {
			if (data[at] == '\n' && encodings[i].crlf)
				add_encoded(&file, &encodings[i], '\r');
			add_encoded(&file, &encodings[i], data[at]);
		}
		require_secret(kind, &file, secret);
	}
	/* JSON has no comments. */
	if (is_plain_ascii(data, size) && !memchr(data, '{', size)) {
		buffer_add_string(&file, "# E2B_DOMAIN=\"Schl\xFCssel <<END\n");
		buffer_add(&file, data, size);
		require_secret(kind, &file, secret);
	}
	buffer_format(&file, "A=1\nexport E2B_API_KEY='%s' # ours\n", secret);
	require_secret(KEYFILE_KEY, &file, secret);
	free(secret);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	check(KEYFILE_KEY, (const char *)data, size);
	check(KEYFILE_TOKEN, (const char *)data, size);
	return 0;
}
