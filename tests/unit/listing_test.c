/* avpc explain --bpf */
#include "tests/support/random.h"
#include "tests/support/test.h"

#define EXPLAIN(in, ...) \
	RUN_WITH((struct run_options){ .directory = (in) }, get_program_path("avpc"), "explain", \
		 __VA_ARGS__)

static void listings_match_their_golden_files(void **)
{
	const char *directory = get_source_path("tests/golden/listing");
	const char *const arches[] = { "x86_64", "aarch64" };
	for (size_t i = 0; i < ARRAY_LEN(arches); i++) {
		struct run_result result =
			EXPLAIN(directory, "tiny.avpol", "tiny", "--bpf", "--arch", arches[i]);
		assert_status(result, 0);
		assert_string_equal(result.out,
				    read_file(FORMAT("%s/%s.txt", directory, arches[i]), nullptr));
	}
}

static const char *find_line(const char *text, const char *part)
{
	assert_contains(text, part);
	const char *start = strstr(text, part);
	return arena_copy_substring(get_test_arena(), start, strcspn(start, "\n"));
}

static void the_compilers_own_rules_are_cited(void **)
{
	struct run_result result = EXPLAIN(nullptr, "std/call", "sealed_call", "--bpf");
	assert_status(result, 0);
	assert_contains(find_line(result.out, "ask the supervisor"), "std/implied:");
	assert_contains(find_line(result.out, "load arg1 (request)"), "ioctl");
	assert_contains(find_line(result.out, "load arg1 (request)"), "std/call:");
}

static void calls_are_followed_through_long_jumps(void **)
{
	struct random random = { 1 };
	const char *sets[2] = { "0", "0" };
	for (size_t i = 0; i < 600; i++)
		sets[i % 2] =
			FORMAT("%s, %u", sets[i % 2], (unsigned)random_below(&random, INT32_MAX));
	const char *directory = create_scratch_directory();
	write_file(directory, "long.avpol",
		   FORMAT("avpol 1\nprofile long {\n"
			  "allow syscall read where count in { %s }\n"
			  "allow syscall lseek where whence in { %s }\n}\n",
			  sets[0], sets[1]));
	struct run_result result = EXPLAIN(directory, "long.avpol", "--bpf");
	assert_status(result, 0);
	assert_contains(result.out, "  goto ");
	assert_contains(find_line(result.out, "load arg2 (count)"), "long.avpol:3");
	assert_contains(find_line(result.out, "load arg2 (whence)"), "long.avpol:4");
}

static void a_listing_takes_no_question(void **)
{
	struct run_result result =
		EXPLAIN(nullptr, "std/call", "sealed_call", "--bpf", "--can", "syscall read");
	assert_status(result, 2);
	assert_string_equal(result.out, "");
	assert_contains(result.err, "--bpf goes with neither");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(listings_match_their_golden_files),
		cmocka_unit_test(the_compilers_own_rules_are_cited),
		cmocka_unit_test(calls_are_followed_through_long_jumps),
		cmocka_unit_test(a_listing_takes_no_question),
	};
	return cmocka_run_group_tests(tests, nullptr, nullptr);
}
