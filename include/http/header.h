/* Adds headers to a request, and reads those of a response. A server may send anything, so a value
 * that is not of the expected form counts as missing. */
#pragma once
#include <time.h>

#include "http/message.h"

/* Hands @line, which is "Name: value", over to @request. */
void http_add_header(struct http_request *request, char *line);

/* Returns the value of the header @name, which the caller frees; or NULL. */
char *http_header(const struct http_response *response, const char *name);
/* Returns that value as a date; or -1. */
time_t http_header_date(const struct http_response *response, const char *name);
/* Returns that value as a count or a number of seconds; or -1. A date counts from the response's
 * own. */
long http_header_number(const struct http_response *response, const char *name);
