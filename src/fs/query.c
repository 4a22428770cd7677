#include "fs/query.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#define FIRST_BYTES ((size_t)128 << 10)
/* A reader who meets a guess that was refused as larger than this asks again. */
#define LARGEST_GUESS ((size_t)2 << 20)
#define LONGEST_KEY (PATH_MAX + 64)

/* Reading one of these in /proc or /sys changes the sandbox, or does not end. */
static const char *const never_read[] = {
	"free_buffer", "hot_add", "kcore",   "kmsg",	     "kpagecgroup", "kpagecount",
	"kpageflags",  "mem",	  "pagemap", "snapshot_raw", "trace_pipe",  "trace_pipe_raw",
};

static bool is_never_read(const char *path)
{
	for (size_t i = 0; i < COUNT_OF(never_read); i++)
		if (strcmp(strrchr(path, '/') + 1, never_read[i]) == 0)
			return envd_is_kernel_path(path);
	return false;
}

static struct remote *remote_of(const struct query *query)
{
	return query->resource.pool->owner;
}

static void ask(struct resource *resource, nanos now)
{
	struct query *query = (struct query *)resource;
	size_t largest = query->guess_in_flight		     ? LARGEST_GUESS
			 : query->question.call == ENVD_LIST ? LARGEST_LISTING
							     : LARGEST_WHOLE_FILE;
	struct handler handler;
	struct request **request = resource_expect(resource, 0, &handler);

	query->guessed = query->guess_in_flight;
	query->used = 0;
	*request = envd_send(&remote_of(query)->envd, &query->question, largest, handler, now);
}

static size_t expected_bytes(const struct query *query)
{
	return (size_t)MIN(query->version.size, query->question.size);
}

static void release(struct resource *resource)
{
	struct query *query = (struct query *)resource;

	if (query->guess_in_flight) {
		remote_of(query)->guesses--;
		remote_of(query)->guessed_bytes -= expected_bytes(query);
	}
	query->guess_in_flight = false;
	envd_result_free(&query->result);
}

static int take(struct resource *resource, struct reply *reply, size_t tag, nanos now)
{
	struct query *query = (struct query *)resource;
	struct envd_result *result = &query->result;

	(void)tag, (void)now;
	release(resource);
	if (!reply->fault.code)
		envd_decode(&query->question, reply->response, result, &reply->fault);
	resource->memory = (result->list ? result->list->memory : 0) +
			   (result->content ? result->content->held.capacity : 0);
	query->usage.lookups = 0;
	if (!reply->fault.code || reply->fault.code == ENOENT)
		return 0;
	freshness_expire(resource->freshness);
	remote_of(query)->fault = reply->fault;
	return reply->fault.code;
}

static const struct resource_type query_type = {
	.ask = ask,
	.take = take,
	.take_fault = take,
	.release = release,
	.size = sizeof(struct query),
};

static const char *key_of(const struct envd_query *question, char key[static LONGEST_KEY])
{
	snprintf(key, LONGEST_KEY, "%d %" PRIu64 " %" PRIu64 " %s", question->call,
		 question->offset, question->size, question->path);
	return key;
}

struct query *query_find(struct remote *remote, struct envd_query question)
{
	char key[LONGEST_KEY];

	return resource_find(&remote->pool, &query_type, key_of(&question, key));
}

struct query *query_use(struct remote *remote, struct envd_query question)
{
	char key[LONGEST_KEY];
	struct query *query = resource_use(&remote->pool, &query_type, key_of(&question, key));

	query->question = question;
	query->question.path = query->resource.item.key + strlen(key) - strlen(question.path);
	return query;
}

bool query_is_fresh(const struct query *query, nanos since)
{
	return query &&
	       since - freshness_fetched(query->resource.freshness) < remote_of(query)->lifetime;
}

int query_demand(struct query *query, nanos after, struct demand *demand)
{
	const struct remote *remote = remote_of(query);
	struct freshness *freshness = query->resource.freshness;
	bool is_range = query->question.call == ENVD_READ_RANGE;
	struct policy policy = { .ttl = is_range ? FOREVER : remote->pool.cache->config->ttl };

	if (query->question.call == ENVD_READ_WHOLE && is_never_read(query->question.path))
		return EPERM;
	/* The failure of a guess is not the reader's, unless it has waited for the same request. */
	if (query->guessed && freshness_error(freshness) && !freshness_is_fetching(freshness) &&
	    (freshness_error(freshness) == EFBIG || freshness_failed(freshness) < demand->since))
		freshness_reset(freshness);
	if (freshness_asked(freshness) < after)
		freshness_expire(freshness);
	freshness_retry_by(freshness, freshness_failed(freshness) + remote->lifetime);
	int answer = resource_demand(&query->resource, &policy, demand);

	if (!answer)
		query->used = demand->now;
	return answer;
}

void query_guess(struct query *query, nanos now)
{
	if (query->question.call == ENVD_READ_RANGE)
		freshness_expire(query->resource.freshness);
	query->guess_in_flight = true;
	remote_of(query)->guesses++;
	remote_of(query)->guessed_bytes += expected_bytes(query);
	resource_fetch(&query->resource, now);
}

const char *path_split(const char *path, char directory[static PATH_MAX])
{
	const char *slash = strrchr(path, '/');

	*(char *)mempcpy(directory, path, (size_t)(slash - path)) = '\0';
	return slash + 1;
}

/* Lends whichever was asked for last: the Stat of @path, or the listing that it is in. */
static struct query *latest_about(struct remote *remote, const char *path)
{
	char directory[PATH_MAX];

	path_split(path, directory);
	struct query *list = query_find(remote, LISTING_OF(directory));
	struct query *stat = query_find(remote, STAT_OF(path));

	if (!list || !list->result.list)
		return stat;
	return stat && freshness_asked(stat->resource.freshness) >
				       freshness_asked(list->resource.freshness)
		       ? stat
		       : list;
}

static const struct file_entry *entry_in(const struct query *query, const char *path)
{
	if (!query || !query->result.list)
		return NULL;
	if (query->question.call == ENVD_STAT)
		return query->result.list->entries;
	return file_list_find(query->result.list, strrchr(path, '/') + 1);
}

int query_entry(struct remote *remote, const char *path, nanos after, struct demand *demand,
		struct found *found)
{
	struct query *query = latest_about(remote, path);

	if (query_is_fresh(query, demand->since) &&
	    freshness_asked(query->resource.freshness) >= after) {
		nanos left = freshness_fetched(query->resource.freshness) + remote->lifetime -
			     demand->now;

		demand->lease = MIN(demand->lease, MAX(left, SHORTEST_LEASE));
		query_use(remote, query->question);
	} else if (demand->passive) {
		return PENDING;
	} else {
		query = query_use(remote, STAT_OF(path));
		int answer = query_demand(query, after, demand);

		if (answer)
			return answer;
	}
	*found = (struct found){ entry_in(query, path), freshness_asked(query->resource.freshness),
				 freshness_fetched(query->resource.freshness),
				 query->question.call == ENVD_LIST };
	return found->entry ? 0 : ENOENT;
}

const struct file_info *query_known_info(struct remote *remote, const char *path)
{
	const struct file_entry *entry = entry_in(latest_about(remote, path), path);

	return entry ? &entry->info : NULL;
}

bool file_is_unsized(const char *path, const struct file_info *info)
{
	return info->bare || envd_is_kernel_path(path);
}

struct envd_query query_first_bytes(const char *path, const struct file_info *info)
{
	if (file_is_unsized(path, info))
		return (struct envd_query){ ENVD_READ_WHOLE, .path = path };
	return (struct envd_query){ ENVD_READ_RANGE, path, 0,
				    info->size <= SMALL_FILE ? SMALL_FILE : FIRST_BYTES };
}

/* Bytes that wait for their first reader are kept under their size and mtime, so one new listing
 * renews them all. After that they expire, as a rewrite can leave both as they were. */
bool query_serves(const struct query *query, const struct file_info *info, nanos since)
{
	if (!query || !file_is_same_version(&query->version, info))
		return false;
	return freshness_is_fetching(query->resource.freshness) || query_is_fresh(query, since) ||
	       (query->guessed && !query->used && query->result.content);
}
