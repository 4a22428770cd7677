/* The daemon's own messages go to stderr, or to syslog once it has left its terminal. */
#pragma once
#include <syslog.h>

void log_use_syslog(void);
void log_enable_debug(void);

void log_write(int priority, const char *format, ...) __attribute__((format(printf, 2, 3)));
#define log_error(...) log_write(LOG_ERR, __VA_ARGS__)
#define log_notice(...) log_write(LOG_NOTICE, __VA_ARGS__)
#define log_debug(...) log_write(LOG_DEBUG, __VA_ARGS__)
