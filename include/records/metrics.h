/* The service samples each running sandbox's load every five seconds. This module fetches the
 * latest sample, for metrics.json and top.tsv, and the series of all samples, for metrics.tsv.
 *
 * The key of both resources is the sandbox's ID, and the owner of their pool is the fleet. */
#pragma once
#include "cache/cache.h"
#include "fleet/sandbox.h"

/* The most sandboxes whose latest samples one request can ask for. */
#define METRICS_LARGEST_BATCH 100
/* The route allows a burst of ten requests, and this leaves half of it to production. */
#define METRICS_BATCHES_IN_FLIGHT 5

extern const struct resource_type latest_sample_type;
extern const struct resource_type samples_type;

/* Whether the content of @latest, a resource of latest_sample_type, still holds for @sandbox. It
 * does not once the sandbox has begun another run. */
bool metrics_is_current(const struct resource *latest, const struct sandbox *sandbox);
/* Returns that content as a tree that the caller deletes, or NULL if it does not hold. */
cJSON *metrics_parse_latest(const struct resource *latest, const struct sandbox *sandbox);

/* Appends the time of @sample, which may be NULL, as a table's cell. */
void metrics_print_time(struct buffer *out, const cJSON *sample);
/* These append a whole file to @out. @sample gains the sandbox's ID, and either may be NULL. */
void metrics_print_latest(struct buffer *out, const struct sandbox *sandbox, cJSON *sample);
void metrics_print_history(struct buffer *out, const cJSON *samples);
