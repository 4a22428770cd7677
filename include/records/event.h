/* What a history shows of one lifecycle event: whether it passes the mount's filters, and its line.
 *
 * The service cannot filter events. An event may lack the metadata and never has the alias, so the
 * sandboxes that we know help to decide, and so does the alias route. */
#pragma once
#include "base/alloc.h"
#include "fleet/fleet.h"

#define EVENT_HEADER                                                                               \
	"time\tsandboxID\tevent\treason\trunSeconds\tcpuCount\tmemoryMB\tendAt\ttemplateID\t"      \
	"metadata\n"

/* Appends the line of @event. An event can carry secrets, such as a sandbox's network rules, so
 * only the columns of the header ever leave it. */
void event_print(struct buffer *out, const cJSON *event);

/* Others may read .template_ids. It must not move once initialised. */
struct event_filter {
	struct fleet *fleet;
	VECTOR(char *) template_ids; /* those that the names in the template filter stand for */
	struct listing *existing, *ended; /* references to the last that they were taken from */
	struct pool aliases;
};

enum verdict {
	EVENT_ADMITTED,
	EVENT_HIDDEN,
	EVENT_UNDECIDED
};

/* @fleet must outlive @filter. */
void event_filter_init(struct event_filter *filter, struct fleet *fleet);
void event_filter_destroy(struct event_filter *filter);
/* Fetches what is needed to judge the events of unknown sandboxes. 0, PENDING or an errno. */
int event_filter_demand(struct event_filter *filter, struct demand *demand);
enum verdict event_filter_judge(const struct event_filter *filter, const cJSON *event);
