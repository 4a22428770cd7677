/* Finds our variables in a .env or a shell script. A line that is misread or passed over could send
 * the key to the wrong server. So wherever one of their names appears, it is either a plain
 * assignment, or a mention that cannot set anything, or else the file is refused. */
#pragma once
#include <stdbool.h>

#include "config/statement.h"

enum dotenv_variable {
	DOTENV_API_KEY,
	DOTENV_API_URL,
	DOTENV_DOMAIN,
	DOTENV_DEBUG,
	DOTENV_SANDBOX_URL,
	DOTENV_COUNT,
};

struct dotenv {
	/* The last assignment to each variable. It is all zeroes if there is none. */
	struct statement assignments[DOTENV_COUNT];
	/* After a failure: a phrase that completes "line N ...", and a place on that line. */
	const char *problem, *problem_at;
};

/* Fills in an all-zero @dotenv with pointers into @text, whose lines end in "\n". */
bool dotenv_read(struct dotenv *dotenv, const char *text);
