/* Turns envd's JSON about files into entries that are safe to hand to the kernel. A sandbox can
 * answer anything, so nothing here trusts a name, a type or a number. */
#pragma once
#include <cJSON.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/stat.h>

/* An offset in such a file, plus the length of any request, still fits an off_t. */
#define ENVD_LARGEST_FILE ((uint64_t)1 << 62)

struct envd_entry {
	char *name;   /* one that a file can have */
	char *target; /* of a link, as the sandbox gave it; NULL if it gave none that is usable */
	mode_t mode;
	bool bare; /* an old envd has told us neither size, time nor permissions */
	uint64_t size;
	struct timespec modified;
};

/* Immutable, and shared by counting references. */
struct envd_listing {
	unsigned refs;
	size_t count, memory;
	struct envd_entry entries[]; /* sorted by the bytes of their names, which are distinct */
};

/* Each returns a reference that the caller owns, or NULL if @body is not such a reply. The first
 * leaves out entries with impossible names. The second has one entry, with an empty name. */
struct envd_listing *envd_listing_of_directory(const cJSON *body);
struct envd_listing *envd_listing_of_stat(const cJSON *body);
struct envd_listing *envd_listing_ref(struct envd_listing *listing);
/* NULL is fine. */
void envd_listing_unref(struct envd_listing *listing);

/* Lends the entry called @name, or gives NULL. */
const struct envd_entry *envd_listing_find(const struct envd_listing *listing, const char *name);
