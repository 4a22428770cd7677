/* The kinds of value that options share, each with the type of the field that it fills. */
#pragma once
#include "config/options.h"

extern const struct option_type value_switch;			       /* bool */
extern const struct option_type value_text, value_id, value_url;       /* char *, owned */
extern const struct option_type value_pair;			       /* struct filter */
extern const struct option_type value_states;			       /* enum states */
extern const struct option_type value_api;			       /* enum api_version */
extern const struct option_type value_seconds, value_positive_seconds; /* nanos */
extern const struct option_type value_seconds_or_inf, value_seconds_or_off;
