#include "http/budget.h"
#include "support.h"

#define REQUESTS 5000
#define WINDOW (30 * SECOND)
#define SENT 30000

static const struct budget unspent = { "the server", .requests = REQUESTS, .window = WINDOW };

/* Returns how many requests of @rank can go out at the instant @now. */
static unsigned spend_all(struct budget *budget, enum rank rank, nanos now)
{
	unsigned count = 0;

	for (; budget_send_time(budget, rank) <= now; count++)
		budget_spend(budget, now);
	return count;
}

TEST(half_of_the_budget_can_be_spent_at_once_even_on_guesses)
{
	struct budget budget = unspent;

	assert_int_equal(spend_all(&budget, RANK_GUESS, WINDOW), REQUESTS / 2);
}

TEST(no_rank_waits_behind_a_lower_one)
{
	struct budget budget = unspent;

	for (nanos now = WINDOW; now < 3 * WINDOW; now += SECOND) {
		spend_all(&budget, RANK_GUESS, now);
		assert_true(budget_send_time(&budget, RANK_NORMAL) <= now);
		spend_all(&budget, RANK_NORMAL, now);
		assert_true(budget_send_time(&budget, RANK_URGENT) <= now);
	}
}

TEST(no_window_has_more_than_the_budget_in_any_history)
{
	static nanos times[SENT];
	struct budget budget = unspent;
	nanos now = WINDOW;

	for (size_t i = 0; i < SENT; i++) {
		enum rank rank = (enum rank)random_below(RANK_URGENT + 1);

		if (random_below(7000) == 0)
			now += (nanos)random_below(60) * SECOND;
		now = MAX(now, budget_send_time(&budget, rank));
		budget_spend(&budget, now);
		times[i] = now;
		assert_true(i < REQUESTS || now - times[i - REQUESTS] > WINDOW);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		SEEDED(half_of_the_budget_can_be_spent_at_once_even_on_guesses),
		SEEDED(no_rank_waits_behind_a_lower_one),
		SEEDED(no_window_has_more_than_the_budget_in_any_history),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
