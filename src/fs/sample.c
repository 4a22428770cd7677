#include "fs/sample.h"

#include <string.h>

#include "fs/piece.h"

/* If the last sample begins this close to the first, one request fetches both. */
#define NEARBY ((uint64_t)32 << 10)

uint64_t sample_end(const struct sample *sample)
{
	return sample->offset + sample->size;
}

void samples_take_first(struct samples *samples, const struct envd_result *result)
{
	struct span beginning = result_bytes_at(result, 0);

	if (!beginning.size)
		return;
	samples->first.size = MIN(beginning.size, SAMPLE_SIZE);
	memcpy(samples->first.bytes, beginning.data, samples->first.size);
}

void samples_note_read(struct samples *samples, uint64_t offset, struct span bytes)
{
	struct sample *last = &samples->last;
	size_t added = MIN(bytes.size, SAMPLE_SIZE);
	size_t kept = 0;

	/* One short line would be a poor sample, so a read that goes on in order extends it. */
	if (offset == sample_end(last))
		kept = MIN(last->size, SAMPLE_SIZE - added);
	memmove(last->bytes, last->bytes + last->size - kept, kept);
	memcpy(last->bytes + kept, bytes.data + bytes.size - added, added);
	last->size = kept + added;
	last->offset = offset + bytes.size - last->size;
}

static struct query *use_range(struct remote *remote, const char *path, uint64_t offset,
			       uint64_t size)
{
	struct envd_query question = {
		.call = ENVD_READ_RANGE, .path = path, .offset = offset, .size = size
	};

	return query_use(remote, question);
}

static bool has_sample(const struct query *query, const struct sample *sample)
{
	struct span bytes = result_bytes_at(&query->result, sample->offset);

	return bytes.size >= sample->size && memcmp(bytes.data, sample->bytes, sample->size) == 0;
}

int samples_compare(const struct samples *samples, struct remote *remote, const char *path,
		    uint64_t read_ahead, nanos after, struct demand *demand,
		    struct comparison *comparison)
{
	bool are_nearby = samples->last.offset <= NEARBY;
	uint64_t offset = are_nearby ? 0 : samples->last.offset;
	uint64_t size = MAX(sample_end(&samples->last) - offset, SAMPLE_SIZE);
	struct query *last = use_range(remote, path, offset, size + read_ahead);
	struct query *first = are_nearby ? last : use_range(remote, path, 0, SAMPLE_SIZE);

	/* Both are demanded before either answer is looked at, so they go out together. */
	int last_answer = query_demand(last, after, demand);
	int first_answer = query_demand(first, after, demand);

	if (last_answer)
		return last_answer;
	if (first_answer)
		return first_answer;
	*comparison = (struct comparison){
		.matches = has_sample(first, &samples->first) && has_sample(last, &samples->last),
		.reply = last,
	};
	return 0;
}
