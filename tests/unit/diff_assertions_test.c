/* Removed and weakened assertions in a diff, from sources and from bundles. */
#include "tests/support/audits.h"

#define PROFILE(assertions) \
	"avpol 1\nprofile p { param data path; allow read on \"/srv\"; allow syscall " \
	"dup\n" assertions "\n}"
#define DEPLOYMENT(statements) \
	"avpol 1\nuse \"std/call\"\ndeployment d { secret key generated\n" \
	"container a { image \"i\"; command \"c\"; holds key }\n" \
	"container b { image \"i\"; command \"c\" }\n" \
	"egress gate { allow public on 443 }; allow a -> gate.proxy\n" statements "\n}"
#define CONTAINER(rules) "container c { image \"i\"; command \"c\"; " rules " }\n"
#define SANDBOX(name, rules) \
	"sandbox " name " { image \"i\"; tool t runs \"/t\" as sealed_call { " rules " } }\n"

/* `dropped` is the assertion that `weaker` lacks, or nullptr if it lacks none. */
static const struct row {
	const char *name, *stronger, *weaker, *dropped;
} rows[] = {
	{ "path removed", PROFILE("assert cannot write \"/usr\""), PROFILE(""),
	  "profile p: drops assert cannot write \"/usr\"" },
	{ "path narrowed", PROFILE("assert cannot write \"/usr\""),
	  PROFILE("assert cannot write \"/usr/lib\""), "drops assert cannot write \"/usr\"" },
	{ "parameter path narrowed", PROFILE("assert cannot write $data"),
	  PROFILE("assert cannot write $data / \"a\""), "drops assert cannot write $data" },
	{ "right removed", PROFILE("assert cannot write, execute \"/usr\""),
	  PROFILE("assert cannot write \"/usr\""), "drops assert cannot execute \"/usr\"" },
	{ "can does not cover descendants", PROFILE("assert can read \"/srv\", \"/srv/a\""),
	  PROFILE("assert can read \"/srv\""), "drops assert can read \"/srv/a\"" },
	{ "ports narrowed", PROFILE("assert cannot connect tcp 1..100"),
	  PROFILE("assert cannot connect tcp 1..21, 23..100"),
	  "drops assert cannot connect tcp 22\n" },
	{ "ports split", PROFILE("assert cannot bind udp 1..100"),
	  PROFILE("assert cannot bind udp 51..100, 1..50"), nullptr },
	{ "scope removed", PROFILE("assert cannot signal outside"), PROFILE(""),
	  "drops assert cannot signal outside" },
	{ "host narrowed", PROFILE("assert cannot connect https \"*.example.org\""),
	  PROFILE("assert cannot connect https \"a.example.org\""),
	  "drops assert cannot connect https \"*.example.org\"" },
	{ "syscall condition added", PROFILE("assert cannot syscall socket"),
	  PROFILE("assert cannot syscall socket(AF_INET)"),
	  "drops assert cannot syscall socket\n" },
	{ "syscall list shortened behind a name",
	  PROFILE("let v = 1, 2; assert cannot syscall socket where domain in $v"),
	  PROFILE("let v = 1; assert cannot syscall socket where domain in $v"),
	  "drops assert cannot syscall socket where domain in $v" },
	{ "syscall condition split",
	  PROFILE("assert cannot syscall socket where domain in { 1, 2 }"),
	  PROFILE("assert cannot syscall socket(2), socket(1)"), nullptr },
	{ "can syscall condition removed", PROFILE("assert can syscall dup(1)"),
	  PROFILE("assert can syscall dup"), "drops assert can syscall dup(1)" },
	{ "container's own assertion", DEPLOYMENT(CONTAINER("assert cannot write \"/usr\"")),
	  DEPLOYMENT(CONTAINER("")), "container c: drops assert cannot write \"/usr\"" },
	{ "tool's assertion", DEPLOYMENT(SANDBOX("s", "assert cannot connect tcp any")),
	  DEPLOYMENT(SANDBOX("s", "")), "tool s.t: drops assert cannot connect tcp any" },
	{ "reach removed", DEPLOYMENT("assert b cannot reach internet"), DEPLOYMENT(""),
	  "deployment d: drops assert b cannot reach internet" },
	{ "directly added", DEPLOYMENT("assert b cannot reach internet"),
	  DEPLOYMENT("assert b cannot reach internet directly"),
	  "drops assert b cannot reach internet\n" },
	{ "port added", DEPLOYMENT("assert b cannot reach \"example.org\""),
	  DEPLOYMENT("assert b cannot reach \"example.org:80\""),
	  "drops assert b cannot reach \"example.org\"" },
	{ "endpoint added", DEPLOYMENT("assert b cannot reach gate"),
	  DEPLOYMENT("assert b cannot reach gate.proxy"), "drops assert b cannot reach gate\n" },
	{ "endpoint removed from can", DEPLOYMENT("assert a reaches gate.proxy"),
	  DEPLOYMENT("assert a reaches gate"), "drops assert a reaches gate.proxy" },
	{ "subject removed", DEPLOYMENT("assert a, b keep nothing"),
	  DEPLOYMENT("assert a keeps nothing"), "drops assert b keeps nothing" },
	{ "subjects split", DEPLOYMENT("assert a, b keep nothing"),
	  DEPLOYMENT("assert b keeps nothing; assert a keeps nothing"), nullptr },
	{ "exemption added", DEPLOYMENT("assert only a holds key"),
	  DEPLOYMENT("assert only a, b hold key"), "drops assert only a holds key" },
	{ "only replaced by a list", DEPLOYMENT("assert only a holds key"),
	  DEPLOYMENT("assert b, gate cannot hold key"), "drops assert only a holds key" },
	{ "file narrowed", DEPLOYMENT("assert b holds no file \"/k\""),
	  DEPLOYMENT("assert b holds no file \"/k/a\""), "drops assert b holds no file \"/k\"" },
};

static void test_weakening_needs_approval(void **state)
{
	const struct row *row = *state;
	struct compilation *stronger[2] = { compile_fragment(row->stronger) },
			   *weaker[2] = { compile_fragment(row->weaker) };
	stronger[1] = round_trip_bundle(stronger[0]);
	weaker[1] = round_trip_bundle(weaker[0]);
	struct diff from_sources =
		diff_policies(get_test_arena(), stronger[0], weaker[0], DIFF_VERSIONS);
	for (int i = 0; i < 4; i++) {
		struct compilation *old = stronger[i / 2], *new = weaker[i % 2];
		struct diff forward = diff_policies(get_test_arena(), old, new, DIFF_VERSIONS),
			    backward = diff_policies(get_test_arena(), new, old, DIFF_VERSIONS);
		assert_contains(diff_render_text(get_test_arena(), &forward),
				row->dropped ?: "equal");
		assert_int_equal(forward.changes.count, row->dropped != nullptr);
		assert_int_equal(forward.verdict, row->dropped ? CHANGE_WIDER : CHANGE_NEUTRAL);
		assert_string_equal(forward.digest.hex, from_sources.digest.hex);
		assert_int_equal(forward.remarks.count, 0);
		assert_int_equal(backward.verdict, CHANGE_NEUTRAL);
		assert_contains(diff_render_text(get_test_arena(), &backward),
				row->dropped ? "adds assert" : "equal");
	}
	compilation_free(stronger[1]);
	compilation_free(weaker[1]);
}

static void test_command_accepts_only_matching_digest([[maybe_unused]] void **state)
{
	const char *directory = create_scratch_directory(), *avpc = get_program_path("avpc");
	const char *old = write_file(directory, "old",
				     PROFILE("assert cannot write \"/a\", \"/b\"")),
		   *one_dropped =
			   write_file(directory, "one", PROFILE("assert cannot write \"/a\"")),
		   *both_dropped = write_file(directory, "both", PROFILE(""));
	struct run_result result = RUN(avpc, "diff", old, one_dropped);
	assert_status(result, 1);
	assert_contains(result.out, "old:3: assert cannot write");
	const char *digest =
		FORMAT("%.64s", strstr(result.out, "--approve ") + strlen("--approve "));
	assert_status(RUN(avpc, "diff", old, one_dropped, "--approve", digest), 0);
	assert_status(RUN(avpc, "diff", old, both_dropped, "--approve", digest), 1);
}

static void test_removed_sandbox_drops_no_assertion([[maybe_unused]] void **state)
{
#define ASSERTION "assert sandboxes cannot reach internet"
	struct diff diff = diff_policies(
		get_test_arena(),
		compile_fragment(DEPLOYMENT(SANDBOX("s", "") SANDBOX("u", "") ASSERTION)),
		compile_fragment(DEPLOYMENT(SANDBOX("s", "") ASSERTION)), DIFF_VERSIONS);
	assert_int_equal(diff.verdict, CHANGE_NARROWER);
}

static void test_ceiling_assertions_are_not_required([[maybe_unused]] void **state)
{
	struct diff diff = diff_policies(get_test_arena(),
					 compile_fragment(PROFILE("assert can read \"/srv\"")),
					 compile_fragment(PROFILE("")), DIFF_CEILING);
	assert_int_equal(diff.verdict, CHANGE_NEUTRAL);
}

static void test_bundle_without_assertions_gets_remark([[maybe_unused]] void **state)
{
	struct run_result result = RUN(get_program_path("avpc"), "diff",
				       get_source_path("tests/stored/1/profile.avpb"),
				       get_source_path("tests/stored/1/profile.avpb"));
	assert_status(result, 0);
	assert_string_equal(result.err, "");
	assert_contains(result.out, "does not record the assertions");
}

int main(void)
{
	ROW_TESTS(row_tests, rows, test_weakening_needs_approval);
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_command_accepts_only_matching_digest),
		cmocka_unit_test(test_removed_sandbox_drops_no_assertion),
		cmocka_unit_test(test_ceiling_assertions_are_not_required),
		cmocka_unit_test(test_bundle_without_assertions_gets_remark),
	};
	return cmocka_run_group_tests(row_tests, nullptr, nullptr) +
	       cmocka_run_group_tests(tests, nullptr, nullptr);
}
