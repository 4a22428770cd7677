/* All that depends on the version of libfuse. We need two capabilities of the kernel that libfuse
 * can ask for only from 3.17 on:
 *
 * - Parallel lookups. Without them, one lookup that waits for the network blocks all others in its
 *   directory, and those cannot even be killed.
 * - mmap() of a file that bypasses the page cache, which came with Linux 6.6.
 *
 * With 3.13 to 3.16 we add them to libfuse's reply on its way to the kernel. Older versions offer
 * no way to do that, so the mount goes without. */
#pragma once
#include <fuse_lowlevel.h>
#include <stdbool.h>

/* Call it once @fuse is mounted, and before its first request is read. */
void compat_attach(struct fuse_session *fuse);
/* Asks for those of the capabilities that the kernel has, while INIT is being answered. Returns
 * whether mmap() will work on a file that bypasses the page cache. */
bool compat_ask_for_capabilities(struct fuse_conn_info *connection);
/* Call it with each request, before libfuse processes that. */
void compat_screen_request(struct fuse_buf *request);
