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

/* Reads exactly so many @digits, and then one of @separators unless there are none. */
static bool take_number(const char **text, int digits, const char *separators, int *number)
{
	for (*number = 0; digits && **text >= '0' && **text <= '9'; digits--)
		*number = *number * 10 + *(*text)++ - '0';
	return !digits && (!separators || take_one_of(text, separators));
}

static bool take_hours_and_minutes(const char **text, int *seconds)
{
	int hours = 0, minutes = 0;
	bool valid = take_number(text, 2, ":", &hours) && take_number(text, 2, NULL, &minutes);

	*seconds = (hours * 60 + minutes) * 60;
	return valid && hours < 24 && minutes < 60;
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

bool timestamp_parse(const char *text, struct timespec *time)
{
	int year, month, day, clock, second, offset = 0;
	long fraction;

	if (!text || !take_number(&text, 4, "-", &year) || !take_number(&text, 2, "-", &month) ||
	    !take_number(&text, 2, "Tt ", &day) || !take_hours_and_minutes(&text, &clock) ||
	    !take_one_of(&text, ":") || !take_number(&text, 2, NULL, &second) ||
	    !take_fraction(&text, &fraction))
		return false;
	bool is_west = *text == '-';
	bool has_zone = take_one_of(&text, "Zz") ||
			(take_one_of(&text, "+-") && take_hours_and_minutes(&text, &offset));
	struct tm date = { .tm_year = year - 1900, .tm_mon = month - 1, .tm_mday = day };
	time_t utc = timegm(&date) + clock + second - (is_west ? -offset : offset);

	/* timegm() turns 30 February into March. */
	if (!has_zone || *text || date.tm_mon != month - 1 || second > 60)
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
