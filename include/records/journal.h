/* A journal is a file of dated lines that only grows and is fetched in pages: a log or a history.
 * It holds all that the service has, or reading it fails. Its format knows how the pages join,
 * and this module does the rest: it sends the requests, and enforces the limits.
 *
 * A pass is one update of a journal. It consists of rounds, each a set of requests that go out
 * together. A pass that fails or is stopped keeps its pages, and the next fetch goes on with it.
 * Most passes read only the newest entries. But an entry can arrive late, and no route lists by
 * arrival, so now and then a pass reads the whole journal again.
 *
 * Times of the type int64_t are microseconds since 1970, by the service's clock. */
#pragma once
#include "records/journal_pool.h"

#define JOURNAL_MOST_LINES 1000000
#define JOURNAL_WIDEST_ROUND 12

/* The format appends its lines to the resource's content. */
struct journal {
	struct resource resource;
	int64_t begins; /* older entries are left out; INT64_MIN without the since option */
	bool reads_all; /* this pass goes back to .begins */
	bool complete;	/* some pass has ended */

	/* The format writes these. */
	void *state;	     /* .state_size bytes, which start as zeroes */
	size_t state_memory; /* the bytes that .state points to */
	size_t lines;	     /* how many count toward the limit */
	size_t waiting;	     /* the bytes of the lines that it has yet to append */
	int64_t newest; /* the time of the newest entry, even if it is before .begins; 0 for none */

	/* evictions.h writes these. */
	pid_t last_reader;
	nanos last_read;

	/* The rest is private. */
	nanos pass_began;
	nanos next_reading_of_all;
	nanos refused_until;
	size_t pages;			    /* that this pass has asked for; 0 between passes */
	size_t missing;			    /* how many replies of this round have yet to come */
	cJSON *round[JOURNAL_WIDEST_ROUND]; /* the bodies of those that have come */
};

struct journal_format {
	size_t state_size;
	const char *header; /* the first line, or "" */
	void (*begin_pass)(struct journal *journal, int64_t now);
	/* Gives the queries of the next round, which the caller frees, and returns how many. */
	size_t (*plan_round)(const struct journal *journal, char *queries[JOURNAL_WIDEST_ROUND]);
	/* Takes the bodies of their replies, in the same order. Returns 0 if the pass is over,
	 * PENDING if it needs another round, or an errno with @fault filled in. */
	int (*take_round)(struct journal *journal, cJSON *const bodies[], int64_t now,
			  struct fault *fault);
	void (*release)(void *state); /* frees what it points to */
};

struct journal_type {
	struct resource_type resource; /* JOURNAL_RESOURCE() */
	const struct journal_format *format;
	const char *prefix, *suffix; /* of the path, around the resource's key */
	int page_size;		     /* the most that the route allows */
};

#define JOURNAL_RESOURCE(its_route)                                                                \
	{                                                                                          \
		.ask = journal_ask, .take = journal_take, .take_fault = journal_take,              \
		.stop = journal_stop, .release = journal_release, .size = sizeof(struct journal),  \
		.route = (its_route), .stops_when_unread = true,                                   \
	}
void journal_ask(struct resource *resource, nanos now);
int journal_take(struct resource *resource, struct reply *reply, size_t tag, nanos now);
void journal_stop(struct resource *resource);
void journal_release(struct resource *resource);

/* Whether @type is the .resource of a journal's type. */
bool is_journal_type(const struct resource_type *type);
const struct journal_type *journal_type_of(const struct journal *journal);
/* Counts the lines fetched so far for the journals in @pool that are in their first pass. */
size_t journal_count_loaded(const struct pool *pool);
