#include "records/recall.h"

#include <errno.h>

#include "base/log.h"
#include "base/timestamp.h"
#include "fleet/component.h"
#include "fleet/detail.h"
#include "records/history.h"
#include "records/live.h"
#include "records/logs.h"

/* A reader that exceeds the pace has to wait for its turn, because ENOENT might be untrue. */
static bool take_turn(struct op *op, struct pacer *pacer)
{
	struct demand *demand = &op->demand;
	nanos turn = pacer_next(pacer, UNKNOWN_ID_INTERVAL, UNKNOWN_ID_BURST);

	if (demand->rate_charged)
		return true;
	if (demand->now < turn) {
		if (!demand->repeated)
			log_debug("gone/%s waits its turn among the unknown IDs", op->name);
		demand_wake_by(demand, turn);
		return false;
	}
	pacer_charge(pacer, UNKNOWN_ID_INTERVAL, demand->now);
	demand->rate_charged = true;
	return true;
}

/* Returns 0 if the API says that the sandbox does not exist, and ENOENT if it does exist. */
static int check_has_no_detail(struct op *op)
{
	struct resource *detail;
	int answer = records_get(op, &detail_type, op->name, &detail);

	if (answer == ENOENT)
		return 0;
	if (answer == 0)
		return ENOENT;
	return answer;
}

/* The sandbox is taken to have ended at the newest entry of its journal of @type. Returns ENOENT if
 * there is no entry, or if the server keeps no such journal. */
static int recall_from(struct op *op, const struct journal_type *type)
{
	struct resource *resource;
	int answer = records_get(op, &type->resource, op->name, &resource);

	if (answer == EOPNOTSUPP)
		return ENOENT;
	if (answer)
		return answer;

	const struct journal *journal = (const struct journal *)resource;

	if (journal->newest == 0)
		return ENOENT;
	log_debug("sandbox %s has ended unseen: it has no detail, but the %s route knows it",
		  op->name, type->resource.route->name);
	store_recall(&fleet_of(op->tree)->store, op->name, timestamp_from_micros(journal->newest));
	return 0;
}

static int recall_from_journals(struct op *op)
{
	int by_history = recall_from(op, &sandbox_history);

	if (by_history == 0 || by_history == PENDING)
		return by_history;
	/* A log cannot show that its sandbox passes the filters. */
	if (filter_may_hide_rows(&op->tree->config->filter))
		return by_history;

	int by_log = recall_from(op, &sandbox_log);

	/* If the history has failed, an empty log does not prove that there was no such sandbox. */
	return by_log == ENOENT ? by_history : by_log;
}

int recall_sandbox(struct op *op, struct pacer *pacer)
{
	int answer = event_demand_filter(fleet_of(op->tree), &op->demand);

	if (answer)
		return answer;
	if (op->demand.passive || !detail_id_is_plausible(op->name))
		return ENOENT;
	if (!take_turn(op, pacer))
		return PENDING;
	answer = check_has_no_detail(op);
	if (answer)
		return answer;
	return recall_from_journals(op);
}
