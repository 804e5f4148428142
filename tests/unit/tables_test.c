/* The tables against libseccomp, the system's headers and the manual. */
#include <errno.h>
#include <linux/audit.h>
#include <seccomp.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/buffer.h"
#include "compiler/model/tables/tables.h"
#include "tests/support/confined.h"

enum {
	LAST_KNOWN_NUMBER = 471,
	/* From here up, new calls get the same number everywhere. */
	FIRST_SHARED_NUMBER = 424,
};

static void every_entry_is_found_by_name(void **)
{
	size_t count;
	const struct syscall *calls = get_syscall_table(&count);
	for (size_t i = 0; i < count; i++) {
		assert_ptr_equal(find_syscall_by_name(calls[i].name), &calls[i]);
		assert_true(i == 0 || strcmp(calls[i - 1].name, calls[i].name) < 0);
	}
	const struct constant *constants = get_constant_table(&count);
	for (size_t i = 0; i < count; i++)
		assert_ptr_equal(find_constant_by_name(constants[i].name), &constants[i]);
	const struct constant *errors = get_errno_table(&count);
	for (size_t i = 0; i < count; i++)
		assert_ptr_equal(find_errno_by_name(errors[i].name), &errors[i]);

	assert_null(find_syscall_by_name("ptrase"));
	assert_null(find_syscall_by_name(""));
	assert_null(find_constant_by_name("EPERM"));
	assert_null(find_errno_by_name("O_RDONLY"));
}

/* C lets a string fill an array exactly, and drops its terminator without a word. */
#define assert_terminated(array) assert_int_equal((array)[sizeof(array) - 1], '\0')

static void no_name_fills_its_array(void **)
{
	size_t count;
	const struct syscall *calls = get_syscall_table(&count);
	for (size_t i = 0; i < count; i++) {
		assert_terminated(calls[i].name);
		assert_terminated(calls[i].group);
		for (size_t j = 0; j < SYSCALL_ARGUMENTS; j++)
			assert_terminated(calls[i].arguments[j].name);
	}
	const struct constant *constants = get_constant_table(&count);
	for (size_t i = 0; i < count; i++)
		assert_terminated(constants[i].name);
}

static void every_call_is_found_by_number(void **)
{
	size_t count;
	const struct syscall *calls = get_syscall_table(&count);
	for (enum arch arch = 0; arch < ARCH_COUNT; arch++) {
		for (size_t i = 0; i < count; i++)
			if (calls[i].number[arch] != SYSCALL_ABSENT)
				assert_ptr_equal(
					find_syscall_by_number(arch, calls[i].number[arch]),
					&calls[i]);
		for (uint32_t number = LAST_KNOWN_NUMBER + 1; number < 2048; number++)
			assert_null(find_syscall_by_number(arch, number));
		assert_null(find_syscall_by_number(arch, UINT32_MAX));
	}
	for (uint32_t number = FIRST_SHARED_NUMBER; number <= LAST_KNOWN_NUMBER; number++) {
		assert_non_null(find_syscall_by_number(ARCH_X86_64, number));
		assert_ptr_equal(find_syscall_by_number(ARCH_X86_64, number),
				 find_syscall_by_number(ARCH_AARCH64, number));
	}
}

static void expect_number_as_in_libseccomp(enum arch arch, int number)
{
	uint32_t token = get_arch_info(arch)->audit_value;
	const struct syscall *call = find_syscall_by_number(arch, (uint32_t)number);
	char *name = seccomp_syscall_resolve_num_arch(token, number);
	if (name) {
		assert_string_equal(call ? call->name : "(none)", name);
		free(name);
	} else if (call) {
		/* Then the call is newer than the library, which must not know it at all. */
		assert_int_equal(seccomp_syscall_resolve_name_arch(token, call->name),
				 __NR_SCMP_ERROR);
		assert_true(number >= FIRST_SHARED_NUMBER || strstr(call->name, "probe"));
	}
}

static void numbers_match_libseccomp(void **)
{
	for (enum arch arch = 0; arch < ARCH_COUNT; arch++)
		for (int number = 0; number <= LAST_KNOWN_NUMBER; number++)
			expect_number_as_in_libseccomp(arch, number);
}

static void architectures_are_named(void **)
{
	enum arch arch;
	assert_true(find_arch_by_name("x86_64", &arch));
	assert_int_equal(get_arch_info(arch)->audit_value, AUDIT_ARCH_X86_64);
	assert_true(find_arch_by_name("aarch64", &arch));
	assert_int_equal(get_arch_info(arch)->audit_value, AUDIT_ARCH_AARCH64);
	assert_false(find_arch_by_name("i386", &arch));
	assert_int_equal(get_arch_info(get_host_arch())->audit_value, seccomp_arch_native());
}

static void arguments_have_distinct_names(void **)
{
	size_t count;
	const struct syscall *calls = get_syscall_table(&count);
	for (const struct syscall *call = calls; call < calls + count; call++) {
		for (unsigned i = 0; i < call->argument_count; i++)
			for (unsigned j = 0; j < i; j++)
				assert_string_not_equal(call->arguments[i].name,
							call->arguments[j].name);
		assert_null(get_syscall_argument(call, ARCH_X86_64, call->argument_count));
	}
}

static void aarch64_orders_clone_differently(void **)
{
	const struct syscall *call = find_syscall_by_name("clone");
	assert_string_equal(get_syscall_argument(call, ARCH_X86_64, 3)->name, "child_tid");
	assert_string_equal(get_syscall_argument(call, ARCH_X86_64, 4)->name, "tls");
	assert_string_equal(get_syscall_argument(call, ARCH_AARCH64, 3)->name, "tls");
	assert_string_equal(get_syscall_argument(call, ARCH_AARCH64, 4)->name, "child_tid");
}

static void errno_names_match_libc(void **)
{
	for (int number = 1; number < 4096; number++) {
		const char *name = get_errno_name((unsigned)number),
			   *expected = strerrorname_np(number);
		assert_string_equal(name ? name : "(none)", expected ? expected : "(none)");
	}
	assert_null(get_errno_name(0));
}

static const char *const headers[] = {
	"errno.h",	  "signal.h",	     "time.h",	       "unistd.h",
	"netinet/in.h",	  "netinet/tcp.h",   "sys/ioctl.h",    "sys/resource.h",
	"sys/socket.h",	  "sys/syscall.h",   "asm/termbits.h", "linux/close_range.h",
	"linux/falloc.h", "linux/fcntl.h",   "linux/fs.h",     "linux/fsverity.h",
	"linux/futex.h",  "linux/if_tun.h",  "linux/ioprio.h", "linux/memfd.h",
	"linux/mman.h",	  "linux/netlink.h", "linux/prctl.h",  "linux/personality.h",
	"linux/ptrace.h", "linux/random.h",  "linux/sched.h",  "linux/seccomp.h",
	"linux/stat.h",	  "linux/sockios.h", "linux/xattr.h",
};

/* Newer than Linux 6.1's headers, private to the kernel, or of one architecture. */
static const char may_be_undefined[] =
	" F_CREATED_QUERY F_DUPFD_QUERY F_SEAL_EXEC IPPROTO_SMC MADV_GUARD_INSTALL"
	" MADV_GUARD_REMOVE MAP_32BIT MAP_DROPPABLE MFD_EXEC MFD_NOEXEC_SEAL PROT_BTI PROT_MTE"
	" PR_GET_AUXV PR_GET_MDWE PR_SET_MDWE SECCOMP_IOCTL_NOTIF_SET_FLAGS SOCK_TYPE_MASK ";

static void add_assertion(struct buffer *program, const char *name, int64_t value, bool if_defined)
{
	buffer_format(program, "#if %s\n_Static_assert((long)(%s) == %lldL, \"%s\");\n#endif\n",
		      if_defined ? FORMAT("defined(%s)", name) : "1", name, (long long)value, name);
}

static void add_constants(struct buffer *program, enum arch arch, const struct constant *constants,
			  size_t count)
{
	for (size_t i = 0; i < count; i++)
		add_assertion(program, constants[i].name, constants[i].value[arch],
			      strstr(may_be_undefined, FORMAT(" %s ", constants[i].name)));
}

/* A C file that compiles only if the tables agree with the headers. */
static const char *generate_assertions(enum arch arch)
{
	struct buffer program = { .arena = get_test_arena() };
	for (size_t i = 0; i < ARRAY_LEN(headers); i++)
		buffer_format(&program, "#include <%s>\n", headers[i]);
	size_t count;
	const struct constant *constants = get_constant_table(&count);
	add_constants(&program, arch, constants, count);
	constants = get_errno_table(&count);
	add_constants(&program, arch, constants, count);
	const struct syscall *calls = get_syscall_table(&count);
	for (size_t i = 0; i < count; i++)
		add_assertion(&program, FORMAT("__NR_%s", calls[i].name), calls[i].number[arch],
			      true);
	return program.bytes;
}

static void tables_match_headers(void **state)
{
	enum arch arch = *(enum arch *)*state;
	const char *target = FORMAT("%s-linux-gnu", get_arch_info(arch)->name);
	const char *cross = FORMAT("/usr/%s/include", target);
	bool has_cross_headers = access(FORMAT("%s/errno.h", cross), R_OK) == 0;
	if (arch != get_host_arch() && !has_cross_headers)
		SKIP("Debian's cross headers are not in %s", cross);
	require_program("/usr/bin/clang-22");

	struct run_options options = { .input = generate_assertions(arch) };
	assert_status(RUN_WITH(options, "clang-22", FORMAT("--target=%s", target), "-D_GNU_SOURCE",
			       "-w", "-fsyntax-only", "-isystem",
			       has_cross_headers ? cross : "/usr/include", "-xc", "-"),
		      0);
}

/* The last cell of the manual's row for a group. */
static char *read_documented_calls(const char *manual, const char *group)
{
	const char *row = strstr(manual, FORMAT("\n| `@%s` |", group));
	assert_non_null(row);
	char *line = arena_copy_substring(get_test_arena(), row + 1,
					  strcspn(row + 1, "\n") - strlen(" |"));
	return strrchr(line, '|') + 1;
}

static void manual_lists_every_group_exactly(void **)
{
	const char *manual = read_file(get_source_path("docs/reference/syscalls.md"), nullptr);
	size_t count, groups = 0, rows = 0;
	const struct syscall *calls = get_syscall_table(&count);
	for (const struct syscall *call = calls; call < calls + count; call++) {
		struct buffer members = { .arena = get_test_arena() };
		const struct syscall *first = nullptr;
		for (size_t i = 0; i < count; i++) {
			const struct syscall *other = &calls[i];
			if (strcmp(other->group, call->group) == 0) {
				first = members.size ? first : other;
				buffer_format(&members, " `%s`", other->name);
			}
		}
		groups += call == first;
		assert_string_equal(read_documented_calls(manual, call->group), members.bytes);
	}
	for (const char *row = manual; (row = strstr(row, "\n| `@")); row++)
		rows++;
	assert_int_equal(rows, groups);
}

int main(void)
{
	static enum arch x86_64 = ARCH_X86_64, aarch64 = ARCH_AARCH64;
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(every_entry_is_found_by_name),
		cmocka_unit_test(no_name_fills_its_array),
		cmocka_unit_test(every_call_is_found_by_number),
		cmocka_unit_test(numbers_match_libseccomp),
		cmocka_unit_test(architectures_are_named),
		cmocka_unit_test(arguments_have_distinct_names),
		cmocka_unit_test(aarch64_orders_clone_differently),
		cmocka_unit_test(errno_names_match_libc),
		{ "x86_64_tables_match_headers", tables_match_headers, .initial_state = &x86_64 },
		{ "aarch64_tables_match_headers", tables_match_headers, .initial_state = &aarch64 },
		cmocka_unit_test(manual_lists_every_group_exactly),
	};
	return cmocka_run_group_tests(tests, nullptr, nullptr);
}
