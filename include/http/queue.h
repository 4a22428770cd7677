/* Every request goes through this queue, so that none can overload a server or wait without end.
 * It sends a request when turn.h allows that, and tries it again for as long as patience.h does. It
 * knows no service: each one brings its own headers and its own way to decode a response. */
#pragma once
#include <poll.h>

#include "http/request.h"

struct queue;

/* As http_new(). */
struct queue *queue_new(const char *ca_file, struct fault *fault);
/* Every request must have ended. NULL is fine. */
void queue_free(struct queue *queue);

/* Queues a copy of @request, which lasts until its handler is called or it is cancelled. */
struct request *queue_add(struct queue *queue, const struct request *request, nanos now);
/* The handler of @request will not be called. NULL is fine. */
void queue_cancel(struct request *request);
/* The attempt of @request that is in flight is its last. */
void queue_stop_retrying(struct request *request);
/* Stops or restarts the calls of a stream's .on_data, and never makes one itself. A paused stream
 * does not time out, and holds at most one receive buffer. It yields its connection to any request
 * that waits for one, and asks again when it is restarted. The queue may pause a stream itself, so
 * the owner restarts it whenever it needs bytes. */
void queue_pause(struct request *request, bool paused);
bool queue_is_in_flight(const struct request *request);

/* Returns for how long in all the daemon has been suspended while it had requests. */
nanos queue_lost_time(const struct queue *queue);

/* Delivers the replies that have come and sends what is due. */
void queue_run(struct queue *queue, nanos now);
/* Sleeps until one of @watched is readable, queue_run() has work, or it is @until. */
void queue_wait(struct queue *queue, struct pollfd *watched, size_t count, nanos until, nanos now);
