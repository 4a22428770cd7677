/* The one rule for how long a request is waited for and tried again: until its timeout has gone by
 * without progress. No feature has retries or a clock of its own.
 *
 * Progress is a byte of the reply that no earlier attempt has brought. Time does not count while
 * the mount itself is the reason for a wait: while the daemon is stopped, a stream's reader is not
 * reading, or the request waits for the budget or behind others that are being served. */
#pragma once
#include <stdbool.h>
#include <stdint.h>

#include "http/request.h"

void patience_begin(struct request *request, nanos now);
/* Moves the deadline on by the time that does not count. Call it before .hold changes. */
void patience_count(struct request *request, nanos now);
/* Gives @request its whole timeout again, because the daemon was stopped. */
void patience_renew(struct request *request, nanos now);
void patience_note_sent(struct request *request);
/* Notes that the attempt in flight had got to @position in the reply by the time @heard. */
void patience_note_position(struct request *request, uint64_t position, nanos heard);

/* Sets the time of another attempt after the failure in @reply, if one is worth making. Otherwise
 * it records the failure as an outage, and returns false. */
bool patience_plan_retry(struct request *request, const struct reply *reply, struct hosts *hosts,
			 nanos now);
/* Returns when @request fails unless it makes progress. That may be LONG_AGO or FOREVER. */
nanos patience_end(const struct request *request);
/* Fills in @fault for a request whose patience has ended. */
void patience_give_up(const struct request *request, struct fault *fault, nanos now);
