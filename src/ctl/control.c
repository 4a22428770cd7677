#include "ctl/control.h"

#include <ctype.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "ctl/job.h"
#include "ctl/outcome.h"
#include "fleet/component.h"
#include "sandboxes/directory.h"

#define CTL_MODE (S_IFREG | 0600)

/* One open ctl file. */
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
		struct content *outcome = outcome_line(&ctl_of(op)->outcomes, handle->id);

		content_unref(handle->outcome);
		handle->outcome = outcome ? content_ref(outcome) : NULL;
		handle->is_current = true;
	}
	return handle->outcome;
}

static int ctl_stat(struct op *op)
{
	const struct content *outcome = outcome_of(op);

	op->entry = node_entry(op->node, CTL_MODE, op->tree->mounted, 0);
	if (outcome) {
		op->entry.modified = outcome->modified;
		op->entry.size = content_end(outcome);
	}
	return 0;
}

static int ctl_read(struct op *op)
{
	const struct content *outcome = outcome_of(op);

	if (!outcome) {
		op->bytes = (struct span){ .data = "", .size = 0 };
		return 0;
	}
	return content_read(outcome, op->offset, &op->bytes) ? 0 : ESTALE;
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

/* An unbuffered print("resume", "2h") writes each word on its own. */
static bool continues_resume(const struct handle *handle, struct span bytes)
{
	int first = first_visible(bytes);

	return handle->resumed && (isdigit(first) || first == '.');
}

static bool parse_write(const struct handle *handle, const struct op *write,
			struct command *command, struct fault *fault)
{
	struct buffer text = { 0 };

	if (continues_resume(handle, write->bytes))
		buffer_add_string(&text, "resume ");
	buffer_add(&text, write->bytes.data, write->bytes.size);

	struct span span = { .data = text.data, .size = text.size };
	bool is_valid = command_parse(span, handle->id, write->tree->config->ctl, command, fault);

	buffer_free(&text);
	return is_valid;
}

/* Replaces the job of @handle with one for @write. */
static void submit(struct handle *handle, const struct op *write)
{
	const struct writer writer = { .uid = write->uid, .pid = write->pid };
	struct command command = { 0 };
	struct fault refusal = { 0 };
	bool is_valid = parse_write(handle, write, &command, &refusal);

	buffer_cut(&handle->written, 0);
	buffer_add(&handle->written, write->bytes.data, write->bytes.size);
	handle->resumed = is_valid && command.verb == CTL_RESUME && !command.seconds;
	job_release(handle->job);
	handle->job = job_new(ctl_of(write), handle->id, command, &refusal, writer);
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

	if (answer == 0) {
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
	struct handle *handle = xzalloc(sizeof(*handle) + strlen(id) + 1);

	memcpy(handle->id, id, strlen(id) + 1);
	node->state = handle;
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
	static const struct row rows[] = { { .name = "ctl", .type = &ctl_type }, { 0 } };
	struct ctl *ctl = state;

	ctl->fleet = fleet_of(tree);
	outcomes_init(&ctl->outcomes, &tree->cache);
	if (tree->config->ctl) {
		tree->longest_lease = CTL_LEASE;
		rows_add(tree, &sandbox_directory_type, rows);
	}
}

static void stop(void *state)
{
	struct ctl *ctl = state;

	pool_destroy(&ctl->outcomes);
}

static bool is_busy(void *state)
{
	const struct ctl *ctl = state;

	return !LIST_EMPTY(&ctl->active);
}

const struct component ctl_component = {
	.size = sizeof(struct ctl),
	.start = start,
	.stop = stop,
	.is_busy = is_busy,
};
