#include "base/log.h"

#include <stdarg.h>
#include <stdio.h>
#include <syslog.h>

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

__attribute__((format(printf, 2, 0))) static void emit(int priority, const char *format,
						       va_list arguments)
{
	char line[1024];

	if (priority == LOG_DEBUG && !debugging)
		return;
	vsnprintf(line, sizeof(line), format, arguments);
	if (to_syslog)
		syslog(priority, "%s", line);
	else
		fprintf(stderr, "e2bfs: %s\n", line);
}

void log_error(const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	emit(LOG_ERR, format, arguments);
	va_end(arguments);
}

void log_notice(const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	emit(LOG_NOTICE, format, arguments);
	va_end(arguments);
}

void log_debug(const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	emit(LOG_DEBUG, format, arguments);
	va_end(arguments);
}
