/* Runs HTTP transfers without ever blocking, so that one thread can serve the kernel and all
 * requests. Only this folder uses libcurl. */
#pragma once
#include <poll.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "http/message.h"

#define HTTP_MAX_BODY ((size_t)256 << 20)
#define HTTP_MAX_WATCHED 4

struct http;

/* Call it after any fork. @ca_file must outlive the result. Without one, the certificates to
 * trust are the system's, or those that SSL_CERT_FILE and SSL_CERT_DIR name. */
struct http *http_new(const char *ca_file, struct fault *fault);
/* Every transfer must have been ended. */
void http_free(struct http *http);

/* The caller ends the result with http_end(), and @request must last until then. A transfer follows
 * no redirect and has no deadline. */
struct http_transfer *http_start(struct http *http, struct http_request *request, nanos now);
/* Gives up @transfer and its response, cancelling it if need be. It never waits. NULL is fine. */
void http_end(struct http_transfer *transfer);
/* While @paused, .on_data is not called and the socket is not read. */
void http_pause(struct http_transfer *transfer, bool paused);

/* Moves all transfers along. */
void http_work(struct http *http, nanos now);
/* Lends the response of a transfer that has finished, or gives NULL. */
struct http_response *http_next_response(struct http *http);
/* Like poll(), but also returns once http_work() has something to do. */
void http_wait(struct http *http, struct pollfd *watched, size_t count, nanos until, nanos now);

/* When the latest bytes of the response came; 0 if none has, or if @transfer is NULL. */
nanos http_last_heard(const struct http_transfer *transfer);
/* The .received of its response; 0 if @transfer is NULL. */
uint64_t http_received(const struct http_transfer *transfer);
/* Whether @transfer went out on a connection from an earlier one. */
bool http_is_on_old_connection(const struct http_transfer *transfer);
/* Whether the other end of the connection has acknowledged all that was sent. */
bool http_is_acknowledged(const struct http_transfer *transfer);
/* Stops reusing the connections made so far. */
void http_distrust_connections(struct http *http, nanos now);
