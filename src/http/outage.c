#include "http/outage.h"

#include "base/map.h"
#include "http/request.h"

/* After this many different requests have failed in a row, the whole lane is taken to be down. */
#define DOWN_AFTER 3
/* An older failure says nothing of the present. */
#define OUTAGE_MEMORY (60 * SECOND)

static uint64_t host_of(const struct request *request)
{
	const char *url = request->http.url;

	return hash_append(hash_string(""), url, (size_t)(request_path(request) - url));
}

static uint64_t identity_of(const struct request *request)
{
	const char *body = request->http.body ? request->http.body : "";

	return hash_string(request->http.url) ^ hash_string(body);
}

static bool is_current(const struct outage *outage, nanos now)
{
	return outage->failures && now - outage->last_time < OUTAGE_MEMORY;
}

enum outlook outage_short_outlook(const struct request *request, nanos now)
{
	const struct outage *outage = &request->lane->outage;

	if (!is_current(outage, now))
		return OUTLOOK_GOOD;
	if (outage->failures >= DOWN_AFTER || outage->last_request == identity_of(request))
		return OUTLOOK_HOPELESS;
	return OUTLOOK_POOR;
}

enum outlook outage_long_outlook(const struct request *request, nanos now)
{
	if (!request->lane->outage.outlasted)
		return OUTLOOK_GOOD;
	return outage_short_outlook(request, now);
}

bool outage_host_is_unreachable(const struct hosts *hosts, const struct request *request, nanos now)
{
	uint64_t host = host_of(request);
	const struct unreachable_host *known = &hosts->unreachable[host % REMEMBERED_HOSTS];

	return known->hash == host && now - known->time < OUTAGE_MEMORY;
}

bool outage_holds_back(const struct request *request)
{
	const struct request *probe = request->lane->outage.probe;

	return request->handler.guess && probe && probe != request && !probe->paused;
}

void outage_note_retry(const struct request *request)
{
	request->lane->outage.probe = request;
}

void outage_note_end(const struct request *request)
{
	if (request->lane->outage.probe == request)
		request->lane->outage.probe = NULL;
}

void outage_note_answer(struct hosts *hosts, const struct request *request)
{
	request->lane->outage = (struct outage){ 0 };
	hosts->unreachable[host_of(request) % REMEMBERED_HOSTS].hash = 0;
}

void outage_note_failure(const struct request *request, bool outlasted, nanos now)
{
	struct outage *outage = &request->lane->outage;
	uint64_t identity = identity_of(request);

	if (!is_current(outage, now))
		*outage = (struct outage){ 0 };
	if (identity != outage->last_request)
		outage->failures++;
	if (outlasted)
		outage->outlasted = true;
	outage->last_request = identity;
	outage->last_time = now;
}

void outage_note_unreachable(struct hosts *hosts, const struct request *request, nanos now)
{
	uint64_t host = host_of(request);

	hosts->unreachable[host % REMEMBERED_HOSTS] =
		(struct unreachable_host){ .hash = host, .time = now };
}
