#include "base/timestamp.h"

#include <assert.h>
#include <ctype.h>
#include <string.h>

#define MILLION 1000000
#define FRACTION_DIGITS 9

/* Each take_...() reads from *@text and moves it on, or returns false if something else
 * is there. */
static bool take_one_of(const char **text, const char *choices)
{
	if (!**text || !strchr(choices, **text))
		return false;
	(*text)++;
	return true;
}

/* Reads a number of exactly so many @digits. */
static bool take_number(const char **text, int digits, int *number)
{
	*number = 0;
	for (int i = 0; i < digits; i++) {
		if (!isdigit((unsigned char)**text))
			return false;
		*number = *number * 10 + (**text - '0');
		(*text)++;
	}
	return true;
}

/* Reads YYYY-MM-DD, and stores when that day begins in UTC. */
static bool take_date(const char **text, time_t *midnight)
{
	int year, month, day;

	if (!take_number(text, 4, &year) || !take_one_of(text, "-"))
		return false;
	if (!take_number(text, 2, &month) || !take_one_of(text, "-"))
		return false;
	if (!take_number(text, 2, &day))
		return false;
	struct tm date = { .tm_year = year - 1900, .tm_mon = month - 1, .tm_mday = day };

	*midnight = timegm(&date);
	return date.tm_mon == month - 1; /* timegm() turns 30 February into March */
}

static bool take_hours_and_minutes(const char **text, int *seconds)
{
	int hours, minutes;

	if (!take_number(text, 2, &hours) || !take_one_of(text, ":"))
		return false;
	if (!take_number(text, 2, &minutes))
		return false;
	*seconds = (hours * 60 + minutes) * 60;
	return hours < 24 && minutes < 60;
}

/* Reads HH:MM:SS, and stores the seconds since midnight. */
static bool take_time_of_day(const char **text, int *seconds)
{
	int second;

	if (!take_hours_and_minutes(text, seconds) || !take_one_of(text, ":"))
		return false;
	if (!take_number(text, 2, &second))
		return false;
	*seconds += second;
	return second <= 60; /* 60 is a leap second */
}

/* Reads a fraction of a second, if there is one. */
static bool take_fraction(const char **text, long *nanoseconds)
{
	*nanoseconds = 0;
	if (!take_one_of(text, "."))
		return true;
	const char *first = *text;

	for (long worth = 100000000; isdigit((unsigned char)**text); worth /= 10) {
		*nanoseconds += worth * (**text - '0');
		(*text)++;
	}
	return *text != first;
}

/* Reads Z, +HH:MM or -HH:MM, and stores by how many seconds that zone is ahead of UTC. */
static bool take_zone(const char **text, int *offset)
{
	bool is_behind = **text == '-';

	*offset = 0;
	if (take_one_of(text, "Zz"))
		return true;
	if (!take_one_of(text, "+-") || !take_hours_and_minutes(text, offset))
		return false;
	if (is_behind)
		*offset = -*offset;
	return true;
}

bool timestamp_parse(const char *text, struct timespec *time)
{
	time_t midnight;
	int seconds, offset;
	long fraction;

	if (!text || !take_date(&text, &midnight) || !take_one_of(&text, "Tt "))
		return false;
	if (!take_time_of_day(&text, &seconds) || !take_fraction(&text, &fraction))
		return false;
	if (!take_zone(&text, &offset) || *text != '\0')
		return false;
	time_t utc = midnight + seconds - offset;

	if (utc < TIMESTAMP_FIRST || utc > TIMESTAMP_LAST)
		return false;
	*time = (struct timespec){ .tv_sec = utc, .tv_nsec = fraction };
	return true;
}

void timestamp_print(struct buffer *out, struct timespec time, int digits)
{
	struct tm date = { 0 };

	assert(digits >= 0 && digits <= FRACTION_DIGITS);
	gmtime_r(&time.tv_sec, &date);
	buffer_format(out, "%04d-%02d-%02dT%02d:%02d:%02d", date.tm_year + 1900, date.tm_mon + 1,
		      date.tm_mday, date.tm_hour, date.tm_min, date.tm_sec);
	if (digits > 0) {
		buffer_format(out, ".%0*ld", FRACTION_DIGITS, time.tv_nsec);
		buffer_cut(out, out->size - (size_t)(FRACTION_DIGITS - digits));
	}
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
	int64_t seconds = micros / MILLION;
	int64_t fraction = micros % MILLION;

	/* Before 1970 the division rounds up, but a timespec's fraction is never negative. */
	if (fraction < 0) {
		seconds--;
		fraction += MILLION;
	}
	return (struct timespec){ .tv_sec = (time_t)seconds, .tv_nsec = (long)fraction * 1000 };
}
