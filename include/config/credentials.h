/* Holds the key or token in use and remembers its source, so that messages can name the source and
 * a rotated key can be read without mounting again. */
#pragma once
#include <stdbool.h>

#include "base/clock.h"
#include "base/fault.h"
#include "config/keyfile.h"

enum credentials_kind {
	CREDENTIALS_VARIABLE,
	CREDENTIALS_KEY_FILE,
	CREDENTIALS_LOGIN,
	CREDENTIALS_TOKEN,
};

/* All zeroes means that there is no key. It owns its strings. */
struct credentials {
	enum credentials_kind kind;
	const char *secret; /* lent by .saved, until the next credentials_reload() */
	char *source;	    /* for people: "E2B_API_KEY", "key_file /etc/e2b.env" */
	char *path;	    /* NULL for a variable */
	struct keyfile saved;
	nanos timeout;		/* for the writer of a named pipe */
	struct source_job *job; /* reads a named pipe again; or NULL */
};

/* Reads the file at the absolute @path, or E2B_API_KEY if that is NULL. It waits up to @timeout for
 * the writer of a named pipe. The caller frees @credentials whatever the result. */
bool credentials_load(struct credentials *credentials, enum credentials_kind kind, const char *path,
		      nanos timeout, struct fault *fault);
/* Reads the file again, without blocking, and tells whether that gave a new secret. If the file is
 * unusable the old secret stays, and @fault says why. A named pipe is read in the background, so a
 * later call gets the result. */
bool credentials_reload(struct credentials *credentials, struct fault *fault);
void credentials_free(struct credentials *credentials);
