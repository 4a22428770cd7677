/* envd tells neither an inode number nor an ETag. So when a file's size or mtime changes, only its
 * bytes can tell whether it is still the same file. Each open file keeps two samples for that: its
 * first bytes, and those that were read last. */
#pragma once
#include "fs/query.h"

#define SAMPLE_SIZE 4096

/* Some bytes of a file, by which to know it again. */
struct sample {
	uint64_t offset;
	size_t size;
	char bytes[SAMPLE_SIZE];
};

/* All zeroes is a pair of empty samples. */
struct samples {
	struct sample first, last;
};

/* What samples_compare() has found at a path. */
struct comparison {
	bool matches; /* the file there has both samples */
	/* The reply that has the place of the last sample. It is on loan until the next turn of the
	 * loop, and has no content if the file is missing. */
	const struct query *reply;
};

/* Returns the offset just past the sample. */
uint64_t sample_end(const struct sample *sample);

/* Takes the first sample from @result, if that has the beginning of the file. */
void samples_take_first(struct samples *samples, const struct envd_result *result);
/* Makes the last sample end with @bytes, which were read at @offset. */
void samples_note_read(struct samples *samples, uint64_t offset, struct span bytes);
/* Fetches the samples' places in the file at @path, with requests that are made at @after or later.
 * The reply for the last sample also brings the next @read_ahead bytes. Returns 0, PENDING or an
 * errno. */
int samples_compare(const struct samples *samples, struct remote *remote, const char *path,
		    uint64_t read_ahead, nanos after, struct demand *demand,
		    struct comparison *comparison);
