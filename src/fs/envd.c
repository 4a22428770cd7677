#include "fs/envd.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"
#include "base/json_print.h"
#include "base/secret.h"
#include "base/text.h"

#define PORT "49983"
/* An old envd wants a user. It only decides what "~" means, and every sandbox has this one. */
#define USER "root"
#define USER_IN_BASE64 "cm9vdDo="
/* Streams and guesses have lower limits of their own, so that a reader always finds a place. */
#define MOST_IN_FLIGHT 256

/* On these domains one host serves all sandboxes, which then share its connections. */
static const char *const shared_domains[] = { "e2b.app", "e2b.dev", "e2b.pro" };

static bool decode(const struct request *request, struct reply *reply)
{
	struct envd *envd = (struct envd *)request->lane->service; /* its first member */
	struct envd_outcome outcome = envd_classify(reply->response, !request->http.body);

	reply->fault = outcome.fault;
	reply->transient = outcome.transient; /* most of envd's 500s would only come again */
	if (outcome.unreached)
		envd->unreached = envd->lane.closed = true;
	return false;
}

void envd_init(struct envd *envd, struct queue *queue, const char *id, nanos timeout)
{
	*envd = (struct envd){
		.service = { "the sandbox", .decode = decode },
		.lane = { &envd->service, .limit = MOST_IN_FLIGHT, .ceiling = MOST_IN_FLIGHT,
			  .closed = true },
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

bool envd_locate(struct envd *envd, const char *base_url, const char *domain, const char *token,
		 struct fault *fault)
{
	if (!base_url && !(domain && text_consists_of(domain, TEXT_ALPHANUMERIC ".-:")))
		return fail(fault, EDESTADDRREQ,
			    "nothing says at which host the sandboxes are; give sandbox_url");
	if (token && *token && !text_consists_of(token, TEXT_ALPHANUMERIC "-._~+/=:"))
		return fail(fault, EIO,
			    "the API gave a sandbox a token that no header can hold; check the "
			    "API's URL");
	replace_string(&envd->url, base_url ? xstrdup(base_url) : url_below(domain, envd->id));
	secret_free(envd->token);
	envd->token = token && *token ? xstrdup(token) : NULL;
	return true;
}

static char **describe_rpc(const struct envd *envd, const struct envd_query *query,
			   struct http_request *request)
{
	cJSON *body = cJSON_CreateObject();
	struct buffer text = { 0 };
	char **header = request->headers;

	cJSON_AddStringToObject(body, "path", *query->path ? query->path : "/");
	json_print_compact(&text, body);
	cJSON_Delete(body);
	request->method = "POST";
	request->url = xformat("%s/filesystem.Filesystem/%s", envd->url,
			       query->call == ENVD_LIST ? "ListDir" : "Stat");
	request->body = buffer_take(&text);
	*header++ = xstrdup("Content-Type: application/json");
	*header++ = xstrdup("Connect-Protocol-Version: 1");
	*header++ = xstrdup("Authorization: Basic " USER_IN_BASE64);
	return header;
}

static char **describe_read(const struct envd *envd, const struct envd_query *query,
			    struct http_request *request)
{
	struct buffer url = { 0 };
	char **header = request->headers;

	buffer_format(&url, "%s/files?username=" USER "&path=", envd->url);
	text_add_url_encoded(&url, query->path);
	request->method = "GET";
	request->url = buffer_take(&url);
	request->identity = query->call == ENVD_READ_RANGE;
	if (request->identity)
		*header++ = xformat("Range: bytes=%" PRIu64 "-%" PRIu64, query->offset,
				    query->offset + query->size - 1);
	return header;
}

struct request *envd_send(struct envd *envd, const struct envd_query *query, size_t largest_reply,
			  struct handler handler, nanos now)
{
	struct request request = {
		.lane = &envd->lane,
		.http.largest_reply = largest_reply,
		.timeout = envd->timeout,
		.costly = query->call == ENVD_LIST,
		.handler = handler,
	};
	bool rpc = query->call == ENVD_STAT || query->call == ENVD_LIST;
	char **header = (rpc ? describe_rpc : describe_read)(envd, query, &request.http);

	*header++ = xformat("E2b-Sandbox-Id: %s", envd->id);
	*header++ = xstrdup("E2b-Sandbox-Port: " PORT);
	if (envd->token)
		*header = xformat("X-Access-Token: %s", envd->token);
	return queue_add(envd->queue, &request, now);
}
