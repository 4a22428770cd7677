#include <errno.h>
#include <stdio.h>
#include <sys/resource.h>

#include "base/memory.h"
#include "support.h"

#define MIB ((size_t)1 << 20)

/* By default AddressSanitizer ends the program where malloc() would return NULL. It would also hold
 * on to what is freed. */
const char *__asan_default_options(void); /* NOLINT */
const char *__asan_default_options(void)  /* NOLINT */
{
	return "allocator_may_return_null=1:quarantine_size_mb=0";
}

/* Lets the process have @room more bytes of data than it has now, as `ulimit -d` would. */
static void cap_memory(size_t room)
{
	FILE *status = fopen("/proc/self/status", "r");
	char line[256] = "";
	struct rlimit limit;

	while (strncmp(line, "VmData:", strlen("VmData:")) != 0)
		assert_non_null(fgets(line, sizeof(line), status));
	fclose(status);
	getrlimit(RLIMIT_DATA, &limit);
	limit.rlim_cur = strtoul(line + strlen("VmData:"), NULL, 10) * 1024 + room;
	assert_int_equal(setrlimit(RLIMIT_DATA, &limit), 0);
}

static int lift_cap(void **state __attribute__((unused)))
{
	struct rlimit limit;

	getrlimit(RLIMIT_DATA, &limit);
	limit.rlim_cur = limit.rlim_max;
	return setrlimit(RLIMIT_DATA, &limit);
}

TEST(a_claim_past_the_bound_is_refused)
{
	assert_false(memory_claim(SIZE_MAX));
	assert_false(memory_claim(MEMORY_BOUND - 64 * MIB));
	assert_true(memory_claim(64 * MIB));
}

TEST(a_buffer_that_cannot_grow_keeps_what_it_has)
{
	static char chunk[MIB];
	struct buffer buffer = { 0 };
	size_t added = 0;

	cap_memory(64 * MIB);
	while (buffer_try_add(&buffer, chunk, sizeof(chunk)))
		added += sizeof(chunk);
	assert_in_range(added, 8 * MIB, 64 * MIB);
	assert_int_equal(buffer.size, added);
	free(xmalloc(4 * MIB)); /* there is still room for the rest of the daemon */
	buffer_free(&buffer);
}

/* Parses an array of @count times @element under a cap, and returns the code of the failure. */
static int parse_capped(const char *element, size_t count)
{
	struct buffer text = { 0 };
	struct fault fault = { 0 };

	buffer_add_char(&text, '[');
	while (count-- > 0)
		buffer_add_string(&text, element);
	buffer_add_string(&text, "0]");
	cap_memory(48 * MIB);
	cJSON *tree = json_parse(text.data, text.size, &fault);

	lift_cap(NULL);
	assert_int_equal(tree == NULL, fault.code != 0);
	cJSON_Delete(tree);
	buffer_free(&text);
	return fault.code;
}

TEST(json_that_does_not_fit_fails_and_the_next_is_parsed)
{
	char long_string[4096] = "\"";

	memset(long_string + 1, 'x', sizeof(long_string) - 4);
	memcpy(long_string + sizeof(long_string) - 3, "\",", 3);
	assert_int_equal(parse_capped(long_string, 12000), ENOMEM); /* for the copy of the text */
	assert_int_equal(parse_capped("{},", 1500000), ENOMEM);	    /* for the tree */
	assert_int_equal(parse_capped("{},", 380000), ENOMEM);	    /* for a copy of the tree */
	assert_int_equal(parse_capped("{},", 50000), 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		SEEDED(a_claim_past_the_bound_is_refused),
		cmocka_unit_test_teardown(a_buffer_that_cannot_grow_keeps_what_it_has, lift_cap),
		SEEDED(json_that_does_not_fit_fails_and_the_next_is_parsed),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
