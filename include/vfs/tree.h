/* The file system as names, attributes and contents by node ID. It knows nothing of FUSE.
 *
 * A function that takes a demand returns 0, an errno, or PENDING; it is then to be called again,
 * with the same arguments, after the next cache_run(). The others return 0 or an errno. */
#pragma once
#include "cache/cache.h"
#include "vfs/entry.h"

struct tree;
struct directory;

/* @config and @cache must outlive the result. */
struct tree *tree_new(const struct config *config, struct cache *cache);
/* Also closes the directories that are still open. NULL is fine. */
void tree_free(struct tree *tree);
/* The kernel never tells us to forget a deleted sandbox, so this frees its nodes after a while. */
void tree_collect(struct tree *tree, nanos now);

/* A success keeps the node alive, until tree_forget() has counted it off. */
int tree_lookup(struct tree *tree, node_id parent, const char *name, struct demand *demand,
		struct entry *entry);
void tree_forget(struct tree *tree, node_id id, uint64_t lookups);
/* With @about_to_read, the caller must hear of a failure that stat() is spared. */
int tree_stat(struct tree *tree, node_id id, bool about_to_read, struct demand *demand,
	      struct entry *entry);
/* Lends a file's bytes from @offset on, until the next call into the tree or the cache. There are
 * fewer than @size only at the end of the file, and may be more. */
int tree_read(struct tree *tree, node_id id, uint64_t offset, size_t size, struct demand *demand,
	      struct span *span);
int tree_read_link(struct tree *tree, node_id id, struct demand *demand,
		   char target[static PATH_MAX]);
bool tree_is_writable(const struct tree *tree, node_id id);
/* A success has taken all of the bytes. */
int tree_write(struct tree *tree, node_id id, const struct write *write, struct demand *demand);

/* Pins the names that the directory has now. The caller ends *@directory with tree_close(). */
int tree_open(struct tree *tree, node_id id, struct demand *demand, struct directory **directory);
/* Call it before reading from position 0: it pins the names again, if they are due. */
int tree_rewind(struct tree *tree, struct directory *directory, struct demand *demand);
/* Gives the child at *@position, which starts at 0, and moves that on. False at the end. */
bool tree_next(struct directory *directory, uint64_t *position, struct child *child);
void tree_close(struct directory *directory);
enum caching tree_caching(const struct directory *directory);
