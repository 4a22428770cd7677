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
/* A program that walks the tree is back within microseconds, sooner than we would wake
 * from sleep. */
#define BUSY_POLL (200 * MICROSECOND)

__attribute__((format(printf, 2, 0))) static void on_log(enum fuse_log_level level,
							 const char *format, va_list arguments)
{
	char line[512];

	vsnprintf(line, sizeof(line), format, arguments);
	line[strcspn(line, "\n")] = '\0';
	if (level <= FUSE_LOG_WARNING)
		log_error("%s", line);
	else
		log_debug("%s", line);
}

/* With default_permissions the kernel asks for attributes before it opens a file or enters a
 * directory, and that is where we can make a reader wait safely. */
static struct fuse_session *new_fuse(const struct config *config, struct calls *calls)
{
	char *name =
		xformat("fsname=%s", config->source && *config->source ? config->source : "e2bfs");
	char *list =
		xformat("%s,default_permissions,subtype=e2bfs,max_read=%zu%s%s%s%s",
			config->ctl ? "rw" : "ro", LARGEST_READ,
			config->files ? ",noexec,nosuid,nodev" : "",
			config->allow_other ? ",allow_other" : "",
			config->allow_root ? ",allow_root" : "", config->debug ? ",debug" : "");

	fuse_opt_add_opt_escaped(&list, name);
	char program[] = "e2bfs", flag[] = "-o";
	struct fuse_args arguments = FUSE_ARGS_INIT(3, ((char *[]){ program, flag, list, NULL }));
	struct fuse_session *fuse =
		fuse_session_new(&arguments, &operations, sizeof(operations), calls);

	fuse_opt_free_args(&arguments);
	free(list);
	free(name);
	return fuse;
}

#define MOUNT_ADVICE                                                                               \
	"check that the fuse3 package is installed and that this user may mount here (a "          \
	"container needs CAP_SYS_ADMIN)"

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
	int saved = fcntl(STDERR_FILENO, F_DUPFD_CLOEXEC, 0);
	int capture = memfd_create("stderr", MFD_CLOEXEC);
	char said[300] = "";

	dup2(capture, STDERR_FILENO);
	bool mounted = fuse_session_mount(fuse, mountpoint) == 0;

	dup2(saved, STDERR_FILENO);
	if (pread(capture, said, sizeof(said) - 1, 0) > 0)
		said[strcspn(said, "\n")] = '\0';
	close(saved);
	close(capture);
	return mounted ||
	       fail(fault, EIO, "cannot mount on %s (%s); %s", mountpoint, said, remedy_for(said));
}

static bool has_one_processor(void)
{
	cpu_set_t processors;

	return sched_getaffinity(0, sizeof(processors), &processors) == 0 &&
	       CPU_COUNT(&processors) == 1;
}

bool session_mount(struct session *session, struct fault *fault)
{
	const struct config *config = session->calls.tree->config;
	struct fuse_session *fuse = session->fuse = new_fuse(config, &session->calls);

	if (!fuse)
		return fail(fault, EIO, "libfuse refused to start; reinstall the fuse3 package");
	int lock = mountpoint_lock(config->mountpoint, fault);
	bool mounted = lock >= 0 && mount_quietly(fuse, config->mountpoint, fault);

	close(lock);
	if (!mounted) {
		fuse_session_destroy(fuse);
		return false;
	}
	fuse_set_log_func(on_log);
	compat_attach(fuse);
	fcntl(fuse_session_fd(fuse), F_SETFL, O_NONBLOCK);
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

bool session_serve(struct session *session)
{
	nanos began = clock_now(), served = began;

	for (nanos now = began; now - began < LONGEST_TURN; now = clock_now()) {
		int size = fuse_session_receive_buf(session->fuse, &session->buffer);

		if (size > 0) {
			session->calls.caller_is_away = false;
			compat_screen_request(&session->buffer);
			fuse_session_process_buf(session->fuse, &session->buffer);
			served = session->calls.caller_is_away ? LONG_AGO : clock_now();
		} else if (size != -EAGAIN && size != -EINTR) {
			return false;
		} else if (now - served >= session->busy_poll) {
			break;
		}
	}
	return !fuse_session_exited(session->fuse);
}
