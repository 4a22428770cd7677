#include "records/logs.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "api/reply.h"
#include "base/alloc.h"
#include "base/json.h"
#include "base/json_print.h"
#include "base/text.h"
#include "base/timestamp.h"

#define NO_CURSOR INT64_MIN
/* Each pass looks for late entries this far behind the newest, but by at most half a page. */
#define OVERLAP_MILLIS 30000
/* Our idea of the service's time, and so of when a pass began, may be this far off. */
#define CLOCK_ERROR_MILLIS 2000
/* The service keeps a week, and answers for a week from the cursor. An entry that is younger than
 * this must still be there, and a cursor that is younger still reaches the present. */
#define RETENTION_MILLIS ((int64_t)(7 * 24 * 60 - 10) * 60 * 1000)

/* A log can have several entries that are exactly alike. So each has a record of its own, and a
 * record matches only one entry of a page. */
struct log_entry {
	int64_t millis;
	uint64_t hash;
	unsigned page; /* the number of the last page that had it */
};

struct log {
	struct journal *journal;
	VECTOR(struct log_entry) known; /* oldest first */
	unsigned page;			/* counts the pages that have been taken */
	int64_t began, cursor;		/* of this pass, in milliseconds */
	bool backward;			/* the next page reads that millisecond from its end */
};

static int64_t millis_of(struct timespec time)
{
	return timestamp_to_micros(time) / 1000;
}

static void print_field(struct buffer *out, const cJSON *field)
{
	buffer_add_char(out, ' ');
	text_add_line(out, field->string);
	buffer_add_char(out, '=');
	if (cJSON_IsString(field) && *field->valuestring && !strpbrk(field->valuestring, " \""))
		text_add_line(out, field->valuestring);
	else
		json_print_compact(out, field);
}

/* The service's log collector adds these to every entry, with the same values each time. */
static bool is_constant(const cJSON *field)
{
	static const char *const names[] = {
		"buildID", "category", "envID", "sandboxID", "service", "teamID",
	};

	for (size_t i = 0; i < COUNT_OF(names); i++)
		if (strcmp(field->string, names[i]) == 0)
			return true;
	return false;
}

static void print_fields(struct buffer *out, const cJSON *fields, bool constant)
{
	for (const cJSON *field = cJSON_IsObject(fields) ? fields->child : NULL; field;
	     field = field->next)
		if (is_constant(field) == constant)
			print_field(out, field);
}

static void print_entry(struct buffer *out, const cJSON *entry, struct timespec time)
{
	const cJSON *fields = json_get(entry, "fields"), *step = json_get(entry, "step");
	const char *level = json_get_string(entry, "level");

	timestamp_print(out, time, 3);
	buffer_add_char(out, ' ');
	for (level = level && text_consists_of(level, TEXT_ALPHANUMERIC) ? level : "info"; *level;
	     level++)
		buffer_add_char(out, (char)toupper((unsigned char)*level));
	buffer_add_char(out, ' ');
	json_print_line(out, json_get(entry, "message"));
	if (!json_is_blank(step))
		print_field(out, step);
	print_fields(out, fields, false);
	print_fields(out, fields, true);
	buffer_add_char(out, '\n');
}

/* Returns how many of the known entries are older than @millis. */
static size_t count_before(const struct log *log, int64_t millis)
{
	size_t low = 0, high = log->known.count;

	while (low < high) {
		size_t middle = low + (high - low) / 2;

		if (log->known.items[middle].millis < millis)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

/* Returns false if @entry was known already. */
static bool remember(struct log *log, struct log_entry entry)
{
	size_t i = count_before(log, entry.millis);

	for (; i < log->known.count && log->known.items[i].millis == entry.millis; i++) {
		if (log->known.items[i].hash == entry.hash &&
		    log->known.items[i].page != entry.page) {
			log->known.items[i].page = entry.page;
			return false;
		}
	}
	VECTOR_PUSH(&log->known, entry);
	memmove(&log->known.items[i + 1], &log->known.items[i],
		(log->known.count - 1 - i) * sizeof(entry));
	log->known.items[i] = entry;
	return true;
}

/* Appends the line of @entry, and returns true, if it is new. */
static bool add_entry(struct log *log, const cJSON *entry, struct timespec time)
{
	struct journal *journal = log->journal;
	struct buffer *out = &journal->resource.content->held;
	size_t start = out->size;

	if (!cJSON_IsObject(entry) || timestamp_to_micros(time) < journal->begins)
		return false;
	print_entry(out, entry, time);
	uint64_t hash = hash_string(out->data + start) + (uint64_t)time.tv_nsec;

	if (!remember(log, (struct log_entry){ millis_of(time), hash, log->page })) {
		buffer_cut(out, start);
		return false;
	}
	journal->lines++;
	journal->newest = MAX(journal->newest, timestamp_to_micros(time));
	journal->state_memory = log->known.count * sizeof(*log->known.items);
	return true;
}

static void begin_pass(struct journal *journal, int64_t now)
{
	struct log *log = journal->state;
	size_t overlap = (size_t)journal_type_of(journal)->page_size / 2;
	/* An entry from a wrong clock must not put the cursor past those that are yet to come. */
	size_t count = journal->reads_all ? 0 : count_before(log, now / 1000);
	const struct log_entry *known = log->known.items;

	log->journal = journal;
	log->began = now / 1000;
	log->cursor = journal->begins / 1000;
	if (count)
		log->cursor = MAX(log->cursor, known[count - 1].millis - OVERLAP_MILLIS);
	if (count > overlap)
		log->cursor = MAX(log->cursor, MIN(known[count - 1 - overlap].millis + 1,
						   known[count - 1].millis));
	if (log->cursor < now / 1000 - RETENTION_MILLIS)
		log->cursor = NO_CURSOR;
}

static size_t plan_round(const struct journal *journal, char *queries[JOURNAL_WIDEST_ROUND])
{
	const struct log *log = journal->state;
	struct buffer query = { 0 };

	buffer_format(&query, "limit=%d&direction=%s", journal_type_of(journal)->page_size,
		      log->backward ? "backward" : "forward");
	if (log->cursor != NO_CURSOR)
		buffer_format(&query, "&cursor=%" PRId64, log->cursor + log->backward);
	queries[0] = buffer_take(&query);
	return 1;
}

/* A log can grow faster than its pages come. So a pass also ends at entries that were written after
 * it began. Entries from the future have a wrong clock, and say nothing of that. */
static bool has_caught_up(const struct log *log, int64_t now)
{
	return log->cursor > log->began + CLOCK_ERROR_MILLIS && log->cursor <= now / 1000;
}

static int take_forward(struct log *log, const cJSON *entries, int64_t now, struct fault *fault)
{
	bool is_full = cJSON_GetArraySize(entries) >= journal_type_of(log->journal)->page_size;
	struct timespec first = { 0 }, last = { 0 }, time = { 0 };

	for (const cJSON *entry = entries->child; entry; entry = entry->next)
		if (timestamp_parse(json_get_string(entry, "timestamp"), &last) && !first.tv_sec)
			first = last;
	if (millis_of(first) > millis_of(last) || (is_full && millis_of(first) < log->cursor)) {
		fault_set(fault, EIO,
			  "the API ignores the cursor or the direction of a log, so only a part of "
			  "it can be read; the server may need an upgrade");
		return EIO;
	}
	/* An entry without a time gets its neighbour's. */
	for (const cJSON *entry = entries->child; entry; entry = entry->next) {
		timestamp_parse(json_get_string(entry, "timestamp"), &time);
		add_entry(log, entry, time);
	}
	log->cursor = millis_of(last);
	log->backward = is_full && millis_of(first) == log->cursor;
	return log->backward || (is_full && !has_caught_up(log, now)) ? PENDING : 0;
}

/* A millisecond can only be read from its two ends. If the pages do not meet, the service has no
 * way to give the entries between them, and a line in their place says so. */
static int take_backward(struct log *log, const cJSON *entries)
{
	cJSON *gap = cJSON_CreateObject();
	bool is_whole = false;

	for (int i = cJSON_GetArraySize(entries); i--;) {
		const cJSON *entry = cJSON_GetArrayItem(entries, i);
		struct timespec time = timestamp_from_micros(log->cursor * 1000);

		timestamp_parse(json_get_string(entry, "timestamp"), &time);
		if (millis_of(time) < log->cursor ||
		    (millis_of(time) == log->cursor && !add_entry(log, entry, time)))
			is_whole = true;
	}
	cJSON_AddStringToObject(gap, "level", "error");
	cJSON_AddStringToObject(
		gap, "message",
		"e2bfs: gap: this millisecond has more entries than the API can give");
	if (!is_whole)
		add_entry(log, gap, timestamp_from_micros(log->cursor * 1000));
	cJSON_Delete(gap);
	log->cursor++;
	log->backward = false;
	return PENDING;
}

static int take_round(struct journal *journal, cJSON *const bodies[], int64_t now,
		      struct fault *fault)
{
	struct log *log = journal->state;
	const cJSON *entries = json_get(bodies[0], "logs");

	if (!entries->child &&
	    journal->newest / 1000 >= MAX(log->cursor, now / 1000 - RETENTION_MILLIS)) {
		fault_set(fault, EIO,
			  "the API sent an empty page where a log has entries, as it does when its "
			  "log store fails; try again");
		return EIO;
	}
	log->page++;
	return log->backward ? take_backward(log, entries) : take_forward(log, entries, now, fault);
}

static void release(void *state)
{
	free(((struct log *)state)->known.items);
}

const struct journal_format log_format = {
	sizeof(struct log), "", begin_pass, plan_round, take_round, release,
};

static const struct route route = {
	.name = "logs",
	.redact = redact_nothing,
	.is_right = cJSON_IsArray,
	.expected = "a list of log entries",
	.member = "logs",
	.subject = "sandbox",
	.limit = JOURNAL_MOST_IN_FLIGHT,
	.costly = true,
};

const struct journal_type sandbox_log = {
	JOURNAL_RESOURCE(&route), &log_format, "/v2/sandboxes/", "/logs", 1000,
};
