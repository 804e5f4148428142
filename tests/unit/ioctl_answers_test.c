/* The ioctl allow-list in filters, assertions, the report and lint. */
#include "tests/support/audits.h"

#define NAMED_RULE "allow syscall ioctl where request == 0x5000940e\n"
#define BROAD_RULE "allow syscall ioctl\n"
#define READ_RULE "allow read on \"/data\"\n"
#define DEPLOYMENT(rules) \
	"avpol 1\ndeployment d { volume v; container p { image \"i\"; command \"c\"\n" rules "} }"

static const struct assertion_row {
	const char *name, *policy;
	bool holds;
} assertion_rows[] = {
	{ "broad rule", READ_RULE BROAD_RULE "assert cannot write \"/data\"", true },
	{ "broad rule refuses the request", BROAD_RULE "assert cannot syscall ioctl(_, 0x5000940e)",
	  true },
	{ "negated request is not named",
	  "allow syscall ioctl where request != 0x5000940e or fd == 3\n"
	  "assert cannot syscall ioctl(_, 0x5000940e)",
	  true },
	{ "named request beside a broad rule",
	  BROAD_RULE NAMED_RULE "assert can syscall ioctl(_, 0x5000940e)\n"
				"assert cannot syscall ioctl(_, 0x5000940f)",
	  true },
	{ "named request keeps the rest of its condition",
	  BROAD_RULE "allow syscall ioctl where fd == 9 and request == 0x5000940e\n"
		     "allow syscall ioctl where request == 0x5000940f\n"
		     "assert can syscall ioctl(9, 0x5000940e)\n"
		     "assert can syscall ioctl(3, 0x5000940f)\n"
		     "assert cannot syscall ioctl(3, 0x5000940e)",
	  true },
	{ "each alternative keeps its condition",
	  BROAD_RULE "allow syscall ioctl where fd == 8 or (fd == 9 and request == 0x5000940e)\n"
		     "assert can syscall ioctl(9, 0x5000940e)\n"
		     "assert cannot syscall ioctl(8, 0x5000940f)\n"
		     "assert cannot syscall ioctl(3, 0x5000940e)",
	  true },
	{ "named query",
	  READ_RULE "allow syscall ioctl where request == FS_IOC_GETFLAGS\n"
		    "assert cannot write \"/data\"",
	  true },
	{ "named request, readable path", READ_RULE NAMED_RULE "assert cannot write \"/data/a\"",
	  false },
	{ "named request, readable descendant", READ_RULE NAMED_RULE "assert cannot write \"/\"",
	  false },
	{ "named request, listable path",
	  "allow list on \"/data\"\n" NAMED_RULE "assert cannot write \"/data\"", false },
	{ "named request, denial without a mount",
	  READ_RULE NAMED_RULE "deny write on \"/data\"; assert cannot write \"/data\"", false },
	{ "named request, unreadable path", READ_RULE NAMED_RULE "assert cannot write \"/other\"",
	  true },
	{ "container refuses the request",
	  DEPLOYMENT("assert cannot syscall ioctl(_, 0x5000940e)\n"
		     "assert can syscall ioctl(_, TCSETS)"),
	  true },
	{ "container, named request, read-only root",
	  DEPLOYMENT(NAMED_RULE "assert cannot write \"/usr\""), true },
	{ "container, named request, writable mount",
	  DEPLOYMENT(NAMED_RULE "mount v at \"/v\" writable; deny write on \"/v\"\n"
				"assert cannot write \"/v\""),
	  false },
};

static void test_assertion(void **state)
{
	const struct assertion_row *row = *state;
	const char *messages =
		format_diagnostics(compile_text(expand_policy_fragment(row->policy)));
	if (row->holds)
		assert_string_equal(messages, "");
	else
		assert_contains(messages,
				"request = 0x5000940e, arg = 0) on a read-only descriptor");
}

static struct run_result run_avpc(const char *command, const char *rules)
{
	return RUN(
		get_program_path("avpc"), command,
		write_file(create_scratch_directory(), "p.avpol", expand_policy_fragment(rules)));
}

static void test_report_lists_named_requests_as_gap([[maybe_unused]] void **state)
{
	const char *topic = "File system ioctls";
	assert_contains(run_avpc("explain", READ_RULE NAMED_RULE).out, topic);
	struct run_result broad = run_avpc("explain", READ_RULE BROAD_RULE);
	assert_status(broad, 0);
	assert_null(strstr(broad.out, topic));
}

static void test_bundle_answer_names_the_request([[maybe_unused]] void **state)
{
	const char *bundle = write_bundle_file(
		build_main_bundle_bytes(compile_fragment(READ_RULE BROAD_RULE NAMED_RULE)));
	struct run_result result = RUN(get_program_path("avpc"), "explain", bundle, "--lexical",
				       "--can", "write /data");
	assert_string_equal(result.err, "");
	assert_contains(result.out, "though it can call ioctl(fd = 0, request = 0x5000940e");
}

static void test_lint_keeps_rule_that_names_request([[maybe_unused]] void **state)
{
	assert_status(run_avpc("lint", BROAD_RULE NAMED_RULE), 0);
	assert_contains(run_avpc("lint", BROAD_RULE NAMED_RULE NAMED_RULE).err, "redundant-rule");
	assert_contains(
		run_avpc("lint", BROAD_RULE "allow syscall ioctl where request == TCGETS").err,
		"redundant-rule");
}

int main(void)
{
	ROW_TESTS(assertion_tests, assertion_rows, test_assertion);
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_report_lists_named_requests_as_gap),
		cmocka_unit_test(test_bundle_answer_names_the_request),
		cmocka_unit_test(test_lint_keeps_rule_that_names_request),
	};
	return cmocka_run_group_tests(assertion_tests, nullptr, nullptr) +
	       cmocka_run_group_tests(tests, nullptr, nullptr);
}
