/* The kinds of value that options share, each with the type of the field that it fills. */
#pragma once
#include <stdbool.h>

#include "base/buffer.h"
#include "base/clock.h"

struct option_type {
	/* Stores @text in @field, or returns false if it is not what .expected describes. */
	bool (*parse)(void *field, const char *text);
	void (*print)(struct buffer *out, const void *field);
	const char *expected;
};

extern const struct option_type value_switch;			       /* bool */
extern const struct option_type value_text, value_id, value_url;       /* char *, owned */
extern const struct option_type value_sandbox_url;		       /* char *, owned */
extern const struct option_type value_owner;			       /* id_t */
extern const struct option_type value_verbs;			       /* unsigned, as config.ctl */
extern const struct option_type value_pair;			       /* struct filter */
extern const struct option_type value_states;			       /* enum states */
extern const struct option_type value_api;			       /* enum api_version */
extern const struct option_type value_seconds, value_positive_seconds; /* nanos */
extern const struct option_type value_seconds_or_inf, value_seconds_or_off, value_seconds_or_all;
extern const struct option_type value_templates; /* struct filter */

/* Reads a duration as people type it: 90, 5s, 1.5h, 1h30m, 10 min, 2H, 1d. */
bool duration_parse(const char *text, nanos *duration);
