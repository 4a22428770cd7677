#include "fs/rotation.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

/* Each candidate costs one or two requests, so a directory with more is not searched. */
#define MOST_CANDIDATES 256
#define COMPARED_AT_ONCE 16

/* Whether an error is about one file or directory. It would only come again, and the follower can
 * do without that file. Any other error means that the sandbox is not answering. */
static bool is_about_the_path(int error)
{
	switch (error) {
	case EFBIG:
	case EILSEQ:
	case EIO:
	case ELOOP:
	case ENAMETOOLONG:
	case ENOENT:
	case ENOTDIR:
		return true;
	default:
		return false;
	}
}

static bool is_earlier(struct timespec left, struct timespec right)
{
	if (left.tv_sec != right.tv_sec)
		return left.tv_sec < right.tv_sec;
	return left.tv_nsec < right.tv_nsec;
}

static bool is_candidate(const struct file_entry *entry, const char *log_name,
			 const struct file_info *log_info)
{
	size_t stem_length = strcspn(log_name, ".");

	if (!S_ISREG(entry->info.mode) || strcmp(entry->name, log_name) == 0)
		return false;
	if (strncmp(entry->name, log_name, stem_length) != 0)
		return false;
	if (is_earlier(entry->info.modified, log_info->modified))
		return false;
	return entry->info.size >= log_info->size;
}

static void add_candidate(struct rotation_search *search, const char *directory,
			  const struct file_entry *entry, const struct query *listing)
{
	struct candidate candidate = {
		.path = xformat("%s/%s", directory, entry->name),
		.entry = { .info = entry->info,
			   .asked = query_asked(listing),
			   .fetched = query_fetched(listing) },
	};

	if (strlen(candidate.path) < PATH_MAX)
		VECTOR_PUSH(&search->candidates, candidate);
	else
		free(candidate.path);
}

static int list_candidates(struct rotation_search *search, const struct lost_log *log,
			   struct demand *demand)
{
	char directory[PATH_MAX];
	const char *log_name = path_split(log->path, directory);
	struct query *listing = query_use(log->remote, LISTING_OF(directory));
	int answer = query_demand(listing, log->lost_at, demand);
	const struct file_list *list = listing->result.list;

	if (answer && !is_about_the_path(answer))
		return answer;
	search->has_listed = true;
	search->listing_failed = answer || !list;
	if (search->listing_failed)
		return 0;

	for (size_t i = 0; i < list->count && search->candidates.count <= MOST_CANDIDATES; i++)
		if (is_candidate(&list->entries[i], log_name, log->info))
			add_candidate(search, directory, &list->entries[i], listing);
	return 0;
}

static int compare(struct candidate *candidate, const struct lost_log *log, struct demand *demand)
{
	struct comparison comparison = { .matches = false };
	int answer = samples_compare(log->samples, log->remote, candidate->path, 0,
				     candidate->entry.fetched, demand, &comparison);

	if (answer && !is_about_the_path(answer))
		return answer;
	candidate->verdict = comparison.matches ? CANDIDATE_MATCHES : CANDIDATE_DIFFERS;
	return 0;
}

static int compare_all(struct rotation_search *search, const struct lost_log *log,
		       struct demand *demand)
{
	size_t waiting = 0;

	for (size_t i = 0; i < search->candidates.count && waiting < COMPARED_AT_ONCE; i++) {
		struct candidate *candidate = &search->candidates.items[i];

		if (candidate->verdict != CANDIDATE_UNCHECKED)
			continue;

		int answer = compare(candidate, log, demand);

		if (answer == PENDING)
			waiting++;
		else if (answer)
			return answer;
	}
	return waiting ? PENDING : 0;
}

static struct rotation_result only_match(const struct rotation_search *search)
{
	const struct candidate *match = NULL;

	for (size_t i = 0; i < search->candidates.count; i++) {
		const struct candidate *candidate = &search->candidates.items[i];

		if (candidate->verdict != CANDIDATE_MATCHES)
			continue;
		if (match)
			return (struct rotation_result){ .reason =
								 "several files have its samples" };
		match = candidate;
	}
	if (!match)
		return (struct rotation_result){ .reason = "no rotated file has its samples" };
	return (struct rotation_result){ .match = match,
					 .reason = "one file beside it has its samples" };
}

int rotation_search_run(struct rotation_search *search, const struct lost_log *log,
			struct demand *demand, struct rotation_result *result)
{
	int answer = search->has_listed ? 0 : list_candidates(search, log, demand);

	if (answer)
		return answer;
	if (search->listing_failed) {
		*result = (struct rotation_result){ .reason = "its directory cannot be listed" };
		return 0;
	}
	if (search->candidates.count > MOST_CANDIDATES) {
		*result =
			(struct rotation_result){ .reason = "too many files have a similar name" };
		return 0;
	}
	answer = compare_all(search, log, demand);
	if (answer)
		return answer;
	*result = only_match(search);
	return 0;
}

void rotation_search_end(struct rotation_search *search)
{
	for (size_t i = 0; i < search->candidates.count; i++)
		free(search->candidates.items[i].path);
	free(search->candidates.items);
	*search = (struct rotation_search){ 0 };
}
