/* The text of history.tsv. An event can carry secrets, such as a sandbox's network rules, so only
 * the columns named here ever leave it. */
#pragma once
#include <cJSON.h>

#include "base/buffer.h"

#define HISTORY_HEADER                                                                             \
	"time\tsandboxID\tevent\treason\trunSeconds\tcpuCount\tmemoryMB\tendAt\ttemplateID\t"      \
	"metadata\n"

/* Appends the line for one of the service's lifecycle events, with its newline. */
void history_line_print(struct buffer *out, const cJSON *event);
