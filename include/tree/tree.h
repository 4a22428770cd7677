/* The file system, with no word of FUSE: names, attributes and contents by node ID.
 *
 * A function that takes a demand returns 0, an errno, or PENDING; it is then to be called again,
 * with the same arguments, after the next cache_run(). The others return 0 or an errno. */
#pragma once
#include <limits.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/stat.h>

#include "base/content.h"
#include "cache/cache.h"

/* Never reused. It names one version of a file: new content under an old name is a new node. */
typedef uint64_t node_id;
#define ROOT_NODE ((node_id)1)

struct entry {
	node_id node;
	uint64_t inode; /* fixed for a path */
	mode_t mode;
	uint64_t size;
	struct timespec modified;
	nanos name_lease, attribute_lease; /* how long each may be kept without asking */
};

struct child {
	char name[NAME_MAX + 1];
	mode_t type;
	uint64_t inode;
};

struct tree;
struct directory;

/* @cache must outlive the result. */
struct tree *tree_new(struct cache *cache);
/* Also closes the directories that are still open. NULL is fine. */
void tree_free(struct tree *tree);
/* Now and then drops the nodes of what is long gone, which the kernel would never forget. */
void tree_collect(struct tree *tree, nanos now);

/* A success keeps the node alive, until tree_forget() has counted it off. */
int tree_lookup(struct tree *tree, node_id parent, const char *name, struct demand *demand,
		struct entry *entry);
void tree_forget(struct tree *tree, node_id id, uint64_t lookups);
/* With @about_to_read, the caller must hear of a failure that stat() is spared. */
int tree_stat(struct tree *tree, node_id id, bool about_to_read, struct demand *demand,
	      struct entry *entry);
/* Lends a file's bytes from @offset on, until the next call into the tree or the cache. */
int tree_read(struct tree *tree, node_id id, uint64_t offset, struct span *span);
int tree_read_link(struct tree *tree, node_id id, char target[static PATH_MAX]);

/* Pins the names that the directory has now. The caller ends *@directory with tree_close(). */
int tree_open(struct tree *tree, node_id id, struct demand *demand, struct directory **directory);
/* Call it before reading from position 0: it pins the names again, if they are due. */
int tree_rewind(struct tree *tree, struct directory *directory, struct demand *demand);
/* Gives the child at *@position, which starts at 0, and moves that on. False at the end. */
bool tree_next(struct directory *directory, uint64_t *position, struct child *child);
void tree_close(struct directory *directory);

/* For how a directory's names may be cached. */
enum caching {
	CACHE_NOTHING, /* the names change */
	CACHE_ANEW,    /* they do not, but reading them again renews their leases in one go */
	CACHE_ALL,
};

enum caching tree_caching(const struct directory *directory);
