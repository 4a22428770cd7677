/* What a history shows of one lifecycle event: whether it passes the mount's filters, and its line.
 *
 * The service cannot filter events. An event may lack the metadata and never has the alias, so the
 * sandboxes that we know help to decide, and so does the alias route. */
#pragma once
#include "fleet/fleet.h"

#define EVENT_HEADER                                                                               \
	"time\tsandboxID\tevent\treason\trunSeconds\tcpuCount\tmemoryMB\tendAt\ttemplateID\t"      \
	"metadata\n"

/* Appends the line of @event. An event can carry secrets, such as a sandbox's network rules, so
 * only the columns of the header ever leave it. */
void event_print(struct buffer *out, const cJSON *event);

enum verdict {
	EVENT_ADMITTED,
	EVENT_HIDDEN,
	EVENT_UNDECIDED, /* it lacks what the filters look at */
};

enum verdict event_judge(const struct fleet *fleet, const cJSON *event);
/* Fetches what event_judge() needs for the events of unknown sandboxes. The replies of the alias
 * route go into @pool, whose owner is the fleet. Returns 0, PENDING or an errno. */
int event_demand_filter(struct pool *pool, struct demand *demand);
