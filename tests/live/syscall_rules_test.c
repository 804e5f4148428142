/* Syscall rules, limits and the environment, from policy source to the kernel's result. */
#include "tests/live/probe_fixture.h"

#define NO_INET \
	"allow syscall socket where type == SOCK_STREAM and domain in { AF_INET, AF_INET6 }; " \
	"deny syscall socket where domain == AF_INET"

static const struct probe_row rows[] = {
	{ "a condition allows", "syscall personality 8", .expected = "ok",
	  .rules = "allow syscall personality where arg0 in { 0, 8 }" },
	{ "and nothing else", "syscall personality ADDR_NO_RANDOMIZE",
	  .expected = "EPERM personality",
	  .rules = "allow syscall personality where arg0 in { 0, 8 }" },
	{ "deny overrides allow", "syscall getppid", .expected = "EPERM getppid",
	  .rules = "deny syscall getppid" },
	{ "an errno", "syscall getppid", .expected = "EROFS getppid",
	  .rules = "deny syscall getppid with EROFS" },
	{ "kill", "syscall getppid", .expected = "status 159",
	  .rules = "deny syscall getppid with kill" },
	{ "trap", "syscall getppid", .expected = "status 159",
	  .rules = "deny syscall getppid with trap" },
	{ "the default action", "shared-memory", .expected = "EOPNOTSUPP shmget",
	  .rules = "default deny with EOPNOTSUPP" },
	{ "both bits", "map 4096 PROT_WRITE|PROT_EXEC", .expected = "EPERM mmap",
	  .rules = "deny syscall mmap where prot has PROT_WRITE and prot has PROT_EXEC" },
	{ "one bit", "map 4096 PROT_EXEC", .expected = "ok",
	  .rules = "deny syscall mmap where prot has PROT_WRITE and prot has PROT_EXEC" },
	{ "the upper half of an int is ignored", "syscall socket AF_INET|0x100000000 SOCK_STREAM 0",
	  .expected = "EPERM socket", .rules = NO_INET },
	{ "the upper bits of a mode are ignored",
	  "syscall mkdirat AT_FDCWD text:%inside/new 0x101ff", .expected = "EPERM mkdirat",
	  .rules = "deny syscall mkdirat where mode == 0o777" },

	{ "open_files", "hold 20", .expected = "EMFILE dup", .rules = "limit open_files 16" },
	{ "within open_files", "hold 13", .expected = "ok", .rules = "limit open_files 16" },
	{ "file_size", "truncate %inside/file 1025", .expected = "EFBIG truncate",
	  .rules = "limit file_size 1KiB" },
	{ "within file_size", "create %inside/new 1024", .expected = "ok",
	  .rules = "limit file_size 1KiB" },
	{ "memory", "map 0x10000000", .expected = "ENOMEM mmap", .rules = "limit memory 64m" },
	{ "within memory", "map 0x1000000", .expected = "ok", .rules = "limit memory 64m" },
	{ "stack", "rlimit RLIMIT_STACK", .expected = "ok soft=1048576 hard=1048576",
	  .rules = "limit stack 1MB" },
	{ "processes", "rlimit RLIMIT_NPROC", .expected = "ok soft=500 hard=500",
	  .rules = "limit processes 500" },
	{ "none lifts a limit", "truncate %inside/file 0x10000000", .expected = "ok",
	  .rules = "limit file_size none" },

	{ "a literal value", "variable TEXT", .expected = "ok a$b${HOME}$",
	  .rules = "env TEXT = \"a$b${HOME}$\"" },
	{ "a replaced value", "variable LANG", .expected = "ok C", .rules = "env LANG = \"C\"" },
	{ "a removed value", "variable PATH", .expected = "ENOENT getenv",
	  .rules = "env PATH none" },
	{ "another working directory", "workdir", .expected = "ok %outside",
	  .rules = "workdir \"%outside\"" },
};

/* A call that passes the filter gives EBADF, as the control does. */
static void comparisons_hold_on_either_side_of_32_bits(void **)
{
	static const char *const offsets[] = { "-1", "0xffffffff", "0x100000000", "0x100000001",
					       "0x200000000" };
	static const char *const denied[][2] = {
		{ "<", "xx..." },  { "<=", "xxx.." }, { ">", "...xx" },
		{ ">=", "..xxx" }, { "==", "..x.." },
	};
	require_landlock_abi(6);
	for (size_t i = 0; i < ARRAY_LEN(denied); i++) {
		struct confined call = compile_sealed_call(
			FORMAT("deny syscall lseek where offset %s 0x100000000 with EOVERFLOW",
			       denied[i][0]));
		for (size_t j = 0; j < ARRAY_LEN(offsets); j++) {
			const char *command = FORMAT("syscall lseek -1 %s SEEK_SET", offsets[j]);
			assert_string_equal(run_avp_probe(nullptr, command), "EBADF lseek");
			assert_string_equal(run_avp_probe(&call, command),
					    denied[i][1][j] == 'x' ? "EOVERFLOW lseek"
								   : "EBADF lseek");
		}
	}
}

static void a_filter_with_long_jumps_is_kept_as_written(void **)
{
	require_landlock_abi(6);
	const char *values = "0";
	for (unsigned i = 1; i < 600; i++)
		values = FORMAT("%s, %u", values, i * 7);
	struct confined call = compile_sealed_call(
		FORMAT("deny syscall lseek where whence in { %s } with EOVERFLOW", values));
	for (unsigned whence = 0; whence < 600 * 7; whence += 131)
		assert_string_equal(run_avp_probe(&call, FORMAT("syscall lseek -1 0 %u", whence)),
				    whence % 7 == 0 ? "EOVERFLOW lseek" : "EBADF lseek");
}

/* There is no control: calling an unassigned syscall number is safe only under a filter. */
static void unknown_numbers_are_missing_whatever_the_default(void **)
{
	require_landlock_abi(6);
	struct confined call = compile_sealed_call("default deny with EROFS");
	assert_string_equal(run_avp_probe(&call, "syscall setsid"), "EROFS setsid");
	assert_string_equal(run_avp_probe(&call, "syscall 1000"), "ENOSYS 1000");
#ifdef __x86_64__
	assert_string_not_equal(run_avp_probe(nullptr, "x32"), "status 159");
	assert_string_equal(run_avp_probe(&call, "x32"), "status 159");
#endif
}

int main(void)
{
	ROW_TESTS(probes, rows, run_probe_row);
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(comparisons_hold_on_either_side_of_32_bits),
		cmocka_unit_test(a_filter_with_long_jumps_is_kept_as_written),
		cmocka_unit_test(unknown_numbers_are_missing_whatever_the_default),
	};
	return cmocka_run_group_tests(probes, nullptr, nullptr) +
	       cmocka_run_group_tests(tests, nullptr, nullptr);
}
