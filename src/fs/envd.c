#include "fs/envd.h"

#include <assert.h>
#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"
#include "base/json_print.h"
#include "base/secret.h"
#include "base/text.h"
#include "fs/envd_error.h"

#define PORT "49983"
/* An old envd wants a user. It only decides what "~" means, and every sandbox has this one. */
#define USER "root"
#define USER_IN_BASE64 "cm9vdDo="
/* Streams and guesses have lower limits of their own, so that a reader always finds a place. */
#define MOST_IN_FLIGHT 256

/* On these domains one host serves all sandboxes, which then share its connections. */
static const char *const shared_domains[] = { "e2b.app", "e2b.dev", "e2b.pro" };

static void decode(const struct request *request, struct reply *reply)
{
	struct envd *envd = (struct envd *)request->lane->service; /* its first member */
	bool is_read = !request->http.body;
	struct envd_outcome outcome = envd_classify(reply->response, is_read, envd->token != NULL);

	reply->fault = outcome.fault;
	reply->retry = outcome.retry;
	if (outcome.connection_limit)
		lane_learn_connection_limit(&envd->lane, outcome.connection_limit);
	if (outcome.unreached)
		envd->unreached = true;
	if (outcome.unreached || outcome.retry != RETRY_NEVER) {
		envd->has_failed = true;
		envd->lane.closed = true;
	}
}

void envd_init(struct envd *envd, struct queue *queue, struct budget *budget, const char *id,
	       nanos timeout)
{
	*envd = (struct envd){
		.service = { .name = "the sandbox", .decode = decode, .budget = budget },
		.lane = {
			.service = &envd->service,
			.limit = MOST_IN_FLIGHT,
			.ceiling = MOST_IN_FLIGHT,
			.closed = true,
		},
		.queue = queue,
		.timeout = timeout,
		.id = id,
	};
}

void envd_destroy(struct envd *envd)
{
	free(envd->url);
	secret_free(envd->token);
}

static char *url_below(const char *domain, const char *id)
{
	for (size_t i = 0; i < COUNT_OF(shared_domains); i++)
		if (strcmp(domain, shared_domains[i]) == 0)
			return xformat("https://sandbox.%s", domain);
	return xformat("https://" PORT "-%s.%s", id, domain);
}

static bool is_usable_domain(const char *domain)
{
	return domain && text_consists_of(domain, TEXT_ALPHANUMERIC ".-:");
}

bool envd_locate(struct envd *envd, const char *base_url, const char *domain, const char *token,
		 struct fault *fault)
{
	bool has_token = token && *token;

	if (!base_url && !is_usable_domain(domain))
		return fail(fault, EDESTADDRREQ,
			    "nothing says at which host the sandboxes are; give sandbox_url");
	if (has_token && !text_consists_of(token, TEXT_ALPHANUMERIC "-._~+/=:"))
		return fail(fault, EIO,
			    "the API gave a sandbox a token that no header can hold; check the "
			    "API's URL");
	replace_string(&envd->url, base_url ? xstrdup(base_url) : url_below(domain, envd->id));
	secret_free(envd->token);
	envd->token = has_token ? xstrdup(token) : NULL;
	return true;
}

static void describe_rpc(const struct envd *envd, const struct envd_query *query,
			 struct http_request *request)
{
	const char *procedure = query->call == ENVD_LIST ? "ListDir" : "Stat";
	cJSON *body = cJSON_CreateObject();
	struct buffer text = { 0 };

	cJSON_AddStringToObject(body, "path", *query->path ? query->path : "/");
	json_print_compact(&text, body);
	cJSON_Delete(body);
	request->method = "POST";
	request->url = xformat("%s/filesystem.Filesystem/%s", envd->url, procedure);
	request->body = buffer_take(&text);
	http_add_header(request, xstrdup("Content-Type: application/json"));
	http_add_header(request, xstrdup("Connect-Protocol-Version: 1"));
	http_add_header(request, xstrdup("Authorization: Basic " USER_IN_BASE64));
}

static char *range_header(const struct envd_query *query)
{
	uint64_t last = query->offset + query->size - 1;

	return xformat("Range: bytes=%" PRIu64 "-%" PRIu64, query->offset, last);
}

static void describe_read(const struct envd *envd, const struct envd_query *query,
			  struct http_request *request)
{
	struct buffer url = { 0 };

	buffer_format(&url, "%s/files?username=" USER "&path=", envd->url);
	text_add_url_encoded(&url, query->path);
	request->method = "GET";
	request->url = buffer_take(&url);
	if (query->call == ENVD_READ_RANGE) {
		request->identity = true;
		http_add_header(request, range_header(query));
	}
}

struct request *envd_send(struct envd *envd, const struct envd_query *query, size_t largest_reply,
			  struct handler handler, nanos now)
{
	struct request request = {
		.lane = &envd->lane,
		.http.largest_reply = largest_reply,
		.http.no_hidden_retry = true,
		.timeout = envd->timeout,
		.costly = query->call == ENVD_LIST,
		.handler = handler,
	};

	assert(envd->url);
	if (query->call == ENVD_STAT || query->call == ENVD_LIST)
		describe_rpc(envd, query, &request.http);
	else
		describe_read(envd, query, &request.http);
	http_add_header(&request.http, xformat("E2b-Sandbox-Id: %s", envd->id));
	http_add_header(&request.http, xstrdup("E2b-Sandbox-Port: " PORT));
	if (envd->token)
		http_add_header(&request.http, xformat("X-Access-Token: %s", envd->token));
	return queue_add(envd->queue, &request, now);
}

void envd_set_range(struct request *request, const struct envd_query *query)
{
	char **header = &request->http.headers[0];

	assert(text_starts_with(*header, "Range:"));
	replace_string(header, range_header(query));
}
