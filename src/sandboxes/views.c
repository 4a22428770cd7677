#include "sandboxes/views.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/json.h"
#include "base/json_print.h"
#include "base/string_map.h"
#include "base/text.h"
#include "fleet/component.h"
#include "fleet/detail.h"
#include "sandboxes/directory.h"
#include "sandboxes/fields.h"
#include "sandboxes/readahead.h"

#define SANDBOXES "sandboxes"

static void add_directory(struct buffer *out, const char *text)
{
	text_add_name(out, text);
	buffer_add_char(out, '/');
}

static void add_link(struct buffer *out, const char *group, const struct sandbox *sandbox)
{
	add_directory(out, group);
	buffer_add(out, sandbox->id, strlen(sandbox->id) + 1);
}

static void add_by_state(struct buffer *out, const struct sandbox *sandbox)
{
	add_link(out, sandbox->state, sandbox);
}

static void add_by_template(struct buffer *out, const struct sandbox *sandbox)
{
	add_link(out, sandbox->template, sandbox);
}

static void add_by_metadata(struct buffer *out, const struct sandbox *sandbox)
{
	cJSON *row = sandbox_parse_row(sandbox);
	struct buffer value = { 0 };

	for (const cJSON *pair = sandbox_metadata_in(row)->child; pair; pair = pair->next) {
		buffer_cut(&value, 0);
		if (cJSON_IsString(pair))
			json_print_bare(&value, pair);
		else
			json_print_compact(&value, pair);
		add_directory(out, pair->string);
		add_link(out, value.data, sandbox);
	}
	buffer_free(&value);
	cJSON_Delete(row);
}

/* E2B sends an array of objects, and some servers one object that maps each path to a name. Lends
 * the name of the volume in @mount, which is a child of either, or gives NULL. */
static const char *volume_name(const cJSON *mount)
{
	bool is_keyed_by_path = mount->string != NULL;

	if (is_keyed_by_path && cJSON_IsString(mount))
		return mount->valuestring;
	return json_get_string(mount, "name");
}

/* A sandbox can mount one volume at several paths, and still has only one link there. */
static void add_by_volume(struct buffer *out, const struct sandbox *sandbox)
{
	cJSON *row = sandbox_parse_row(sandbox);
	struct string_map added = { 0 };
	const cJSON *mount;

	cJSON_ArrayForEach (mount, json_get(row, "volumeMounts")) {
		const char *name = volume_name(mount);

		if (!name || string_map_find(&added, name))
			continue;
		string_map_put(&added, name, NULL);
		add_link(out, name, sandbox);
	}
	string_map_free(&added, NULL);
	cJSON_Delete(row);
}

static const struct view by_metadata = { .depth = 2, .add_paths = add_by_metadata };
static const struct view by_state = {
	.depth = 1,
	.add_paths = add_by_state,
	.permanent = { "paused/", "running/" },
	.of_running = "running",
};
static const struct view by_template = { .depth = 1, .add_paths = add_by_template };
static const struct view by_volume = { .depth = 1, .add_paths = add_by_volume };

/* The .constant of each such node is the row of its view. */
static const struct node_type group_type;

const struct row view_rows[] = {
	{ .name = SANDBOXES, .type = &group_type, .data = &ungrouped },
	{ .name = "by-metadata", .type = &group_type, .data = &by_metadata },
	{ .name = "by-state", .type = &group_type, .data = &by_state },
	{ .name = "by-template", .type = &group_type, .data = &by_template },
	{ .name = "by-volume", .type = &group_type, .data = &by_volume },
	{ 0 },
};

struct views {
	struct index *indexes[COUNT_OF(view_rows)];
	char target[PATH_MAX]; /* of the link that was read last */
};

static void start(void *state, struct tree *tree)
{
	(void)state;
	fields_add_rows(tree, &sandbox_directory_type);
}

static void stop(void *state)
{
	struct views *views = state;

	for (size_t i = 0; i < COUNT_OF(view_rows); i++)
		index_unref(views->indexes[i]);
}

const struct component views_component = {
	.size = sizeof(struct views),
	.start = start,
	.stop = stop,
	.top_rows = view_rows,
};

/* Lends the target of a link to the sandbox @id from @depth levels below the top of a view. With
 * no @id, it is the way to sandboxes/. */
static const char *link_target(struct tree *tree, unsigned depth, const char *id)
{
	struct views *views = component_state(tree, &views_component);
	char *end = views->target;

	for (unsigned level = 0; level <= depth; level++)
		end = stpcpy(end, "../");
	end = stpcpy(end, SANDBOXES);
	if (id) {
		end = stpcpy(end, "/");
		stpcpy(end, id);
	}
	return views->target;
}

/* Links with the same target are names for one inode, whose number is the hash of that target. So a
 * sandbox has one node for all of its links, with a member for each depth, however much metadata
 * it has. */
static struct entry link_entry(struct op *op, const struct node *node, unsigned depth,
			       const struct sandbox *sandbox)
{
	struct entry entry = node_entry(node, LINK_MODE, sandbox->started, op->demand.lease);
	const char *target = link_target(op->tree, depth, sandbox->id);

	entry.node |= depth;
	entry.inode = hash_string(target);
	entry.size = strlen(target);
	return entry;
}

static int link_stat(struct op *op)
{
	struct sandbox *sandbox;
	int answer = fleet_find(fleet_of(op->tree), node_name(op->node), &op->demand, &sandbox);

	if (!answer)
		op->entry = link_entry(op, op->node, op->member, sandbox);
	return answer;
}

static int link_read(struct op *op)
{
	op->bytes.data = link_target(op->tree, op->member, node_name(op->node));
	return 0;
}

static const struct node_type link_type = {
	.stat = link_stat,
	.read_link = link_read,
	.is_alive = is_of_a_listed_sandbox,
};

static const struct view *view_of(const struct node *node)
{
	const struct row *row = node->constant;

	return row->data;
}

/* Lends the index of the view that @node is in, for the present listing. */
static struct index *index_of(struct tree *tree, const struct node *node)
{
	struct views *views = component_state(tree, &views_component);
	const struct row *row = node->constant;
	struct index **slot = &views->indexes[row - view_rows];

	return index_update(slot, view_of(node), fleet_of(tree)->store.shown);
}

/* Lends "user/alice" for /by-metadata/user/alice. */
static const char *path_in_view(const struct node *node)
{
	const char *slash = strchr(node->path + 1, '/');

	return slash ? slash + 1 : "";
}

static bool is_top(const struct node *node)
{
	return *path_in_view(node) == '\0';
}

static bool lists_sandboxes(const struct node *node)
{
	return view_has_sandboxes_at(view_of(node), path_in_view(node));
}

static bool group_is_alive(struct tree *tree, const struct node *node)
{
	return is_top(node) || index_has(index_of(tree, node), path_in_view(node), true);
}

/* Whether one of @paths, each of which ends in a NUL, lies in the directory @group. */
static bool has_path_in(const struct buffer *paths, const char *group)
{
	for (size_t at = 0; at < paths->size; at += strlen(paths->data + at) + 1)
		if (text_path_is_within(paths->data + at, group))
			return true;
	return false;
}

static bool has_running_member(const struct op *op, const char *group)
{
	const struct listing *listing = fleet_of(op->tree)->store.shown;
	struct buffer paths = { 0 };
	bool found = false;

	for (size_t i = 0; i < listing->count && !found; i++) {
		if (listing->sandboxes[i]->paused)
			continue;
		buffer_cut(&paths, 0);
		view_of(op->node)->add_paths(&paths, listing->sandboxes[i]);
		found = has_path_in(&paths, group);
	}
	buffer_free(&paths);
	return found;
}

/* Whether @op can be answered for the directory @path without the paused. A lookup or a stat need
 * not wait until they have been read anew, if the directory exists without them. */
static bool needs_only_running(const struct op *op, const char *path)
{
	const struct view *view = view_of(op->node);
	bool is_readdir = op->demand.strict;

	if (view->of_running && strcmp(path, view->of_running) == 0)
		return true;
	if (is_readdir || !paused_are_unknown(&fleet_of(op->tree)->paused, op->demand.now))
		return false;
	return view->permanent[0] || has_running_member(op, path);
}

/* As fleet_demand(), for the directory @path in the view of @op. */
static int demand_group(struct op *op, const char *path)
{
	op->demand.running_only = needs_only_running(op, path);
	return fleet_demand(fleet_of(op->tree), &op->demand);
}

/* A sandbox's links are in no one directory, so their node is filed under "//ID", which is no
 * file's path. */
static struct node *share_link_node(struct tree *tree, const struct sandbox *sandbox)
{
	char name[1 + NAME_MAX + 1];

	snprintf(name, sizeof(name), "/%s", sandbox->id);
	return node_share(tree, &link_type, node_find(tree, ROOT_NODE), name);
}

static int lookup_link(struct op *op, const char *path)
{
	struct sandbox *sandbox;

	/* Most walks skip links, and need not pay for their nodes. */
	if (op->demand.passive)
		return PENDING;

	int answer = detail_discover(fleet_of(op->tree), op->name, &op->demand, &sandbox);

	if (answer)
		return answer;
	if (!index_has(index_of(op->tree, op->node), path, false))
		return ENOENT;

	const struct node *node = share_link_node(op->tree, sandbox);

	op->entry = link_entry(op, node, view_of(op->node)->depth, sandbox);
	return 0;
}

/* A group that we know is found at once, and its stat() waits. */
static int lookup_subgroup(struct op *op, const char *path)
{
	const struct row *view_row = op->node->constant;
	int answer = demand_group(op, path);

	if (!index_has(index_of(op->tree, op->node), path, true))
		return answer ? answer : ENOENT;
	op_enter_directory(op, &group_type, fleet_of(op->tree)->store.shown->modified, answer);
	op->node->constant = view_row;
	return 0;
}

static int group_lookup(struct op *op)
{
	const char *separator = is_top(op->node) ? "" : "/";
	char path[PATH_MAX];

	snprintf(path, sizeof(path), "%s%s%s", path_in_view(op->node), separator, op->name);
	if (!lists_sandboxes(op->node))
		return lookup_subgroup(op, path);
	if (!sandbox_id_is_usable(op->name))
		return ENOENT;
	if (view_of(op->node) == &ungrouped)
		return sandbox_directory_enter(op);
	return lookup_link(op, path);
}

/* A group that we know can be described even in an outage. */
static int group_stat(struct op *op)
{
	if (is_top(op->node)) {
		op->demand.lease = TOP_LEASE;
	} else {
		int answer = demand_group(op, path_in_view(op->node));

		if (answer == PENDING)
			return PENDING;
		if (!group_is_alive(op->tree, op->node))
			return answer ? answer : ENOENT;
	}
	return op_describe_directory(op, fleet_of(op->tree)->store.shown->modified);
}

/* The state of an open directory. */
struct names {
	struct group group;
	mode_t type;
};

void views_list(struct op *op, struct index *index, const char *path, mode_t type)
{
	if (!op->directory->state)
		op->directory->state = xzalloc(sizeof(struct names));

	struct names *names = op->directory->state;

	names->type = type;
	group_set(&names->group, index, path);
	if (names->group.of_sandboxes)
		readahead_note_listed(op->tree, &names->group, op->demand.now);
}

bool views_next(const struct directory *directory, uint64_t *position, struct child *child)
{
	const struct names *names = directory->state;
	struct span name;

	if (!group_next(&names->group, position, &name))
		return false;
	child_set(child, name.data, name.size, names->type);
	return true;
}

void views_unlist(struct directory *directory)
{
	struct names *names = directory->state;

	group_release(&names->group);
	free(names);
}

static int group_list(struct op *op)
{
	const char *path = path_in_view(op->node);
	unsigned depth = view_of(op->node)->depth;
	bool has_links = depth > 0 && lists_sandboxes(op->node);
	mode_t child_type = has_links ? S_IFLNK : S_IFDIR;

	op->demand.strict = true;

	int answer = demand_group(op, path);

	if (answer)
		return answer;
	if (!group_is_alive(op->tree, op->node))
		return ENOENT;
	views_list(op, index_of(op->tree, op->node), path, child_type);
	if (has_links)
		op->directory->child_inode_base = hash_string(link_target(op->tree, depth, NULL));
	return 0;
}

static const struct node_type group_type = {
	.format = S_IFDIR,
	.stat = group_stat,
	.lookup = group_lookup,
	.list = group_list,
	.next = views_next,
	.unlist = views_unlist,
	.is_alive = group_is_alive,
};
