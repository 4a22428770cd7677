/* Sets up libcurl's handle for a request, for transfer.c. */
#pragma once
#include <curl/curl.h>

#include "http/message.h"

/* The certificates to trust. NULL stands for the system's. */
struct trust {
	const char *file, *directory;
	bool only_file;
};

/* As for http_new(). */
struct trust trust_from(const char *ca_file);

/* Returns a handle without callbacks, which reuses no connection that is older than @oldest. The
 * caller frees it, and after that *@headers. */
CURL *handle_new(const struct http_request *request, const struct trust *trust, nanos oldest,
		 struct curl_slist **headers);
