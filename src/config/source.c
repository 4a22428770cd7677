#include "config/source.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/alloc.h"
#include "config/keyfile.h"

struct source_job {
	pthread_t thread;
	nanos timeout;
	/* These two belong to the thread until it has been joined. */
	struct buffer data;
	struct fault fault;
	char path[];
};

bool source_is_named_pipe(const char *path)
{
	char resolved[PATH_MAX];
	struct stat status;

	/* /dev/fd/63 links to "pipe:[NUMBER]", which does not resolve. */
	if (!realpath(path, resolved) || stat(resolved, &status) != 0)
		return false;
	return S_ISFIFO(status.st_mode);
}

static bool cannot_read(struct fault *fault)
{
	return fail(fault, errno, "cannot be read: %m; check the path and its permissions");
}

/* A named pipe reads as empty until its writer has come, but poll() waits for that writer. */
static bool wait_for_bytes(int fd, nanos timeout, struct fault *fault)
{
	struct pollfd wanted = { .fd = fd, .events = POLLIN };
	int milliseconds = timeout / MILLISECOND < INT_MAX ? (int)(timeout / MILLISECOND) : -1;
	int ready = poll(&wanted, 1, milliseconds);

	if (ready < 0)
		return cannot_read(fault);
	if (ready == 0)
		return fail(fault, ETIMEDOUT,
			    "is a pipe, and no key was written to it and closed within %g s; start "
			    "or unlock the program that writes it, or raise timeout",
			    clock_seconds(timeout));
	return true;
}

static bool read_to_end(int fd, nanos timeout, struct buffer *data, struct fault *fault)
{
	char chunk[4096];

	if (!wait_for_bytes(fd, timeout, fault))
		return false;
	while (data->size <= KEYFILE_MAX_SIZE) {
		ssize_t size = read(fd, chunk, sizeof(chunk));

		if (size == 0)
			return true;
		if (size > 0)
			buffer_add(data, chunk, (size_t)size);
		else if (errno != EAGAIN)
			return cannot_read(fault);
		else if (!wait_for_bytes(fd, timeout, fault))
			return false;
	}
	return fail(fault, EFBIG,
		    "is past the size limit of %zu MiB; name the file that holds the key",
		    KEYFILE_MAX_SIZE >> 20);
}

bool source_read(const char *path, nanos timeout, struct buffer *data, struct fault *fault)
{
	/* Without O_NONBLOCK, opening a named pipe that has no writer would wait for ever. */
	int fd = open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY | O_NONBLOCK);

	buffer_add_string(data, "");
	if (fd < 0)
		return cannot_read(fault);
	bool ok = read_to_end(fd, timeout, data, fault);

	close(fd);
	return ok;
}

static void *run_job(void *argument)
{
	struct source_job *job = argument;

	source_read(job->path, job->timeout, &job->data, &job->fault);
	return NULL;
}

struct source_job *source_job_start(const char *path, nanos timeout, struct fault *fault)
{
	size_t path_size = strlen(path) + 1;
	struct source_job *job = xzalloc(sizeof(*job) + path_size);
	sigset_t all, usual;

	job->timeout = timeout;
	memcpy(job->path, path, path_size);

	/* Signals are for the main thread, so the new one starts with all of them blocked. */
	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &usual);
	int error = pthread_create(&job->thread, NULL, run_job, job);

	pthread_sigmask(SIG_SETMASK, &usual, NULL);
	if (!error)
		return job;
	free(job);
	fault_set(fault, error, "cannot be read again: %s; mount again", strerror(error));
	return NULL;
}

bool source_job_finish(struct source_job *job, struct buffer *data, struct fault *fault)
{
	if (pthread_tryjoin_np(job->thread, NULL) != 0)
		return false;
	*data = job->data;
	*fault = job->fault;
	free(job);
	return true;
}

void source_job_abandon(struct source_job *job)
{
	struct buffer data;
	struct fault fault;

	if (job && source_job_finish(job, &data, &fault))
		buffer_free(&data);
}
