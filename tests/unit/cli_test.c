/* avpc's exit statuses, its help, and the doctor. */
#include <errno.h>
#include <seccomp.h>
#include <unistd.h>

#include "tests/support/test.h"

/* clang-format off */
static const struct row {
	const char *name; /* the arguments, as a shell reads them */
	int status;
	const char *out, *err; /* a part of each; nullptr for nothing at all */
} rows[] = {
	{ "--version", 0, .out = "avpc " AVPOL_VERSION "\n" },
	{ "--help", 0, .out = "usage: avpc COMMAND" },
	{ "help compile", 0, .out = "usage: avpc compile" },
	{ "compile good -h", 0, .out = "usage: avpc compile" },
	{ "", 2, .err = "usage: avpc COMMAND" },
	{ "compil", 2, .err = "did you mean `compile`?" },
	{ "--help >/dev/full", 2, .err = "No space left" },

	{ "compile good -o out", .status = 0 },
	{ "compile --output=a/b/c std/call", .status = 0 },
	{ "compile /dev/stdin -o out <good", .status = 0 },
	{ "compile bad -o out", 1, .err = "bad:1:" },
	{ "compile std/cal -o out", 1, .err = "`std/call`" },
	{ "compile none -o out", 2, .err = "cannot read none: No such file" },
	{ "compile . -o out", 2, .err = "Is a directory" },
	{ "compile good -o bad", 2, .err = "Not a directory" },
	{ "compile good", 2, .err = "-o" },
	{ "compile good -o", 2, .err = "-o needs a value" },
	{ "compile good bad -o out", 2, .err = "one policy file" },
	{ "compile good -o out --fast", 2, .err = "unknown option --fast" },

	{ "explain good p --can 'read /a'", 0, .out = "yes: " },
	{ "explain good q --can 'read /a'", 1, .out = "no: " },
	{ "explain good --can 'read /a'", 2, .err = "name one of p, q" },
	{ "explain good pp --can 'read /a'", 2, .err = "no profile is named `pp`" },
	{ "explain bad p --can 'read /a'", 1, .err = "bad:1:" },
	{ "explain bad", 1, .err = "bad:1:" },
	{ "explain good p --can 'reed /a'", 2, .err = "did you mean `read`?" },
	{ "explain good p --can 'can read /a'", 2, .err = "ask as in" },
	{ "explain good p --can 'read ./a'", 2, .err = "absolute" },
	{ "explain good p --can ''", 2, .err = "question:1:1" },
	{ "explain good p --can 'read /a' --set x=/", 2, .err = "no such parameter" },
	{ "explain good p --can 'read /a' --set x", 2, .err = "NAME=VALUE" },
	{ "explain good p --can 'read /a' --arch arm", 2, .err = "aarch64" },

	{ "run bad p -- echo ran", 1, .err = "bad:1:" },
	{ "run bad p --status-fd 1 -- echo ran", 1, .out = "{\"outcome\":\"not_confined\",\"code\":0,\"status\":1,", .err = "bad:1:" },
	{ "run none p --status-fd 1 -- echo ran", 2, .out = "\"status\":2,", .err = "cannot read none" },
	{ "compile good -o out && \"$0\" run out/policy.avpb p -- true", 1, .err = "a compiled bundle is for avp-run" },
	{ "lint good --format pdf", 2, .err = "lint has no format `pdf`" },
	{ "run good", 2, .err = "usage: avpc run" },
	{ "run std/call sealed_call -- echo ran", 126, .err = "workspace" },
	{ "doctor now", 2, .err = "no argument" },
};
/* clang-format on */

static void expect_stream(const char *text, const char *part)
{
	if (part)
		assert_contains(text, part);
	else
		assert_string_equal(text, "");
}

static void exits_as_documented(void **state)
{
	const struct row *row = *state;
	if (row->status == 126)
		require_landlock_abi(6);
	const char *directory = create_scratch_directory();
	write_file(directory, "good", "avpol 1; profile p { allow read on \"/a\" }; profile q {}");
	write_file(directory, "bad", "avpol 1; profile p { allow reed on \"/a\" }");
	struct run_result result =
		RUN_WITH((struct run_options){ .directory = directory }, "sh", "-c",
			 FORMAT("\"$0\" %s", row->name), get_program_path("avpc"));
	assert_status(result, row->status);
	expect_stream(result.out, row->out);
	expect_stream(result.err, row->err);
}

static void every_command_has_help(void **)
{
	const char *line = RUN(get_program_path("avpc"), "--help").out;
	size_t count = 0;
	for (; (line = strstr(line, "\n  ")); count++) {
		line += strlen("\n  ");
		const char *name = arena_copy_substring(get_test_arena(), line, strcspn(line, " "));
		struct run_result help = RUN(get_program_path("avpc"), name, "--help");
		assert_status(help, 0);
		assert_contains(help.out, FORMAT("usage: avpc %s", name));
	}
	assert_in_range(count, 4, 100);
}

static void every_option_is_in_a_man_page(void **state)
{
	static const char script[] =
		"cd \"$0\"; for program in avp*; do\n"
		"  { ./$program --help\n"
		"    [ $program != avpc ] || ./avpc --help | sed -n 's/^  \\([a-z]*\\) .*/\\1/p' "
		"|\n"
		"      xargs -n 1 ./avpc help\n"
		"  } | grep -oe '--[a-z][a-z-]*' | sort -u | while read -r option; do\n"
		"    tr -d '\\\\' <\"$1\"/$program.[18] | grep -qe $option || echo $program "
		"$option\n"
		"  done\n"
		"done 2>&1";
	(void)state;
	require_no_emulator("the programs cannot be started by their names");
	assert_string_equal(RUN("bash", "-c", script, FORMAT("%s/bin", BUILD_DIRECTORY),
				get_source_path("docs/man"))
				    .out,
			    "");
}

static void run_passes_the_status_on(void **)
{
	require_landlock_abi(6);
	struct run_result result = RUN(get_program_path("avpc"), "run", "std/call", "sealed_call",
				       "--set", FORMAT("workspace=%s", create_scratch_directory()),
				       "--", "sh", "-c", "echo ran; exit 7");
	assert_status(result, 7);
	assert_string_equal(result.out, "ran\n");
}

static void the_doctor_tries_a_real_call(void **)
{
	require_landlock_abi(6);
	struct run_result result = RUN_WITH((struct run_options){ .unprivileged = true },
					    get_program_path("avpc"), "doctor");
	assert_status(result, 0);
	assert_contains(result.out, "yes  TCP ports");
	assert_contains(result.out, "private parts and carve-outs");
	assert_contains(result.out, "sealed_call is enforced here");
}

static void hide_landlock(void)
{
	scmp_filter_ctx filter = seccomp_init(SCMP_ACT_ALLOW);
	if (seccomp_rule_add(filter, SCMP_ACT_ERRNO(ENOSYS), SCMP_SYS(landlock_create_ruleset),
			     0) ||
	    seccomp_load(filter))
		_exit(99);
}

static void the_doctor_notices_a_kernel_without_landlock(void **)
{
	require_no_emulator("no filter can be loaded");
	struct run_result result = RUN_WITH((struct run_options){ .before_exec = hide_landlock },
					    get_program_path("avpc"), "doctor");
	assert_status(result, 1);
	assert_contains(result.out, "Landlock: not in this kernel");
	assert_contains(result.out, "no   file access");
	assert_contains(result.out, "sealed_call cannot be enforced here");
}

int main(void)
{
	ROW_TESTS(row_tests, rows, exits_as_documented);
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(every_command_has_help),
		cmocka_unit_test(every_option_is_in_a_man_page),
		cmocka_unit_test(run_passes_the_status_on),
		cmocka_unit_test(the_doctor_tries_a_real_call),
		cmocka_unit_test(the_doctor_notices_a_kernel_without_landlock),
	};
	return cmocka_run_group_tests(row_tests, nullptr, nullptr) +
	       cmocka_run_group_tests(tests, nullptr, nullptr);
}
