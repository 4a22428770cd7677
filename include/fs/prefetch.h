/* Fetches what a reader will probably need next. cp, rsync, rg and git do not read in the order of
 * a listing, so the guesses go by directory:
 *
 * - After a second name is looked up in a directory, it is listed.
 * - After two directories below a listed one are listed, so are the others below it.
 * - After a second file is opened in a directory, its other small files are fetched. After a few
 *   more, so are those of the directories around it that the reader has listed its way through.
 * - A tool that looks into a directory above its own has those between listed.
 * - What is asked of neighbouring sandboxes in turn is fetched from the next ones.
 *
 * A visit is the listing of a directory or the opening of a small file. A directory is covered once
 * the reader seems to go through all of it. Each guess leaves a line in the sandbox's log, so their
 * number is tied to the visits. There is no recursive ListDir: envd can neither page nor cancel
 * one, and fails it all for one bad name. */
#pragma once
#include "fs/query.h"

/* Call these three each time that a reader's call is tried, after the remote has been entered and
 * before the query is demanded. The first may answer PENDING, to wait for a listing. */
int prefetch_note_lookup(struct remote *remote, const char *path, struct demand *demand);
void prefetch_note_list(struct remote *remote, const char *path, const struct demand *demand);
void prefetch_note_open(struct remote *remote, const char *path, const struct file_info *info,
			const struct demand *demand);
/* Call it each time that @op is tried, even if the remote cannot be entered. In @question,
 * ENVD_READ_RANGE stands for a file's first bytes. */
void prefetch_note_sandbox(const struct op *op, struct remote *remote, struct envd_query question);
/* Sends the guesses for which there is room. */
void prefetch_run(struct remotes *remotes, nanos now);
