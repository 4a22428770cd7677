/* A sandbox's samples, as the resources behind metrics.json and metrics.tsv. Their key is the
 * sandbox's ID, and the owner of their pool is the fleet. */
#pragma once
#include "cache/resource.h"
#include "fleet/sandbox.h"

extern const struct resource_type latest_sample_type, samples_type;

/* These append a whole file to @out. @sample gains the sandbox's ID, and either may be NULL. */
void metrics_print_latest(struct buffer *out, const struct sandbox *sandbox, cJSON *sample);
void metrics_print_history(struct buffer *out, const cJSON *samples);
