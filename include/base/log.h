/* The daemon's own messages: to stderr, or to syslog once it has left its terminal. */
#pragma once
#include <stdbool.h>

void log_use_syslog(void);
void log_enable_debug(void);

void log_error(const char *format, ...) __attribute__((format(printf, 1, 2)));
void log_notice(const char *format, ...) __attribute__((format(printf, 1, 2)));
void log_debug(const char *format, ...) __attribute__((format(printf, 1, 2)));
