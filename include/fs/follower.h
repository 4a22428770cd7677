/* A follower is a reader that waits at the end of its file for more, as tail -f does. It is the one
 * reader that may go from one version to another, and it must lose no line on the way. This is how
 * the rotation of app.log to app.log.1 reaches it:
 *
 * 1. tail polls its descriptor with fstat(). After ttl, recheck_version() finds that app.log no
 *    longer has the open version. What app.log has now is called the successor.
 * 2. The version is SEARCHING while fs/rotation.h looks for its new name. The fstat() waits.
 * 3. The version is ROTATED, and is read from app.log.1. To tail its file has simply grown, so it
 *    reads the rest.
 * 4. At its next fstat(), follower_before_stat() ends that state. Only now does tail see a change:
 *    - If the successor is shorter, the version is SHORTENED. fstat() shows the smaller size, so
 *      tail reads at offset 0, and follower_start_again() opens the successor in the same
 *      descriptor. This works for both -f and -F.
 *    - Otherwise the version is REPLACED, and fstat() shows no more changes. tail -F then opens the
 *      name again, finds the new inode number that fs/descriptor.h has given it, and switches.
 *
 * Step 4 is put off while there is no successor, or the program may still be writing to app.log.1.
 * If the search finds nothing, the version goes straight to one of the states of step 4, and the
 * rest is lost. That happens if the log was empty, or if no file or several have its samples.
 *
 * The remote must have been entered before each call that has a demand. All such calls return 0,
 * PENDING or an errno. */
#pragma once
#include "fs/recheck.h"

/* Records where a successful read of @size bytes at @offset has left the reader. */
void follower_note_read(struct version *version, uint64_t offset, size_t size, bool for_page_cache);
/* Whether the version is ROTATED, and the follower has yet to read it to its end. */
bool follower_has_unread_rest(const struct version *version);

/* Call these on a refreshed version, before the process is answered by fstat(), or gets the end of
 * the file from read(). They end the state ROTATED once the follower has had all of the rest. */
int follower_before_stat(struct version *version, struct demand *demand);
int follower_before_end_of_file(struct version *version, struct demand *demand);

/* Renews the .successor of a SHORTENED version. If there is none, the version becomes REPLACED. */
int follower_watch_successor(struct version *version, struct demand *demand);
/* Opens the successor in the place of a SHORTENED version. After PENDING the state may be OPENING,
 * and this must be called again. */
int follower_start_again(struct version *version, struct demand *demand);
