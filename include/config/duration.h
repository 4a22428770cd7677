/* Options and the commands of ctl take durations, and both accept the same spellings. */
#pragma once
#include <stdbool.h>

#include "base/clock.h"

/* Reads a duration as people type it: 90, 5s, 1.5h, 1h30m, 10 min, 2H, 1d. */
bool duration_parse(const char *text, nanos *duration);
