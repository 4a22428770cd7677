#include "cache/guest/guesses.h"

#include <stdlib.h>
#include <string.h>

#include "cache/guest/lookup.h"
#include "cache/guest/reader.h"

#define MOST_GUESSES 256

struct guess {
	LIST_ENTRY(guess) link;
	struct guest *guest;
	struct demand demand;
	bool bytes;
	char path[];
};

/* Tells whether @guess has come to its end. */
static bool advance(struct guess *guess)
{
	struct items *items = &guess->guest->items;
	struct demand *demand = &guess->demand;
	struct guest_entry found;
	int answer = guest_enter(guess->guest, demand);

	if (answer == PENDING && *guess->path)
		return false;
	if (answer || guess->guest->permit.wakeable || !*guess->path)
		return true;
	if (!lookup_prefetch(items, guess->path, demand->now))
		return !guess->bytes || !items->fetching;
	if (guess->bytes && !lookup_entry(items, guess->path, LONG_AGO, demand, &found))
		reader_prefetch(items, guess->path, found.entry, demand->now);
	return true;
}

static void end(struct guesses *guesses, struct guess *guess)
{
	guesses->count--;
	guess->guest->guesses--;
	LIST_REMOVE(guess, link);
	free(guess);
}

void guesses_add(struct guesses *guesses, struct guest *guest, const char *path, bool bytes,
		 nanos now)
{
	if (guesses->count >= MOST_GUESSES)
		return;
	struct guess *guess = xmalloc(sizeof(*guess) + strlen(path) + 1);

	*guess = (struct guess){ .guest = guest, demand_new(now, now), bytes };
	memcpy(guess->path, path, strlen(path) + 1);
	LIST_INSERT_HEAD(&guesses->all, guess, link);
	guesses->count++;
	guest->guesses++;
	if (advance(guess))
		end(guesses, guess);
}

void guesses_run(struct guesses *guesses, nanos now)
{
	for (struct guess *guess = LIST_FIRST(&guesses->all), *next; guess; guess = next) {
		next = LIST_NEXT(guess, link);
		demand_repeat(&guess->demand, now);
		if (advance(guess))
			end(guesses, guess);
	}
}

void guesses_destroy(struct guesses *guesses)
{
	for (struct guess *guess = LIST_FIRST(&guesses->all), *next; guess; guess = next) {
		next = LIST_NEXT(guess, link);
		end(guesses, guess);
	}
}
