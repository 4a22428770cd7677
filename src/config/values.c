#include "config/values.h"

#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "config/config.h"
#include "config/url.h"

#define BLANKS " \t"
#define LONGEST_DURATION (INT32_MAX * SECOND) /* the most that the API takes */
#define ALL_VERBS (CTL_BIT(CTL_VERB_COUNT) - 1)

/* Returns the position of @word in the NULL-terminated @words, or -1. */
static int find_word(const char *const *words, const char *word)
{
	for (int i = 0; words[i]; i++)
		if (strcmp(words[i], word) == 0)
			return i;
	return -1;
}

static bool parse_switch(void *field, const char *text)
{
	static const char *const words[] = { "0",   "1",     "off",  "on", "no",
					     "yes", "false", "true", NULL };
	int found = text ? find_word(words, text) : 1;

	*(bool *)field = found % 2 == 1;
	return found >= 0;
}

static void print_switch(struct buffer *out, const void *field)
{
	buffer_add_string(out, *(const bool *)field ? "on" : "off");
}

static bool parse_text(void *field, const char *text)
{
	replace_string(field, xstrdup(text));
	return true;
}

static void print_text(struct buffer *out, const void *field)
{
	const char *text = *(char *const *)field;

	text_add_line(out, text ? text : "none");
}

static bool parse_id(void *field, const char *text)
{
	return text_consists_of(text, TEXT_ALPHANUMERIC "-_") && parse_text(field, text);
}

static bool parse_url(void *field, const char *text)
{
	struct fault unused;

	replace_string(field, url_from_text(text, "api_url", &unused));
	return *(char **)field != NULL;
}

static bool parse_sandbox_url(void *field, const char *text)
{
	struct fault unused;

	replace_string(field, url_for_sandboxes(text, "sandbox_url", &unused));
	return *(char **)field != NULL;
}

static bool parse_owner(void *field, const char *text)
{
	unsigned long long number = strtoull(text, NULL, 10);

	*(id_t *)field = (id_t)number;
	/* To the kernel, the highest number means "no owner". */
	return text_consists_of(text, "0123456789") && number < (id_t)-1;
}

static void print_owner(struct buffer *out, const void *field)
{
	buffer_format(out, "%u", *(const id_t *)field);
}

/* Adds to the set, so that the option can be repeated. */
static bool parse_verbs(void *field, const char *text)
{
	unsigned *verbs = field;

	if (strcmp(text, "off") == 0) {
		*verbs = 0;
		return true;
	}
	char *list = xstrdup(text), *rest = list;
	bool known = true;

	while (known && rest) {
		const char *word = strsep(&rest, ":");
		int verb = find_word(ctl_verb_names, word);

		if (verb >= 0)
			*verbs |= CTL_BIT(verb);
		else if (strcmp(word, "all") == 0)
			*verbs = ALL_VERBS;
		else
			known = false;
	}
	free(list);
	return known;
}

static void print_verbs(struct buffer *out, const void *field)
{
	unsigned verbs = *(const unsigned *)field;
	size_t start = out->size;

	if (!verbs)
		buffer_add_string(out, "off");
	for (int verb = 0; verb < CTL_VERB_COUNT; verb++)
		if (verbs & CTL_BIT(verb))
			buffer_format(out, "%s%s", out->size > start ? ":" : "",
				      ctl_verb_names[verb]);
}

static bool parse_pair(void *field, const char *text)
{
	struct filter *filter = field;
	const char *sign = strchr(text, '=');

	if (!sign)
		return false;
	char *key = xstrndup(text, (size_t)(sign - text));

	/* A key with two values is refused, because the server would silently keep the last. */
	for (size_t i = 0; i < filter->metadata.count; i++) {
		if (strcmp(filter->metadata.items[i].key, key) == 0) {
			free(key);
			return strcmp(filter->metadata.items[i].value, sign + 1) == 0;
		}
	}
	VECTOR_PUSH(&filter->metadata, ((struct pair){ key, xstrdup(sign + 1) }));
	return true;
}

static void print_pairs(struct buffer *out, const void *field)
{
	const struct filter *filter = field;

	if (!filter->metadata.count)
		buffer_add_string(out, "none");
	for (size_t i = 0; i < filter->metadata.count; i++) {
		buffer_add_string(out, i ? ", " : "");
		text_add_line(out, filter->metadata.items[i].key);
		buffer_add_char(out, '=');
		text_add_line(out, filter->metadata.items[i].value);
	}
}

static bool parse_templates(void *field, const char *text)
{
	struct filter *filter = field;
	char *list = xstrdup(text), *rest = list;
	bool ok = true;

	while (ok && rest) {
		const char *name = strsep(&rest, ",");

		ok = *name != '\0';
		if (!filter_names_template(filter, name))
			VECTOR_PUSH(&filter->templates, xstrdup(name));
	}
	free(list);
	return ok;
}

static void print_templates(struct buffer *out, const void *field)
{
	struct buffer names = { 0 };

	filter_print_templates(&names, field);
	print_text(out, &names.data);
	buffer_free(&names);
}

static bool parse_states(void *field, const char *text)
{
	/* The e2b CLI accepts both states as a list, so we do too. */
	bool both = strcmp(text, "running,paused") == 0 || strcmp(text, "paused,running") == 0;
	int found = both ? STATES_ALL : find_word(states_names, text);

	*(enum states *)field = (enum states)MAX(found, 0);
	return found >= 0;
}

static void print_states(struct buffer *out, const void *field)
{
	buffer_add_string(out, states_names[*(const enum states *)field]);
}

static bool parse_api(void *field, const char *text)
{
	int found = find_word(api_version_names, text);

	*(enum api_version *)field = (enum api_version)MAX(found, 0);
	return found >= 0;
}

static void print_api(struct buffer *out, const void *field)
{
	buffer_add_string(out, api_version_names[*(const enum api_version *)field]);
}

/* Returns the length of the unit that is spelled by the first @length bytes of @word, or else 0. */
static nanos find_unit(const char *word, size_t length)
{
	static const struct {
		nanos length;
		const char *names[6];
	} units[] = {
		{ MILLISECOND, { "ms" } },
		{ SECOND, { "s", "sec", "secs", "second", "seconds" } },
		{ 60 * SECOND, { "m", "min", "mins", "minute", "minutes" } },
		{ 3600 * SECOND, { "h", "hr", "hrs", "hour", "hours" } },
		{ 86400 * SECOND, { "d", "day", "days" } },
		{ 604800 * SECOND, { "w", "week", "weeks" } },
	};

	for (size_t i = 0; i < COUNT_OF(units); i++)
		for (const char *const *name = units[i].names; *name; name++)
			if (strlen(*name) == length && strncasecmp(*name, word, length) == 0)
				return units[i].length;
	return 0;
}

bool duration_parse(const char *text, nanos *duration)
{
	nanos previous_unit = FOREVER;
	double total = 0;

	do {
		char *end;
		double number = strtod(text, &end);

		/* strtod() also takes signs, exponents, "inf" and hexadecimal. */
		if (end == text || end != text + strspn(text, "0123456789."))
			return false;
		const char *word = end + strspn(end, BLANKS);
		size_t length = strcspn(word, BLANKS "0123456789.");
		/* Only a number that stands alone is seconds, as the 30 of 1h30 may be minutes. */
		nanos unit = !*word && previous_unit == FOREVER ? SECOND : find_unit(word, length);

		if (!unit || unit >= previous_unit)
			return false;
		total += number * (double)unit;
		previous_unit = unit;
		text = word + length + strspn(word + length, BLANKS);
	} while (*text);
	if (total > (double)LONGEST_DURATION)
		return false;
	*duration = (nanos)(total + 0.5);
	return true;
}

static bool parse_seconds(void *field, const char *text)
{
	return duration_parse(text, field);
}

static void print_seconds(struct buffer *out, const void *field)
{
	nanos duration = *(const nanos *)field;

	if (duration == FOREVER)
		buffer_add_string(out, "inf");
	else
		buffer_format(out, "%.9g", clock_seconds(duration));
}

static bool parse_positive_seconds(void *field, const char *text)
{
	return parse_seconds(field, text) && *(nanos *)field > 0;
}

static bool parse_seconds_or_inf(void *field, const char *text)
{
	*(nanos *)field = FOREVER;
	return strcmp(text, "inf") == 0 || parse_seconds(field, text);
}

static bool parse_seconds_or_all(void *field, const char *text)
{
	*(nanos *)field = FOREVER;
	return strcasecmp(text, "all") == 0 || parse_positive_seconds(field, text);
}

static void print_seconds_or_all(struct buffer *out, const void *field)
{
	if (*(const nanos *)field == FOREVER)
		buffer_add_string(out, "all");
	else
		print_seconds(out, field);
}

static bool parse_seconds_or_off(void *field, const char *text)
{
	return parse_seconds(field, strcmp(text, "off") == 0 ? "0" : text);
}

static void print_seconds_or_off(struct buffer *out, const void *field)
{
	if (*(const nanos *)field)
		print_seconds(out, field);
	else
		buffer_add_string(out, "off");
}

/* clang-format off */
const struct option_type
	value_switch = { parse_switch, print_switch, "no value, or on or off" },
	value_text = { parse_text, print_text, "some text" },
	value_id = { parse_id, print_text, "the ID as the E2B dashboard shows it" },
	value_url = { parse_url, print_text,
		"a URL like https://api.e2b.app, with no user name, password, query or /v2" },
	value_sandbox_url = { parse_sandbox_url, print_text,
		"a URL like https://sandbox.e2b.app, with no user name, password or query" },
	value_owner = { parse_owner, print_owner, "a number, as `id` prints it" },
	value_verbs = { parse_verbs, print_verbs,
		"extend, pause, resume or kill, joined by ':'; or all" },
	value_pair = { parse_pair, print_pairs, "KEY=VALUE, with one value for each key" },
	value_templates = { parse_templates, print_templates, "names, joined by commas" },
	value_seconds_or_all = { parse_seconds_or_all, print_seconds_or_all,
		"a duration above 0, such as 30m or 2d; or all" },
	value_states = { parse_states, print_states, "running, paused or all" },
	value_api = { parse_api, print_api, "auto, v2 or v1" },
	value_seconds = { parse_seconds, print_seconds, "a number of seconds, such as 2 or 0.5" },
	value_positive_seconds = { parse_positive_seconds, print_seconds,
		"a number of seconds above 0" },
	value_seconds_or_inf = { parse_seconds_or_inf, print_seconds, "a number of seconds, or inf" },
	value_seconds_or_off = { parse_seconds_or_off, print_seconds_or_off,
		"a number of seconds, or off" };
/* clang-format on */
