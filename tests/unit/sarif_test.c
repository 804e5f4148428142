/* SARIF output has the properties that GitHub code scanning requires. */
#include "tests/support/test.h"
#include "tools/audit/diagnostic_codes.h"
#include "tools/audit/diagnostic_formats.h"

constexpr size_t DESCRIPTION_LENGTH_LIMIT = 1024;

static void assert_required_properties(json_t *log, const char *expected_code)
{
	const char *rule_id, *result_id, *uri, *descriptions[3];
	int start_line;
	assert_int_equal(json_unpack(log, "{s[{s{s{s[{ss s{ss} s{ss} s{ss}}!]}}}]}", "runs", "tool",
				     "driver", "rules", "id", &rule_id, "shortDescription", "text",
				     &descriptions[0], "fullDescription", "text", &descriptions[1],
				     "help", "text", &descriptions[2]),
			 0);
	for (size_t i = 0; i < ARRAY_LEN(descriptions); i++)
		assert_in_range(strlen(descriptions[i]), 1, DESCRIPTION_LENGTH_LIMIT);
	assert_int_equal(json_unpack(log, "{s[{s[{ss s[{s{s{ss} s{si}}}]}]}]}", "runs", "results",
				     "ruleId", &result_id, "locations", "physicalLocation",
				     "artifactLocation", "uri", &uri, "region", "startLine",
				     &start_line),
			 0);
	assert_string_equal(rule_id, expected_code);
	assert_string_equal(result_id, expected_code);
	assert_string_equal(FORMAT("%s:%d", uri, start_line), "p.avpol:1");
	json_decref(log);
}

/* Prints each call or declaration of a reporting function, up to the comma after the first argument
 * that has a string literal. */
static const char find_reporting_calls[] =
	"find base grammar compiler probes tools -name '*.[chly]' -exec cat {} + | tr '\\n\\t' '  "
	"' | "
	"grep -oE '\\b(ERROR|report_error|report_warning|lint_warn)\\("
	"[^\";]*(\"[^\"]*\"[^\",;]*)*'";

static void assert_complete_rule(const char *code, const char *call)
{
	if (!code || !find_diagnostic_code(code))
		fail_msg("the code is not a literal that diagnostic_codes.c lists: %s", call);
	struct sources sources = { 0 };
	source_add(get_test_arena(), &sources, "p.avpol", "p.avpol", "avpol 1\n",
		   strlen("avpol 1\n"));
	struct diagnostics diagnostics = { .arena = get_test_arena(), .sources = &sources };
	report_error(&diagnostics, code, (struct span){ 0 }, "message");
	assert_required_properties(diagnostics_render_sarif(&diagnostics), code);
}

static void every_code_has_a_complete_rule(void **)
{
	struct run_result calls =
		RUN_WITH((struct run_options){ .directory = get_source_path(".") }, "sh", "-c",
			 find_reporting_calls);
	assert_contains(calls.out, "\"redundant-rule\"");
	assert_contains(calls.out, "\"unknown-syscall\"");
	char *remaining = FORMAT("%s", calls.out);
	for (char *call; *(call = strsep(&remaining, "\n"));) {
		/* The declarations, and the forwarding in ERROR() and lint_warn(). */
		if (strstr(call, "const char *code") || strstr(call, "ERROR(resolver, ...)") ||
		    strstr(call, "&linter->suppressed,"))
			continue;
		/* A conditional expression has several codes. */
		char *literals = FORMAT("%s", call);
		strsep(&literals, "\"");
		do
			assert_complete_rule(strsep(&literals, "\""), call);
		while (strsep(&literals, "\"") && literals);
	}
}

static json_t *run_with_sarif(const char *policy, const char *arguments)
{
	const char *directory = create_scratch_directory();
	write_file(directory, "p.avpol", policy);
	struct run_result result =
		RUN_WITH((struct run_options){ .directory = directory }, "sh", "-c",
			 FORMAT("\"$0\" %s --format sarif", arguments), get_program_path("avpc"));
	return json_loads(result.out, 0, nullptr);
}

static void commands_write_complete_rules(void **)
{
	assert_required_properties(
		run_with_sarif("avpol 1; profile p { allow connect tcp 1, 1 }", "lint p.avpol"),
		"redundant-rule");
	assert_required_properties(run_with_sarif("avpol 1", "compile p.avpol -o out"),
				   "no-profile");
	assert_required_properties(run_with_sarif("", "compile p.avpol -o out"), "version");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(every_code_has_a_complete_rule),
		cmocka_unit_test(commands_write_complete_rules),
	};
	return cmocka_run_group_tests(tests, nullptr, nullptr);
}
