#include "config/duration.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "base/alloc.h"

#define BLANKS " \t"
#define NUMBER_ALPHABET "0123456789."
#define LONGEST_DURATION (INT32_MAX * SECOND) /* the most that the API takes */

/* Returns how long the unit is that the first @length bytes of @word spell, or else 0. */
static nanos find_unit(const char *word, size_t length)
{
	static const struct {
		nanos duration;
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
				return units[i].duration;
	return 0;
}

/* Reads a plain decimal number, and the blanks after it. */
static bool take_number(const char **text, double *number)
{
	size_t length = strspn(*text, NUMBER_ALPHABET);
	char *end;

	*number = strtod(*text, &end);
	/* strtod() also takes signs, exponents, "inf" and hexadecimal. */
	if (length == 0 || end != *text + length)
		return false;
	*text = end + strspn(end, BLANKS);
	return true;
}

/* Reads a unit, and the blanks after it. Returns how long it is, or 0 if it is unknown. */
static nanos take_unit(const char **text)
{
	size_t length = strcspn(*text, BLANKS NUMBER_ALPHABET);
	nanos unit = find_unit(*text, length);

	*text += length;
	*text += strspn(*text, BLANKS);
	return unit;
}

bool duration_parse(const char *text, nanos *duration)
{
	nanos previous_unit = FOREVER;
	double total = 0;

	do {
		double number;

		if (!take_number(&text, &number))
			return false;
		/* Only a number that stands alone is seconds, as the 30 of 1h30 may be minutes. */
		bool stands_alone = previous_unit == FOREVER && *text == '\0';
		nanos unit = stands_alone ? SECOND : take_unit(&text);

		if (unit == 0 || unit >= previous_unit)
			return false;
		total += number * (double)unit;
		previous_unit = unit;
	} while (*text);

	if (total > (double)LONGEST_DURATION)
		return false;
	*duration = (nanos)(total + 0.5);
	return true;
}
