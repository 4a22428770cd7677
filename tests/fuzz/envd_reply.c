/* Whatever a sandbox answers, the result is a fault that does not quote it, or is safe to hand to
 * the kernel. The input is a status, header lines, an empty line and a body. */
#include "fs/envd_error.h"
#include "fs/response.h"

#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"
#include "fuzz.h"

/* The seeds have this in their messages. */
#define TOKEN "TOKEN"

static void check_entry(const struct file_entry *entry)
{
	mode_t mode = entry->info.mode;

	REQUIRE(S_ISREG(mode) || S_ISDIR(mode) || S_ISLNK(mode) || S_ISFIFO(mode) ||
		S_ISSOCK(mode) || S_ISCHR(mode) || S_ISBLK(mode));
	REQUIRE(!(mode & ~(mode_t)(S_IFMT | ALLPERMS)) && entry->info.size <= LARGEST_FILE);
	REQUIRE(entry->info.modified.tv_nsec >= 0 && entry->info.modified.tv_nsec < SECOND);
	REQUIRE(!entry->target || (S_ISLNK(mode) && strlen(entry->target) < PATH_MAX));
}

static void check_directory(const struct file_list *listing)
{
	for (size_t i = 0; i < listing->count; i++) {
		const char *name = listing->entries[i].name;

		REQUIRE(*name && strlen(name) <= NAME_MAX && !strpbrk(name, "/\xC0"));
		REQUIRE(strcmp(name, ".") != 0 && strcmp(name, "..") != 0);
		REQUIRE(!i || strcmp(listing->entries[i - 1].name, name) < 0);
		REQUIRE(file_list_find(listing, name) == &listing->entries[i]);
		check_entry(&listing->entries[i]);
	}
}

static void check_result(const struct envd_query *query, const struct envd_result *result)
{
	if (query->call == ENVD_LIST) {
		check_directory(result->list);
	} else if (query->call == ENVD_STAT) {
		REQUIRE(result->list->count == 1);
		check_entry(result->list->entries);
	} else {
		uint64_t end = result->offset + content_end(result->content);

		REQUIRE(result->offset <= query->offset && result->stamp.size <= LARGEST_FILE);
		REQUIRE(end >= MIN(query->offset + query->size, result->stamp.size));
		REQUIRE(query->call == ENVD_READ_RANGE || end == result->stamp.size);
	}
}

static struct http_response response_from(const char *text, size_t size)
{
	const char *gap = memmem(text, size, "\n\n", 2);
	size_t head = gap ? (size_t)(gap - text) + 2 : size;
	struct http_response response = { 0 };

	buffer_add(&response.headers, text, head);
	buffer_add(&response.body, text + head, size - head);
	response.status = strtol(response.headers.data, NULL, 10) % 1000;
	return response;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	static const struct envd_query queries[] = {
		{ ENVD_STAT, .path = "/a" },	   { ENVD_LIST, .path = "/a" },
		{ ENVD_READ_RANGE, "/a", 0, 4 },   { ENVD_READ_RANGE, "/a", 6, 100 },
		{ ENVD_READ_WHOLE, .path = "/a" }, { ENVD_READ_WHOLE, .path = "/proc/a" },
	};

	for (size_t i = 0; i < COUNT_OF(queries); i++) {
		struct http_response response = response_from((const char *)data, size);
		struct fault fault =
			envd_classify(&response, queries[i].call >= ENVD_READ_RANGE, true).fault;
		struct envd_result result;

		if (!fault.code && envd_decode(&queries[i], &response, &result, &fault)) {
			check_result(&queries[i], &result);
			envd_result_free(&result);
		} else {
			REQUIRE(fault.code > 0 && !strstr(fault.message, TOKEN));
			REQUIRE(is_explained(&fault) ||
				!strcmp(fault.message, strerror(fault.code)));
			REQUIRE(fault.code != ENOENT || response.status >= 400);
		}
		buffer_free(&response.headers);
		buffer_free(&response.body);
	}
	return 0;
}
