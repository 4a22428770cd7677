#include "base/log.h"

#include <stdarg.h>
#include <stdbool.h>
#include <stdio.h>

static bool to_syslog, debugging;

void log_use_syslog(void)
{
	openlog("e2bfs", LOG_PID, LOG_DAEMON);
	to_syslog = true;
}

void log_enable_debug(void)
{
	debugging = true;
}

void log_write(int priority, const char *format, ...)
{
	char line[1024];
	va_list arguments;

	if (priority == LOG_DEBUG && !debugging)
		return;
	va_start(arguments, format);
	vsnprintf(line, sizeof(line), format, arguments);
	va_end(arguments);
	if (to_syslog)
		syslog(priority, "%s", line);
	else
		fprintf(stderr, "e2bfs: %s\n", line);
}
