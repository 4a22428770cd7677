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

void events_describe(struct buffer *out, struct timespec time, const struct sandbox *before,
		     const struct sandbox *after, bool filtered)
{
	if (!before || !after) {
		if (before || after)
			add_event(out, time,
				  after	     ? "created"
				  : filtered ? "left"
					     : "gone",
				  after ? after : before);
		return;
	}
	/* Only a resume moves startedAt on, so it also reveals one that we did not catch. */
	bool restarted = sandbox_start_micros(after) > sandbox_start_micros(before);

	if (restarted || (before->paused && after->running))
		add_event(out, time, "resumed", after);
	else if (before->running && after->running &&
		 timestamp_to_micros(before->ends) != timestamp_to_micros(after->ends))
		add_event(out, time, "endAt", after);
	if (after->paused && (restarted || !before->paused))
		add_event(out, time, "paused", after);
}

void events_describe_gap(struct buffer *out, struct timespec time)
{
	timestamp_print(out, time, 0);
	buffer_add_string(out, GAP_CELLS);
}

void events_append(struct content *file, const struct buffer *lines)
{
	const struct buffer *held = &file->held;
	const char *newline = held->size > 2 * KEPT_BYTES
				      ? memrchr(held->data, '\n', held->size - KEPT_BYTES)
				      : NULL;

	/* The gap has the time of the first line that stays, and no line is shorter than it. */
	if (newline) {
		struct buffer gap = { 0 };

		buffer_add(&gap, newline + 1, strcspn(newline + 1, "\t"));
		buffer_add_string(&gap, GAP_CELLS);
		content_drop_front(file, (size_t)(newline + 1 - held->data), &gap);
		buffer_free(&gap);
	}
	content_append(file, lines);
}
