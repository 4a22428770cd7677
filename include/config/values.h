/* Many options take the same kind of value, so each kind is read and printed in one place. Names
 * match in any letter case. */
#pragma once
#include <stdbool.h>

#include "base/buffer.h"
#include "base/clock.h"
#include "config/duration.h"

struct value_type {
	/* Stores @text in @field, or returns false if it is not what .expected describes. */
	bool (*parse)(void *field, const char *text);
	void (*print)(struct buffer *out, const void *field);
	const char *expected;
	const char *separators; /* of a list; .parse then adds one element at a time */
	const char *keyword;	/* of a duration: a word that stands for .keyword_value */
	nanos keyword_value;
};

/* Each comment gives the type of the field. The config owns the strings. */
extern const struct value_type value_switch;				  /* bool */
extern const struct value_type value_text, value_id, value_url;		  /* char * */
extern const struct value_type value_owner;				  /* id_t */
extern const struct value_type value_verbs;				  /* unsigned */
extern const struct value_type value_pair, value_states, value_templates; /* struct filter */
extern const struct value_type value_api;				  /* enum api_version */
/* The field of each of these is a nanos. */
extern const struct value_type value_ttl, value_max_stale, value_timeout, value_poll, value_since;

bool value_parse(const struct value_type *type, void *field, const char *text);
void value_print(const struct value_type *type, struct buffer *out, const void *field);

/* Returns the position of @word, in any letter case, in the NULL-terminated @words; or -1. */
int value_find_word(const char *const *words, const char *word);
