#include "http/request.h"

#include <string.h>

const char *request_path(const struct request *request)
{
	const char *host = strstr(request->http.url, "://") + strlen("://");

	return strchrnul(host, '/');
}

nanos request_last_heard(const struct request *request)
{
	return MAX(http_last_heard(request->transfer), http_last_heard(request->hedge));
}
