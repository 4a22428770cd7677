/* Tells what an error from envd, or from the proxy in front of it, means: its errno, its remedy,
 * and whether it is worth trying again. No message quotes the sandbox, which knows its own token
 * and could have it logged. */
#pragma once
#include "http/request.h"
#include "http/transfer.h"

/* What a response says of the sandbox and of the request. */
struct envd_outcome {
	struct fault fault; /* ENOENT only if envd itself says so. EFBIG: the reply is too large. */
	enum retry_kind retry;
	bool unreached; /* envd has not answered, so the sandbox may have paused or ended */
	unsigned connection_limit; /* with RETRY_IN_TURN: the limit that the proxy has named */
};

/* @is_read is false for an RPC, and @has_token tells whether the request had one. */
struct envd_outcome envd_classify(const struct http_response *response, bool is_read,
				  bool has_token);
