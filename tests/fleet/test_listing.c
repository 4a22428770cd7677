#include "sandboxes.h"

#define IDS 12

static void check_against(const struct listing *listing, struct sandbox *const *model,
			  char ids[IDS][2])
{
	size_t count = 0;

	for (size_t i = 0; i < IDS; i++) {
		assert_int_equal(listing_position(listing, ids[i]), count);
		assert_ptr_equal(listing_find(listing, ids[i]), model[i]);
		if (model[i])
			assert_ptr_equal(listing->sandboxes[count++], model[i]);
	}
	assert_int_equal(listing->count, count);
}

TEST(edits_give_a_sorted_listing_and_leave_the_old_one_whole)
{
	struct listing *listing = listing_new_empty();
	struct sandbox *model[IDS] = { 0 }, *model_before[IDS];
	char ids[IDS][2] = { 0 };

	for (size_t i = 0; i < IDS; i++)
		ids[i][0] = (char)('a' + i);
	for (int round = 0; round < 300; round++) {
		struct listing *before = random_below(2) ? listing_ref(listing) : NULL;
		struct edit edits[IDS];
		size_t count = 0;

		memcpy(model_before, model, sizeof(model));
		for (size_t i = random_below(IDS); i < IDS; i += 1 + random_below(4)) {
			char *shorthand = xformat("%s:running@1", ids[i]);

			model[i] = random_below(2) ? sandbox_of(shorthand) : NULL;
			edits[count++] = (struct edit){ ids[i], model[i] };
			free(shorthand);
		}
		listing_edit(&listing, edits, count);
		for (size_t i = 0; i < count; i++)
			sandbox_unref(edits[i].sandbox);
		if (before)
			check_against(before, model_before, ids);
		listing_unref(before);
		check_against(listing, model, ids);
	}
	listing_unref(listing);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		SEEDED(edits_give_a_sorted_listing_and_leave_the_old_one_whole),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
