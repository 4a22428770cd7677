#include "records/recall.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "base/timestamp.h"
#include "fleet/filter.h"
#include "fleet/probes.h"

/* A demand counts against the rate only once. Its operation records that it has had its turn. */
static bool has_turn(struct recall *recall, struct demand *demand)
{
	nanos turn = recall->paced_until - (PROBE_BURST - 1) * PROBE_INTERVAL;

	if (demand->operation.state)
		return true;
	if (demand->now < turn) {
		demand->wake = MIN(demand->wake, turn);
		return false;
	}
	recall->paced_until = MAX(recall->paced_until, demand->now) + PROBE_INTERVAL;
	demand->operation.state = recall;
	return true;
}

/* Each line of a log or a history begins with its time. False if there is no such line. */
static bool time_of_last_line(const struct content *content, struct timespec *time)
{
	const struct buffer *text = &content->held;
	const char *newline = text->size ? memrchr(text->data, '\n', text->size - 1) : NULL;
	const char *line = newline ? newline + 1 : text->size ? text->data : "";
	char *first_word = xstrndup(line, strcspn(line, " \t"));
	bool found = timestamp_parse(first_word, time);

	free(first_word);
	return found;
}

/* Adds @id to the gone if its file of @kind has a line. ENOENT if there is none. */
static int recall_from(struct live *live, unsigned kind, const char *id, struct demand *demand)
{
	struct content *content;
	struct timespec time;
	int answer = live_demand(live, kind, id, false, demand, &content);

	if (answer)
		return answer == EOPNOTSUPP ? ENOENT : answer;
	if (!time_of_last_line(content, &time))
		return ENOENT;
	gone_add_recalled(live->gone, id, time);
	return 0;
}

int recall_demand(struct recall *recall, const char *id, struct demand *demand)
{
	struct live *live = recall->live;
	struct content *detail;

	if (!probes_would_ask(id))
		return ENOENT;
	if (!has_turn(recall, demand))
		return PENDING;
	int exists = live_demand(live, LIVE_DETAIL, id, false, demand, &detail);

	if (exists != ENOENT)
		return exists ? exists : ENOENT;
	int by_history = recall_from(live, LIVE_HISTORY, id, demand);

	/* A log cannot show that its sandbox passes the filters. */
	if (by_history <= 0 || filter_may_hide_rows(&live->fleet->config->filter))
		return by_history;
	int by_log = recall_from(live, LIVE_LOGS, id, demand);

	return by_log == ENOENT ? by_history : by_log;
}
