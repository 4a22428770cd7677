/* One lifecycle event, as the service reports it. This module makes its line in history.tsv, reads
 * what runs.tsv needs beyond that line, and decides whether the event passes the mount's filters.
 *
 * The service cannot filter events. An event may lack the metadata and never has the alias, so the
 * fleet helps to decide. Times of the type int64_t are microseconds since 1970. */
#pragma once
#include "base/string_map.h"
#include "fleet/fleet.h"

#define EVENT_HEADER                                                                               \
	"time\tsandboxID\tevent\treason\trunSeconds\tcpuCount\tmemoryMB\tendAt\ttemplateID\t"      \
	"metadata\n"

/* The cells of an event's line, in the order of the header. */
enum event_column {
	COLUMN_TIME,
	COLUMN_SANDBOX_ID,
	COLUMN_EVENT,
	COLUMN_REASON,
	COLUMN_RUN_SECONDS,
	COLUMN_CPU_COUNT,
	COLUMN_MEMORY_MB,
	COLUMN_END_AT,
	COLUMN_TEMPLATE_ID,
	COLUMN_METADATA,
	EVENT_COLUMN_COUNT,
};

enum event_kind {
	EVENT_OTHER,
	EVENT_CREATED,
	EVENT_RESUMED,
	EVENT_PAUSED,
	EVENT_KILLED,
};

#define UNKNOWN_TIME INT64_MIN

/* What a history keeps of an event beside its line. There can be a million, so it is small. */
struct event {
	uint64_t sandbox;  /* hash_string() of the sandbox's ID */
	int64_t time;	   /* without .has_time, that of the event next to it */
	int64_t run_start; /* of the run that it ends, if it tells that; else UNKNOWN_TIME */
	const char *build; /* the cell with the build's ID, if it is a creation; else NULL */
	uint32_t run;	   /* a hash of the ID of its run; 0 if it has none */
	enum event_kind kind;
	bool has_time;

	/* The history writes these two. */
	bool shown;
	uint32_t line; /* where its line begins in the history's text */
};

/* Returns a hash that tells @json from all other events. */
uint64_t event_identify(const cJSON *json);
/* Returns the time of @json, or @otherwise if it has none. */
int64_t event_time(const cJSON *json, int64_t otherwise);
/* Reads @json, whose time is known or guessed to be @time. Its .build is a key of @builds, which is
 * added if need be, so that the many events of one build share it. */
struct event event_read(const cJSON *json, int64_t time, struct string_map *builds);

/* Appends the line of @json. An event can carry secrets, such as a sandbox's network rules, so only
 * the columns of the header and the members of struct event ever leave it. */
void event_print(struct buffer *out, const cJSON *json);

enum verdict {
	VERDICT_ADMITTED,
	VERDICT_HIDDEN,
	VERDICT_UNDECIDED, /* it lacks what the filters look at */
};

/* Call event_demand_filter() first. */
enum verdict event_judge(const struct fleet *fleet, const cJSON *json);
/* Has @fleet fetch what event_judge() needs for the events of unknown sandboxes. Returns 0, PENDING
 * or an errno. */
int event_demand_filter(struct fleet *fleet, struct demand *demand);
