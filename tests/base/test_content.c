#include "base/content.h"
#include "support.h"

static struct buffer text_of(const char *text)
{
	struct buffer buffer = { 0 };

	buffer_add_string(&buffer, text);
	return buffer;
}

static void assert_reads(const struct content *content, uint64_t offset, const char *expected)
{
	struct buffer text = { 0 };
	struct span span;

	assert_true(content_read(content, offset, &span));
	buffer_add(&text, span.data, span.size);
	assert_text(&text, expected);
}

TEST(replacing_keeps_equal_content_and_spares_earlier_readers)
{
	struct buffer first = text_of("ab"), same = text_of("ab"), other = text_of("ac");
	struct content *slot = NULL;

	content_replace(&slot, &first);
	struct content *opened = content_ref(slot);

	content_replace(&slot, &same);
	assert_ptr_equal(slot, opened);
	content_replace(&slot, &other);
	assert_reads(slot, 0, "ac");
	assert_reads(opened, 0, "ab");
	assert_true(!first.data && !same.data && !other.data);
	content_unref(opened);
	content_unref(slot);
}

TEST(dropping_the_front_moves_no_offset_and_leaves_a_preface)
{
	struct buffer text = text_of("one\ntwo\n"), more = text_of("three\n"), gap = text_of("-\n");
	struct content *content = content_new(&text);

	content_drop_front(content, 4, &gap);
	content_append(content, &more);
	assert_reads(content, content->base, "-\ntwo\nthree\n");
	assert_reads(content, 4, "two\nthree\n");
	assert_false(content_read(content, 1, &(struct span){ 0 }));
	content_drop_front(content, 6, &gap);
	assert_reads(content, content->base, "-\nthree\n");
	assert_reads(content, 8, "three\n");
	assert_reads(content, 100, "");
	buffer_free(&more);
	buffer_free(&gap);
	content_unref(content);
}

TEST(discarded_bytes_fail_to_read_and_do_not_pass_for_the_end)
{
	struct buffer text = text_of("abc");
	struct content *content = content_new(&text);

	assert_false(content->discarded);
	content_discard(content);
	assert_true(content->discarded);
	assert_false(content_read(content, 2, &(struct span){ 0 }));
	assert_int_equal(content_end(content), 3);
	content_unref(content);
}

TEST(only_content_with_the_same_beginning_continues_what_was_discarded)
{
	static const char *const texts[] = { "abc", "abcd", "ab", "abxd", "bcd" };
	struct buffer text = text_of("abc");
	struct content *discarded = content_new(&text);

	content_discard(discarded);
	for (size_t i = 0; i < COUNT_OF(texts); i++) {
		text = text_of(texts[i]);
		struct content *content = content_new(&text);

		assert_int_equal(content_continues(content, discarded), i < 2);
		content_unref(content);
	}
	content_unref(discarded);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		SEEDED(replacing_keeps_equal_content_and_spares_earlier_readers),
		SEEDED(dropping_the_front_moves_no_offset_and_leaves_a_preface),
		SEEDED(discarded_bytes_fail_to_read_and_do_not_pass_for_the_end),
		SEEDED(only_content_with_the_same_beginning_continues_what_was_discarded),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
