/* An HTTP request and its response, as plain data. Modules that only read or fill these need not
 * know how a transfer is run. */
#pragma once
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/buffer.h"
#include "base/clock.h"
#include "base/fault.h"

#define HTTP_MAX_HEADERS 8 /* of a request */

struct http_response;

struct http_request {
	const char *method;
	char *url, *body;		     /* .body may be NULL */
	char *headers[HTTP_MAX_HEADERS + 1]; /* "Name: value", up to a NULL */
	size_t largest_reply;		     /* in bytes, once it is decompressed */
	bool identity;			     /* ask for no compression, as a range of bytes needs */
	bool once; /* it changes something, so once sent it is neither repeated nor cancelled */
	bool no_hidden_retry; /* libcurl must not send it again by itself; see transfer.c */
	const char *peer;     /* the server's name in messages */
	/* If set, the body of a 2xx is not collected. http_work() passes it here as it arrives. */
	void (*on_data)(const struct http_response *response, const char *data, size_t size);
};

/* A response belongs to its transfer. */
struct http_response {
	struct http_transfer *transfer;
	struct http_request *request;
	struct fault fault; /* set if no whole response came */
	bool transient;	    /* that fault may not happen twice */
	bool unsent;	    /* that fault came before there was a connection */
	bool too_large;	    /* that fault is a body past the request's .largest_reply */
	long status;	    /* 0 with a fault */
	struct buffer headers, body;
	uint64_t received; /* the bytes so far of the body of a 2xx */
	nanos heard;	   /* when the latest bytes came; 0 until the first */
};

/* Lends the path and query of the request's URL. */
const char *http_path(const struct http_request *request);
