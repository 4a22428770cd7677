#include "http/message.h"

#include <string.h>

const char *http_path(const struct http_request *request)
{
	const char *host = strstr(request->url, "://") + strlen("://");

	return strchrnul(host, '/');
}
