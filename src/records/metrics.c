#include "records/metrics.h"

#include <stdlib.h>

#include "base/alloc.h"
#include "base/json.h"
#include "base/json_print.h"
#include "base/timestamp.h"

static bool sample_time(const cJSON *sample, struct timespec *time)
{
	const cJSON *number = json_get(sample, "timestampUnix");
	long long seconds =
		number && cJSON_IsRaw(number) ? strtoll(number->valuestring, NULL, 10) : -1;

	if (seconds < 0 || seconds > TIMESTAMP_LAST)
		return timestamp_parse(json_get_string(sample, "timestamp"), time);
	*time = (struct timespec){ .tv_sec = (time_t)seconds };
	return true;
}

/* The service keeps giving the last sample from before a pause. */
static bool is_of_this_run(const struct sandbox *sandbox, const cJSON *sample)
{
	struct timespec time;

	return !sample_time(sample, &time) || time.tv_sec >= sandbox->started.tv_sec;
}

void metrics_print_latest(struct buffer *out, const struct sandbox *sandbox, cJSON *sample)
{
	if (sandbox && cJSON_IsObject(sample) && is_of_this_run(sandbox, sample)) {
		json_set(sample, "sandboxID", cJSON_CreateString(sandbox->id));
		json_print_pretty(out, sample);
	} else {
		buffer_add_string(out, "{}");
	}
	buffer_add_char(out, '\n');
}

void metrics_print_history(struct buffer *out, const cJSON *samples)
{
	static const char *const columns[] = {
		"cpuCount", "cpuUsedPct", "memUsed",   "memTotal",
		"memCache", "diskUsed",	  "diskTotal",
	};

	buffer_add_string(out, "timestamp");
	for (size_t i = 0; i < COUNT_OF(columns); i++)
		buffer_format(out, "\t%s", columns[i]);
	buffer_add_char(out, '\n');

	for (const cJSON *sample = samples->child; sample; sample = sample->next) {
		struct timespec time;

		if (!sample_time(sample, &time))
			continue;
		timestamp_print(out, time, 0);
		for (size_t i = 0; i < COUNT_OF(columns); i++) {
			buffer_add_char(out, '\t');
			json_print_cell(out, json_get(sample, columns[i]));
		}
		buffer_add_char(out, '\n');
	}
}
