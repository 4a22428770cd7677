#include "api/http.h"

#include <curl/curl.h>
#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <time.h>

#include "base/alloc.h"
#include "base/text.h"

#define KEPT_CONNECTIONS 20L
#define MAX_HEADERS ((size_t)128 << 10) /* below libcurl's own limit, which passes for a reset */

struct http {
	CURLM *multi;
	const char *ca_file;
	size_t transfers;
	nanos distrusted; /* connections from before this are not reused */
};

struct http_transfer {
	struct http *http;
	CURL *easy;
	struct curl_slist *headers;
	struct http_response response;
};

#define NETWORK_ADVICE "check the network, the proxy variables and the API's URL"
#define TRUST_ADVICE "for a private CA give ca_file=PATH; on a public network, sign in to it first"

static const struct failure {
	CURLcode result;
	int code;
	bool transient;
	const char *cause, *remedy;
} failures[] = {
	{ CURLE_COULDNT_CONNECT, ECONNREFUSED, false, "cannot connect to the API", NETWORK_ADVICE },
	{ CURLE_COULDNT_RESOLVE_HOST, EHOSTUNREACH, false, "cannot resolve the API's host name",
	  NETWORK_ADVICE },
	{ CURLE_COULDNT_RESOLVE_PROXY, EHOSTUNREACH, false, "cannot resolve the proxy's host name",
	  "check HTTPS_PROXY and http_proxy" },
	{ CURLE_OPERATION_TIMEDOUT, ETIMEDOUT, false, "connecting to the API timed out",
	  NETWORK_ADVICE },
	{ CURLE_PEER_FAILED_VERIFICATION, EIO, false, "the API's TLS certificate is not trusted",
	  TRUST_ADVICE },
	{ CURLE_SSL_CACERT_BADFILE, EIO, false, "cannot load the certificates to trust",
	  "install the ca-certificates package, or give a PEM file as ca_file" },
	{ CURLE_SSL_CONNECT_ERROR, EIO, true, "the TLS handshake with the API failed",
	  "check that the API's URL has the right scheme and port" },
	{ CURLE_SEND_ERROR, ECONNRESET, true, "the connection to the API was reset",
	  NETWORK_ADVICE },
	{ CURLE_RECV_ERROR, ECONNRESET, true, "the connection to the API was reset",
	  NETWORK_ADVICE },
	{ CURLE_GOT_NOTHING, ECONNRESET, true, "the connection to the API was reset",
	  NETWORK_ADVICE },
	{ CURLE_PARTIAL_FILE, EIO, true, "the API's reply was cut off", NETWORK_ADVICE },
};

struct http *http_new(const char *ca_file, struct fault *fault)
{
	CURLM *multi = curl_global_init(CURL_GLOBAL_DEFAULT) == CURLE_OK ? curl_multi_init() : NULL;

	if (!multi) {
		fault_set(fault, EIO, "libcurl did not start; reinstall it");
		return NULL;
	}
	struct http *http = xmalloc(sizeof(*http));

	*http = (struct http){ .multi = multi, .ca_file = ca_file, .distrusted = LONG_AGO };
	curl_multi_setopt(multi, CURLMOPT_MAXCONNECTS, KEPT_CONNECTIONS);
	return http;
}

/* There is no curl_global_cleanup(): the thread of an abandoned DNS lookup may still be running. */
void http_free(struct http *http)
{
	if (http)
		curl_multi_cleanup(http->multi);
	free(http);
}

static void refuse_size(struct http_response *response)
{
	fault_set(&response->fault, EIO,
		  "the API's reply is past the size limit of %zu MiB; check the API's URL, or "
		  "narrow the mount with a filter",
		  response->largest_body >> 20);
}

/* The one allocation whose size a server decides, and so the one that may fail. */
static size_t on_body(char *data, size_t unit, size_t count, void *context)
{
	struct http_response *response = context;
	struct buffer *body = &response->body;
	size_t size = unit * count;

	if (size > response->largest_body - body->size) {
		refuse_size(response);
		return 0;
	}
	if (body->size + size >= body->capacity) {
		size_t capacity = MIN((body->size + size) * 2, response->largest_body) + 1;
		char *moved = realloc(body->data, capacity);

		if (!moved) {
			fault_set(&response->fault, ENOMEM,
				  "no memory for the API's reply (the size limit is %zu MiB); give "
				  "e2bfs more, or narrow the mount with a filter",
				  response->largest_body >> 20);
			return 0;
		}
		*body = (struct buffer){ moved, body->size, capacity };
	}
	buffer_add(body, data, size);
	return size;
}

static size_t on_header(char *line, size_t unit, size_t count, void *context)
{
	struct http_response *response = context;
	size_t size = unit * count;

	if (response->headers.size + size > MAX_HEADERS) {
		fault_set(
			&response->fault, EIO,
			"the API's headers are past the size limit of %zu KiB; check the API's URL",
			MAX_HEADERS >> 10);
		return 0;
	}
	buffer_add(&response->headers, line, size);
	return size;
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
	curl_easy_setopt(easy, CURLOPT_NOSIGNAL, 1L);
	curl_easy_setopt(easy, CURLOPT_SUPPRESS_CONNECT_HEADERS, 1L);
	curl_easy_setopt(easy, CURLOPT_MAXFILESIZE_LARGE,
			 (curl_off_t)transfer->response.largest_body);
	curl_easy_setopt(easy, CURLOPT_WRITEFUNCTION, on_body);
	curl_easy_setopt(easy, CURLOPT_WRITEDATA, &transfer->response);
	curl_easy_setopt(easy, CURLOPT_HEADERFUNCTION, on_header);
	curl_easy_setopt(easy, CURLOPT_HEADERDATA, &transfer->response);
#if CURL_AT_LEAST_VERSION(7, 87, 0)
	/* Or ending a transfer would wait for its DNS lookup. */
	curl_easy_setopt(easy, CURLOPT_QUICK_EXIT, 1L);
#endif
	if (http->ca_file) {
		curl_easy_setopt(easy, CURLOPT_CAINFO, http->ca_file);
		curl_easy_setopt(easy, CURLOPT_CAPATH, NULL);
	}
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

/* The words are ours and not libcurl's, whose times and ports would make each failure a
 * new cause. */
static void explain(struct http_transfer *transfer, CURLcode result)
{
	struct http_response *response = &transfer->response;
	const struct failure *failure = failures;
	long os_error = 0, proxy_status = 0;

	curl_easy_getinfo(transfer->easy, CURLINFO_OS_ERRNO, &os_error);
	curl_easy_getinfo(transfer->easy, CURLINFO_HTTP_CONNECTCODE, &proxy_status);
	while (failure < failures + COUNT_OF(failures) && failure->result != result)
		failure++;

	if (result == CURLE_FILESIZE_EXCEEDED) {
		refuse_size(response);
	} else if (proxy_status >= 300) {
		fault_set(&response->fault, EIO,
			  "the proxy refused to connect (HTTP %ld); check HTTPS_PROXY and NO_PROXY",
			  proxy_status);
	} else if (failure == failures + COUNT_OF(failures)) {
		fault_set(&response->fault, EIO,
			  "the request to the API failed: %s; " NETWORK_ADVICE,
			  curl_easy_strerror(result));
	} else if (result == CURLE_COULDNT_CONNECT && os_error) {
		fault_set(&response->fault, (int)os_error, "%s: %s; %s", failure->cause,
			  strerror((int)os_error), failure->remedy);
	} else {
		fault_set(&response->fault, failure->code, "%s; %s", failure->cause,
			  failure->remedy);
		response->transient = failure->transient;
	}
}

struct http_response *http_next_response(struct http *http)
{
	int left;
	const CURLMsg *message = http->transfers ? curl_multi_info_read(http->multi, &left) : NULL;
	char *private;

	if (!message)
		return NULL;
	curl_easy_getinfo(message->easy_handle, CURLINFO_PRIVATE, &private);
	struct http_transfer *transfer = (void *)private;

	if (message->data.result == CURLE_OK)
		curl_easy_getinfo(transfer->easy, CURLINFO_RESPONSE_CODE,
				  &transfer->response.status);
	else if (!transfer->response.fault.code)
		explain(transfer, message->data.result);
	return &transfer->response;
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

long http_header_number(const struct http_response *response, const char *name)
{
	char *value = http_header(response, name);
	long number = -1;

	if (value && text_consists_of(value, "0123456789.")) {
		number = strtol(value, NULL, 10);
	} else if (value) {
		time_t date = curl_getdate(value, NULL), now = time(NULL);

		number = date < 0 ? -1 : (long)MAX(date - now, 0);
	}
	free(value);
	return number;
}
