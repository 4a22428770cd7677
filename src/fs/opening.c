#include "fs/opening.h"

#include <errno.h>

#include "fs/file_log.h"

/* A file that has changed this often during one open is taken as its last bytes show it. */
#define MOST_MISMATCHES 8

struct dated_info dated_info_of(const struct found *found)
{
	return (struct dated_info){
		.info = found->entry->info,
		.asked = found->asked,
		.fetched = found->fetched,
	};
}

int fail_on_wrong_size(struct remote *remote)
{
	fault_set(&remote->fault, EIO,
		  "envd sent a file of another size than it says the file has; try again");
	return EIO;
}

/* Bytes come with their file's size, and with its mtime only to the second. */
static bool bytes_fit(const struct envd_result *bytes, const struct file_info *info)
{
	if (!bytes->content || bytes->stamp.size != info->size)
		return false;
	return bytes->stamp.date == -1 || bytes->stamp.date == info->modified.tv_sec;
}

/* Demands first bytes that are no older than the entry. Those that were fetched for the same
 * version, by another reader or on a guess, will do. */
static int demand_first_bytes(struct query *query, const struct dated_info *entry,
			      struct demand *demand)
{
	nanos after = MAX(demand->since, entry->fetched);

	if (query_serves(query, &entry->info, demand->since))
		return query_demand(query, LONG_AGO, demand);

	bool begins_a_fetch = !query_is_fetching(query) && query_asked(query) < after;

	if (begins_a_fetch)
		query->version = entry->info;
	return query_demand(query, after, demand);
}

static int fetch_bytes(struct opening *opening, struct remote *remote, const char *path,
		       struct demand *demand)
{
	struct file_info *info = &opening->entry.info;
	bool is_unsized = file_is_unsized(path, info);

	if (!info->size && !is_unsized)
		return 0;

	struct query *query = query_use(remote, query_first_bytes(path, info));
	int answer = demand_first_bytes(query, &opening->entry, demand);

	if (answer)
		return answer;
	opening->bytes = query->result;
	if (opening->bytes.content)
		content_ref(opening->bytes.content);
	opening->bytes_asked = query_asked(query);
	opening->bytes_fetched = query_fetched(query);

	if (is_unsized && opening->bytes.content)
		info->size = opening->bytes.stamp.size;
	else if (!bytes_fit(&opening->bytes, info))
		opening->mismatch_found = demand->now;
	return 0;
}

/* The file has not changed, so its bytes have no excuse for another size. A wrong date is
 * harmless. */
static int check_size(const struct opening *opening, struct remote *remote)
{
	if (!opening->bytes.content || opening->bytes.stamp.size != opening->entry.info.size)
		return fail_on_wrong_size(remote);
	return 0;
}

/* The file has changed again since its bytes were sent, as a busy log does. So all that we know of
 * their version is what came with them. */
static void describe_bytes(struct opening *opening, const struct found *newer)
{
	const struct stamp *stamp = &opening->bytes.stamp;

	opening->entry = dated_info_of(newer);
	opening->entry.info.size = stamp->size;
	opening->entry.info.modified = (struct timespec){ .tv_sec = MAX(stamp->date, 0) };
	opening->entry.asked = opening->bytes_asked;
}

/* The new entry fits the bytes, but it came after them. It could be of yet another version of the
 * same size, so the bytes are fetched once more. */
static void start_over(struct opening *opening, const struct found *newer)
{
	unsigned mismatches = opening->mismatches + 1;

	opening_end(opening);
	*opening = (struct opening){ .entry = dated_info_of(newer), .mismatches = mismatches };
}

int opening_run(struct opening *opening, struct remote *remote, const char *path,
		struct demand *demand)
{
	if (!opening->mismatch_found) {
		opening_end(opening);
		int answer = fetch_bytes(opening, remote, path, demand);

		if (answer || !opening->mismatch_found)
			return answer;
		file_log(remote, path, "needs a new entry",
			 "its first bytes do not fit the last one");
	}

	struct found newer;
	int answer = query_entry(remote, path, opening->mismatch_found, demand, &newer);

	if (answer)
		return answer;

	const struct file_info *info = &newer.entry->info;

	if (!S_ISREG(info->mode))
		return ESTALE;
	if (file_is_same_version(info, &opening->entry.info))
		return check_size(opening, remote);
	if (!opening->bytes.content)
		return ESTALE;
	if (bytes_fit(&opening->bytes, info) && opening->mismatches < MOST_MISMATCHES) {
		start_over(opening, &newer);
		return opening_run(opening, remote, path, demand);
	}
	describe_bytes(opening, &newer);
	return 0;
}

void opening_end(struct opening *opening)
{
	envd_result_free(&opening->bytes);
}
