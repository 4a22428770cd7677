/* A sandbox that was made a moment ago is not in the listing yet. This asks the API for such an ID,
 * at a bounded rate, since any program can make names up. */
#pragma once
#include <stdbool.h>

#include "fleet/fleet.h"

#define PROBE_BURST 20
#define PROBE_INTERVAL (SECOND / 5)
/* One more answer to a demand: the rate allows no request, so the listing must decide. */
#define NOT_ASKED (-2)

struct probe {
	struct probes *probes;
	char id[sizeof("i") + 20];
	struct request *request;
	nanos ended;
	int error;
};

/* All zeroes but .fleet is ready for use. It must not move after that. */
struct probes {
	struct fleet *fleet;
	nanos paced_until; /* each request moves this on; it may run a burst ahead of the present */
	struct probe slots[2 * PROBE_BURST];
};

/* Whether @name has the shape of the IDs that the service makes. */
bool probes_would_ask(const char *name);
/* 0 once the store has the answer about @id; else PENDING, NOT_ASKED or an errno. */
int probes_demand(struct probes *probes, const char *id, const struct demand *demand);
/* Whether @demand has waited for @id, and got a reply. */
bool probes_have_answered(const struct probes *probes, const char *id, const struct demand *demand);
void probes_destroy(struct probes *probes);
