#include "config/values.h"

#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "config/config.h"
#include "config/url.h"

#define BLANKS " \t"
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
	static const char *const on[] = { "1", "on", "yes", "true", NULL };
	static const char *const off[] = { "0", "off", "no", "false", NULL };
	bool *is_on = field;

	*is_on = !text || value_find_word(on, text) >= 0;
	return *is_on || value_find_word(off, text) >= 0;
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
	const char *separator = "";

	if (!verbs)
		buffer_add_string(out, "off");
	for (int verb = 0; verb < CTL_VERB_COUNT; verb++) {
		if (verbs & CTL_BIT(verb)) {
			buffer_format(out, "%s%s", separator, ctl_verb_names[verb]);
			separator = ":";
		}
	}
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
	struct pair pair = { .key = key, .value = xstrdup(sign + 1) };

	VECTOR_PUSH(&filter->metadata, pair);
	return true;
}

static void print_pairs(struct buffer *out, const void *field)
{
	const struct filter *filter = field;

	if (!filter->metadata.count)
		buffer_add_string(out, "none");
	for (size_t i = 0; i < filter->metadata.count; i++) {
		if (i > 0)
			buffer_add_string(out, ", ");
		text_add_line(out, filter->metadata.items[i].key);
		buffer_add_char(out, '=');
		text_add_line(out, filter->metadata.items[i].value);
	}
}

static bool parse_template(void *field, const char *text)
{
	struct filter *filter = field;

	/* A tag is refused, because no sandbox says which tag it came from. */
	if (*text_last_name(text) == '\0' || strchr(text, ':'))
		return false;
	if (!filter_names_template(filter, text))
		VECTOR_PUSH(&filter->templates, xstrdup(text));
	return true;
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
	enum states states = (enum states)found;

	/* There are only two states, so any two different names add up to all. */
	if (filter->has_states && filter->states != states)
		states = STATES_ALL;
	filter->states = states;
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

	if (found < 0)
		return false;
	*(enum api_version *)field = (enum api_version)found;
	return true;
}

static void print_api(struct buffer *out, const void *field)
{
	buffer_add_string(out, api_version_names[*(const enum api_version *)field]);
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

const struct value_type value_switch = {
	.parse = parse_switch,
	.print = print_switch,
	.expected = "no value, or on or off",
};

const struct value_type value_text = {
	.parse = parse_text,
	.print = print_text,
	.expected = "some text",
};

const struct value_type value_id = {
	.parse = parse_id,
	.print = print_text,
	.expected = "the ID as the E2B dashboard shows it",
};

const struct value_type value_url = {
	.parse = parse_url,
	.print = print_text,
	.expected = "a URL like https://HOST, with no user name, password, query or /v2",
};

const struct value_type value_owner = {
	.parse = parse_owner,
	.print = print_owner,
	.expected = "a number, as `id` prints it",
};

const struct value_type value_api = {
	.parse = parse_api,
	.print = print_api,
	.expected = "auto, v2 or v1",
};

const struct value_type value_pair = {
	.parse = parse_pair,
	.print = print_pairs,
	.expected = "KEY=VALUE, with one value for each key",
};

const struct value_type value_verbs = {
	.parse = parse_verb,
	.print = print_verbs,
	.expected = "any of extend:pause:resume:kill, or all",
	.separators = ",:",
};

const struct value_type value_states = {
	.parse = parse_state,
	.print = print_states,
	.expected = "running, paused or all",
	.separators = ",",
};

const struct value_type value_templates = {
	.parse = parse_template,
	.print = print_templates,
	.expected = "names like base,desktop, with no :tag",
	.separators = ",",
};

const struct value_type value_ttl = {
	.parse = parse_duration,
	.print = print_duration,
	.expected = "a duration like 2, 0.5 or 1m30s",
};

const struct value_type value_timeout = {
	.parse = parse_positive_duration,
	.print = print_duration,
	.expected = "a duration above 0, like 10 or 1m30s",
};

const struct value_type value_max_stale = {
	.parse = parse_duration,
	.print = print_duration,
	.expected = "a duration like 90 or 5m, or inf",
	.keyword = "inf",
	.keyword_value = FOREVER,
};

const struct value_type value_poll = {
	.parse = parse_duration,
	.print = print_duration,
	.expected = "a duration like 30 or 5m, or off",
	.keyword = "off",
	.keyword_value = 0,
};

const struct value_type value_since = {
	.parse = parse_positive_duration,
	.print = print_duration,
	.expected = "a duration above 0, like 30m or 2d, or all",
	.keyword = "all",
	.keyword_value = FOREVER,
};

/* Cuts the blanks off both ends of @text, in place. */
static char *trim(char *text)
{
	size_t length = strlen(text);

	while (length > 0 && strchr(BLANKS, text[length - 1]))
		length--;
	text[length] = '\0';
	return text + strspn(text, BLANKS);
}

static bool parse_list(const struct value_type *type, void *field, const char *text)
{
	char *list = xstrdup(text);
	char *rest = list;
	bool ok = true;

	while (ok && rest) {
		char *element = strsep(&rest, type->separators);

		ok = type->parse(field, trim(element));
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
	if (type->separators)
		return parse_list(type, field, text);
	return type->parse(field, text);
}

void value_print(const struct value_type *type, struct buffer *out, const void *field)
{
	if (type->keyword && *(const nanos *)field == type->keyword_value)
		buffer_add_string(out, type->keyword);
	else
		type->print(out, field);
}
