/* The files that a sandbox's directory lists. One node holds all of them for one version of the
 * sandbox, and each file is a member of that node. */
#pragma once
#include "vfs/node.h"

/* The text of the node that was printed last. The caller frees it with field_text_free(). */
struct field_text *field_text_new(void);
void field_text_free(struct field_text *last);

/* The member that is called @name, or -1. */
int field_files_member(const char *name);
/* The name of @member; NULL past the last. */
const char *field_files_name(uint64_t member);

/* Completes the lookup of @member in @directory, for this version of @sandbox. */
struct entry field_files_enter(struct tree *tree, const struct node *directory,
			       struct sandbox *sandbox, unsigned member);
