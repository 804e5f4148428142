/* The build's version checks, the hardening of every program, and the test runner's verdict. */
#include <signal.h>
#include <sys/stat.h>

#include "tests/support/test.h"

static const struct program {
	const char *name;
	bool is_static, uses_musl;
} programs[] = {
	{ .name = "bin/avpc" },
	{ .name = "bin/avp-netguard" },
	{ .name = "lib/libavp.so" },
	{ .name = "bin/avp-egress", .is_static = true },
	{ .name = "bin/avp-pod", .is_static = true },
	{ .name = "bin/avp-sandbox", .is_static = true },
	{ .name = "bin/avp-verify", .is_static = true },
	{ .name = "bin/avp-probe", .is_static = true, .uses_musl = true },
	{ .name = "bin/avp-ready", .is_static = true, .uses_musl = true },
	{ .name = "bin/avp-run", .is_static = true, .uses_musl = true },
};

static const char *run_shell(const char *script, const char *argument)
{
	struct run_result result = RUN("sh", "-c", script, argument);
	assert_status(result, 0);
	return result.out;
}

static void program_is_hardened(void **state)
{
	const struct program *program = *state;
	if (IS_SANITIZED)
		SKIP("the run without sanitizers tests this");
	const char *path = FORMAT("%s/%s", BUILD_DIRECTORY, program->name);
	const char *headers = run_shell("readelf -Whld \"$0\" | tr -s ' '", path);
	assert_contains(headers, "Type: DYN");
	assert_contains(headers, "BIND_NOW");
	assert_contains(headers, "GNU_RELRO");
	assert_null(strstr(headers, " RWE "));
	assert_null(strstr(headers, "TEXTREL"));
	assert_false(program->is_static && !program->uses_musl && strstr(headers, "PATH)"));
	assert_int_equal(strstr(headers, "(NEEDED)") == nullptr, program->is_static);

	/* One line for each compilation unit of ours. Those of libraries have other directories. */
	const char *producers =
		run_shell("readelf --debug-dump=info --dwarf-depth=1 \"$0\" 2>/dev/null | awk '"
			  "/DW_AT_producer/ { producer = $0 } "
			  "/DW_AT_name.*: (base|compiler|grammar|probes|runtime)\\/.*\\.c$/ { "
			  "print producer }'",
			  path);
	assert_string_not_equal(producers, "");
	char *lines = FORMAT("%s", producers);
	for (char *line; *(line = strsep(&lines, "\n"));) {
		assert_contains(line, "GNU C23 " __VERSION__);
		assert_contains(line, "-fhardened");
	}
	assert_contains(run_shell("nm \"$0\"", path), "__stack_chk_fail");
	if (!program->uses_musl)
		assert_contains(run_shell("nm \"$0\"", path), "printf_chk");
}

static void every_program_is_in_the_table(void **)
{
	assert_string_equal(run_shell("ls \"$0\"/bin | wc -l", BUILD_DIRECTORY),
			    FORMAT("%zu\n", ARRAY_LEN(programs) - 1));
}

/* Runs make in the source tree, independent of the make that runs the tests. */
#define RUN_MAKE(...) \
	RUN("env", "-u", "MAKEFLAGS", "-u", "MAKELEVEL", "-u", "SANITIZE", "make", "-C", \
	    get_source_path("."), __VA_ARGS__)

static void overflow_traps_in_a_musl_program(void **)
{
	require_no_emulator("the host's compiler would be tested");
	const char *directory = create_scratch_directory();
	const char *source = write_file(directory, "copy.c",
					"#include <string.h>\n"
					"int main(int, char **argv) {\n"
					"  static char buffer[8];\n"
					"  strcpy(buffer, argv[1]);\n"
					"  return strcmp(buffer, argv[1]); }\n");
	const char *program = FORMAT("%s/copy", directory);
	const char *rule = FORMAT("%s: $(call musl_objects,%s); $(link_musl)", program, source);
	assert_status(RUN_MAKE("-f", "Makefile", "-f", write_file(directory, "rule.mk", rule),
			       FORMAT("BUILD=%s", directory), program),
		      0);
	assert_status(RUN(program, "1234567"), 0);
	int status = RUN(program, "12345678").status;
	assert_true(status == 128 + SIGILL || status == 128 + SIGTRAP);
}

static const char *write_script(const char *directory, const char *name, const char *body)
{
	const char *path = write_file(directory, name, FORMAT("#!/bin/sh\n%s\n", body));
	assert_int_equal(chmod(path, 0755), 0);
	return path;
}

static void old_compiler_is_refused_before_it_runs(void **)
{
	const char *directory = create_scratch_directory();
	const char *compiler = write_script(directory, "gcc", "echo 12.2.0");
	struct run_result result =
		RUN_MAKE(FORMAT("CC=%s", compiler), FORMAT("BUILD=%s/build", directory));
	assert_status(result, 2);
	assert_contains(result.err, "avpol needs GCC 16 or later, but found 12.2.0");
	assert_null(strstr(result.out, ".o\n"));
}

static void program_that_skips_every_test_fails_the_run(void **)
{
	const char *directory = create_scratch_directory(),
		   *runner = get_source_path("scripts/run-tests");
	const char *passing = write_script(directory, "passing", "echo '[       OK ] a'");
	const char *skipping = write_script(directory, "skipping", "echo 'SKIP: no engine'");
	const char *failing = write_script(directory, "failing", "exit 1");
#define RUN_TESTS(setting, ...) RUN("env", "EMULATOR=", setting, runner, __VA_ARGS__)
	assert_status(RUN_TESTS("ALLOW_SKIPS=", passing, passing, passing), 0);
	assert_status(RUN_TESTS("ALLOW_SKIPS=1", passing, skipping), 0);
	assert_status(RUN_TESTS("ALLOW_SKIPS=1", failing, passing, skipping), 1);
	struct run_result result = RUN_TESTS("ALLOW_SKIPS=", passing, skipping);
	assert_status(result, 1);
	assert_contains(result.out, FORMAT("INCOMPLETE: no test ran in %s\n", skipping));
}

/* Each program opens one end of a FIFO, which blocks until the other program runs. */
static void programs_run_in_parallel(void **)
{
	const char *directory = create_scratch_directory(), *fifo = FORMAT("%s/fifo", directory);
	assert_int_equal(mkfifo(fifo, 0600), 0);
	const char *reader = write_script(directory, "reader", FORMAT("timeout 60 cat %s", fifo));
	const char *writer = write_script(
		directory, "writer", FORMAT("echo '[       OK ] a' | timeout 60 tee %s", fifo));
	struct run_result result = RUN("env", "EMULATOR=", "TEST_JOBS=2",
				       get_source_path("scripts/run-tests"), reader, writer);
	assert_contains(result.out, "2 passed, 0 failed, 0 skipped\n");
}

int main(void)
{
	ROW_TESTS(program_tests, programs, program_is_hardened);
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(every_program_is_in_the_table),
		cmocka_unit_test(overflow_traps_in_a_musl_program),
		cmocka_unit_test(old_compiler_is_refused_before_it_runs),
		cmocka_unit_test(program_that_skips_every_test_fails_the_run),
		cmocka_unit_test(programs_run_in_parallel),
	};
	return cmocka_run_group_tests(program_tests, nullptr, nullptr) +
	       cmocka_run_group_tests(tests, nullptr, nullptr);
}
