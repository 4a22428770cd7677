/* Turns a response of the API into a checked body without secrets, or into a fault. */
#pragma once
#include "api/routes.h"
#include "config/credentials.h"
#include "http/queue.h"

/* Fills in @reply from its .response, in which it masks the key. The caller deletes the body. */
void reply_decode(struct reply *reply, const struct route_spec *route,
		  const struct credentials *credentials);
