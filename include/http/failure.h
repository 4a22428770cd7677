/* Says why a transfer failed, for transfer.c. The words are ours and not libcurl's, whose times
 * and ports would make each failure a new cause. */
#pragma once
#include <curl/curl.h>
#include <stdbool.h>

#include "base/fault.h"

/* Fills in @fault for @easy, which ended with @result on its way to @peer. Returns whether
 * the failure may not happen twice. */
bool http_failure_explain(CURL *easy, CURLcode result, const char *peer, struct fault *fault);
/* Whether @easy ended with @result before it had a connection, and so has sent nothing. */
bool http_failure_is_before_connection(CURL *easy, CURLcode result);
