/* What the unit tests share. JSON is written with ' for ", both going in and coming out. */
#pragma once
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"
#include "base/buffer.h"
#include "base/fault.h"
#include "base/json.h"

#undef fail /* cmocka has one of its own */
/* cmocka 2 deprecates assert_in_range(), and cmocka 1 has nothing in its place. */
#define CMOCKA_DISABLE_DEPRECATION_WARNINGS
#include <cmocka.h>

#define TEST(name) static void name(void **state __attribute__((unused)))
#define EACH(row, table)                                                                           \
	for (const __typeof__(*(table)) *row = (table); (row) < (table) + COUNT_OF(table); (row)++)

/* Seeds the generator anew for each test, so that none depends on another. */
#define SEEDED(name) cmocka_unit_test_setup(name, random_reset)
int random_reset(void **state);
size_t random_below(size_t bound);

/* Each returns a tree that the caller deletes. */
cJSON *json(const char *text);
cJSON *json_format(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* These end @actual, or empty it. */
#define assert_text(actual, expected) check_text(actual, expected, __FILE__, __LINE__)
#define assert_json(actual, expected) check_json(actual, expected, __FILE__, __LINE__)
void check_text(struct buffer *actual, const char *expected, const char *file, int line);
void check_json(cJSON *actual, const char *expected, const char *file, int line);

#define assert_contains(text, part) check_contains(text, part, __FILE__, __LINE__)
void check_contains(const char *text, const char *part, const char *file, int line);

/* Appends @word, after a space unless it is the first. */
void add_word(struct buffer *out, const char *word, size_t size);
