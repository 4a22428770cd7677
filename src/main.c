/* The entry point. It is the only file that names every feature. */
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/log.h"
#include "config/arguments.h"
#include "config/options.h"
#include "config/resolve.h"
#include "ctl/control.h"
#include "fleet/component.h"
#include "fs/fs.h"
#include "fuse/daemon.h"
#include "fuse/loop.h"
#include "fuse/mountpoint.h"
#include "records/gone.h"
#include "records/live.h"
#include "sandboxes/about.h"
#include "sandboxes/fields.h"
#include "sandboxes/readahead.h"
#include "sandboxes/tables.h"
#include "sandboxes/views.h"
#include "templates/catalog.h"
#include "templates/items.h"
#include "templates/team.h"

#define EXIT_USAGE 2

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
	&catalog_component,   /* the lists of templates, builds, snapshots and volumes */
	&items_component,     /* templates/ */
	&team_component,      /* templates.tsv and the team's other tables */
	NULL,
};

/* Returns when the mount has ended, or false if it could not be made. */
static bool run_daemon(struct config *config, struct fault *fault)
{
	if (config->debug)
		log_enable_debug();
	if (!mountpoint_prepare(config, fault))
		return false;
	if (!daemon_start(config, fault))
		return false;
	return loop_run(config, components, fault);
}

/* Also frees @text. */
static bool print(struct buffer *text, struct fault *fault)
{
	bool printed = fputs(text->data, stdout) >= 0 && fflush(stdout) == 0;

	if (!printed)
		fault_set(fault, errno, "cannot write to standard output: %m; send it elsewhere");
	buffer_free(text);
	return printed;
}

static bool run_command(struct config *config, struct fault *fault)
{
	struct buffer text = { 0 };

	if (config->help) {
		options_print_help(&text);
		return print(&text, fault);
	}
	if (config->version) {
		buffer_add_string(&text, "e2bfs " E2BFS_VERSION "\n");
		return print(&text, fault);
	}
	if (!config_resolve(config, fault))
		return false;
	if (config->print_config) {
		options_print_settings(&text, config);
		return print(&text, fault);
	}
	if (!run_daemon(config, fault)) {
		daemon_report(fault);
		return false;
	}
	return true;
}

/* If stdin, stdout or stderr were closed, a socket of ours could take its number and receive our
 * messages. open() takes the lowest free number, which is the closed one. */
static void fill_standard_descriptors(void)
{
	for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
		if (fcntl(fd, F_GETFD) < 0)
			open("/dev/null", O_RDWR);
}

int main(int argc, char **argv)
{
	struct config config = { 0 };
	struct fault fault = { 0 };
	int status = EXIT_SUCCESS;

	fill_standard_descriptors();
	alloc_tune();
	/* Each mount gets its own jitter, so that mounts do not all retry at the same instants. */
	srandom((unsigned)clock_now());
	if (!arguments_parse(&config, argc, argv, &fault))
		status = EXIT_USAGE;
	else if (!run_command(&config, &fault))
		status = EXIT_FAILURE;
	if (status != EXIT_SUCCESS)
		log_error("%s", fault.message);
	config_free(&config);
	return status;
}
