#include "base/content.h"
#include "support.h"

static struct buffer text_of(const char *text)
{
	struct buffer buffer = { 0 };

	buffer_add_string(&buffer, text);
	return buffer;
}

static void append(struct content *content, const char *text, size_t limit)
{
	struct buffer lines = text_of(text);

	content_append(content, &lines, limit);
	buffer_free(&lines);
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

TEST(a_new_file_starts_past_the_limit_and_the_one_before_is_held)
{
	struct content *content = content_new(&(struct buffer){ 0 });

	append(content, "a\n", 4);
	append(content, "b\n", 4);
	assert_reads(content, content->start, "a\nb\n");
	append(content, "too long\n", 4);
	append(content, "", 4);
	assert_reads(content, content->start, "too long\n");
	assert_reads(content, 0, "a\nb\ntoo long\n");
	append(content, "c\n", 4);
	assert_false(content_read(content, 3, &(struct span){ 0 }));
	assert_reads(content, 4, "too long\nc\n");
	assert_reads(content, 100, "");
	content_unref(content);
}

TEST(a_follower_less_than_a_file_behind_reads_every_byte_once)
{
	const size_t limit = 64, longest = 16;
	struct content *content = content_new(&(struct buffer){ 0 });
	struct buffer written = { 0 }, followed = { 0 };

	for (int step = 0; step < 2000; step++) {
		char *line = xformat("%*d\n", (int)random_below(longest), step);
		struct span span;

		append(content, line, limit);
		buffer_add_string(&written, line);
		free(line);
		assert_in_range(content_end(content) - content->start, 1, limit);
		assert_int_equal(content_end(content), written.size);
		assert_true(content->held.size <= 2 * limit);
		assert_true(!content->start || written.data[content->start - 1] == '\n');

		assert_true(content_read(content, followed.size, &span));
		size_t behind = random_below(limit - 2 * longest);

		buffer_add(&followed, span.data, span.size > behind ? span.size - behind : 0);
		assert_memory_equal(followed.data, written.data, followed.size);
	}
	assert_true(followed.size > 100 * limit);
	buffer_free(&written);
	buffer_free(&followed);
	content_unref(content);
}

TEST(discarded_bytes_fail_to_read_and_do_not_pass_for_the_end)
{
	struct buffer text = text_of("abc");
	struct content *content = content_new(&text);

	content_discard(content);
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
		SEEDED(a_new_file_starts_past_the_limit_and_the_one_before_is_held),
		SEEDED(a_follower_less_than_a_file_behind_reads_every_byte_once),
		SEEDED(discarded_bytes_fail_to_read_and_do_not_pass_for_the_end),
		SEEDED(only_content_with_the_same_beginning_continues_what_was_discarded),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
