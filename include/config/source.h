/* Reads the bytes of a key file. That may be a named pipe, whose writer is a password manager that
 * takes its time or never comes. So a wait has a limit, and one that would hold up the mount is
 * left to a thread of its own. A failure's message completes "the file ...". */
#pragma once
#include <stdbool.h>

#include "base/buffer.h"
#include "base/clock.h"
#include "base/fault.h"

/* Whether @path leads to a FIFO in a directory. The pipe of a shell's <(command) is not one. */
bool source_is_named_pipe(const char *path);

/* Appends the whole file to @data, or fails once nothing has arrived for @timeout. */
bool source_read(const char *path, nanos timeout, struct buffer *data, struct fault *fault);

/* A source_read() in the background. Its thread shares nothing with the rest of the daemon. */
struct source_job;

/* Returns a job that the caller owns, or NULL if no thread can be started. */
struct source_job *source_job_start(const char *path, nanos timeout, struct fault *fault);
/* Returns false while @job is running. Otherwise frees it, and hands over its bytes in the empty
 * @data, or its failure in @fault, whose code is 0 if there was none. */
bool source_job_finish(struct source_job *job, struct buffer *data, struct fault *fault);
/* Gives @job up, without waiting, because the process is about to exit. NULL is fine. */
void source_job_abandon(struct source_job *job);
