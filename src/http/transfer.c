#include "http/transfer.h"

#include <curl/curl.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/ioctl.h>
#include <sys/queue.h>
#include <unistd.h>

#include "base/alloc.h"
#include "http/failure.h"
#include "http/handle.h"

#define KEPT_CONNECTIONS 128L
/* This is below libcurl's own limit, which libcurl would report as a reset. */
#define MAX_HEADER_BYTES ((size_t)128 << 10)
/* With TLS a read gives one record of 16 KiB, which is too little for a whole turn of the loop. */
#define READS_PER_TURN 16
/* Each body has its own limit, but many can arrive side by side. Once they take this much together,
 * those that are not small fail, and so leave room for the listing and all other work. */
#define MOST_COLLECTED (HTTP_MAX_BODY + HTTP_MAX_BODY / 4)
#define SMALL_BODY ((size_t)1 << 20)

struct http {
	CURLM *multi;
	int sockets; /* an epoll set, so that a turn costs nothing for the transfers that wait */
	nanos now;   /* of this turn */
	struct trust trust;
	LIST_HEAD(, http_transfer) transfers;
	bool resuming;	  /* one of them is to go on after a pause */
	nanos distrusted; /* connections from before this are not reused */
	size_t collected; /* the bytes in all their bodies */
};

/* How far a transfer has come in making its connection. */
enum stage {
	STAGE_NEW,
	STAGE_LOOKUP, /* of the first host name, in a thread of libcurl's */
	STAGE_PAST_LOOKUP,
};

/* libcurl may not be called from its own callbacks. So the owner only sets .ended and .paused, and
 * the next turn acts on them. */
struct http_transfer {
	LIST_ENTRY(http_transfer) link;
	struct http *http;
	CURL *easy;
	struct curl_slist *headers;
	int socket;
	enum stage stage;
	bool ended, paused;
	bool was_sent;
	bool held;	  /* libcurl has been told to pause */
	size_t collected; /* its part of the total; the owner may have taken the body itself */
	struct http_response response;
};

static struct http_transfer *transfer_of(CURL *easy)
{
	char *private = NULL;

	curl_easy_getinfo(easy, CURLINFO_PRIVATE, &private);
	return (void *)private;
}

static int on_watch(CURL *easy, curl_socket_t socket, int what, void *context, void *unused)
{
	const struct http *http = context;
	struct http_transfer *transfer = transfer_of(easy); /* NULL for a handle of libcurl's own */
	struct epoll_event event = { .data.fd = socket };

	(void)unused;
	if (what & CURL_POLL_IN)
		event.events |= EPOLLIN;
	if (what & CURL_POLL_OUT)
		event.events |= EPOLLOUT;
	if (transfer)
		transfer->socket = socket;
	if (what == CURL_POLL_REMOVE)
		epoll_ctl(http->sockets, EPOLL_CTL_DEL, socket, NULL);
	else if (epoll_ctl(http->sockets, EPOLL_CTL_ADD, socket, &event) != 0)
		epoll_ctl(http->sockets, EPOLL_CTL_MOD, socket, &event);
	return 0;
}

static CURLM *start_libcurl(void)
{
	if (curl_global_init(CURL_GLOBAL_DEFAULT) != CURLE_OK)
		return NULL;
	return curl_multi_init();
}

struct http *http_new(const char *ca_file, struct fault *fault)
{
	CURLM *multi = start_libcurl();
	int sockets = multi ? epoll_create1(EPOLL_CLOEXEC) : -1;

	if (sockets < 0) {
		curl_multi_cleanup(multi);
		fault_set(fault, EIO,
			  "libcurl did not start; raise the limit on open files, or reinstall it");
		return NULL;
	}
	struct http *http = xmalloc(sizeof(*http));

	*http = (struct http){
		.multi = multi,
		.sockets = sockets,
		.trust = trust_from(ca_file),
		.distrusted = LONG_AGO,
	};
	curl_multi_setopt(multi, CURLMOPT_MAXCONNECTS, KEPT_CONNECTIONS);
	curl_multi_setopt(multi, CURLMOPT_SOCKETFUNCTION, on_watch);
	curl_multi_setopt(multi, CURLMOPT_SOCKETDATA, http);
	return http;
}

static void transfer_free(struct http_transfer *transfer)
{
	struct http *http = transfer->http;

	LIST_REMOVE(transfer, link);
	http->collected -= transfer->collected;
	curl_multi_remove_handle(http->multi, transfer->easy);
	curl_easy_cleanup(transfer->easy);
	curl_slist_free_all(transfer->headers);
	buffer_free(&transfer->response.headers);
	buffer_free(&transfer->response.body);
	free(transfer);
}

/* libcurl cannot cancel a lookup, and would make the whole mount wait for its thread. So a transfer
 * stays until its lookup is over. */
static void free_ended_transfers(struct http *http)
{
	struct http_transfer *next;

	for (struct http_transfer *transfer = LIST_FIRST(&http->transfers); transfer;
	     transfer = next) {
		next = LIST_NEXT(transfer, link);
		if (transfer->ended && transfer->stage != STAGE_LOOKUP)
			transfer_free(transfer);
	}
}

/* Cleaning up would wait for any lookup, so those are left to exit(). For the same reason there is
 * no curl_global_cleanup(). */
void http_free(struct http *http)
{
	static struct http *volatile left_over; /* where a leak checker finds it */

	free_ended_transfers(http);
	left_over = LIST_EMPTY(&http->transfers) ? NULL : http;
	if (left_over)
		return;
	curl_multi_cleanup(http->multi);
	close(http->sockets);
	free(http);
}

static void refuse_size(struct http_response *response)
{
	const struct http_request *request = response->request;

	response->too_large = true;
	fault_set(&response->fault, EIO,
		  "%s's reply is past the size limit of %zu MiB; check %s's URL", request->peer,
		  request->largest_reply >> 20, request->peer);
}

static bool has_room_for(const struct http_transfer *transfer, size_t size)
{
	bool is_small = transfer->collected + size <= SMALL_BODY;

	return is_small || transfer->http->collected + size <= MOST_COLLECTED;
}

/* Returns @size, or 0 to end the transfer. */
static size_t collect(struct http_transfer *transfer, const char *data, size_t size)
{
	struct http_response *response = &transfer->response;
	size_t limit = response->request->largest_reply;

	if (size > limit - response->body.size) {
		refuse_size(response);
		return 0;
	}
	if (!has_room_for(transfer, size) || !buffer_try_add(&response->body, data, size)) {
		fault_set_no_memory(&response->fault, response->request->peer);
		return 0;
	}
	transfer->collected += size;
	transfer->http->collected += size;
	return size;
}

static size_t on_body(char *data, size_t unit, size_t count, void *context)
{
	struct http_transfer *transfer = context;
	struct http_response *response = &transfer->response;
	size_t size = unit * count;

	if (transfer->ended)
		return 0;
	response->heard = transfer->http->now;
	curl_easy_getinfo(transfer->easy, CURLINFO_RESPONSE_CODE, &response->status);
	if (response->status / 100 != 2)
		return collect(transfer, data, size);
	if (transfer->paused) {
		transfer->held = true;
		return CURL_WRITEFUNC_PAUSE; /* libcurl keeps these bytes, and offers them again */
	}
	response->received += size;
	if (!response->request->on_data)
		return collect(transfer, data, size);
	response->request->on_data(response, data, size);
	return size;
}

static size_t on_header(char *line, size_t unit, size_t count, void *context)
{
	struct http_transfer *transfer = context;
	struct http_response *response = &transfer->response;
	size_t size = unit * count;

	if (transfer->ended)
		return 0;
	if (response->headers.size + size > MAX_HEADER_BYTES) {
		fault_set(&response->fault, EIO,
			  "%s's headers are past the size limit of %zu KiB; check %s's URL",
			  response->request->peer, MAX_HEADER_BYTES >> 10, response->request->peer);
		return 0;
	}
	response->heard = transfer->http->now;
	buffer_add(&response->headers, line, size);
	return size;
}

static int on_lookup(void *resolver, void *reserved, void *context)
{
	struct http_transfer *transfer = context;

	(void)resolver, (void)reserved;
	if (transfer->stage == STAGE_NEW)
		transfer->stage = STAGE_LOOKUP;
	return 0;
}

/* This comes before connect(), so a transfer that was ended in its lookup sends nothing. */
static int on_socket(void *context, curl_socket_t socket, curlsocktype purpose)
{
	struct http_transfer *transfer = context;

	(void)socket, (void)purpose;
	transfer->stage = STAGE_PAST_LOOKUP;
	return transfer->ended ? CURL_SOCKOPT_ERROR : CURL_SOCKOPT_OK;
}

#if CURL_AT_LEAST_VERSION(7, 80, 0)
/* If a reused connection closes without a reply, libcurl sends the request again at once. That
 * would pass by the queue, and so by whatever has to be checked before a retry. */
/* NOLINTNEXTLINE(readability-non-const-parameter): the type is libcurl's */
static int on_send(void *context, char *server, char *client, int server_port, int client_port)
{
	struct http_transfer *transfer = context;
	bool is_retry = transfer->was_sent;

	(void)server, (void)client, (void)server_port, (void)client_port;
	transfer->was_sent = true;
	if (is_retry && transfer->response.request->no_hidden_retry)
		return CURL_PREREQFUNC_ABORT;
	return CURL_PREREQFUNC_OK;
}
#endif

static void set_callbacks(struct http_transfer *transfer)
{
	CURL *easy = transfer->easy;

	curl_easy_setopt(easy, CURLOPT_PRIVATE, transfer);
	curl_easy_setopt(easy, CURLOPT_WRITEFUNCTION, on_body);
	curl_easy_setopt(easy, CURLOPT_WRITEDATA, transfer);
	curl_easy_setopt(easy, CURLOPT_HEADERFUNCTION, on_header);
	curl_easy_setopt(easy, CURLOPT_HEADERDATA, transfer);
	curl_easy_setopt(easy, CURLOPT_RESOLVER_START_FUNCTION, on_lookup);
	curl_easy_setopt(easy, CURLOPT_RESOLVER_START_DATA, transfer);
	curl_easy_setopt(easy, CURLOPT_SOCKOPTFUNCTION, on_socket);
	curl_easy_setopt(easy, CURLOPT_SOCKOPTDATA, transfer);
#if CURL_AT_LEAST_VERSION(7, 80, 0)
	curl_easy_setopt(easy, CURLOPT_PREREQFUNCTION, on_send);
	curl_easy_setopt(easy, CURLOPT_PREREQDATA, transfer);
#endif
}

struct http_transfer *http_start(struct http *http, struct http_request *request, nanos now)
{
	struct http_transfer *transfer = xmalloc(sizeof(*transfer));
	/* libcurl sends a request again if a reused connection closes without a reply. */
	nanos oldest_connection = request->once ? 0 : now - http->distrusted;

	*transfer = (struct http_transfer){
		.http = http,
		.stage = STAGE_NEW,
		.response = { .transfer = transfer, .request = request },
	};
	buffer_add_string(&transfer->response.headers, "");
	buffer_add_string(&transfer->response.body, "");
	transfer->easy = handle_new(request, &http->trust, oldest_connection, &transfer->headers);
	set_callbacks(transfer);
	curl_multi_add_handle(http->multi, transfer->easy);
	LIST_INSERT_HEAD(&http->transfers, transfer, link);
	return transfer;
}

void http_end(struct http_transfer *transfer)
{
	if (transfer)
		transfer->ended = true;
}

void http_pause(struct http_transfer *transfer, bool paused)
{
	transfer->paused = paused;
	if (transfer->held && !paused)
		transfer->http->resuming = true;
}

static void resume_transfers(struct http *http)
{
	struct http_transfer *transfer;

	http->resuming = false;
	LIST_FOREACH (transfer, &http->transfers, link)
		if (transfer->held && !transfer->paused) {
			transfer->held = false;
			curl_easy_pause(transfer->easy, CURLPAUSE_CONT);
		}
}

void http_work(struct http *http, nanos now)
{
	struct epoll_event ready[KEPT_CONNECTIONS];
	int running;

	if (LIST_EMPTY(&http->transfers))
		return;
	http->now = now;
	free_ended_transfers(http);
	resume_transfers(http);
	curl_multi_socket_action(http->multi, CURL_SOCKET_TIMEOUT, 0, &running);
	for (int i = 0; i < READS_PER_TURN; i++) {
		int count = epoll_wait(http->sockets, ready, KEPT_CONNECTIONS, 0);

		if (count <= 0)
			break;
		for (int j = 0; j < count; j++)
			curl_multi_socket_action(http->multi, ready[j].data.fd, 0, &running);
	}
}

static void finish(struct http_transfer *transfer, CURLcode result)
{
	struct http_response *response = &transfer->response;

	response->status = 0;
	response->unsent = http_failure_is_before_connection(transfer->easy, result);
	if (result == CURLE_OK)
		curl_easy_getinfo(transfer->easy, CURLINFO_RESPONSE_CODE, &response->status);
	else if (result == CURLE_FILESIZE_EXCEEDED)
		refuse_size(response);
	else if (!response->fault.code)
		response->transient = http_failure_explain(
			transfer->easy, result, response->request->peer, &response->fault);
}

struct http_response *http_next_response(struct http *http)
{
	for (;;) {
		int left;
		const CURLMsg *message = curl_multi_info_read(http->multi, &left);

		if (!message)
			return NULL;
		struct http_transfer *transfer = transfer_of(message->easy_handle);

		transfer->stage = STAGE_PAST_LOOKUP;
		if (!transfer->ended) {
			finish(transfer, message->data.result);
			return &transfer->response;
		}
	}
}

void http_wait(struct http *http, struct pollfd *watched, size_t count, nanos until, nanos now)
{
	struct pollfd all[HTTP_MAX_WATCHED + 1] = { { .fd = http->sockets, .events = POLLIN } };
	nanos longest = http->resuming ? 0 : MAX(until - now, 0);
	long timer;

	free_ended_transfers(http);
	curl_multi_timeout(http->multi, &timer);
	if (timer >= 0)
		longest = MIN(longest, timer * MILLISECOND);
	for (size_t i = 0; i < count; i++)
		all[i + 1] = watched[i];
	struct timespec timeout = { .tv_sec = longest / SECOND, .tv_nsec = longest % SECOND };

	ppoll(all, count + 1, &timeout, NULL);
	for (size_t i = 0; i < count; i++)
		watched[i].revents = all[i + 1].revents;
}

nanos http_last_heard(const struct http_transfer *transfer)
{
	return transfer ? transfer->response.heard : 0;
}

uint64_t http_received(const struct http_transfer *transfer)
{
	return transfer ? transfer->response.received : 0;
}

bool http_is_acknowledged(const struct http_transfer *transfer)
{
	int unacknowledged = 0;

	ioctl(transfer->socket, TIOCOUTQ, &unacknowledged);
	return !unacknowledged;
}

bool http_is_on_old_connection(const struct http_transfer *transfer)
{
	long made = 0, sent = 0;

	curl_easy_getinfo(transfer->easy, CURLINFO_NUM_CONNECTS, &made);
	curl_easy_getinfo(transfer->easy, CURLINFO_REQUEST_SIZE, &sent);
	return sent && !made;
}

void http_distrust_connections(struct http *http, nanos now)
{
	http->distrusted = now;
}
