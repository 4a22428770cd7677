#include "http/handle.h"

#include <limits.h>
#include <stdlib.h>

/* From 8.16 on, libcurl also remembers that a lookup has failed, for half of this time. A burst of
 * new connections still shares one lookup. */
#define LOOKUP_LIFETIME_SECONDS 1L

struct trust trust_from(const char *ca_file)
{
	if (ca_file)
		return (struct trust){ .file = ca_file, .only_file = true };
	return (struct trust){ .file = getenv("SSL_CERT_FILE"),
			       .directory = getenv("SSL_CERT_DIR") };
}

/* An https:// proxy also keeps the system's directory of certificates, as it need not share the
 * API's authority and sees only encrypted traffic. */
static void set_certificates(CURL *easy, const struct trust *trust)
{
	if (trust->file) {
		curl_easy_setopt(easy, CURLOPT_CAINFO, trust->file);
		curl_easy_setopt(easy, CURLOPT_PROXY_CAINFO, trust->file);
	}
	if (trust->directory || trust->only_file)
		curl_easy_setopt(easy, CURLOPT_CAPATH, trust->directory);
	if (trust->directory)
		curl_easy_setopt(easy, CURLOPT_PROXY_CAPATH, trust->directory);
}

static void set_connection(CURL *easy, nanos oldest)
{
	/* libcurl retires only an idle connection, so with HTTP/2 requests that overlap would keep
	 * a dead one in use for ever. */
	curl_easy_setopt(easy, CURLOPT_HTTP_VERSION, (long)CURL_HTTP_VERSION_1_1);
	curl_easy_setopt(easy, CURLOPT_NOSIGNAL, 1L);
	curl_easy_setopt(easy, CURLOPT_DNS_CACHE_TIMEOUT, LOOKUP_LIFETIME_SECONDS);
	curl_easy_setopt(easy, CURLOPT_SUPPRESS_CONNECT_HEADERS, 1L);
#if CURL_AT_LEAST_VERSION(7, 87, 0)
	/* A socks5:// proxy needs a second lookup, whose end no callback reports. */
	curl_easy_setopt(easy, CURLOPT_QUICK_EXIT, 1L);
#endif
	if (oldest < SECOND)
		curl_easy_setopt(easy, CURLOPT_FRESH_CONNECT, 1L);
#if CURL_AT_LEAST_VERSION(7, 80, 0)
	else if (oldest < INT_MAX * MILLISECOND)
		curl_easy_setopt(easy, CURLOPT_MAXLIFETIME_CONN, (long)(oldest / SECOND));
#endif
}

static void set_request(CURL *easy, const struct http_request *request)
{
	bool is_stream = request->on_data != NULL;
	bool may_be_compressed = !request->identity && !is_stream;

	curl_easy_setopt(easy, CURLOPT_CUSTOMREQUEST, request->method);
	curl_easy_setopt(easy, CURLOPT_URL, request->url);
	curl_easy_setopt(easy, CURLOPT_USERAGENT, "e2bfs/" E2BFS_VERSION);
	curl_easy_setopt(easy, CURLOPT_ACCEPT_ENCODING, may_be_compressed ? "gzip" : "identity");
	if (request->body)
		curl_easy_setopt(easy, CURLOPT_COPYPOSTFIELDS, request->body);
	if (!is_stream)
		curl_easy_setopt(easy, CURLOPT_MAXFILESIZE_LARGE,
				 (curl_off_t)request->largest_reply);
}

CURL *handle_new(const struct http_request *request, const struct trust *trust, nanos oldest,
		 struct curl_slist **headers)
{
	CURL *easy = curl_easy_init();

	*headers = NULL;
	for (char *const *header = request->headers; *header; header++)
		*headers = curl_slist_append(*headers, *header);
	curl_easy_setopt(easy, CURLOPT_HTTPHEADER, *headers);
	set_request(easy, request);
	set_connection(easy, oldest);
	set_certificates(easy, trust);
	return easy;
}
