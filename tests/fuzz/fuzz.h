/* What the fuzz targets share. Each is linked with libFuzzer, or else with replay.c. */
#pragma once
#include <cJSON.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/fault.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/* Unlike assert(), no build option turns it off. */
#define REQUIRE(property) ((property) ? (void)0 : broken(#property, __FILE__, __LINE__))
_Noreturn void broken(const char *property, const char *file, int line);

/* These two judge by the C library's decoder, not by the one under test. */

/* Whether @text is UTF-8 with no control character but those in @allowed. */
bool is_printable(const char *text, const char *allowed);
/* @data as text.h describes text, with '?' for each byte that is not UTF-8. The caller frees it. */
char *as_text(const uint8_t *data, size_t size);

/* Whether @fault is one printable line with an errno, a cause and a remedy. */
bool is_explained(const struct fault *fault);
/* The caller frees the result. */
char *compact(const cJSON *value);
size_t count_of_byte(const char *text, size_t size, char byte);
