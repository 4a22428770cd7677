#include "http/failure.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "base/alloc.h"

#define NETWORK_ADVICE "check the network, the proxy variables and %s's URL"

/* libcurl reports a lack of descriptors as a failure of whichever step needed one. By now it has
 * closed the transfer's socket, which frees one descriptor, so this test needs two. */
static bool lacks_descriptors(void)
{
	int ends[2];

	if (pipe2(ends, O_CLOEXEC) != 0)
		return true;
	close(ends[0]);
	close(ends[1]);
	return false;
}

static long number_of(CURL *easy, CURLINFO what)
{
	long number = 0;

	curl_easy_getinfo(easy, what, &number);
	return number;
}

static bool has_sent_nothing(CURL *easy)
{
	return number_of(easy, CURLINFO_REQUEST_SIZE) == 0;
}

static bool proxy_is_untrusted(CURL *easy)
{
	return !number_of(easy, CURLINFO_HTTP_CONNECTCODE) &&
	       number_of(easy, CURLINFO_PROXY_SSL_VERIFYRESULT);
}

/* The failures whose remedy is NETWORK_ADVICE. The peer's name goes between the two texts. */
static const struct network_failure {
	CURLcode result;
	int code;
	const char *before, *after;
} network_failures[] = {
	{ CURLE_COULDNT_CONNECT, ECONNREFUSED, "cannot connect to ", "" },
	{ CURLE_COULDNT_RESOLVE_HOST, EHOSTUNREACH, "cannot resolve ", "'s host name" },
	{ CURLE_OPERATION_TIMEDOUT, ETIMEDOUT, "connecting to ", " timed out" },
	{ CURLE_SEND_ERROR, ECONNRESET, "the connection to ", " was reset" },
	{ CURLE_RECV_ERROR, ECONNRESET, "the connection to ", " was reset" },
	{ CURLE_GOT_NOTHING, ECONNRESET, "the connection to ", " was reset" },
	/* We have refused libcurl's own retry after a reset. */
	{ CURLE_ABORTED_BY_CALLBACK, ECONNRESET, "the connection to ", " was reset" },
	{ CURLE_PARTIAL_FILE, EIO, "", "'s reply was cut off" },
};

/* Returns false, and leaves @fault alone, unless @result is a failure that may pass. */
static bool explain_transient(CURLcode result, const char *peer, struct fault *fault)
{
	for (size_t i = 0; i < COUNT_OF(network_failures); i++) {
		const struct network_failure *row = &network_failures[i];

		if (row->result == result) {
			fault_set(fault, row->code, "%s%s%s; " NETWORK_ADVICE, row->before, peer,
				  row->after, peer);
			return true;
		}
	}
	if (result == CURLE_COULDNT_RESOLVE_PROXY)
		fault_set(fault, EHOSTUNREACH,
			  "cannot resolve the proxy's host name; check HTTPS_PROXY and http_proxy");
	else if (result == CURLE_SSL_CONNECT_ERROR)
		fault_set(fault, EIO,
			  "the TLS handshake with %s failed; check that %s's URL has the right "
			  "scheme and port",
			  peer, peer);
	else if (result == CURLE_BAD_CONTENT_ENCODING)
		fault_set(fault, EIO,
			  "%s's reply cannot be decompressed; check any proxy on the way", peer);
	else
		return false;
	return true;
}

static void explain_lasting(CURL *easy, CURLcode result, const char *peer, struct fault *fault)
{
	const char *untrusted = proxy_is_untrusted(easy) ? "the proxy" : peer;

	if (result == CURLE_PEER_FAILED_VERIFICATION)
		fault_set(fault, EIO,
			  "%s's TLS certificate is not trusted; for a private CA give "
			  "ca_file=PATH; on a public network, sign in to it first",
			  untrusted);
	else if (result == CURLE_SSL_CACERT_BADFILE)
		fault_set(fault, EIO,
			  "cannot load the certificates to trust; install the ca-certificates "
			  "package, or give a PEM file as ca_file or SSL_CERT_FILE");
	else
		fault_set(fault, EIO, "the request to %s failed: %s; " NETWORK_ADVICE, peer,
			  curl_easy_strerror(result), peer);
}

bool http_failure_explain(CURL *easy, CURLcode result, const char *peer, struct fault *fault)
{
	int os_error = (int)number_of(easy, CURLINFO_OS_ERRNO);
	long proxy_status = number_of(easy, CURLINFO_HTTP_CONNECTCODE);

	if (proxy_status >= 300)
		return fail(
			fault, EIO,
			"the proxy refused to connect (HTTP %ld); check HTTPS_PROXY and NO_PROXY",
			proxy_status);
	if (result == CURLE_COULDNT_CONNECT && os_error) {
		fault_set(fault, os_error, "cannot connect to %s: %s; " NETWORK_ADVICE, peer,
			  strerror(os_error), peer);
		return true;
	}
	/* The errno is not EMFILE, because a reader would look for that in its own process. */
	if (has_sent_nothing(easy) && lacks_descriptors())
		return fail(fault, EIO,
			    "e2bfs has no file descriptors left to reach %s; raise its limit on "
			    "open files (ulimit -n)",
			    peer);
	if (explain_transient(result, peer, fault))
		return true;
	explain_lasting(easy, result, peer, fault);
	return false;
}

bool http_failure_is_before_connection(CURL *easy, CURLcode result)
{
	bool never_connected = result == CURLE_COULDNT_CONNECT ||
			       result == CURLE_COULDNT_RESOLVE_HOST ||
			       result == CURLE_COULDNT_RESOLVE_PROXY;

	return never_connected && has_sent_nothing(easy);
}
