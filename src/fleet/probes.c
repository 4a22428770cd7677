#include "fleet/probes.h"

#include <errno.h>
#include <string.h>

#include "base/text.h"

bool probes_would_ask(const char *name)
{
	return name[0] == 'i' && strlen(name) == sizeof((struct probe){ 0 }.id) - 1 &&
	       text_consists_of(name, TEXT_ID_ALPHABET);
}

static void on_reply(void *context, struct reply *reply, nanos now)
{
	struct probe *probe = context;
	struct fleet *fleet = probe->probes->fleet;
	int code = reply->fault.code;

	probe->request = NULL;
	probe->ended = now;
	probe->error = code == EOPNOTSUPP ? NOT_ASKED : code == ENOENT ? 0 : code;
	if (probe->error > 0)
		health_report(fleet->health, ACTIVITY_PROBE, &reply->fault);
	else
		health_clear(fleet->health, ACTIVITY_PROBE);
	if (reply->body)
		fleet_learn(fleet, probe->id, reply);
}

/* The index of the slot that has @id, or -1. */
static int find(const struct probes *probes, const char *id)
{
	for (size_t i = 0; i < COUNT_OF(probes->slots); i++)
		if (strcmp(probes->slots[i].id, id) == 0)
			return (int)i;
	return -1;
}

static struct probe *longest_idle(struct probes *probes)
{
	struct probe *best = NULL;

	for (struct probe *slot = probes->slots; slot < probes->slots + COUNT_OF(probes->slots);
	     slot++)
		if (!slot->request && (!best || slot->ended < best->ended))
			best = slot;
	return best;
}

int probes_demand(struct probes *probes, const char *id, const struct demand *demand)
{
	int found = find(probes, id);
	struct probe *probe = found < 0 ? longest_idle(probes) : &probes->slots[found];
	nanos now = demand->now;
	/* A loop that waits for one ID must leave some of the rate to others. */
	nanos burst = (found < 0 ? PROBE_BURST : PROBE_BURST / 2) * PROBE_INTERVAL;

	if (found >= 0 && (probe->request || probe->ended > demand->since))
		return probe->request ? PENDING : probe->error;
	/* A reader that has begun to wait for the listing instead goes on waiting for that. */
	if (!probe || demand->repeated || probes->paced_until + PROBE_INTERVAL > now + burst)
		return NOT_ASKED;

	probes->paced_until = MAX(probes->paced_until, now) + PROBE_INTERVAL;
	probe->probes = probes;
	memcpy(probe->id, id, sizeof(probe->id));
	probe->request = request_detail(probes->fleet->api, id,
					(struct handler){ on_reply, .context = probe }, now);
	return PENDING;
}

bool probes_have_answered(const struct probes *probes, const char *id, const struct demand *demand)
{
	int found = find(probes, id);

	return found >= 0 && probes->slots[found].ended > demand->since &&
	       !probes->slots[found].error;
}

void probes_destroy(struct probes *probes)
{
	for (size_t i = 0; i < COUNT_OF(probes->slots); i++)
		queue_cancel(probes->slots[i].request);
}
