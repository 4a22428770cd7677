#include "http/failure.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/buffer.h"

#define PEER "@" /* stands for the peer's name in a message */
#define NETWORK_ADVICE "check the network, the proxy variables and " PEER "'s URL"
#define TRUST_ADVICE "for a private CA give ca_file=PATH; on a public network, sign in to it first"
#define RESET "the connection to " PEER " was reset"

static const struct failure {
	CURLcode result;
	int code;
	bool transient;
	const char *cause, *remedy;
} failures[] = {
	{ CURLE_COULDNT_CONNECT, ECONNREFUSED, true, "cannot connect to " PEER, NETWORK_ADVICE },
	{ CURLE_COULDNT_RESOLVE_HOST, EHOSTUNREACH, true, "cannot resolve " PEER "'s host name",
	  NETWORK_ADVICE },
	{ CURLE_COULDNT_RESOLVE_PROXY, EHOSTUNREACH, true, "cannot resolve the proxy's host name",
	  "check HTTPS_PROXY and http_proxy" },
	{ CURLE_OPERATION_TIMEDOUT, ETIMEDOUT, true, "connecting to " PEER " timed out",
	  NETWORK_ADVICE },
	{ CURLE_PEER_FAILED_VERIFICATION, EIO, false, PEER "'s TLS certificate is not trusted",
	  TRUST_ADVICE },
	{ CURLE_SSL_CACERT_BADFILE, EIO, false, "cannot load the certificates to trust",
	  "install the ca-certificates package, or give a PEM file as ca_file or SSL_CERT_FILE" },
	{ CURLE_SSL_CONNECT_ERROR, EIO, true, "the TLS handshake with " PEER " failed",
	  "check that " PEER "'s URL has the right scheme and port" },
	{ CURLE_SEND_ERROR, ECONNRESET, true, RESET, NETWORK_ADVICE },
	{ CURLE_RECV_ERROR, ECONNRESET, true, RESET, NETWORK_ADVICE },
	{ CURLE_GOT_NOTHING, ECONNRESET, true, RESET, NETWORK_ADVICE },
	{ CURLE_PARTIAL_FILE, EIO, true, PEER "'s reply was cut off", NETWORK_ADVICE },
	{ CURLE_BAD_CONTENT_ENCODING, EIO, true, PEER "'s reply cannot be decompressed",
	  "check any proxy on the way" },
};

/* libcurl reports the lack as a failure of whichever step needed a descriptor. By now it has closed
 * the transfer's socket, so one that is free proves nothing. */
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

/* Leaves PEER in the message. */
static bool describe(CURL *easy, CURLcode result, struct fault *fault)
{
	const struct failure *failure = failures;
	int os_error = (int)number_of(easy, CURLINFO_OS_ERRNO);
	long proxy_status = number_of(easy, CURLINFO_HTTP_CONNECTCODE);

	while (failure < failures + COUNT_OF(failures) && failure->result != result)
		failure++;

	if (proxy_status >= 300) {
		fault_set(fault, EIO,
			  "the proxy refused to connect (HTTP %ld); check HTTPS_PROXY and NO_PROXY",
			  proxy_status);
	} else if (result == CURLE_COULDNT_CONNECT && os_error) {
		fault_set(fault, os_error, "%s: %s; %s", failure->cause, strerror(os_error),
			  failure->remedy);
		return true;
	} else if (!number_of(easy, CURLINFO_REQUEST_SIZE) && lacks_descriptors()) {
		/* With EMFILE, a reader would look for the fault in its own process. */
		fault_set(fault, EIO,
			  "e2bfs has no file descriptors left to reach " PEER
			  "; raise its limit on open files (ulimit -n)");
	} else if (failure == failures + COUNT_OF(failures)) {
		fault_set(fault, EIO, "the request to " PEER " failed: %s; " NETWORK_ADVICE,
			  curl_easy_strerror(result));
	} else {
		fault_set(fault, failure->code, "%s; %s", failure->cause, failure->remedy);
		return failure->transient;
	}
	return false;
}

static bool proxy_is_untrusted(CURL *easy, CURLcode result)
{
	return result == CURLE_PEER_FAILED_VERIFICATION &&
	       !number_of(easy, CURLINFO_HTTP_CONNECTCODE) &&
	       number_of(easy, CURLINFO_PROXY_SSL_VERIFYRESULT);
}

bool http_failure_explain(CURL *easy, CURLcode result, const char *peer, struct fault *fault)
{
	const char *culprit = proxy_is_untrusted(easy, result) ? "the proxy" : peer;
	struct fault pattern;
	bool transient = describe(easy, result, &pattern);
	struct buffer message = { 0 };

	for (char *rest = pattern.message; rest;) {
		buffer_add_string(&message, strsep(&rest, PEER));
		buffer_add_string(&message, rest ? culprit : "");
	}
	fault_set(fault, pattern.code, "%s", message.data);
	buffer_free(&message);
	return transient;
}
