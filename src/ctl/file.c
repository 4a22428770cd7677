#include "ctl/file.h"

#include <ctype.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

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
	struct buffer head;	 /* the first part of a write that the kernel has cut in two */
	bool resumed; /* the last command was a bare resume, which a duration may continue */
	char id[];
};

static struct ctl *ctl_of(const struct op *op)
{
	return component_state(op->tree, &ctl_component);
}

static int ctl_stat(struct op *op)
{
	struct handle *handle = op->node->state;

	if (!handle->is_current) {
		struct content *outcome = jobs_outcome(ctl_of(op), handle->id);

		content_unref(handle->outcome);
		handle->outcome = outcome ? content_ref(outcome) : NULL;
		handle->is_current = true;
	}
	op->entry = node_entry(op->node, CTL_MODE,
			       handle->outcome ? handle->outcome->modified : op->tree->mounted, 0);
	op->entry.size = handle->outcome ? content_end(handle->outcome) : 0;
	return 0;
}

static int ctl_read(struct op *op)
{
	const struct handle *handle = op->node->state;

	op->bytes = (struct span){ "", 0 };
	return !handle->outcome || content_read(handle->outcome, op->offset, &op->bytes) ? 0
											 : ESTALE;
}

/* Buffered writers repeat a failed write when they close the file. */
static bool is_repeat(const struct handle *handle, struct span bytes)
{
	return handle->job && handle->written.size == bytes.size &&
	       memcmp(handle->written.data, bytes.data, bytes.size) == 0;
}

static bool ends_line(struct span bytes)
{
	return bytes.size && bytes.data[bytes.size - 1] == '\n';
}

/* The kernel cuts a write in two where it crosses into a new page. That happens to a loop that
 * keeps the file open, and the first part of "resume 10m" must not then run as "resume 1". */
static bool may_be_cut(const struct op *write)
{
	return write->offset && !ends_line(write->bytes) &&
	       (write->offset + write->bytes.size) % (uint64_t)getpagesize() == 0;
}

/* Only a writer that ends its lines is sure to have a second part coming. */
static bool expects_second_part(const struct handle *handle, const struct op *write)
{
	return may_be_cut(write) && !handle->head.size &&
	       ends_line((struct span){ handle->written.data, handle->written.size });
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
	struct buffer text = { 0 };
	struct command command = { 0 };
	struct fault fault = { 0 };

	buffer_cut(&handle->written, 0);
	buffer_add(&handle->written, write->bytes.data, write->bytes.size);
	buffer_add(&handle->head, write->bytes.data, write->bytes.size);
	int first = first_visible((struct span){ handle->head.data, handle->head.size });

	/* An unbuffered print("resume", "2h") writes each word on its own. */
	if (handle->resumed && (isdigit(first) || first == '.'))
		buffer_add_string(&text, "resume ");
	buffer_add(&text, handle->head.data, handle->head.size);
	if (may_be_cut(write))
		fault_set(&fault, EINVAL,
			  "the kernel may have cut this write in two; open ctl anew, and end each "
			  "command with a newline");
	else
		command_parse((struct span){ text.data, text.size }, handle->id,
			      write->tree->config->ctl, &command, &fault);
	handle->resumed = !fault.code && command.verb == CTL_RESUME && !command.seconds;
	job_release(handle->job);
	handle->job = job_new(ctl_of(write), handle->id, command, &fault, write->uid, write->pid);
	buffer_free(&handle->head);
	buffer_free(&text);
}

/* The kernel sends one write at a time for each node. */
static int ctl_write(struct op *write)
{
	struct handle *handle = write->node->state;

	if (expects_second_part(handle, write)) {
		buffer_add(&handle->head, write->bytes.data, write->bytes.size);
		return 0;
	}
	if (!is_repeat(handle, write->bytes)) {
		if (!handle->head.size && first_visible(write->bytes) < 0)
			return 0;
		submit(handle, write);
	}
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
	buffer_free(&handle->head);
	free(handle);
}

/* It never waits, as a command is judged by what the API answers, however old the listing is. */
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
