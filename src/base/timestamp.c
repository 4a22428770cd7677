#include "base/timestamp.h"

#include <ctype.h>
#include <string.h>

#define MILLION 1000000

/* Reads exactly @digits digits, worth @least to @most. */
static bool take_number(const char **text, int digits, int least, int most, int *value)
{
	for (*value = 0; digits > 0; digits--, (*text)++) {
		if (!isdigit((unsigned char)**text))
			return false;
		*value = *value * 10 + (**text - '0');
	}
	return *value >= least && *value <= most;
}

static bool take_one_of(const char **text, const char *choices)
{
	if (!**text || !strchr(choices, **text))
		return false;
	(*text)++;
	return true;
}

static bool take_date(const char **text, time_t *seconds)
{
	struct tm date = { 0 };

	if (!take_number(text, 4, 0, 9999, &date.tm_year) || !take_one_of(text, "-") ||
	    !take_number(text, 2, 1, 12, &date.tm_mon) || !take_one_of(text, "-") ||
	    !take_number(text, 2, 1, 31, &date.tm_mday))
		return false;
	int day = date.tm_mday;

	date.tm_year -= 1900;
	date.tm_mon -= 1;
	*seconds = timegm(&date);
	return date.tm_mday == day; /* timegm() turns 30 February into March */
}

static bool take_hours_and_minutes(const char **text, time_t *seconds)
{
	int hours, minutes;

	if (!take_number(text, 2, 0, 23, &hours) || !take_one_of(text, ":") ||
	    !take_number(text, 2, 0, 59, &minutes))
		return false;
	*seconds = (time_t)(hours * 60 + minutes) * 60;
	return true;
}

static bool take_fraction(const char **text, long *nanoseconds)
{
	*nanoseconds = 0;
	if (!take_one_of(text, "."))
		return true;
	const char *first = *text;

	for (long worth = 100000000; isdigit((unsigned char)**text); worth /= 10, (*text)++)
		*nanoseconds += worth * (**text - '0');
	return *text != first;
}

static bool take_offset(const char **text, time_t *seconds)
{
	bool west = **text == '-';

	*seconds = 0;
	if (take_one_of(text, "Zz"))
		return true;
	if (!take_one_of(text, "+-") || !take_hours_and_minutes(text, seconds))
		return false;
	*seconds = west ? -*seconds : *seconds;
	return true;
}

bool timestamp_parse(const char *text, struct timespec *time)
{
	time_t date, clock, offset;
	int seconds;
	long fraction;

	if (!text || !take_date(&text, &date) || !take_one_of(&text, "Tt ") ||
	    !take_hours_and_minutes(&text, &clock) || !take_one_of(&text, ":") ||
	    !take_number(&text, 2, 0, 60, &seconds) || !take_fraction(&text, &fraction) ||
	    !take_offset(&text, &offset) || *text)
		return false;
	time_t utc = date + clock + seconds - offset;

	if (utc < TIMESTAMP_FIRST || utc > TIMESTAMP_LAST)
		return false;
	*time = (struct timespec){ utc, fraction };
	return true;
}

void timestamp_print(struct buffer *out, struct timespec time, int digits)
{
	struct tm date = { 0 };

	gmtime_r(&time.tv_sec, &date);
	buffer_format(out, "%04d-%02d-%02dT%02d:%02d:%02d.%09ld", date.tm_year + 1900,
		      date.tm_mon + 1, date.tm_mday, date.tm_hour, date.tm_min, date.tm_sec,
		      time.tv_nsec);
	buffer_cut(out, out->size - (size_t)(digits ? 9 - digits : 10));
	buffer_add_char(out, 'Z');
}

struct timespec timestamp_now(void)
{
	struct timespec now;

	clock_gettime(CLOCK_REALTIME, &now);
	return now;
}

int64_t timestamp_to_micros(struct timespec time)
{
	return (int64_t)time.tv_sec * MILLION + time.tv_nsec / 1000;
}

struct timespec timestamp_from_micros(int64_t micros)
{
	int64_t fraction = (micros % MILLION + MILLION) % MILLION;

	return (struct timespec){ (time_t)((micros - fraction) / MILLION), (long)fraction * 1000 };
}
