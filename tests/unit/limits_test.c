/* Past each limit avpc refuses, and just below it does its work, both in 256 MiB. */
#include <unistd.h>

#include "tests/support/limit_cases.h"

static void is_handled_within_the_caps(void **state)
{
	const struct limit_case *row = *state;
	require_no_emulator("the caps on time and memory would measure the emulator");
	const char *directory = limit_case_prepare(row);
	struct run_result result = limit_case_run(row, directory);
	if (row->reader >= AS_MESSAGE) {
		/* The server goes on after a refusal. */
		assert_status(result, 0);
		assert_contains(result.out, row->expected_error ? row->expected_error : "\"id\":2");
		assert_true(row->expected_error || !strstr(result.out, "error"));
	} else if (row->expected_error) {
		assert_contains(result.err, row->expected_error);
		assert_in_range(result.status, 1, row->reader == AS_POLICY ? 1 : 2);
		assert_string_equal(result.out, "");
		assert_int_not_equal(access(FORMAT("%s/out", directory), F_OK), 0);
	} else {
		assert_status(result, 0);
	}
	RUN("rm", "-rf", directory);
}

int main(void)
{
	LIST(struct CMUnitTest) tests = { 0 };
	for (const struct limit_case *row = limit_cases; row->name; row++)
		PUSH(get_test_arena(), &tests,
		     { row->name, is_handled_within_the_caps, .initial_state = (void *)row });
	return _cmocka_run_group_tests("limits", tests.items, tests.count, nullptr, nullptr);
}
