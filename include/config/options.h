/* The one table of options. The parser, --help and --print-config all read it, so an option is
 * declared in one place. */
#pragma once
#include <stdbool.h>
#include <stddef.h>

#include "base/buffer.h"
#include "config/config.h"
#include "config/values.h"

struct option_spec {
	const char *name;  /* as after -o; with dashes for underscores after "--" */
	const char *value; /* its placeholder in --help; NULL for a switch */
	const struct value_type *type;
	size_t offset;	      /* of its field in struct config */
	const char *fallback; /* the default, as it would be typed; NULL if there is none */
	const char *help;
	const char *several; /* for a message: how to write several values after -o; or NULL */
	char letter;	     /* the short form, or 0 */
	bool action;	     /* the option is no setting, and replaces mounting as --help does */
};

/* Ends with a row whose name is NULL. */
extern const struct option_spec options[];

/* Finds the row for the first @length bytes of @name, in which '-' and '_' are alike; or NULL. */
const struct option_spec *option_find(const char *name, size_t length);
/* Stores @value, which is NULL if there was no '=', and notes that @option was given. */
bool option_set(const struct option_spec *option, struct config *config, const char *value,
		struct fault *fault);
void option_print(const struct option_spec *option, const struct config *config,
		  struct buffer *out);
/* Gives every option that was not given its default. */
void options_set_defaults(struct config *config);

/* These append the output of --help and of --print-config. The second needs a resolved @config, and
 * shows where the key came from, never the key. */
void options_print_help(struct buffer *out);
void options_print_settings(struct buffer *out, const struct config *config);
