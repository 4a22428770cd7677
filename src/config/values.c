#include "config/values.h"

#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "config/config.h"
#include "config/url.h"

#define BLANKS " \t"
#define LONGEST_DURATION (INT32_MAX * SECOND) /* the most that the API takes */
#define ALL_VERBS (CTL_BIT(CTL_VERB_COUNT) - 1)

int value_find_word(const char *const *words, const char *word)
{
	for (int i = 0; words[i]; i++)
		if (strcasecmp(words[i], word) == 0)
			return i;
	return -1;
}

static bool parse_switch(void *field, const char *text)
{
	static const char *const words[] = { "0",   "1",     "off",  "on", "no",
					     "yes", "false", "true", NULL };
	int found = text ? value_find_word(words, text) : 1;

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
	replace_string(field, url_from_text(text, "an option", &(struct fault){ 0 }));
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

static bool parse_verb(void *field, const char *text)
{
	unsigned *verbs = field;
	int verb = value_find_word(ctl_verb_names, text);

	if (verb >= 0)
		*verbs |= CTL_BIT(verb);
	else if (strcasecmp(text, "all") == 0)
		*verbs = ALL_VERBS;
	else if (strcasecmp(text, "off") == 0)
		*verbs = 0;
	else
		return false;
	return true;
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

static bool parse_template(void *field, const char *text)
{
	struct filter *filter = field;

	if (!filter_names_template(filter, text))
		VECTOR_PUSH(&filter->templates, xstrdup(text));
	return *text_last_name(text) &&
	       !strchr(text, ':'); /* no sandbox says which tag it came from */
}

static void print_templates(struct buffer *out, const void *field)
{
	struct buffer names = { 0 };

	filter_print_templates(&names, field);
	print_text(out, &names.data);
	buffer_free(&names);
}

static bool parse_state(void *field, const char *text)
{
	struct filter *filter = field;
	int found = value_find_word(states_names, text);

	if (found < 0)
		return false;
	/* There are only two states, so any two different names add up to all. */
	filter->states = filter->has_states && (int)filter->states != found ? STATES_ALL
									    : (enum states)found;
	filter->has_states = true;
	return true;
}

static void print_states(struct buffer *out, const void *field)
{
	buffer_add_string(out, states_names[((const struct filter *)field)->states]);
}

static bool parse_api(void *field, const char *text)
{
	int found = value_find_word(api_version_names, text);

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

static bool parse_duration(void *field, const char *text)
{
	return duration_parse(text, field);
}

static bool parse_positive_duration(void *field, const char *text)
{
	return duration_parse(text, field) && *(nanos *)field > 0;
}

static void print_duration(struct buffer *out, const void *field)
{
	buffer_format(out, "%.12g", clock_seconds(*(const nanos *)field));
}

/* clang-format off */
const struct value_type
	value_switch = { parse_switch, print_switch, .expected = "no value, or on or off" },
	value_text = { parse_text, print_text, .expected = "some text" },
	value_id = { parse_id, print_text, .expected = "the ID as the E2B dashboard shows it" },
	value_url = { parse_url, print_text,
		.expected = "a URL like https://HOST, with no user name, password, query or /v2" },
	value_owner = { parse_owner, print_owner, .expected = "a number, as `id` prints it" },
	value_api = { parse_api, print_api, .expected = "auto, v2 or v1" },
	value_pair = { parse_pair, print_pairs,
		.expected = "KEY=VALUE, with one value for each key" },
	value_verbs = { parse_verb, print_verbs, "any of extend:pause:resume:kill, or all",
		.separators = ",:" },
	value_states = { parse_state, print_states, "running, paused or all", .separators = "," },
	value_templates = { parse_template, print_templates,
		"names like base,desktop, with no :tag", .separators = "," },
	value_ttl = { parse_duration, print_duration,
		.expected = "a duration like 2, 0.5 or 1m30s" },
	value_timeout = { parse_positive_duration, print_duration,
		.expected = "a duration above 0, like 10 or 1m30s" },
	value_max_stale = { parse_duration, print_duration, "a duration like 90 or 5m, or inf",
		.keyword = "inf", FOREVER },
	value_poll = { parse_duration, print_duration, "a duration like 30 or 5m, or off",
		.keyword = "off", 0 },
	value_since = { parse_positive_duration, print_duration,
		"a duration above 0, like 30m or 2d, or all", .keyword = "all", FOREVER };
/* clang-format on */

static bool parse_list(const struct value_type *type, void *field, const char *text)
{
	char *list = xstrdup(text);
	bool ok = true;

	for (char *rest = list; ok && rest;) {
		char *element = strsep(&rest, type->separators);

		for (char *end = strchr(element, '\0'); end > element && strchr(BLANKS, end[-1]);)
			*--end = '\0';
		ok = type->parse(field, element + strspn(element, BLANKS));
	}
	free(list);
	return ok;
}

bool value_parse(const struct value_type *type, void *field, const char *text)
{
	if (type->keyword && strcasecmp(text, type->keyword) == 0) {
		*(nanos *)field = type->keyword_value;
		return true;
	}
	return type->separators ? parse_list(type, field, text) : type->parse(field, text);
}

void value_print(const struct value_type *type, struct buffer *out, const void *field)
{
	if (type->keyword && *(const nanos *)field == type->keyword_value)
		buffer_add_string(out, type->keyword);
	else
		type->print(out, field);
}
