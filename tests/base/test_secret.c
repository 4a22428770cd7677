#include <errno.h>

#include "base/secret.h"
#include "support.h"

#define SIXTEEN "0123456789abcdef"
#define MASKED "****************"

TEST(each_occurrence_is_masked_even_past_a_nul)
{
	char data[] = SIXTEEN SIXTEEN "-" SIXTEEN;

	data[strcspn(data, "-")] = '\0';
	secret_mask(data, sizeof(data) - 1, SIXTEEN);
	assert_memory_equal(data, MASKED MASKED "\0" MASKED, sizeof(data));
}

TEST(a_secret_that_could_be_ordinary_text_is_left)
{
	char data[] = "state=running";

	secret_mask(data, strlen(data), "running");
	secret_mask(data, strlen(data), "");
	assert_string_equal(data, "state=running");
}

TEST(keys_and_jwts_are_known_by_their_shape)
{
	static const struct {
		const char *text, *expected;
	} cases[] = {
		{ "e2b_" SIXTEEN, "e2b_" MASKED },
		{ "sk_e2b_" SIXTEEN ", e2b_" SIXTEEN ".", "sk_e2b_" MASKED ", e2b_" MASKED "." },
		{ "Bearer eyJabcd.ef-h.ij_lmn!", "Bearer eyJ" MASKED "!" },
		{ "e2b_e2b_" SIXTEEN, "e2b_e2b_" MASKED },
		{ "/etc/e2b_production.env", "/etc/e2b_production.env" },
		{ "e2b_", "e2b_" },
	};

	EACH (row, cases) {
		char *text = xstrdup(row->text);

		assert_int_equal(secret_mask_lookalikes(text),
				 strcmp(row->text, row->expected) != 0);
		assert_string_equal(text, row->expected);
		free(text);
	}
}

TEST(a_fault_quotes_no_key_and_no_control_character)
{
	struct fault fault;

	fault_set(&fault, EIO, "it said %s", "\x1B[2J\ne2b_" SIXTEEN);
	assert_int_equal(fault.code, EIO);
	assert_string_equal(fault.message, "it said  [2J e2b_" MASKED);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		SEEDED(each_occurrence_is_masked_even_past_a_nul),
		SEEDED(a_secret_that_could_be_ordinary_text_is_left),
		SEEDED(keys_and_jwts_are_known_by_their_shape),
		SEEDED(a_fault_quotes_no_key_and_no_control_character),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
