/* Prints the service's samples as metrics.json and metrics.tsv. Each function appends a whole file
 * to @out. */
#pragma once
#include <cJSON.h>

#include "base/buffer.h"
#include "base/clock.h"
#include "fleet/sandbox.h"

/* How often the service takes a sample. */
#define METRICS_PERIOD (5 * SECOND)

/* @sample gains the sandbox's ID. Either may be NULL. */
void metrics_print_latest(struct buffer *out, const struct sandbox *sandbox, cJSON *sample);
void metrics_print_history(struct buffer *out, const cJSON *samples);
