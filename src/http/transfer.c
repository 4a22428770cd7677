#include "http/transfer.h"

#include <curl/curl.h>
#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <time.h>

#include "base/alloc.h"
#include "base/text.h"
#include "http/failure.h"

#define KEPT_CONNECTIONS 64L
#define BULK_BUFFER (128L << 10) /* for the bytes of files; libcurl would read 16 KiB at a time */
#define MAX_HEADERS ((size_t)128 << 10) /* below libcurl's own limit, which passes for a reset */

struct http {
	CURLM *multi;
	const char *ca_file, *ca_directory; /* NULL for the system's */
	bool only_ca_file;
	size_t transfers; /* abandoned ones included */
	nanos distrusted; /* connections from before this are not reused */
};

enum stage {
	STAGE_NEW,
	STAGE_LOOKUP, /* of the first host name, in a thread of libcurl's */
	STAGE_PAST_LOOKUP,
};

struct http_transfer {
	struct http *http;
	CURL *easy;
	struct curl_slist *headers;
	const char *peer;
	enum stage stage;
	bool abandoned; /* it was ended during its lookup, and is freed after that */
	struct http_response response;
};

struct http *http_new(const char *ca_file, struct fault *fault)
{
	CURLM *multi = curl_global_init(CURL_GLOBAL_DEFAULT) == CURLE_OK ? curl_multi_init() : NULL;

	if (!multi) {
		fault_set(fault, EIO, "libcurl did not start; reinstall it");
		return NULL;
	}
	struct http *http = xmalloc(sizeof(*http));

	*http = (struct http){
		.multi = multi,
		.ca_file = ca_file ? ca_file : getenv("SSL_CERT_FILE"),
		.ca_directory = ca_file ? NULL : getenv("SSL_CERT_DIR"),
		.only_ca_file = ca_file != NULL,
		.distrusted = LONG_AGO,
	};
	curl_multi_setopt(multi, CURLMOPT_MAXCONNECTS, KEPT_CONNECTIONS);
	return http;
}

/* A leak checker finds here what http_free() could not free. */
static struct http *volatile left_over;

/* Cleaning up would wait for the lookups of abandoned transfers, so those are left to exit(). For
 * the same reason there is no curl_global_cleanup(). */
void http_free(struct http *http)
{
	if (http && http->transfers) {
		left_over = http;
	} else if (http) {
		curl_multi_cleanup(http->multi);
		free(http);
	}
}

static const char *filter_advice(const struct http_transfer *transfer)
{
	return strcmp(transfer->peer, "the API") == 0 ? ", or narrow the mount with a filter" : "";
}

static void refuse_size(struct http_transfer *transfer)
{
	size_t limit = transfer->response.largest_body;
	bool large = limit >= 1 << 20;

	transfer->response.too_large = true;
	fault_set(&transfer->response.fault, EIO,
		  "%s's reply is past the size limit of %zu %s; check %s's URL%s", transfer->peer,
		  large ? limit >> 20 : limit, large ? "MiB" : "bytes", transfer->peer,
		  filter_advice(transfer));
}

/* The one allocation whose size a server decides, and so the one that may fail. */
static size_t on_body(char *data, size_t unit, size_t count, void *context)
{
	struct http_transfer *transfer = context;
	struct buffer *body = &transfer->response.body;
	size_t size = unit * count, limit = transfer->response.largest_body;

	if (size > limit - body->size) {
		refuse_size(transfer);
		return 0;
	}
	if (body->size + size >= body->capacity) {
		size_t capacity = MIN((body->size + size) * 2, limit) + 1;
		char *moved = realloc(body->data, capacity);

		if (!moved) {
			fault_set(&transfer->response.fault, ENOMEM,
				  "no memory for %s's reply (the size limit is %zu MiB); give "
				  "e2bfs more%s",
				  transfer->peer, limit >> 20, filter_advice(transfer));
			return 0;
		}
		*body = (struct buffer){ moved, body->size, capacity };
	}
	buffer_add(body, data, size);
	return size;
}

static size_t on_header(char *line, size_t unit, size_t count, void *context)
{
	struct http_transfer *transfer = context;
	size_t size = unit * count;

	if (transfer->response.headers.size + size > MAX_HEADERS) {
		fault_set(&transfer->response.fault, EIO,
			  "%s's headers are past the size limit of %zu KiB; check %s's URL",
			  transfer->peer, MAX_HEADERS >> 10, transfer->peer);
		return 0;
	}
	buffer_add(&transfer->response.headers, line, size);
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

/* This comes before connect(), so an abandoned transfer sends nothing. */
static int on_socket(void *context, curl_socket_t socket, curlsocktype purpose)
{
	struct http_transfer *transfer = context;

	(void)socket, (void)purpose;
	transfer->stage = STAGE_PAST_LOOKUP;
	return transfer->abandoned ? CURL_SOCKOPT_ERROR : CURL_SOCKOPT_OK;
}

/* An https:// proxy also keeps the system's directory of certificates, as it need not share the
 * API's authority and sees only encrypted traffic. */
static void choose_certificates(CURL *easy, const struct http *http)
{
	if (http->ca_file) {
		curl_easy_setopt(easy, CURLOPT_CAINFO, http->ca_file);
		curl_easy_setopt(easy, CURLOPT_PROXY_CAINFO, http->ca_file);
	}
	if (http->ca_directory || http->only_ca_file)
		curl_easy_setopt(easy, CURLOPT_CAPATH, http->ca_directory);
	if (http->ca_directory)
		curl_easy_setopt(easy, CURLOPT_PROXY_CAPATH, http->ca_directory);
}

static void avoid_distrusted(CURL *easy, nanos since)
{
	if (since < SECOND)
		curl_easy_setopt(easy, CURLOPT_FRESH_CONNECT, 1L);
#if CURL_AT_LEAST_VERSION(7, 80, 0)
	else if (since < INT_MAX * MILLISECOND)
		curl_easy_setopt(easy, CURLOPT_MAXLIFETIME_CONN, (long)(since / SECOND));
#endif
}

struct http_transfer *http_start(struct http *http, const struct http_request *request, nanos now)
{
	struct http_transfer *transfer = xzalloc(sizeof(*transfer));
	CURL *easy = curl_easy_init();

	transfer->http = http;
	transfer->easy = easy;
	transfer->peer = request->peer;
	transfer->response.transfer = transfer;
	transfer->response.owner = request->owner;
	transfer->response.largest_body =
		request->largest_body ? request->largest_body : HTTP_MAX_BODY;
	buffer_add_string(&transfer->response.headers, "");
	buffer_add_string(&transfer->response.body, "");
	for (char *const *header = request->headers; *header; header++)
		transfer->headers = curl_slist_append(transfer->headers, *header);

	curl_easy_setopt(easy, CURLOPT_PRIVATE, transfer);
	curl_easy_setopt(easy, CURLOPT_CUSTOMREQUEST, request->method);
	curl_easy_setopt(easy, CURLOPT_URL, request->url);
	curl_easy_setopt(easy, CURLOPT_HTTPHEADER, transfer->headers);
	curl_easy_setopt(easy, CURLOPT_USERAGENT, "e2bfs/" E2BFS_VERSION);
	/* With HTTP/2, requests that overlap would keep a dead connection in use for ever. */
	curl_easy_setopt(easy, CURLOPT_HTTP_VERSION, (long)CURL_HTTP_VERSION_1_1);
	curl_easy_setopt(easy, CURLOPT_ACCEPT_ENCODING, request->identity ? "identity" : "gzip");
	if (request->identity)
		curl_easy_setopt(easy, CURLOPT_BUFFERSIZE, BULK_BUFFER);
	curl_easy_setopt(easy, CURLOPT_NOSIGNAL, 1L);
	curl_easy_setopt(easy, CURLOPT_SUPPRESS_CONNECT_HEADERS, 1L);
	curl_easy_setopt(easy, CURLOPT_MAXFILESIZE_LARGE,
			 (curl_off_t)transfer->response.largest_body);
	curl_easy_setopt(easy, CURLOPT_WRITEFUNCTION, on_body);
	curl_easy_setopt(easy, CURLOPT_WRITEDATA, transfer);
	curl_easy_setopt(easy, CURLOPT_HEADERFUNCTION, on_header);
	curl_easy_setopt(easy, CURLOPT_HEADERDATA, transfer);
	curl_easy_setopt(easy, CURLOPT_RESOLVER_START_FUNCTION, on_lookup);
	curl_easy_setopt(easy, CURLOPT_RESOLVER_START_DATA, transfer);
	curl_easy_setopt(easy, CURLOPT_SOCKOPTFUNCTION, on_socket);
	curl_easy_setopt(easy, CURLOPT_SOCKOPTDATA, transfer);
#if CURL_AT_LEAST_VERSION(7, 87, 0)
	/* A socks5:// proxy needs a second lookup, whose end no callback reports. */
	curl_easy_setopt(easy, CURLOPT_QUICK_EXIT, 1L);
#endif
	choose_certificates(easy, http);
	if (request->body)
		curl_easy_setopt(easy, CURLOPT_COPYPOSTFIELDS, request->body);
	/* libcurl sends a request again if a reused connection closes without a reply. */
	avoid_distrusted(easy, request->once ? 0 : now - http->distrusted);

	curl_multi_add_handle(http->multi, easy);
	http->transfers++;
	return transfer;
}

void http_end(struct http_transfer *transfer)
{
	if (!transfer)
		return;
	/* libcurl cannot cancel a lookup, and would make the whole mount wait for its thread. */
	if (transfer->stage == STAGE_LOOKUP) {
		transfer->abandoned = true;
		return;
	}
	transfer->http->transfers--;
	curl_multi_remove_handle(transfer->http->multi, transfer->easy);
	curl_easy_cleanup(transfer->easy);
	curl_slist_free_all(transfer->headers);
	buffer_free(&transfer->response.headers);
	buffer_free(&transfer->response.body);
	free(transfer);
}

void http_work(struct http *http)
{
	int running;

	if (http->transfers)
		curl_multi_perform(http->multi, &running);
}

static void finish(struct http_transfer *transfer, CURLcode result)
{
	struct http_response *response = &transfer->response;

	if (result == CURLE_OK)
		curl_easy_getinfo(transfer->easy, CURLINFO_RESPONSE_CODE, &response->status);
	else if (result == CURLE_FILESIZE_EXCEEDED)
		refuse_size(transfer);
	else if (!response->fault.code)
		response->transient = http_failure_explain(transfer->easy, result, transfer->peer,
							   &response->fault);
}

struct http_response *http_next_response(struct http *http)
{
	const CURLMsg *message;
	int left;

	while (http->transfers && (message = curl_multi_info_read(http->multi, &left))) {
		char *private;

		curl_easy_getinfo(message->easy_handle, CURLINFO_PRIVATE, &private);
		struct http_transfer *transfer = (void *)private;

		transfer->stage = STAGE_PAST_LOOKUP;
		if (!transfer->abandoned) {
			finish(transfer, message->data.result);
			return &transfer->response;
		}
		http_end(transfer);
	}
	return NULL;
}

void http_wait(struct http *http, struct pollfd *watched, size_t count, nanos longest)
{
	struct curl_waitfd extra[HTTP_MAX_WATCHED];
	nanos rounded_up = (MAX(longest, 0) + MILLISECOND - 1) / MILLISECOND;
	int milliseconds = (int)MIN(rounded_up, INT_MAX);

	if (http->transfers) {
		for (size_t i = 0; i < count; i++)
			extra[i] = (struct curl_waitfd){ watched[i].fd, CURL_WAIT_POLLIN, 0 };
		curl_multi_poll(http->multi, extra, (unsigned)count, milliseconds, NULL);
		milliseconds = 0; /* libcurl does not pass on POLLERR, so ask again below */
	}
	poll(watched, count, milliseconds == INT_MAX ? -1 : milliseconds);
}

bool http_has_answered(const struct http_transfer *transfer)
{
	return transfer->response.headers.size > 0;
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

char *http_header(const struct http_response *response, const char *name)
{
	size_t length = strlen(name);

	for (const char *line = response->headers.data; (line = strchr(line, '\n'));) {
		line++;
		if (strncasecmp(line, name, length) != 0 || line[length] != ':')
			continue;
		const char *value = line + length + 1 + strspn(line + length + 1, " \t");
		size_t size = strcspn(value, "\r\n");

		while (size && strchr(" \t", value[size - 1]))
			size--;
		return size ? xstrndup(value, size) : NULL;
	}
	return NULL;
}

time_t http_header_date(const struct http_response *response, const char *name)
{
	char *value = http_header(response, name);
	time_t date = value ? curl_getdate(value, NULL) : -1;

	free(value);
	return date;
}

long http_header_number(const struct http_response *response, const char *name)
{
	char *value = http_header(response, name);
	long number = -1;

	if (value && text_consists_of(value, "0123456789.")) {
		number = strtol(value, NULL, 10);
	} else if (value) {
		time_t date = http_header_date(response, name),
		       sent = http_header_date(response, "Date");

		number = date < 0 ? -1 : (long)MAX(date - (sent < 0 ? time(NULL) : sent), 0);
	}
	free(value);
	return number;
}
