/* The steps of the example workflow do what they say. */
#include "base/buffer.h"
#include "tests/support/test.h"

/* Runs each step that calls avpc, and returns their statuses. */
static const char *run_workflow(const char *directory, const char *approved)
{
	struct buffer script = { .arena = get_test_arena() };
	buffer_format(&script, "POLICY=p.avpol GITHUB_STEP_SUMMARY=summary APPROVED=%s\n",
		      approved);
	for (const char *step = read_file(get_source_path("examples/policy-workflow.yml"), nullptr);
	     (step = strstr(step, "run: avpc "));) {
		step += strlen("run: ");
		buffer_format(&script, "%.*s; printf $?\n", (int)strcspn(step, "\n"), step);
	}
	return RUN_WITH((struct run_options){ .directory = directory }, "bash", "-c",
			FORMAT("avpc() { \"$0\" \"$@\"; }\n%s", script.bytes),
			get_program_path("avpc"))
		.out;
}

static void the_workflow_stops_a_widening_until_it_is_approved(void **)
{
	const char *directory = create_scratch_directory(),
		   *policy = "avpol 1; profile p { allow connect tcp %s }";
	assert_status(RUN("mkdir", FORMAT("%s/.policy-base", directory)), 0);
	write_file(directory, ".policy-base/p.avpol", FORMAT(policy, "443"));
	write_file(directory, "p.avpol", FORMAT(policy, "443"));
	assert_string_equal(run_workflow(directory, ""), "000");
	assert_contains(read_file(FORMAT("%s/policy.html", directory), nullptr), "TCP port 443");
	write_file(directory, "p.avpol", FORMAT(policy, "443, 443"));
	assert_string_equal(run_workflow(directory, ""), "100");
	assert_contains(read_file(FORMAT("%s/policy.sarif", directory), nullptr), "redundant-rule");

	write_file(directory, "p.avpol", FORMAT(policy, "443, 22"));
	assert_string_equal(run_workflow(directory, ""), "010");
	const char *digest =
		strstr(read_file(FORMAT("%s/summary", directory), nullptr), "--approve ");
	assert_non_null(digest);
	digest += strlen("--approve ");
	digest = arena_copy_substring(get_test_arena(), digest, strspn(digest, "0123456789abcdef"));
	assert_string_equal(run_workflow(directory, digest), "000");
	write_file(directory, "p.avpol", FORMAT(policy, "443"));
	assert_string_equal(run_workflow(directory, digest), "000");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(the_workflow_stops_a_widening_until_it_is_approved),
	};
	return cmocka_run_group_tests(tests, nullptr, nullptr);
}
