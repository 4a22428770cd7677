/* Fetches a path in a sandbox that nobody has asked for yet. That takes several steps, the permit,
 * the entry and perhaps the first bytes, and there is no reader to ask again between them. */
#pragma once
#include "cache/guest/guest.h"

/* All zeroes is none. */
struct guesses {
	LIST_HEAD(, guess) all;
	size_t count;
};

/* Does nothing if there are too many already. @path is copied. */
void guesses_add(struct guesses *guesses, struct guest *guest, const char *path, bool bytes,
		 nanos now);
/* Takes each as far as it can go now. */
void guesses_run(struct guesses *guesses, nanos now);
void guesses_destroy(struct guesses *guesses);
