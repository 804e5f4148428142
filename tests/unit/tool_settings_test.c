/* Which of a sandbox's statements reach its tools, in a container and under `avpc mcp`. */
#include "tests/support/policies.h"

#define TOOL(rules) "tool t runs \"/bin/true\" as sealed_call { " rules " }"

static struct compilation *compile_on_host(const char *statements)
{
	const char *directory = create_scratch_directory();
	write_file(directory, "data", "");
	return compile_policy(
		(struct policy_input){
			"test.avpol",
			FORMAT("avpol 1; use \"std/call\"\ndeployment d { sandbox s {\n%s\n} }",
			       statements),
			.host_sandbox = { "s", directory } },
		WITHOUT_EXPORTS);
}

static const struct row {
	const char *name, *statements, *expected_message;
} rows[] = {
	{ "a write grant in a read-only mount",
	  "mount \"data\" at \"/data\"\n" TOOL("allow write on \"/data\""),
	  ":4:42: error: \"/data\" cannot be written in `s` [read-only-mount]" },
	{ "a grant in scratch",
	  "image \"i\"\nscratch \"/cache\"\n" TOOL("allow write on \"/cache\""),
	  ":4:1: error: `scratch` exists only in containers" },
	{ "a tool's assertion about a mount",
	  "mount \"data\" at \"/data\"\n" TOOL("assert cannot read \"/data\""),
	  "[assertion-failed]" },
	{ "a tool's assertion about what a container would refuse",
	  TOOL("allow write on \"/srv\"; assert cannot write \"/srv\""), "[assertion-failed]" },
	{ "a sandbox's assertion about what only a tool may do",
	  "assert cannot connect tcp 443\n" TOOL("allow connect tcp 443"), "[assertion-failed]" },
	{ "a limit of a sandbox that is also deployed", "image \"i\"\nlimit memory 64MiB",
	  ":4:7: warning: this applies only in a container" },
};

static void check_host_diagnostic(void **state)
{
	const struct row *row = *state;
	struct compilation *compilation = compile_on_host(row->statements);
	assert_contains(format_diagnostics(compilation), row->expected_message);
	assert_int_equal(compilation->diagnostics.count, 1);
	compilation_free(compilation);
}

static const char *get_proxy_variable(const struct tool *tool)
{
	const struct setting *setting =
		profile_find_setting(tool->profile, SETTING_VARIABLE, "HTTPS_PROXY");
	return setting ? setting->value.path : "unset";
}

static void check_tools_get_waivers_and_proxy_variables(void **)
{
	struct compilation *compilation = compile_text(
		"avpol 1; use \"std/call\"; deployment d { egress g { allow public on 443 }\n"
		"sandbox s { image \"i\"; allow self -> g; waive scopes\n"
		"tool a runs \"a\" as sealed_call { allow connect tcp 3128 }\n"
		"tool b runs \"b\" as sealed_call { allow connect tcp 3128; env HTTPS_PROXY = "
		"\"own\" }\n"
		"tool c runs \"c\" as sealed_call } }");
	assert_string_equal(format_diagnostics(compilation), "");
	const struct tool *tools =
		deployment_find_container(compilation->policy.deployment, "s")->sandbox.tools.items;
	assert_string_equal(get_proxy_variable(&tools[0]), "http://g:3128");
	assert_string_equal(get_proxy_variable(&tools[1]), "own");
	assert_string_equal(get_proxy_variable(&tools[2]), "unset");
	assert_int_not_equal(tools[2].profile->waivers[CLAIM_SCOPES].lo, 0);
}

static void check_deployment_in_a_used_file_is_refused(void **)
{
	const char *path = write_file(create_scratch_directory(), "used.avpol",
				      "avpol 1\ndeployment d { service s at \"s.example:1\" }\n");
	const char *messages =
		format_diagnostics(compile_text(FORMAT("avpol 1; use \"%s\"", path)));
	assert_contains(messages, "used.avpol:2:1: error: this has no effect");
}

int main(void)
{
	ROW_TESTS(row_tests, rows, check_host_diagnostic);
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(check_tools_get_waivers_and_proxy_variables),
		cmocka_unit_test(check_deployment_in_a_used_file_is_refused),
	};
	return cmocka_run_group_tests(row_tests, nullptr, nullptr) +
	       cmocka_run_group_tests(tests, nullptr, nullptr);
}
