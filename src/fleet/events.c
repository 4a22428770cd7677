#include "fleet/events.h"

#include <string.h>

#include "base/json_print.h"
#include "base/text.h"
#include "base/timestamp.h"

/* At twice this size, the file is cut down to it. */
#define KEPT_BYTES ((size_t)1 << 20)
#define GAP_CELLS "\tgap\t-\t-\t{}\n"

static void add_event(struct buffer *out, struct timespec time, const char *kind,
		      const struct sandbox *sandbox)
{
	cJSON *row = sandbox_parse_row(sandbox);

	timestamp_print(out, time, 0);
	buffer_format(out, "\t%s\t%s\t", kind, sandbox->id);
	text_add_line(out, *sandbox->template ? sandbox->template : "-");
	buffer_add_char(out, '\t');
	json_print_compact(out, sandbox_metadata_in(row));
	buffer_add_char(out, '\n');
	cJSON_Delete(row);
}

static void describe_change(struct buffer *out, struct timespec time, const struct sandbox *before,
			    const struct sandbox *after)
{
	/* Only a resume moves startedAt on, so it also reveals one that we did not catch. */
	bool restarted = sandbox_start_micros(after) > sandbox_start_micros(before);
	bool resumed = restarted || (before->paused && after->running);
	bool kept_running = !resumed && before->running && after->running;
	bool has_run = restarted || !before->paused;

	if (resumed)
		add_event(out, time, "resumed", after);
	if (kept_running && !sandbox_same_phase(before, after))
		add_event(out, time, "endAt", after);
	if (has_run && after->paused)
		add_event(out, time, "paused", after);
}

void events_describe(struct buffer *out, struct timespec time, const struct sandbox *before,
		     const struct sandbox *after, bool may_exist)
{
	if (before && after)
		describe_change(out, time, before, after);
	else if (after)
		add_event(out, time, "created", after);
	else if (before)
		add_event(out, time, may_exist ? "left" : "gone", before);
}

void events_describe_gap(struct buffer *out, struct timespec time)
{
	timestamp_print(out, time, 0);
	buffer_add_string(out, GAP_CELLS);
}

/* The gap has the time of the first line that stays. It fits in the place of what is dropped,
 * because no line is shorter than it. */
static void drop_oldest_lines(struct content *file)
{
	const struct buffer *held = &file->held;
	const char *last_newline = memrchr(held->data, '\n', held->size - KEPT_BYTES);
	struct buffer gap = { 0 };

	if (!last_newline)
		return;

	const char *first_kept = last_newline + 1;

	buffer_add(&gap, first_kept, strcspn(first_kept, "\t"));
	buffer_add_string(&gap, GAP_CELLS);
	content_drop_front(file, (size_t)(first_kept - held->data), &gap);
	buffer_free(&gap);
}

void events_append(struct content *file, const struct buffer *lines)
{
	if (file->held.size > 2 * KEPT_BYTES)
		drop_oldest_lines(file);
	content_append(file, lines);
}
