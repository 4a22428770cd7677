/* A write can only return an errno, and its writer may have left before the result is known. So
 * what became of each sandbox's last command is kept, as the line that reading its ctl gives. */
#pragma once
#include <sys/types.h>

#include "cache/cache.h"

/* The process that wrote a command. */
struct writer {
	uid_t uid;
	pid_t pid;
};

/* The caller ends @outcomes with pool_destroy(). */
void outcomes_init(struct pool *outcomes, struct cache *cache);

/* Logs @line, and keeps it for readers of the ctl of the sandbox @id. It takes the text over. */
void outcome_record(struct pool *outcomes, const char *id, struct writer writer,
		    struct buffer *line);
/* Lends the last line that was recorded for @id, or gives NULL. */
struct content *outcome_line(const struct pool *outcomes, const char *id);
/* Lends the throttle for pausing @id, as the service limits pauses for each sandbox separately. */
struct throttle *outcome_pause_throttle(struct pool *outcomes, const char *id);
