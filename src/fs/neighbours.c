#include "fs/neighbours.h"

#include <string.h>

#include "base/log.h"
#include "fs/guess.h"
#include "sandboxes/readahead.h"

/* A loop passes quickly over the many sandboxes that cannot be entered, so it takes long steps, and
 * the guesses have to reach far ahead. These three count sandboxes. */
#define LONGEST_STEP 32
#define REACH_PER_STEP 48
#define FURTHEST_REACH 96

/* What a reader asks of one sandbox after another. */
struct repeated_question {
	struct remotes *remotes;
	struct envd_query question;
};

static bool is_deferred(const struct remote *remote, struct envd_query question)
{
	for (size_t i = 0; i < remote->deferred.count; i++) {
		const struct envd_query *other = &remote->deferred.items[i];

		if (other->call == question.call && strcmp(other->path, question.path) == 0)
			return true;
	}
	return false;
}

static void defer(struct remote *remote, struct envd_query question)
{
	/* The attributes of fs/ itself are ours, so the detail is all that they need. */
	bool needs_no_request = question.call == ENVD_STAT && !*question.path;

	if (needs_no_request || is_deferred(remote, question))
		return;
	question.path = xstrdup(question.path);
	VECTOR_PUSH(&remote->deferred, question);
}

/* Enters @remote without waiting or fetching. Returns false if it is known to be closed to us. */
static bool try_entering(struct remote *remote, nanos now)
{
	struct demand demand = demand_new(now, now);

	demand.passive = true;
	int answer = remote_enter(remote, &demand);

	return answer == 0 || answer == PENDING;
}

/* Fetches the detail of the sandbox @id, and keeps the question until that has come. */
static void prepare_neighbour(void *context, const char *id, nanos now)
{
	const struct repeated_question *repeated = context;
	struct fleet *fleet = repeated->remotes->fleet;
	const struct sandbox *sandbox = listing_find(fleet->store.shown, id);

	if (!sandbox || sandbox->paused)
		return;
	struct remote *remote = remote_get(repeated->remotes, id);

	if (try_entering(remote, now))
		defer(remote, repeated->question);
	resource_prefetch(&fleet->details, &detail_type, id, now);
	remote_unref(remote);
}

/* The guesses stay within the directory that was listed last, as each leaves a line in a log. */
void neighbours_note_question(const struct op *op, struct remote *remote,
			      struct envd_query question)
{
	struct repeated_question repeated = { .remotes = remote->remotes, .question = question };
	const struct pattern pattern = {
		.key = hash_string(question.path) + question.call,
		.lifetime = remote->lifetime,
		.longest_step = LONGEST_STEP,
		.growth = REACH_PER_STEP,
		.most = FURTHEST_REACH,
		.only_listed = true,
		.prefetch = prepare_neighbour,
		.context = &repeated,
	};

	readahead_note_read(op, &pattern, remote->id);
}

/* Reading a FIFO or a device has effects, so bytes are guessed only once their entry is known. */
static void guess_known_file(struct remote *remote, const char *path, nanos now)
{
	const struct file_info *info = query_known_info(remote, path);

	if (info)
		guess_first_bytes(remote, path, info, FOREVER, now);
}

static void send_guess(struct remote *remote, struct envd_query question, nanos now)
{
	if (question.call == ENVD_STAT)
		guess_stat(remote, question.path, now);
	else if (question.call == ENVD_LIST)
		guess_listing(remote, question.path, now);
	else
		guess_known_file(remote, question.path, now);
}

static void give_up(struct remote *remote, const char *reason)
{
	log_debug("%s/fs: not read ahead of a loop over sandboxes, because %s", remote->id, reason);
	remote_drop_deferred(remote);
}

void neighbours_run(struct remote *remote, nanos now)
{
	if (!remote->deferred.count)
		return;
	if (now - remote->used >= remote->lifetime) {
		give_up(remote, "the loop has not come nearer for ttl");
		return;
	}
	if (!remote_may_guess(remote))
		return;
	if (remote->detail->wakeable) {
		give_up(remote, "that could wake it");
		return;
	}
	for (size_t i = 0; i < remote->deferred.count; i++)
		send_guess(remote, remote->deferred.items[i], now);
	/* The reply to a guess that is in flight may be the entry that another one needs. */
	if (!remote->guesses)
		remote_drop_deferred(remote);
}
