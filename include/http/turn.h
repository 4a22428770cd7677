/* Decides whether a request may go out now, and if not, what holds it back. Every limit on sending
 * is asked here: those of its lane, its service's budget, and its own pause between tries. */
#pragma once
#include <stdbool.h>

#include "http/request.h"

struct turn {
	enum hold hold;
	nanos time; /* when that hold ends; FOREVER if it takes an event to end it */
};

/* Tells when it is the turn of @request, which is not in flight. */
struct turn turn_next(const struct request *request, nanos now);
/* Whether the limits leave room for a second copy of @request, which is in flight. */
bool turn_has_room_for_hedge(const struct request *request, nanos now);
/* Charges for @request, which nothing holds back, and counts it as in flight. */
void turn_take(struct request *request, nanos now);
/* Stops counting @request as in flight, if it was. */
void turn_end(struct request *request);
/* Returns the reason for @hold in words, for the log. */
const char *hold_describe(enum hold hold);
