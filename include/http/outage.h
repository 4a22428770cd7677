/* Remembers which requests have failed in spite of their retries. The first reader waits for those
 * retries, in case the failure passes. Once it has proved to last, later readers fail fast. */
#pragma once
#include <stdbool.h>
#include <stdint.h>

#include "http/message.h"

#define REMEMBERED_HOSTS 64

/* The failures in one lane since its last success. All zeroes means that there are none. */
struct outage {
	unsigned failures;     /* of different requests in a row, after their last tries */
	bool outlasted;	       /* one of those was tried for the whole of its timeout */
	uint64_t last_request; /* a hash of its URL and body */
	nanos last_time;
};

/* What is known of the hosts, each of which may serve many lanes. All zeroes means nothing. */
struct hosts {
	bool any_has_answered;
	struct unreachable_host {
		uint64_t hash; /* it also selects the slot */
		nanos time;
	} unreachable[REMEMBERED_HOSTS];
};

/* How likely it is that trying a request again will help. */
enum outlook {
	OUTLOOK_GOOD,
	OUTLOOK_POOR, /* another request in its lane has failed */
	OUTLOOK_HOPELESS,
};

/* The outlook for a few more tries of @request, and that for trying until its timeout. The first
 * failing says little of the second. */
enum outlook outage_short_outlook(const struct outage *outage, const struct http_request *request,
				  nanos now);
enum outlook outage_long_outlook(const struct outage *outage, const struct http_request *request,
				 nanos now);
bool outage_host_is_unreachable(const struct hosts *hosts, const struct http_request *request,
				nanos now);

/* The server has given @request a final answer, or a part of one. */
void outage_note_answer(struct outage *outage, struct hosts *hosts,
			const struct http_request *request);
/* @request has had its last try. It has @outlasted its timeout, or else had a few tries. */
void outage_note_failure(struct outage *outage, const struct http_request *request, bool outlasted,
			 nanos now);
/* No connection to the host of @request has worked for the whole of its timeout. */
void outage_note_unreachable(struct hosts *hosts, const struct http_request *request, nanos now);
