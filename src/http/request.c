#include "http/request.h"

nanos request_last_heard(const struct request *request)
{
	return MAX(http_last_heard(request->transfer), http_last_heard(request->hedge));
}
