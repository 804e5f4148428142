/* `avpc diff` as a CI job uses it: exit statuses, approvals and formats. */
#include <jansson.h>

#include "base/strings.h"
#include "tests/support/audits.h"

static const char *directory;

#define AVPC(...) \
	RUN_WITH((struct run_options){ .directory = directory }, get_program_path("avpc"), \
		 __VA_ARGS__)

static void write_policy(const char *name, const char *fragment)
{
	write_file(directory, name, expand_policy_fragment(fragment));
}

static int set_up(void **)
{
	directory = create_scratch_directory();
	write_policy("less", "allow read on \"/a\"");
	write_policy("more", "allow read on \"/a\", \"/b\"");
	write_policy("most", "allow read on \"/a\", \"/b\", \"/c\"");
	write_policy("faulty", "allow raed on \"/a\"");
	return 0;
}

static const struct row {
	const char *name, *words[4];
	int status;
	const char *shown;
} rows[] = {
	{ "equal", { "less", "less" }, 0, "equal: " },
	{ "narrower", { "more", "less" }, 0, "narrower: " },
	{ "wider", { "less", "more" }, 1, "wider: 1 widening\n" },
	{ "standard modules", { "std/call", "std/call" }, 0, "equal: " },
	{ "under a ceiling", { "--ceiling", "more", "less" }, 0, "within: " },
	{ "past a ceiling", { "--ceiling", "less", "more" }, 1, "past the ceiling" },
	{ "a faulty old policy", { "faulty", "less" }, 2, "did you mean `read`?" },
	{ "a faulty new policy", { "less", "faulty" }, 2, "did you mean `read`?" },
	{ "a missing file", { "less", "absent" }, 2, "cannot read absent" },
	{ "one policy", { "less" }, 2, "name two policies" },
	{ "an unknown format", { "less", "less", "--format=html" }, 2, "markdown" },
	{ "part of a digest", { "less", "more", "--approve=abc" }, 2, "the whole digest" },
	{ "an empty digest", { "less", "less", "--approve=" }, 2, "the whole digest" },
};

static void test_exit_status(void **state)
{
	const struct row *row = *state;
	struct run_result result = AVPC("diff", row->words[0], row->words[1], row->words[2]);
	assert_status(result, row->status);
	assert_contains(row->status == 2 ? result.err : result.out, row->shown);
}

static json_t *parse_output(struct run_result result, int status)
{
	assert_status(result, status);
	json_t *root = json_loads(result.out, 0, nullptr);
	assert_non_null(root);
	return root;
}

static void a_digest_approves_only_its_own_widenings(void **)
{
	json_t *root = parse_output(AVPC("diff", "less", "more", "--format", "json"), 1);
	const char *digest = FORMAT("%s", json_string_value(json_object_get(root, "digest")));
	json_decref(root);
	assert_contains(AVPC("diff", "less", "more").out, FORMAT("--approve %s\n", digest));

	struct run_result result = AVPC("diff", "less", "more", "--approve", digest);
	assert_status(result, 0);
	assert_contains(result.out, "wider: 1 widening, approved");
	result = AVPC("diff", "less", "most", "--approve", digest);
	assert_status(result, 1);
	assert_contains(result.out, "does not match these widenings");
	assert_status(AVPC("diff", "more", "more", "--approve", digest), 0);
}

static void reads_pipes(void **)
{
	assert_status(AVPC("compile", "less", "-o", "out"), 0);
	const char *script =
		FORMAT("%s diff <(cat out/policy.avpb) <(cat more)", get_program_path("avpc"));
	struct run_result result =
		RUN_WITH((struct run_options){ .directory = directory }, "bash", "-c", script);
	assert_status(result, 1);
	assert_contains(result.out, "gains read on \"/b\"");
}

static void a_change_in_a_used_file_shows_against_a_bundle(void **)
{
	write_policy("library.avpol", "profile base { allow syscall read }");
	write_policy("user", "use \"library.avpol\"\nprofile p extends base {}");
	assert_status(AVPC("compile", "user", "-o", "before"), 0);
	assert_status(AVPC("diff", "before", "user"), 0);
	write_policy("library.avpol", "profile base { allow syscall read, ptrace }");
	struct run_result result = AVPC("diff", "before/policy.avpb", "user");
	assert_status(result, 1);
	assert_contains(result.out, "new library.avpol:2: allow syscall read, ptrace");
}

static void cannot_tell_from_a_servers_bundle_alone(void **)
{
	for (const char *const *host = (const char *[]){ "a", "b", nullptr }; *host; host++) {
		write_policy(*host, FORMAT("avpol 1\ndeployment d { secret k generated\negress g { "
					   "forward m to \"https://%s.example\" with k } }",
					   *host));
		assert_status(AVPC("compile", *host, "-o", FORMAT("%s.out", *host)), 0);
	}
	struct run_result result =
		AVPC("diff", "a.out/containers/g/policy.avpb", "b.out/containers/g/policy.avpb");
	assert_status(result, 3);
	assert_contains(result.out, "unknown: ");
	assert_status(
		AVPC("diff", "a.out/containers/g/policy.avpb", "a.out/containers/g/policy.avpb"),
		0);
	assert_status(AVPC("diff", "a.out", "b.out"), 1);
}

static void users_text_stays_text(void **)
{
	write_policy("odd", "allow read on \"/a\", \"/``<b>@team|\\n# x\\x1b[31m\"");
	static const char shown[] = "read on \"/``<b>@team|\\n# x\\x1b[31m\"";
	assert_contains(AVPC("diff", "less", "odd").out, FORMAT("gains %s\n", shown));
	assert_contains(AVPC("diff", "less", "odd", "--format", "markdown").out,
			FORMAT("- profile `p`: gains ``` %s ```\n", shown));

	json_t *root = parse_output(AVPC("diff", "less", "odd", "--format", "json"), 1);
	const char *verdict, *text, *file;
	int line;
	assert_int_equal(json_unpack(root, "{s:s, s:[{s:s, s:{s:s, s:i}}!]}", "verdict", &verdict,
				     "changes", "text", &text, "new", "file", &file, "line", &line),
			 0);
	assert_string_equal(FORMAT("%s %s:%d %s", verdict, file, line, text),
			    FORMAT("wider odd:2 %s", shown));
	json_decref(root);
}

static void markdown_fits_in_a_comment(void **)
{
	struct buffer rules = { .arena = get_test_arena() };
	for (int i = 0; i < 2000; i++)
		buffer_format(&rules, "allow read on \"/srv/%d\"\n", i);
	write_policy("many", rules.bytes);
	struct run_result result = AVPC("diff", "less", "many", "--format", "markdown");
	assert_status(result, 1);
	assert_in_range(strlen(result.out), 50000, 65535);
	assert_contains(result.out, "### Wider (2000)");
	assert_contains(result.out, "more do not fit here");
}

static void changes_that_are_alike_are_listed_once(void **)
{
	write_policy("fleet", generate_fleet_policy(20, "", false));
	write_policy("slower", generate_fleet_policy(20, "limit time 2m", false));
	struct run_result result = AVPC("diff", "fleet", "slower");
	assert_contains(result.out, "wider: 1 widening\n");
	assert_contains(result.out, " and 14 more: gains limit time 2m (was 1m)\n");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_digest_approves_only_its_own_widenings),
		cmocka_unit_test(reads_pipes),
		cmocka_unit_test(a_change_in_a_used_file_shows_against_a_bundle),
		cmocka_unit_test(cannot_tell_from_a_servers_bundle_alone),
		cmocka_unit_test(users_text_stays_text),
		cmocka_unit_test(markdown_fits_in_a_comment),
		cmocka_unit_test(changes_that_are_alike_are_listed_once),
	};
	ROW_TESTS(statuses, rows, test_exit_status);
	return cmocka_run_group_tests(statuses, set_up, nullptr) |
	       cmocka_run_group_tests(tests, set_up, nullptr);
}
