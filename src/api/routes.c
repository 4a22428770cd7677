#include "api/routes.h"

#include "api/redact.h"

/* The service may take 70 s over a command, and hanging up on a pause may lose the sandbox. */
#define COMMAND(name, http_method, status)                                                         \
	{                                                                                          \
		name, .method = (http_method), .accepted = { status }, .names_sandbox = true,      \
		      .limit = 6, .reserve = 2, .timeout = 80 * SECOND                             \
	}

#define EVENTS                                                                                     \
	{                                                                                          \
		"events", cJSON_IsArray, "an array of events",                                     \
			.says_empty = "events not found",                                          \
			.says_absent = "events are not available", .reserve = 2                    \
	}

/* Stuck logs and metrics leave room for a refresh, which needs two requests at once. */
const struct route_spec routes[ROUTE_COUNT] = {
	[ROUTE_LIST] = { "listing", cJSON_IsArray, "an array of sandboxes", .redact = redact_rows,
			 .limit = 8 },
	[ROUTE_LIST_V1] = { "listing", cJSON_IsArray, "an array of sandboxes",
			    .redact = redact_rows },
	[ROUTE_DETAIL] = { "detail", cJSON_IsString, "a sandbox", "sandboxID", redact_detail,
			   .names_sandbox = true, .reserve = 1 },
	[ROUTE_LOGS] = { "logs", cJSON_IsArray, "a list of log entries", "logs", .reserve = 2 },
	[ROUTE_METRICS_LATEST] = { "metrics", cJSON_IsObject, "a set of samples", "sandboxes",
				   .reserve = 2 },
	[ROUTE_METRICS_HISTORY] = { "metrics", cJSON_IsArray, "an array of samples", .reserve = 2 },
	[ROUTE_TEAM_EVENTS] = EVENTS,
	[ROUTE_SANDBOX_EVENTS] = EVENTS,
	[ROUTE_REFRESH] = COMMAND("refresh", "POST", 204),
	[ROUTE_TIMEOUT] = COMMAND("timeout", "POST", 204),
	[ROUTE_PAUSE] = COMMAND("pause", "POST", 204),
	[ROUTE_RESUME] = COMMAND("resume", "POST", 201),
	[ROUTE_KILL] = COMMAND("kill", "DELETE", 204),
};
