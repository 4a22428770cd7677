#include "config/url.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "base/alloc.h"
#include "base/text.h"

#define SPACE " \t\r\n"
#define API_PREFIX "https://api."

static size_t scheme_length(const char *url)
{
	static const char *const schemes[] = { "https://", "http://" };

	for (size_t i = 0; i < COUNT_OF(schemes); i++)
		if (strncasecmp(url, schemes[i], strlen(schemes[i])) == 0)
			return strlen(schemes[i]);
	return 0;
}

static const char *find_problem(const char *url)
{
	const char *host = url + scheme_length(url);
	size_t length = strcspn(host, "/");

	if (host == url || !length)
		return "is not http:// or https:// and a host";
	if (memchr(host, '@', length))
		return "has a user name or password in it";
	if (!text_consists_of(host, TEXT_ALPHANUMERIC "-._~%:/[]@+"))
		return "has a space, a query or another stray character in it";
	/* With /v2 in the base, a request for the v1 listing would reach the v2 route. */
	if (strcmp(host + length, "/v2") == 0)
		return "ends in /v2, which is part of the routes";
	return NULL;
}

char *url_from_text(const char *text, const char *origin, struct fault *fault)
{
	text += strspn(text, SPACE);
	size_t length = strlen(text);

	while (length && strchr(SPACE "/", text[length - 1]))
		length--;
	char *url = xstrndup(text, length);
	const char *problem = find_problem(url);

	if (!problem)
		return url;
	/* The message leaves the URL out, because it may hold a password. */
	fault_set(fault, EINVAL, "the URL from %s %s; write it like https://HOST", origin, problem);
	free(url);
	return NULL;
}

char *url_from_domain(const char *domain, const char *origin, struct fault *fault)
{
	domain += strspn(domain, SPACE);
	char *text = xformat(API_PREFIX "%s", domain + scheme_length(domain));
	char *url = url_from_text(text, origin, fault);

	free(text);
	return url;
}

char *url_domain(const char *url)
{
	if (strncasecmp(url, API_PREFIX, strlen(API_PREFIX)) != 0)
		return NULL;
	const char *domain = url + strlen(API_PREFIX);

	return text_consists_of(domain, TEXT_ALPHANUMERIC "-._:") ? xstrdup(domain) : NULL;
}
