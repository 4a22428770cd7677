/* These allocations cannot fail, so no caller checks. Running out of memory ends the daemon,
 * because an error on every file is better than half a listing. What a server sends is bounded
 * before it gets here, by memory.h. */
#pragma once
#include <stddef.h>

#define COUNT_OF(array) (sizeof(array) / sizeof(*(array)))

/* Yields -1, 0 or 1, as a comparison for qsort() must. */
#define COMPARE(left, right) (((left) > (right)) - ((left) < (right)))

/* A growable array of @type. All zeroes is empty; the owner frees .items. */
#define VECTOR(type)                                                                               \
	struct {                                                                                   \
		type *items;                                                                       \
		size_t count, capacity;                                                            \
	}

#define VECTOR_PUSH(vector, item)                                                                  \
	((vector)->items = xgrow((vector)->items, &(vector)->capacity, (vector)->count + 1,        \
				 sizeof(*(vector)->items)),                                        \
	 (vector)->items[(vector)->count++] = (item))

/* qsort() must not be given the NULL of an empty vector. */
#define VECTOR_SORT(vector, compare)                                                               \
	((vector)->count                                                                           \
		 ? qsort((vector)->items, (vector)->count, sizeof(*(vector)->items), compare)      \
		 : (void)0)

/* Tunes malloc() for a process that lives for weeks. Call it before anything is allocated. */
void alloc_tune(void);

/* The caller frees each result. None is NULL. */
void *xmalloc(size_t size) __attribute__((malloc, returns_nonnull));
void *xzalloc(size_t size) __attribute__((malloc, returns_nonnull));
void *xrealloc(void *memory, size_t size) __attribute__((returns_nonnull));
char *xstrdup(const char *text) __attribute__((malloc, returns_nonnull));
char *xstrndup(const char *text, size_t size) __attribute__((malloc, returns_nonnull));
char *xformat(const char *format, ...) __attribute__((format(printf, 1, 2), returns_nonnull));

/* Returns @items, reallocated if it had no room for @count items of @size bytes each. */
void *xgrow(void *items, size_t *capacity, size_t count, size_t size);

/* Frees *@slot and stores @text, which the slot then owns. */
void replace_string(char **slot, char *text);
