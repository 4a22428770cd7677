#include "base/alloc.h"

#include <malloc.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "base/log.h"

void alloc_tune(void)
{
#ifdef M_MMAP_THRESHOLD
	/* By default glibc raises this threshold after one large reply, and from then on does not
	 * give such memory back to the system. */
	mallopt(M_MMAP_THRESHOLD, 256 << 10);
#endif
}

static void *checked(void *memory)
{
	if (!memory) {
		log_error("out of memory; free some or narrow the mount with a filter, then mount "
			  "again");
		abort();
	}
	return memory;
}

void *xmalloc(size_t size)
{
	return checked(malloc(MAX(size, 1)));
}

void *xzalloc(size_t size)
{
	return checked(calloc(1, MAX(size, 1)));
}

void *xrealloc(void *memory, size_t size)
{
	return checked(realloc(memory, MAX(size, 1)));
}

char *xstrdup(const char *text)
{
	return checked(strdup(text));
}

char *xstrndup(const char *text, size_t size)
{
	return checked(strndup(text, size));
}

char *xformat(const char *format, ...)
{
	char *text;
	va_list arguments;

	va_start(arguments, format);
	int size = vasprintf(&text, format, arguments);
	va_end(arguments);
	if (size < 0)
		text = NULL;
	return checked(text);
}

void *xgrow(void *items, size_t *capacity, size_t count, size_t size)
{
	if (count <= *capacity)
		return items;
	*capacity = MAX(count, *capacity * 2 + 16);
	return checked(reallocarray(items, *capacity, size));
}

void replace_string(char **slot, char *text)
{
	free(*slot);
	*slot = text;
}
