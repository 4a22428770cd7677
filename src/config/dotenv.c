#include "config/dotenv.h"

#include <string.h>

#include "base/alloc.h"
#include "base/text.h"

#define BLANKS STATEMENT_BLANKS
#define NAME_ALPHABET TEXT_ALPHANUMERIC "_"
#define UNKNOWN_FORM "sets an E2B_ variable in an unknown form; write NAME=VALUE, one a line"
#define CONDITIONAL                                                                                \
	"sets an E2B_ variable again in an indented block, where it may not apply; keep one"

static const char *const names[DOTENV_COUNT] = {
	[DOTENV_API_KEY] = "E2B_API_KEY",	  [DOTENV_API_URL] = "E2B_API_URL",
	[DOTENV_DOMAIN] = "E2B_DOMAIN",		  [DOTENV_DEBUG] = "E2B_DEBUG",
	[DOTENV_SANDBOX_URL] = "E2B_SANDBOX_URL",
};

/* One appearance of a variable's name in the value of a statement. */
struct mention {
	const struct statement *statement;
	const char *start, *end;
	bool has_value; /* an earlier line has set the variable */
};

static bool refuse(struct dotenv *dotenv, const char *at, const char *problem)
{
	dotenv->problem = problem;
	dotenv->problem_at = at;
	return false;
}

/* Returns the variable that is called @name, or DOTENV_COUNT if it is none of ours. */
static enum dotenv_variable find_variable(const char *name, size_t length)
{
	enum dotenv_variable variable = 0;

	for (; variable < DOTENV_COUNT; variable++)
		if (strlen(names[variable]) == length && text_starts_with(name, names[variable]))
			break;
	return variable;
}

static bool is_preceded_by(const struct mention *mention, const char *text)
{
	size_t length = strlen(text);
	size_t room = (size_t)(mention->start - mention->statement->value.data);

	return length <= room && text_starts_with(mention->start - length, text);
}

static bool is_followed_by_sign(const struct mention *mention)
{
	const char *next = mention->end + strspn(mention->end, BLANKS);

	return *next == '=' || text_starts_with(next, "+=");
}

/* Whether the names and blanks after @mention lead to the end of a list, or to the value of another
 * name. They do not in "export E2B_DOMAIN example.com", which lacks its sign. */
static bool is_in_list_of_names(const struct mention *mention)
{
	const char *end = mention->end + strspn(mention->end, NAME_ALPHABET BLANKS);

	return !is_followed_by_sign(mention) && strchr("\n#;&|\\=", *end);
}

/* Any command may set a variable that it names, as setenv and read do, unless we know better. */
static bool command_may_set(const struct mention *mention)
{
	static const char *const exporters[] = { "export", "readonly ", "declare ", "typeset " };
	struct span line = mention->statement->value;
	const char *command = mention->start;

	while (command > line.data && !strchr(";&|{", command[-1]))
		command--;
	command += strspn(command, BLANKS);

	if (text_starts_with(command, "echo ") || is_preceded_by(mention, ":?"))
		return false;
	if (text_starts_with(command, "unset "))
		return mention->has_value;
	for (size_t i = 0; i < COUNT_OF(exporters); i++)
		if (text_starts_with(command, exporters[i]))
			return !is_in_list_of_names(mention);
	/* In Docker's files, a name alone on its line passes on the environment's value. */
	return line.size != (size_t)(mention->end - mention->start);
}

static bool may_set(const struct mention *mention)
{
	const struct statement *statement = mention->statement;

	if (statement->name.size && statement->quote == '\'')
		return false;
	if (is_preceded_by(mention, "$") || is_preceded_by(mention, "${"))
		return *mention->end == '=' || text_starts_with(mention->end, ":=");
	if (!statement->name.size)
		return command_may_set(mention);
	if (statement->quote)
		return false;
	/* To a shell, an unquoted value ends after one word, and more assignments may follow. */
	const char *value = statement->value.data;
	const char *value_end = value + strcspn(value, BLANKS ";&|\n");

	return mention->start > value_end && is_followed_by_sign(mention);
}

static bool check_mentions(struct dotenv *dotenv, const struct statement *statement)
{
	const char *end = statement->value.data + statement->value.size;

	for (const char *word = statement->value.data; word < end; word++) {
		size_t length = strspn(word, NAME_ALPHABET);
		enum dotenv_variable variable = find_variable(word, length);

		/* The key is never sent to E2B_SANDBOX_URL, and most mounts have no use for it. */
		if (variable != DOTENV_COUNT && variable != DOTENV_SANDBOX_URL) {
			struct mention mention = {
				.statement = statement,
				.start = word,
				.end = word + length,
				.has_value = dotenv->assignments[variable].value.size > 0,
			};

			if (may_set(&mention))
				return refuse(dotenv, word, UNKNOWN_FORM);
		}
		word += length;
	}
	return true;
}

/* As in a shell, the last assignment wins. But one in a branch of an "if" may not be
 * carried out. */
static bool assign(struct dotenv *dotenv, const struct statement *statement)
{
	if (!statement->name.size)
		return true;
	enum dotenv_variable variable = find_variable(statement->name.data, statement->name.size);

	if (variable == DOTENV_COUNT)
		return true;
	if (statement->is_indented && dotenv->assignments[variable].name.size)
		return refuse(dotenv, statement->name.data, CONDITIONAL);
	dotenv->assignments[variable] = *statement;
	return true;
}

bool dotenv_read(struct dotenv *dotenv, const char *text)
{
	struct statement_reader reader = { .at = text };
	struct statement statement;

	while (statement_next(&reader, &statement))
		if (!check_mentions(dotenv, &statement) || !assign(dotenv, &statement))
			return false;
	return true;
}
