/* The entry point. It is the only file that names every feature. */
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "api/e2b.h"
#include "base/log.h"
#include "config/arguments.h"
#include "config/options.h"
#include "ctl/file.h"
#include "fleet/component.h"
#include "fs/directory.h"
#include "fuse/daemon.h"
#include "fuse/loop.h"
#include "fuse/mountpoint.h"
#include "fuse/session.h"
#include "records/files.h"
#include "records/gone.h"
#include "sandboxes/about.h"
#include "sandboxes/fields.h"
#include "sandboxes/readahead.h"
#include "sandboxes/tables.h"
#include "sandboxes/views.h"
#include "templates/files.h"
#include "vfs/tree.h"

#define EXIT_USAGE 2
#define NO_CHANNEL (-1)

/* They start in this order, so each may use those before it. */
static const struct component *const components[] = {
	&fleet_component,     /* the listing */
	&readahead_component, /* fetching ahead of a glob */
	&fields_component,    /* state, endAt and the like */
	&views_component,     /* sandboxes/ and by-* */
	&tables_component,    /* sandboxes.tsv, sandboxes.jsonl and events */
	&about_component,     /* README and status.json */
	&records_component,   /* logs, history.tsv, the metrics and detail.json */
	&gone_component,      /* gone/ */
	&fs_component,	      /* fs/ */
	&ctl_component,	      /* ctl */
	&templates_component, /* templates/ and the team's tables */
	NULL,
};

static struct session *mount_tree(const struct config *config, const struct loop *loop,
				  struct fault *fault)
{
	if (!config->lazy && !loop_check_access(loop, fault))
		return NULL;
	int lock = mountpoint_lock(config->mountpoint, fault);

	if (lock < 0)
		return NULL;
	struct session *session = session_mount(config, loop->tree, fault);

	close(lock);
	return session;
}

/* Mounts and serves. A parent that waits on @channel is told whether the mount succeeded. */
static bool mount_and_serve(struct config *config, int channel, struct fault *fault)
{
	bool watched =
		!config->auto_unmount || daemon_start_watcher(config->mountpoint, channel, fault);
	struct loop loop = { .signals = watched ? loop_catch_signals(fault) : -1 };
	struct e2b api = { 0 };
	struct session *session = NULL;

	loop.queue = loop.signals < 0 ? NULL : queue_new(config->ca_file, fault);
	if (loop.queue) {
		e2b_init(&api, config, loop.queue);
		loop.tree = tree_new(&api, components);
		session = mount_tree(config, &loop, fault);
	}
	bool mounted = session != NULL;
	bool awaited = channel == NO_CHANNEL || daemon_report(channel, mounted ? NULL : fault);

	if (mounted && awaited)
		loop_serve(&loop, session);

	session_unmount(session);
	if (mounted)
		loop_finish(&loop);
	tree_free(loop.tree);
	e2b_destroy(&api);
	queue_free(loop.queue);
	if (loop.signals >= 0)
		close(loop.signals);
	return mounted;
}

static bool start_daemon(struct config *config, struct fault *fault)
{
	int channel = NO_CHANNEL;

	if (!config_require_key(config, fault) || !mountpoint_prepare(config, fault))
		return false;
	if (config->debug)
		log_enable_debug();
	/* Every path is absolute by now, and we must not keep a directory busy. */
	if (chdir("/") != 0)
		return fail(fault, errno, "cannot enter /: %m; check its permissions");
	enum daemon_role role =
		config->foreground ? DAEMON_CHILD : daemon_fork(config, &channel, fault);

	return role == DAEMON_CHILD ? mount_and_serve(config, channel, fault)
				    : role == DAEMON_PARENT;
}

static bool print(struct buffer *text, struct fault *fault)
{
	bool printed = (fputs(text->data, stdout) >= 0 && fflush(stdout) == 0) ||
		       fail(fault, errno, "cannot write to standard output: %m; send it elsewhere");

	buffer_free(text);
	return printed;
}

static bool run_command(struct config *config, struct fault *fault)
{
	struct buffer text = { 0 };

	if (config->help)
		options_print_help(&text);
	else if (config->version)
		buffer_add_string(&text, "e2bfs " E2BFS_VERSION "\n");
	else if (!config_resolve(config, fault))
		return false;
	else if (config->print_config)
		options_print_settings(&text, config);
	else
		return start_daemon(config, fault);
	return print(&text, fault);
}

/* If stdin, stdout or stderr were closed, a socket of ours could take its number and receive our
 * messages. */
static void fill_standard_descriptors(void)
{
	for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
		if (fcntl(fd, F_GETFD) < 0)
			open("/dev/null", O_RDWR); /* takes the lowest free number, which is fd */
}

int main(int argc, char **argv)
{
	struct config config = { 0 };
	struct fault fault;
	int status = EXIT_SUCCESS;

	fill_standard_descriptors();
	alloc_tune();
	if (!arguments_parse(&config, argc, argv, &fault))
		status = EXIT_USAGE;
	else if (!run_command(&config, &fault))
		status = EXIT_FAILURE;
	if (status != EXIT_SUCCESS)
		log_error("%s", fault.message);
	config_free(&config);
	return status;
}
