#include "base/timestamp.h"

#include <ctype.h>
#include <string.h>

#define MILLION 1000000

static bool take_one_of(const char **text, const char *choices)
{
	if (!**text || !strchr(choices, **text))
		return false;
	(*text)++;
	return true;
}

/* Reads @format into @fields. strptime() also accepts blanks and short numbers, so the text must
 * have exactly the given @shape, in which 0 stands for any digit. */
static bool take_fields(const char **text, const char *shape, const char *format, struct tm *fields)
{
	const char *first = *text;

	for (; *shape; shape++, (*text)++)
		if (*shape == '0' ? !isdigit((unsigned char)**text) : **text != *shape)
			return false;
	return strptime(first, format, fields) == *text;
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

static bool take_offset(const char **text, int *seconds)
{
	int sign = **text == '-' ? -1 : 1;
	struct tm offset = { 0 };
	bool valid = take_one_of(text, "Zz") ||
		     (take_one_of(text, "+-") && take_fields(text, "00:00", "%H:%M", &offset));

	*seconds = sign * (offset.tm_hour * 60 + offset.tm_min) * 60;
	return valid;
}

bool timestamp_parse(const char *text, struct timespec *time)
{
	struct tm date = { 0 }, clock = { 0 };
	long fraction;
	int offset;

	if (!text || !take_fields(&text, "0000-00-00", "%Y-%m-%d", &date) ||
	    !take_one_of(&text, "Tt ") || !take_fields(&text, "00:00:00", "%H:%M:%S", &clock) ||
	    !take_fraction(&text, &fraction) || !take_offset(&text, &offset) || *text)
		return false;
	int day = date.tm_mday, seconds = (clock.tm_hour * 60 + clock.tm_min) * 60 + clock.tm_sec;
	time_t utc = timegm(&date) + seconds - offset;

	/* timegm() turns 30 February into March, and strptime() allows a second leap second. */
	if (date.tm_mday != day || clock.tm_sec > 60)
		return false;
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
