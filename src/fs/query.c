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

static bool is_never_read(const struct envd_query *question)
{
	if (question->call != ENVD_READ_WHOLE || !envd_is_kernel_path(question->path))
		return false;
	const char *name = strrchr(question->path, '/') + 1;

	for (size_t i = 0; i < COUNT_OF(never_read); i++)
		if (strcmp(name, never_read[i]) == 0)
			return true;
	return false;
}

static struct remote *remote_of(const struct query *query)
{
	return query->resource.pool->owner;
}

static size_t largest_reply(const struct query *query)
{
	if (query->guess_in_flight)
		return LARGEST_GUESS;
	return query->question.call == ENVD_LIST ? LARGEST_LISTING : LARGEST_WHOLE_FILE;
}

static void ask(struct resource *resource, nanos now)
{
	struct query *query = (struct query *)resource;
	struct envd *envd = &remote_of(query)->envd;
	struct handler handler;
	struct request **request = resource_expect(resource, 0, &handler);

	query->guessed = query->guess_in_flight;
	query->used = 0;
	*request = envd_send(envd, &query->question, largest_reply(query), handler, now);
}

static size_t expected_bytes(const struct query *query)
{
	return (size_t)MIN(query->version.size, query->question.size);
}

static void end_guess(struct resource *resource)
{
	struct query *query = (struct query *)resource;

	if (!query->guess_in_flight)
		return;
	query->guess_in_flight = false;
	remote_of(query)->guesses--;
	remote_of(query)->guessed_bytes -= expected_bytes(query);
}

/* The query now names the version that the guess was for, and any bytes in it are of another. */
static void stop(struct resource *resource)
{
	struct query *query = (struct query *)resource;

	end_guess(resource);
	query->guessed = false;
	if (query->result.content)
		freshness_expire(resource->freshness);
}

static void release(struct resource *resource)
{
	struct query *query = (struct query *)resource;

	end_guess(resource);
	envd_result_free(&query->result);
}

static size_t memory_of(const struct envd_result *result)
{
	if (result->list)
		return result->list->memory;
	return result->content ? result->content->held.capacity : 0;
}

/* That a file does not exist is an answer like any other. */
static int take(struct resource *resource, struct reply *reply, size_t tag, nanos now)
{
	struct query *query = (struct query *)resource;
	struct envd_result *result = &query->result;

	(void)tag, (void)now;
	release(resource);
	if (!reply->fault.code)
		envd_decode(&query->question, reply->response, result, &reply->fault);
	resource->memory = memory_of(result);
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
	.stop = stop,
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
	return query && since - query_fetched(query) < remote_of(query)->lifetime;
}

bool query_is_fetching(const struct query *query)
{
	return freshness_is_fetching(query->resource.freshness);
}

bool query_has_failed(const struct query *query)
{
	return freshness_error(query->resource.freshness) != 0;
}

nanos query_asked(const struct query *query)
{
	return freshness_asked(query->resource.freshness);
}

nanos query_fetched(const struct query *query)
{
	return freshness_fetched(query->resource.freshness);
}

/* The failure of a guess is not the reader's, unless it has waited for the same request. Even then,
 * a guess has a lower size limit than the reader would. */
static bool has_failed_only_as_guess(const struct query *query, const struct demand *demand)
{
	const struct freshness *freshness = query->resource.freshness;

	if (!query->guessed || !query_has_failed(query) || query_is_fetching(query))
		return false;
	return freshness_error(freshness) == EFBIG || freshness_failed(freshness) < demand->since;
}

int query_demand(struct query *query, nanos after, struct demand *demand)
{
	const struct remote *remote = remote_of(query);
	struct freshness *freshness = query->resource.freshness;
	bool is_range = query->question.call == ENVD_READ_RANGE;
	struct policy policy = { .ttl = is_range ? FOREVER : remote->pool.cache->config->ttl };

	if (is_never_read(&query->question))
		return EPERM;
	if (has_failed_only_as_guess(query, demand))
		freshness_reset(freshness);
	if (query_asked(query) < after)
		freshness_expire(freshness);
	/* A failure is remembered for no longer than an answer would be. */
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
	fetch_start(&query->resource, FOR_NOBODY_YET, now);
}

const char *path_split(const char *path, char directory[static PATH_MAX])
{
	const char *slash = strrchr(path, '/');
	size_t length = (size_t)(slash - path);

	memmove(directory, path, length);
	directory[length] = '\0';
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
	if (stat && query_asked(stat) > query_asked(list))
		return stat;
	return list;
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

	if (query_is_fresh(query, demand->since) && query_asked(query) >= after) {
		demand_limit_lease(demand, query_fetched(query) + remote->lifetime - demand->now);
		query_use(remote, query->question);
	} else if (demand->passive) {
		return PENDING;
	} else {
		query = query_use(remote, STAT_OF(path));
		int answer = query_demand(query, after, demand);

		if (answer)
			return answer;
	}
	*found = (struct found){
		.entry = entry_in(query, path),
		.asked = query_asked(query),
		.fetched = query_fetched(query),
		.listed = query->question.call == ENVD_LIST,
	};
	return found->entry ? 0 : ENOENT;
}

bool query_entry_is_fresh(struct remote *remote, const char *path, nanos since)
{
	return query_is_fresh(latest_about(remote, path), since);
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
		return (struct envd_query){ .call = ENVD_READ_WHOLE, .path = path };
	size_t size = info->size <= SMALL_FILE ? SMALL_FILE : FIRST_BYTES;

	return (struct envd_query){ .call = ENVD_READ_RANGE, .path = path, .size = size };
}

/* Bytes that wait for their first reader are kept under their size and mtime, so one new listing
 * renews them all. After that they expire, as a rewrite can leave both as they were. */
bool query_serves(const struct query *query, const struct file_info *info, nanos since)
{
	if (!query || !file_is_same_version(&query->version, info))
		return false;
	bool awaits_first_reader = query->guessed && !query->used && query->result.content;

	return awaits_first_reader || query_is_fetching(query) || query_is_fresh(query, since);
}
