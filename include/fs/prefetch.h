/* A tool that reads a tree asks for one thing at a time, and would wait a round trip for each. This
 * module watches the reader's calls in one sandbox, and decides what to fetch ahead of it:
 *
 * - After a second name is looked up in a directory, that directory is listed.
 * - After two directories below a listed one are listed, so are the others below it.
 * - After a second file is opened in a directory, its other small files are fetched. After a few
 *   more, so are those of the directories around it that the reader has listed its way through.
 * - During such a walk, what the reader will need again is renewed before it expires.
 * - A tool that looks into a directory above its own has those between listed.
 *
 * Each guess leaves a line in the sandbox's log, so guesses keep only a little ahead of the reader,
 * and stop within ttl of its last call. There is no recursive ListDir, because envd can neither
 * page nor cancel one, and fails it all for one bad name. */
#pragma once
#include "fs/query.h"

/* Call these three each time that a reader's call is tried, after the remote has been entered and
 * before the query is demanded. The first returns 0, or PENDING to wait for a listing. */
int prefetch_note_lookup(struct remote *remote, const char *path, struct demand *demand);
void prefetch_note_list(struct remote *remote, const char *path, const struct demand *demand);
void prefetch_note_open(struct remote *remote, const char *path, const struct file_info *info,
			const struct demand *demand);
/* Sends the guesses for @remote that are due. */
void prefetch_run(struct remote *remote, nanos now);
