#include "api/routes.h"

#include "api/redact.h"

/* Stuck logs and metrics leave room for a refresh, which needs a page and perhaps a detail. */
const struct route_spec routes[ROUTE_COUNT] = {
	[ROUTE_LIST] = { "listing", cJSON_IsArray, "an array of sandboxes", .redact = redact_rows,
			 .limit = 8 },
	[ROUTE_DETAIL] = { "detail", cJSON_IsString, "a sandbox", "sandboxID", redact_detail,
			   .names_sandbox = true, .reserve = 1 },
	[ROUTE_LOGS] = { "logs", cJSON_IsArray, "a list of log entries", "logs", .reserve = 2 },
	[ROUTE_METRICS_LATEST] = { "metrics", cJSON_IsObject, "a set of samples", "sandboxes",
				   .reserve = 2 },
	[ROUTE_METRICS_HISTORY] = { "metrics", cJSON_IsArray, "an array of samples", .reserve = 2 },
};
