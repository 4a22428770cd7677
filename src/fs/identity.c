#include "fs/identity.h"

#include <stdio.h>
#include <string.h>

#include "fs/descriptor.h"
#include "fs/link_text.h"
#include "fs/reopen.h"

static void identify_link_or_special(const char *path, const struct found *found,
				     struct identity *identity)
{
	identity->entry = dated_info_of(found);
	identity->generation = 0;
	identity->target[0] = '\0';
	if (S_ISLNK(identity->entry.info.mode))
		file_link_text(path, found->entry->target, identity->target);
	identity->entry.info.size = strlen(identity->target);
}

/* A size of 0 would make tar store an empty file, so an unsized one is fetched for its size. But
 * `ls -l /proc` must read nothing, and a failure there is left for the open to report. Until then
 * such a file has the size that those in /sys have. */
static int measure_unsized(struct remote *remote, const char *path, bool is_from_listing,
			   struct file_info *info, struct demand *demand)
{
	bool is_kernels = envd_is_kernel_path(path);

	if (is_kernels && !info->size)
		info->size = NOMINAL_SIZE;
	if (is_kernels && is_from_listing)
		return 0;

	struct query *query = query_use(remote, query_first_bytes(path, info));
	int answer = query_demand(query, LONG_AGO, demand);

	if (answer > 0 && is_kernels)
		return 0;
	if (answer)
		return answer;
	info->size = query->result.stamp.size;
	query->version = *info;
	return 0;
}

static struct dated_info entry_of_version(const struct version *version)
{
	return (struct dated_info){
		.info = version->info,
		.asked = version->confirmed,
		.fetched = version->last_reply,
	};
}

static int identify_regular(struct op *op, struct remote *remote, const char *path,
			    const struct found *found, struct identity *identity)
{
	const struct reader *waiting = reopen_find(op, remote, path);
	struct dated_info *entry = &identity->entry;
	int answer = 0;

	snprintf(identity->target, sizeof(identity->target), "%s", path);
	*entry = waiting ? entry_of_version(&waiting->version) : dated_info_of(found);
	if (!waiting && file_is_unsized(path, &entry->info))
		answer = measure_unsized(remote, path, found->listed, &entry->info, &op->demand);
	if (answer)
		return answer;

	/* The waiting reader's bytes can be of a later state than its entry was asked about. */
	nanos as_of = waiting ? entry->fetched : entry->asked;

	return descriptor_choose_generation(op, remote, path, &entry->info, as_of,
					    &identity->generation);
}

/* To tail -F, a log that has been renamed away keeps its name until the rest has been read. */
static int identify_missing(struct op *op, struct remote *remote, const char *path, nanos asked,
			    struct identity *identity)
{
	const struct descriptor *renamed;
	int answer = descriptor_find_renamed(op, remote, path, asked, &renamed);

	if (answer)
		return answer;

	const char *new_path = renamed->reader->version.path;
	const struct reader *waiting = reopen_find(op, remote, new_path);
	const struct reader *source = waiting ? waiting : renamed->reader;

	identity->entry = entry_of_version(&source->version);
	identity->generation = renamed->generation;
	snprintf(identity->target, sizeof(identity->target), "%s", new_path);
	return 0;
}

int identity_of_lookup(struct op *op, struct remote *remote, const char *path,
		       const struct found *found, struct identity *identity)
{
	if (found->entry && !S_ISREG(found->entry->info.mode)) {
		identify_link_or_special(path, found, identity);
		return 0;
	}
	/* READDIRPLUS has no use for a regular file's node, as that gets no lease. */
	if (op->demand.passive)
		return PENDING;
	if (!found->entry)
		return identify_missing(op, remote, path, found->asked, identity);
	return identify_regular(op, remote, path, found, identity);
}
