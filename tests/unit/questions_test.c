/* `avpc explain --can` and `assert`, which share their wording and their answers. */
#include "tests/support/policies.h"

enum expectation {
	YES,
	NO,
	PARTLY, /* the answer is no, but some of it is allowed, so neither assertion holds */
};

/* clang-format off */
static const struct row {
	const char *name, *rules, *question;
	enum expectation expected;
	const char *says;
} rows[] = {
	{ "a wider grant decides", "allow read on \"/a\"\nallow write on \"/a/b\"", "read \"/a/b/f\"", YES, "allowed by test.avpol:2: allow read on \"/a\"" },
	{ "a name that only starts alike", "allow read on \"/a\"", "read \"/ab\"", NO, "no rule allows read" },
	{ "another right", "allow read on \"/a\"", "write \"/a\"", NO, "no rule allows write" },
	{ "read includes list", "allow read on \"/a\"", "list on \"/a\"", YES, "assuming that no link is on the path" },
	{ "list is not read", "allow list on \"/a\"", "read \"/a/f\"", NO, "cannot read" },
	{ "a grant beneath", "allow write on \"/a/b\"", "write \"/a\"", PARTLY, "allowed only beneath it by test.avpol:2" },
	{ "a denial", "allow read on \"/a/b\"\ndeny read on \"/a\"", "read \"/a/b\"", NO, "denied by test.avpol:3" },
	{ "an optional grant", "allow read on \"/a\" optional", "read \"/a\"", YES, "assuming that \"/a\" exists at launch" },
	{ "several things", "allow read, write on \"/a\"", "read, write \"/a\", \"/a/b\"", YES, "`p` can write to \"/a/b\"" },
	{ "execute needs read", "allow execute on \"/a\"; allow syscall execve", "execute \"/a\"", NO, "no rule allows read" },
	{ "execute needs execve", "allow read, execute on \"/a\"", "execute \"/a\"", NO, "this call of execve" },
	{ "execute", "allow read, execute on \"/a\"; allow syscall execve", "execute \"/a\"", YES, "can execute" },
	{ "a parameter", "param w path; allow write on $w", "write $w / \"f\"", YES, "can write to $w / \"f\"" },
	{ "an unknown parameter is an assumption", "param w path; allow write on $w", "write \"/a\"", NO, "assuming that it does not overlap $w" },
	{ "a default", "param w path = \"/w\"; allow write on $w", "write \"/w/f\"", YES, "assuming that $w keeps its default" },
	{ "a parameter lies within its bound", "param w path under \"/a\"; allow read on \"/a\"", "read $w", YES, "allowed by" },
	{ "a bound beneath the path", "param w path under \"/a/b\"; allow write on $w", "write \"/a\"", PARTLY, "only beneath it" },

	{ "a port", "allow connect tcp 443", "connect tcp 443", YES, "allowed by test.avpol:2" },
	{ "another port", "allow connect tcp 443", "connect tcp 22", NO, "no port rule allows it" },
	{ "another protocol", "allow connect tcp 443", "connect udp 443", NO, "no port rule" },
	{ "part of a range", "allow connect tcp 443", "connect tcp any", PARTLY, "though it can connect tcp 443" },
	{ "a denied port", "allow connect tcp any\ndeny connect tcp 25", "connect tcp 25", NO, "denied by test.avpol:3" },
	{ "a port without its syscall", "allow connect tcp 443\ndeny syscall connect", "connect tcp 443", NO, "denied with EPERM by test.avpol:3" },
	{ "sending without binding", "allow connect udp 53; deny bind udp any", "connect udp 53", NO, "sending binds first" },
	{ "a waived claim", "allow connect udp 53\nwaive udp_ports", "connect udp 123", NO, "not enforced below Landlock ABI 10 by test.avpol:3" },
	{ "a scope", "allow signal outside", "signal outside", YES, "allowed by" },
	{ "both scopes", "", "signal, abstract_socket outside", NO, "cannot connect to abstract sockets" },

	{ "a syscall", "allow syscall read", "syscall read", YES, "allowed by test.avpol:2" },
	{ "the default action", "default deny with kill", "syscall ptrace", NO, "so it gives kill" },
	{ "some arguments", "allow syscall kill where pid > 0", "syscall kill", YES, "only with some arguments" },
	{ "arguments by place", "allow syscall kill where sig == 0", "syscall kill(_, 9)", NO, "cannot call kill(_, 9)" },
	{ "arguments by name", "allow connect tcp 443", "syscall socket(domain = AF_INET6)", YES, "needed to connect over TCP" },
	{ "a condition", "allow syscall kill where pid > 0", "syscall kill where (pid < 0) or pid == 0", NO, "where (pid < 0) or pid == 0" },
	{ "denials that cover it together", "allow syscall kill; deny syscall kill where pid > 0; deny syscall kill where pid <= 0", "syscall kill", NO, "denied with EPERM" },
	{ "a guard", "allow syscall @all", "syscall socket(AF_INET, SOCK_STREAM, 262)", NO, "would get round" },
	{ "a group", "allow syscall read", "syscall @memory", NO, "cannot call mmap" },
};
/* clang-format on */

#define EXPLAIN(in, ...) \
	RUN_WITH((struct run_options){ .directory = (in) }, get_program_path("avpc"), "explain", \
		 "test.avpol", __VA_ARGS__)

static const char *create_policy_directory(const char *rules)
{
	const char *directory = create_scratch_directory();
	write_file(directory, "test.avpol", expand_policy_fragment(rules));
	return directory;
}

static bool assertion_holds(const struct row *row, const char *mood)
{
	struct compilation *compilation = compile_text(expand_policy_fragment(
		FORMAT("%s\nassert %s %s", row->rules, mood, row->question)));
	FOR_EACH(error, &compilation->diagnostics)
		assert_string_equal((*error)->code, "assertion-failed");
	return compilation_succeeded(compilation);
}

static void is_answered(void **state)
{
	const struct row *row = *state;
	struct run_result result =
		EXPLAIN(create_policy_directory(row->rules), "--lexical", "--can", row->question);
	assert_status(result, row->expected == YES ? 0 : 1);
	assert_contains(result.out, row->says);
	assert_int_equal(assertion_holds(row, "can"), row->expected == YES);
	assert_int_equal(assertion_holds(row, "cannot"), row->expected == NO);
}

static void paths_need_no_quotes(void **)
{
	const char *directory =
		create_policy_directory("param w path; allow read on \"/a b\", $w / \"#x\"");
	assert_status(EXPLAIN(directory, "--can", "read /a b/c"), 0);
	assert_status(EXPLAIN(directory, "--can", "read $w/#x/y"), 0);
	assert_status(EXPLAIN(directory, "--can", "read $w/y"), 1);
	assert_status(EXPLAIN(directory, "--can", "read /w/#x", "--set", "w=/w"), 0);
	assert_contains(EXPLAIN(directory, "--can", "read /\033[2J").out, "\"/\\x1b[2J\"");
}

static void every_question_counts(void **)
{
	const char *directory = create_policy_directory("allow read on \"/a\"");
	assert_status(EXPLAIN(directory, "--can", "read /b", "--can", "read /a"), 1);
	assert_status(EXPLAIN(directory, "--can", "list /a", "--can", "read /a"), 0);
}

static void the_architecture_can_be_chosen(void **)
{
	const char *directory = create_policy_directory("allow syscall open");
	assert_status(EXPLAIN(directory, "--can", "syscall open", "--arch", "x86_64"), 0);
	struct run_result result = EXPLAIN(directory, "--can", "syscall open", "--arch", "aarch64");
	assert_status(result, 1);
	assert_contains(result.out, "aarch64 has no open");
}

static void a_link_is_judged_by_its_target(void **)
{
	const char *directory = create_policy_directory("param w path; allow write on $w");
	assert_status(RUN_WITH((struct run_options){ .directory = directory }, "sh", "-c",
			       "mkdir w; ln -s .. w/up; ln -s ../new w/out; ln -s new w/in; "
			       "ln -s loop w/loop"),
		      0);
	assert_status(EXPLAIN(directory, "--set", "w=w", "--can", "write $w/up/f"), 1);
	assert_status(EXPLAIN(directory, "--set", "w=w", "--can", "write $w/up/f", "--lexical"), 0);
	assert_status(EXPLAIN(directory, "--set", "w=w", "--can", "write $w/up/w/f"), 0);
	assert_status(EXPLAIN(directory, "--set", "w=w", "--can", "write $w/out"), 1);
	assert_status(EXPLAIN(directory, "--set", "w=w", "--can", "write $w/in"), 0);
	assert_contains(EXPLAIN(directory, "--set", "w=w", "--can", "write $w/loop").out,
			"$w / \"loop\"");
}

static void a_planted_link_grants_nothing(void **)
{
	const char *site = create_scratch_directory();
	assert_status(RUN_WITH((struct run_options){ .directory = site }, "sh", "-c",
			       "mkdir w secret; ln -s ../secret w/out"),
		      0);
	const char *question = FORMAT("read %s/secret/f", site), *set = FORMAT("w=%s/w", site);
	const char *read_link = FORMAT("param w path; allow read on \"%s/w/out\"", site);
	assert_status(EXPLAIN(create_policy_directory(read_link), "--set", set, "--can", question),
		      0);

	const char *const planted[] = { "param w path; allow read on $w / \"out\"",
					FORMAT("%s; allow write on $w", read_link) };
	for (size_t i = 0; i < ARRAY_LEN(planted); i++) {
		struct run_result result = EXPLAIN(create_policy_directory(planted[i]), "--set",
						   set, "--can", question);
		assert_status(result, 1);
		assert_contains(result.out, "a link stops the launch");
	}
}

int main(void)
{
	ROW_TESTS(row_tests, rows, is_answered);
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(paths_need_no_quotes),
		cmocka_unit_test(every_question_counts),
		cmocka_unit_test(the_architecture_can_be_chosen),
		cmocka_unit_test(a_link_is_judged_by_its_target),
		cmocka_unit_test(a_planted_link_grants_nothing),
	};
	return cmocka_run_group_tests(row_tests, nullptr, nullptr) +
	       cmocka_run_group_tests(tests, nullptr, nullptr);
}
