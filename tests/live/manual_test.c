/* The commands of the pages that need no engine. tests/unit/docs_test.c has the rules. */
#include "tests/manual/manual.h"

static const struct session_case {
	const char *name, *page, *expected_error;
} session_cases[] = {
	{ "a correct page passes",
	  "```text file=a\n[1]*\nb\nc\n```\n```sh\ncd /home/you\nx=2\n```\n"
	  "```console\n$ echo $PWD \\\n  $x; cat a; false\n/home/... 2\n[1]*\n...\n```\n",
	  "no fault" },
	{ "other output", "```console\n$ true\n$ echo ab\na*\n```\n", ":3: this prints something" },
	{ "output that is not shown", "```console\n$ echo a\n```\n", "prints something else" },
	{ "a failure that is not shown", "```console\n$ ls a\n...\n```\n", "exits with 2" },
	{ "a failure in a script", "```sh\nfalse\ntrue\n```\n", "stops the shell" },
	{ "a failure at its end", "```sh\nfalse && true\n```\n", "exits with 1" },
};

static void the_session_runner_detects_mismatches(void **state)
{
	const struct session_case *session_case = *state;
	require_user_namespaces();
	struct page page = parse_page("trial.md", session_case->page);
	const char *expected_error = run_page(&page);
	assert_contains(expected_error ? expected_error : "no fault", session_case->expected_error);
}

int main(void)
{
	ROW_TESTS(tests, session_cases, the_session_runner_detects_mismatches);
	return cmocka_run_group_tests(tests, nullptr, nullptr) + test_pages(true);
}
