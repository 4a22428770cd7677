/* A time that parses is the one that strptime() reads, and prints as a time that parses. */
#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"
#include "base/timestamp.h"
#include "fuzz.h"

static time_t seconds_by_libc(const char *text)
{
	struct tm date = { 0 };
	const char *rest = strptime(text, "%Y-%m-%d", &date);

	REQUIRE(rest && *rest);
	rest = strptime(rest + 1, "%H:%M:%S", &date);
	REQUIRE(rest);
	rest += strspn(rest, ".0123456789");
	REQUIRE(*rest == 'z' || strptime(rest, "%z", &date));
	long offset = date.tm_gmtoff;

	return timegm(&date) - offset;
}

static void check_printing(struct timespec time)
{
	for (int digits = 9, unit = 1; digits >= 0; unit *= digits-- ? 10 : 1) {
		struct buffer text = { 0 };
		struct timespec again;

		timestamp_print(&text, time, digits);
		REQUIRE(timestamp_parse(text.data, &again));
		REQUIRE(again.tv_sec == time.tv_sec && again.tv_nsec == time.tv_nsec / unit * unit);
		buffer_free(&text);
	}
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	char *text = xstrndup((const char *)data, size);
	struct timespec time = { 1, 2 };

	if (timestamp_parse(text, &time)) {
		struct timespec rounded = timestamp_from_micros(timestamp_to_micros(time));

		REQUIRE(time.tv_sec == seconds_by_libc(text));
		REQUIRE(time.tv_nsec >= 0 && time.tv_nsec < 1000000000);
		REQUIRE(rounded.tv_sec == time.tv_sec);
		REQUIRE(rounded.tv_nsec == time.tv_nsec / 1000 * 1000);
		check_printing(time);
	} else {
		REQUIRE(time.tv_sec == 1 && time.tv_nsec == 2);
	}
	free(text);
	return 0;
}
