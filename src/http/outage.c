#include "http/outage.h"

#include "base/map.h"

/* After this many different requests have failed in a row, the whole lane is taken to be down. */
#define DOWN_AFTER 3
/* An older failure says nothing of the present. */
#define OUTAGE_MEMORY (60 * SECOND)

static uint64_t host_of(const struct http_request *request)
{
	const char *url = request->url;

	return hash_append(hash_string(""), url, (size_t)(http_path(request) - url));
}

static uint64_t identity_of(const struct http_request *request)
{
	const char *body = request->body ? request->body : "";

	return hash_string(request->url) ^ hash_string(body);
}

static bool is_current(const struct outage *outage, nanos now)
{
	return outage->failures && now - outage->last_time < OUTAGE_MEMORY;
}

enum outlook outage_short_outlook(const struct outage *outage, const struct http_request *request,
				  nanos now)
{
	if (!is_current(outage, now))
		return OUTLOOK_GOOD;
	if (outage->failures >= DOWN_AFTER || outage->last_request == identity_of(request))
		return OUTLOOK_HOPELESS;
	return OUTLOOK_POOR;
}

enum outlook outage_long_outlook(const struct outage *outage, const struct http_request *request,
				 nanos now)
{
	if (!outage->outlasted)
		return OUTLOOK_GOOD;
	return outage_short_outlook(outage, request, now);
}

bool outage_host_is_unreachable(const struct hosts *hosts, const struct http_request *request,
				nanos now)
{
	uint64_t host = host_of(request);
	const struct unreachable_host *known = &hosts->unreachable[host % REMEMBERED_HOSTS];

	return known->hash == host && now - known->time < OUTAGE_MEMORY;
}

void outage_note_answer(struct outage *outage, struct hosts *hosts,
			const struct http_request *request)
{
	*outage = (struct outage){ 0 };
	hosts->unreachable[host_of(request) % REMEMBERED_HOSTS].hash = 0;
}

void outage_note_failure(struct outage *outage, const struct http_request *request, bool outlasted,
			 nanos now)
{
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

void outage_note_unreachable(struct hosts *hosts, const struct http_request *request, nanos now)
{
	uint64_t host = host_of(request);

	hosts->unreachable[host % REMEMBERED_HOSTS] =
		(struct unreachable_host){ .hash = host, .time = now };
}
