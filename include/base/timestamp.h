/* Converts between the RFC 3339 dates of the API and our files, and the times that we compare. */
#pragma once
#include <stdbool.h>
#include <stdint.h>
#include <time.h>

#include "base/buffer.h"

/* The years 0 to 9999, in seconds since 1970. */
#define TIMESTAMP_FIRST (-62167219200LL)
#define TIMESTAMP_LAST 253402300799LL

/* Reads RFC 3339 with any fraction and offset. @text may be NULL. A failure leaves @time alone. */
bool timestamp_parse(const char *text, struct timespec *time);
/* Appends @time in UTC with @digits (0 to 9) of fraction, so that times sort as text. */
void timestamp_print(struct buffer *out, struct timespec time, int digits);

struct timespec timestamp_now(void);
/* The API orders sandboxes by the microsecond, so these convert to microseconds since 1970. */
int64_t timestamp_to_micros(struct timespec time);
struct timespec timestamp_from_micros(int64_t micros);
