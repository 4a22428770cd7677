#include "http/header.h"

#include <assert.h>
#include <curl/curl.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "base/alloc.h"
#include "base/text.h"

#define BLANKS " \t"

void http_add_header(struct http_request *request, char *line)
{
	size_t count = 0;

	while (request->headers[count])
		count++;
	assert(count < HTTP_MAX_HEADERS);
	request->headers[count] = line;
}

/* Returns a copy of the rest of a line without the blanks around it, or NULL if nothing is left. */
static char *copy_value(const char *text)
{
	const char *value = text + strspn(text, BLANKS);
	size_t size = strcspn(value, "\r\n");

	while (size && strchr(BLANKS, value[size - 1]))
		size--;
	return size ? xstrndup(value, size) : NULL;
}

char *http_header(const struct http_response *response, const char *name)
{
	size_t length = strlen(name);
	const char *newline = strchr(response->headers.data, '\n');

	for (; newline; newline = strchr(newline + 1, '\n')) {
		const char *line = newline + 1;

		if (strncasecmp(line, name, length) == 0 && line[length] == ':')
			return copy_value(line + length + 1);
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

/* The server's clock may differ from ours, so its own is used where the response gives it. */
static long seconds_until(const struct http_response *response, const char *name)
{
	time_t date = http_header_date(response, name);
	time_t sent = http_header_date(response, "Date");

	if (date < 0)
		return -1;
	if (sent < 0)
		sent = time(NULL);
	return (long)MAX(date - sent, 0);
}

long http_header_number(const struct http_response *response, const char *name)
{
	char *value = http_header(response, name);

	if (!value)
		return -1;
	bool is_number = text_consists_of(value, "0123456789.");
	long number = is_number ? strtol(value, NULL, 10) : seconds_until(response, name);

	free(value);
	return number;
}
