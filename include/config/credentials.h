/* Holds the key or token in use and remembers its source, so that messages can name the source and
 * a rotated key can be read without mounting again. */
#pragma once
#include <stdbool.h>

#include "base/fault.h"
#include "config/keyfile.h"

enum credentials_kind {
	CREDENTIALS_VARIABLE,
	CREDENTIALS_KEY_FILE,
	CREDENTIALS_LOGIN,
	CREDENTIALS_TOKEN,
};

/* All zeroes means none. Owns its strings. */
struct credentials {
	enum credentials_kind kind;
	const char *secret; /* lent by .saved, until the next credentials_reload() */
	char *source;	    /* for people: "E2B_API_KEY", "key_file /etc/e2b.env" */
	char *path;	    /* NULL for a variable */
	struct keyfile saved;
};

/* Reads the file at the absolute @path, or E2B_API_KEY if that is NULL. The file may be a pipe,
 * which is then never read again. The caller frees @credentials whatever the result. */
bool credentials_load(struct credentials *credentials, enum credentials_kind kind, const char *path,
		      struct fault *fault);
/* Reads the file again, without blocking, and tells whether that gave a new secret. If the file is
 * unusable the old secret stays, and @fault says why. */
bool credentials_reload(struct credentials *credentials, struct fault *fault);
void credentials_free(struct credentials *credentials);
