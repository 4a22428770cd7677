#include "fuse/session.h"

#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/log.h"
#include "fuse/compat.h"
#include "fuse/mountpoint.h"
#include "fuse/operations.h"

/* After serving the kernel for this long, we attend to the network. */
#define LONGEST_TURN (2 * MILLISECOND)
/* A program that walks the tree is back within microseconds, which is sooner than we would wake
 * from sleep. So we poll for its next call for this long. */
#define BUSY_POLL (200 * MICROSECOND)

#define MOUNT_ADVICE                                                                               \
	"check that the fuse3 package is installed and that this user may mount here (a "          \
	"container needs CAP_SYS_ADMIN)"

static void keep_first_line(char *text)
{
	text[strcspn(text, "\n")] = '\0';
}

__attribute__((format(printf, 2, 0))) static void on_log(enum fuse_log_level level,
							 const char *format, va_list arguments)
{
	char line[512];

	vsnprintf(line, sizeof(line), format, arguments);
	keep_first_line(line);
	if (level <= FUSE_LOG_WARNING)
		log_error("%s", line);
	else
		log_debug("%s", line);
}

/* Returns the options for libfuse, which the caller frees. */
static char *mount_options(const struct config *config)
{
	bool has_source = config->source && *config->source;
	char *name = xformat("fsname=%s", has_source ? config->source : "e2bfs");
	char *options = xformat("subtype=e2bfs,max_read=%zu", LARGEST_READ);

	fuse_opt_add_opt_escaped(&options, name);
	free(name);
	/* With this the kernel asks for attributes before it opens a file or enters a directory,
	 * and that is where we can make a reader wait safely. */
	fuse_opt_add_opt(&options, "default_permissions");
	fuse_opt_add_opt(&options, config->ctl ? "rw" : "ro");
	if (config->files)
		fuse_opt_add_opt(&options, "noexec,nosuid,nodev");
	if (config->allow_other)
		fuse_opt_add_opt(&options, "allow_other");
	if (config->allow_root)
		fuse_opt_add_opt(&options, "allow_root");
	if (config->debug)
		fuse_opt_add_opt(&options, "debug");
	return options;
}

/* libfuse takes its options only as a command line. */
static struct fuse_session *new_fuse(struct calls *calls)
{
	char program[] = "e2bfs";
	char flag[] = "-o";
	char *options = mount_options(calls->tree->config);
	char *words[] = { program, flag, options, NULL };
	struct fuse_args arguments = FUSE_ARGS_INIT(COUNT_OF(words) - 1, words);
	struct fuse_lowlevel_ops operations = operations_table();
	struct fuse_session *fuse =
		fuse_session_new(&arguments, &operations, sizeof(operations), calls);

	fuse_opt_free_args(&arguments);
	free(options);
	return fuse;
}

static const char *remedy_for(const char *complaint)
{
	if (strstr(complaint, "user_allow_other"))
		return "add the line user_allow_other to /etc/fuse.conf";
	if (strstr(complaint, "Permission denied"))
		return MOUNT_ADVICE ", and AppArmor, which on newer Ubuntu allows only your home, "
				    "/mnt, /media, /tmp and a few more";
	return MOUNT_ADVICE;
}

/* libfuse and fusermount3 complain on stderr. We want their words inside our one message. */
static bool mount_quietly(struct fuse_session *fuse, const char *mountpoint, struct fault *fault)
{
	int real_stderr = fcntl(STDERR_FILENO, F_DUPFD_CLOEXEC, 0);
	int capture = memfd_create("stderr", MFD_CLOEXEC);
	char complaint[300] = "";

	dup2(capture, STDERR_FILENO);
	bool mounted = fuse_session_mount(fuse, mountpoint) == 0;

	dup2(real_stderr, STDERR_FILENO);
	if (pread(capture, complaint, sizeof(complaint) - 1, 0) > 0)
		keep_first_line(complaint);
	close(real_stderr);
	close(capture);
	if (!mounted)
		return fail(fault, EIO, "cannot mount on %s (%s); %s", mountpoint, complaint,
			    remedy_for(complaint));
	return true;
}

static bool mount_under_lock(struct fuse_session *fuse, const char *mountpoint, struct fault *fault)
{
	int lock = mountpoint_lock(mountpoint, fault);

	if (lock < 0)
		return false;
	bool mounted = mount_quietly(fuse, mountpoint, fault);

	close(lock);
	return mounted;
}

static bool has_one_processor(void)
{
	cpu_set_t processors;

	if (sched_getaffinity(0, sizeof(processors), &processors) != 0)
		return false;
	return CPU_COUNT(&processors) == 1;
}

bool session_mount(struct session *session, struct fault *fault)
{
	const struct config *config = session->calls.tree->config;
	struct fuse_session *fuse = new_fuse(&session->calls);

	if (!fuse)
		return fail(fault, EIO, "libfuse refused to start; reinstall the fuse3 package");
	if (!mount_under_lock(fuse, config->mountpoint, fault)) {
		fuse_session_destroy(fuse);
		return false;
	}
	fuse_set_log_func(on_log);
	compat_attach(fuse);
	fcntl(fuse_session_fd(fuse), F_SETFL, O_NONBLOCK);
	session->fuse = fuse;
	/* On one processor, busy polling would only keep the reader from running. */
	session->busy_poll = has_one_processor() ? 0 : BUSY_POLL;
	return true;
}

void session_unmount(struct session *session)
{
	calls_abort(&session->calls);
	fuse_session_unmount(session->fuse);
	fuse_session_destroy(session->fuse);
	free(session->buffer.mem);
}

/* Handles the request in the buffer. Returns until when it is worth polling for the next one. */
static nanos process_request(struct session *session)
{
	session->calls.caller_is_away = false;
	compat_screen_request(&session->buffer);
	fuse_session_process_buf(session->fuse, &session->buffer);
	if (session->calls.caller_is_away)
		return LONG_AGO;
	return clock_now() + session->busy_poll;
}

bool session_serve(struct session *session)
{
	nanos began = clock_now();
	nanos poll_until = began + session->busy_poll;

	for (nanos now = began; now - began < LONGEST_TURN; now = clock_now()) {
		int size = fuse_session_receive_buf(session->fuse, &session->buffer);
		bool has_none_yet = size == -EAGAIN || size == -EINTR;

		if (size > 0)
			poll_until = process_request(session);
		else if (!has_none_yet)
			return false;
		else if (now >= poll_until)
			break;
	}
	return !fuse_session_exited(session->fuse);
}
