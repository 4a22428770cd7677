/* The second step of a refresh checks the reports that the store would not believe, a round of them
 * at a time. A round does not wait for a reply that is late. That sandbox alone stays as it was.
 *
 * In two cases a report is believed without an answer: if its check has gone unanswered for too
 * long, and if there are very many reports and a sample of them turns out to be right. The refresh
 * reads the list a second time before either. A sandbox that was running is then still checked, in
 * the background; see checks_ask_later(). */
#pragma once
#include "fleet/checks.h"

/* The caller sets the first group of fields. */
struct rounds {
	struct checks *checks;
	struct reports *reports;
	nanos round_trip;    /* of the list's latest page */
	bool is_sampling;    /* stop after the first round in which the list was always right */
	bool is_last_chance; /* no refresh comes soon that could settle what these rounds leave open
			      */

	size_t start, end; /* the places in .reports of the present round */
};

/* Puts the reports in order, and starts the first round. */
void rounds_start(struct rounds *rounds, nanos now);
/* Returns until when the present round is worth waiting for. */
nanos rounds_deadline(const struct rounds *rounds);
/* Starts the next round, or returns false if none is needed. */
bool rounds_go_on(struct rounds *rounds, nanos now);

/* These two are for after the last round. The first tells whether a check has gone unanswered for
 * too long. The second commits the reports that are believed without a check. */
bool rounds_have_overdue(const struct rounds *rounds, nanos now);
void rounds_believe_the_list(const struct rounds *rounds, nanos now);
