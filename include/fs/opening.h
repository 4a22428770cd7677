/* Opening a file decides which version is open. The lookup has brought an entry, but the file can
 * change before its first bytes are fetched. The bytes then decide, because they are what the
 * reader will get, and a new entry is fetched to describe them. */
#pragma once
#include "fs/query.h"

/* What an entry said of a file, and when the request for it began and ended. */
struct dated_info {
	struct file_info info;
	nanos asked, fetched;
};

/* The owner sets .entry. The rest starts as zeroes, and is ended with opening_end(). */
struct opening {
	struct dated_info entry;  /* after a success, it describes .bytes */
	struct envd_result bytes; /* the first ones; there is no content if the file is empty */
	nanos bytes_asked, bytes_fetched;

	/* The rest is the module's own. */
	nanos mismatch_found; /* when bytes came that do not fit .entry, or 0 */
	unsigned mismatches;
};

struct dated_info dated_info_of(const struct found *found);

/* Works towards first bytes and an entry that belong together. Returns 0, PENDING or an errno. */
int opening_run(struct opening *opening, struct remote *remote, const char *path,
		struct demand *demand);
void opening_end(struct opening *opening);

/* Blames the sandbox for bytes that are of a file with another size than its entry has. Returns
 * EIO. */
int fail_on_wrong_size(struct remote *remote);
