#include "ctl/file.h"

#include <ctype.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "ctl/job.h"
#include "fleet/component.h"
#include "sandboxes/directory.h"

#define CTL_MODE (S_IFREG | 0600)
#define OUTCOMES_LIMIT ((size_t)64 << 20)

struct handle {
	struct content *outcome; /* what this reader sees; NULL for an empty file */
	bool is_current;	 /* .outcome has been looked up since the last write */
	struct job *job;	 /* of the last write; kept after a failure, to answer a repeat */
	struct buffer written;	 /* the bytes of the last write */
	bool resumed; /* the last command was a bare resume, which a duration may continue */
	char id[];
};

static struct ctl *ctl_of(const struct op *op)
{
	return component_state(op->tree, &ctl_component);
}

/* An open file keeps one outcome until it is written to, so that no reader sees parts of two. */
static const struct content *outcome_of(const struct op *op)
{
	struct handle *handle = op->node->state;

	if (!handle->is_current) {
		struct content *outcome = jobs_outcome(ctl_of(op), handle->id);

		content_unref(handle->outcome);
		handle->outcome = outcome ? content_ref(outcome) : NULL;
		handle->is_current = true;
	}
	return handle->outcome;
}

static int ctl_stat(struct op *op)
{
	const struct content *outcome = outcome_of(op);

	op->entry =
		node_entry(op->node, CTL_MODE, outcome ? outcome->modified : op->tree->mounted, 0);
	op->entry.size = outcome ? content_end(outcome) : 0;
	return 0;
}

static int ctl_read(struct op *op)
{
	const struct content *outcome = outcome_of(op);

	op->bytes = (struct span){ "", 0 };
	return !outcome || content_read(outcome, op->offset, &op->bytes) ? 0 : ESTALE;
}

/* Buffered writers repeat a failed write when they close the file. */
static bool is_repeat(const struct handle *handle, struct span bytes)
{
	return handle->job && handle->written.size == bytes.size &&
	       memcmp(handle->written.data, bytes.data, bytes.size) == 0;
}

/* Returns the first byte that is not white space, or -1. */
static int first_visible(struct span bytes)
{
	for (size_t i = 0; i < bytes.size; i++)
		if (!isspace((unsigned char)bytes.data[i]))
			return (unsigned char)bytes.data[i];
	return -1;
}

static void submit(struct handle *handle, const struct op *write)
{
	int first = first_visible(write->bytes);
	struct buffer text = { 0 };
	struct command command = { 0 };
	struct fault fault = { 0 };

	/* An unbuffered print("resume", "2h") writes each word on its own. */
	if (handle->resumed && (isdigit(first) || first == '.'))
		buffer_add_string(&text, "resume ");
	buffer_add(&text, write->bytes.data, write->bytes.size);
	bool valid = command_parse((struct span){ text.data, text.size }, handle->id,
				   write->tree->config->ctl, &command, &fault);

	buffer_free(&text);
	buffer_cut(&handle->written, 0);
	buffer_add(&handle->written, write->bytes.data, write->bytes.size);
	handle->resumed = valid && command.verb == CTL_RESUME && !command.seconds;
	job_release(handle->job);
	handle->job = job_new(ctl_of(write), handle->id, command, &fault, write->uid, write->pid);
}

/* One job for each handle is enough, as the kernel sends one write at a time for each node. */
static int ctl_write(struct op *write)
{
	struct handle *handle = write->node->state;

	if (first_visible(write->bytes) < 0)
		return 0;
	if (!is_repeat(handle, write->bytes))
		submit(handle, write);
	int answer = job_demand(handle->job, &write->demand);

	if (!answer) {
		job_release(handle->job);
		handle->job = NULL;
	}
	handle->is_current = false;
	return answer;
}

/* A job that waits for its writer must not lose its node, even if the sandbox is gone. */
static bool ctl_is_alive(struct tree *tree, const struct node *node)
{
	const struct handle *handle = node->state;

	return handle->job || fleet_has(fleet_of(tree), handle->id);
}

static void ctl_release(struct node *node)
{
	struct handle *handle = node->state;

	job_release(handle->job);
	content_unref(handle->outcome);
	buffer_free(&handle->written);
	free(handle);
}

/* The lookup never waits, as a command is judged by what the API answers, however old the listing
 * is. */
static int ctl_enter(struct op *op, const struct row *row)
{
	const char *id = node_name(op->node);

	if (!fleet_has(fleet_of(op->tree), id))
		return ENOENT;
	struct node *node = node_add(op->tree, row->type, op->node, row->name);
	struct handle *handle = node->state = xzalloc(sizeof(*handle) + strlen(id) + 1);

	memcpy(handle->id, id, strlen(id) + 1);
	op->entry = node_entry(node, CTL_MODE, op->tree->mounted, 0);
	return 0;
}

static const struct node_type ctl_type = {
	.format = S_IFREG,
	.enter = ctl_enter,
	.stat = ctl_stat,
	.read = ctl_read,
	.write = ctl_write,
	.is_alive = ctl_is_alive,
	.release = ctl_release,
};

static void start(void *state, struct tree *tree)
{
	static const struct row rows[] = { { "ctl", .type = &ctl_type }, { 0 } };
	struct ctl *ctl = state;

	ctl->fleet = fleet_of(tree);
	pool_init(&ctl->outcomes, &tree->cache, OUTCOMES_LIMIT, ctl);
	if (tree->config->ctl) {
		tree->longest_lease = CTL_LEASE;
		rows_add(tree, &sandbox_directory_type, rows);
	}
}

static void stop(void *ctl)
{
	pool_destroy(&((struct ctl *)ctl)->outcomes);
}

static bool is_busy(void *ctl)
{
	return !LIST_EMPTY(&((struct ctl *)ctl)->active);
}

const struct component ctl_component = { sizeof(struct ctl), start, stop, jobs_prepare,
					 .is_busy = is_busy };
