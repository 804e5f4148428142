/* Compares the syscall table's argument widths with the running kernel's. If a width is too large,
 * a caller can bypass a denial by setting bits that the kernel discards. */
#include <errno.h>
#include <linux/kcmp.h>
#include <linux/mempolicy.h>
#include <linux/sched.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <unistd.h>

#include "compiler/model/tables/tables.h"
#include "tests/support/confined.h"

#define UPPER_HALF 0x7fffff0000000000

/* Declared long, but passed on as an int. */
static const struct narrowed {
	const char *name, *call;
	unsigned position;
} narrowed[] = {
	{ "clone flags", "clone", 0 },
	{ "kcmp idx1", "kcmp", 3 },
	{ "mbind mode", "mbind", 2 },
	{ "mmap fd", "mmap", 4 },
	{ "preadv fd", "preadv", 0 },
	{ "preadv iovcnt", "preadv", 2 },
	{ "preadv2 fd", "preadv2", 0 },
	{ "preadv2 iovcnt", "preadv2", 2 },
	{ "process_madvise vlen", "process_madvise", 2 },
	{ "process_vm_readv liovcnt", "process_vm_readv", 2 },
	{ "process_vm_writev liovcnt", "process_vm_writev", 2 },
	{ "ptrace pid", "ptrace", 1 },
	{ "pwritev fd", "pwritev", 0 },
	{ "pwritev iovcnt", "pwritev", 2 },
	{ "pwritev2 fd", "pwritev2", 0 },
	{ "pwritev2 iovcnt", "pwritev2", 2 },
	{ "readv fd", "readv", 0 },
	{ "readv iovcnt", "readv", 2 },
	{ "vmsplice nr_segs", "vmsplice", 2 },
	{ "writev fd", "writev", 0 },
	{ "writev iovcnt", "writev", 2 },
};

static bool is_narrowed(const struct syscall *call, unsigned position)
{
	for (size_t i = 0; i < ARRAY_LEN(narrowed); i++)
		if (strcmp(narrowed[i].call, call->name) == 0 && narrowed[i].position == position)
			return true;
	return false;
}

/* "s32" and the like, for a parameter such as "const pid_t pid". */
static const char *get_type_width(const char *declaration)
{
	static const char *const types[][2] = {
		{ "u16", ",umode_t," },
		{ "s32", ",int,__s32,pid_t,clockid_t,timer_t,key_t,key_serial_t,mqd_t,rwf_t," },
		{ "u32", ",unsigned,unsigned int,u32,__u32,uid_t,gid_t,qid_t,"
			 "enum landlock_rule_type," },
		{ "s64", ",long,off_t,loff_t," },
		{ "u64", ",unsigned long,size_t,u64,__u64,aio_context_t,cap_user_header_t,"
			 "cap_user_data_t," },
	};
	if (strchr(declaration, '*'))
		return "u64";
	if (strncmp(declaration, "const ", strlen("const ")) == 0)
		declaration += strlen("const ");
	const char *type =
		FORMAT(",%.*s,", (int)(strrchr(declaration, ' ') - declaration), declaration);
	for (size_t i = 0; i < ARRAY_LEN(types); i++)
		if (strstr(types[i][1], type))
			return types[i][0];
	return FORMAT("the unknown type of %s", declaration);
}

static const struct syscall *find_syscall_for_event(const char *name)
{
	static const char *const other_names[][2] = {
		{ "newfstat", "fstat" }, { "newlstat", "lstat" },      { "newstat", "stat" },
		{ "newuname", "uname" }, { "sendfile64", "sendfile" }, { "umount", "umount2" },
	};
	for (size_t i = 0; i < ARRAY_LEN(other_names); i++)
		if (strcmp(name, other_names[i][0]) == 0)
			return find_syscall_by_name(other_names[i][1]);
	return find_syscall_by_name(name);
}

static void expect_argument(const struct syscall *call, unsigned position, const char *declaration)
{
	const struct syscall_argument *argument =
		get_syscall_argument(call, get_host_arch(), position);
	assert_non_null(argument);
	const char *table_width = FORMAT("%c%u", argument->is_signed ? 's' : 'u', argument->bits);
	const char *declared = get_type_width(declaration);
	bool agrees = is_narrowed(call, position) ? argument->bits == 32 && strstr(declared, "64")
						  : strcmp(table_width, declared) == 0;
	if (!agrees)
		fail_msg("%s(%s) is %s in the table and %s in the kernel", call->name,
			 argument->name, table_width, declared);
}

/* `format` describes one event. Its parameters are the fields after the call's number. */
static void expect_prototype(const struct syscall *call, const char *format)
{
	unsigned position = 0;
	for (const char *field = strstr(format, "__syscall_nr");
	     (field = strstr(field, "field:"));) {
		field += strlen("field:");
		char *declaration =
			arena_copy_substring(get_test_arena(), field, strcspn(field, ";"));
		if (!strstr(declaration, "__data_loc"))
			expect_argument(call, position++, declaration);
	}
	/* A recent kernel added the last two arguments of bpf. */
	if (position != call->argument_count && strcmp(call->name, "bpf") != 0)
		fail_msg("%s has %u arguments in the kernel", call->name, position);
}

static void table_matches_kernel_prototypes(void **)
{
	static const char start[] = "name: sys_enter_";
	require_root("mount tracefs");
	struct run_result events =
		RUN("unshare", "--mount", "--propagation=private", "sh", "-c",
		    "mount -t tracefs none \"$0\" && cat \"$0\"/events/syscalls/sys_enter_*/format",
		    create_scratch_directory());
	if (events.status != 0)
		SKIP("tracefs has no syscall events here: %s", events.err);

	size_t compared = 0;
	for (const char *event = events.out; (event = strstr(event, start));) {
		event += strlen(start);
		const struct syscall *call = find_syscall_for_event(
			arena_copy_substring(get_test_arena(), event, strcspn(event, "\n")));
		if (!call)
			continue;
		expect_prototype(
			call, arena_copy_substring(get_test_arena(), event,
						   (size_t)(strstr(event, "print fmt") - event)));
		compared++;
	}
	assert_in_range(compared, 250, SYSCALL_NUMBER_LIMIT);
}

struct arguments {
	long values[SYSCALL_ARGUMENTS];
};

/* Arguments with which the call succeeds. */
static struct arguments get_valid_arguments(const char *call, pid_t child)
{
	static struct iovec vector;
	static int channel[2], file, self;
	if (!vector.iov_base) {
		vector = (struct iovec){ mmap(nullptr, 4096, PROT_READ | PROT_WRITE,
					      MAP_PRIVATE | MAP_ANONYMOUS, -1, 0),
					 1 };
		assert_int_equal(pipe(channel), 0);
		file = memfd_create("file", 0);
		self = (int)syscall(SYS_pidfd_open, getpid(), 0);
	}
	long iov = (long)&vector;
	const struct {
		const char *prefix;
		struct arguments arguments;
	} special[] = {
		{ "kcmp", { { getpid(), getpid(), KCMP_FILE, file, file } } },
		{ "mbind", { { (long)vector.iov_base, 4096, MPOL_DEFAULT } } },
		{ "mmap", { { 0, 4096, PROT_READ, MAP_PRIVATE, file } } },
		{ "process_madvise", { { self, iov, 1, MADV_COLD } } },
		{ "process_vm", { { getpid(), iov, 1, iov, 1 } } },
		{ "ptrace", { { PTRACE_SEIZE, child } } },
		{ "vmsplice", { { channel[1], iov, 1 } } },
	};
	for (size_t i = 0; i < ARRAY_LEN(special); i++)
		if (strstr(call, special[i].prefix) == call)
			return special[i].arguments;
	return (struct arguments){ { file, iov, 1 } };
}

/* Returns 0 or an errno. */
static int invoke_syscall(const struct narrowed *row, long extra_bits)
{
	pid_t child = fork();
	assert_true(child >= 0);
	if (child == 0)
		_exit((int)sleep(10));
	struct arguments arguments = get_valid_arguments(row->call, child);
	long *values = arguments.values;
	values[row->position] |= extra_bits;
	long returned = syscall(find_syscall_by_name(row->call)->number[get_host_arch()], values[0],
				values[1], values[2], values[3], values[4], values[5]);
	int error = returned == -1 ? errno : 0;
	kill(child, SIGKILL);
	waitpid(child, nullptr, 0);
	return error;
}

static void ignore_signal(int signal_number)
{
	(void)signal_number;
}

/* clone accepts unknown flags, so success proves nothing. A known upper flag must have no effect.
 */
static void expect_clone_to_drop_upper_flags(void)
{
	signal(SIGUSR1, ignore_signal);
	pid_t child = (pid_t)syscall(SYS_clone, SIGCHLD | CLONE_CLEAR_SIGHAND, 0, 0, 0, 0);
	assert_true(child >= 0);
	if (child == 0)
		_exit(signal(SIGUSR1, SIG_DFL) != ignore_signal);
	int status;
	assert_int_equal(waitpid(child, &status, 0), child);
	assert_int_equal(status, 0);
}

static void kernel_drops_upper_half(void **state)
{
	const struct narrowed *row = *state;
	if (strcmp(row->call, "clone") == 0) {
		expect_clone_to_drop_upper_flags();
		return;
	}
	int error = invoke_syscall(row, 0);
	if (error == ENOSYS || error == EPERM)
		SKIP("%s gives %s here", row->call, get_errno_name((unsigned)error));
	assert_int_equal(error, 0);
	error = invoke_syscall(row, UPPER_HALF);
	/* Linux 6.12 on aarch64 rejects such a count, so there is no bypass either. */
	bool is_count = strstr(row->name, "cnt") || strstr(row->name, "vlen") ||
			strstr(row->name, "nr_segs");
	assert_int_equal(is_count && error == EINVAL ? 0 : error, 0);
}

int main(void)
{
	const struct CMUnitTest prototypes[] = { cmocka_unit_test(
		table_matches_kernel_prototypes) };
	ROW_TESTS(exceptions, narrowed, kernel_drops_upper_half);
	return cmocka_run_group_tests(prototypes, nullptr, nullptr) +
	       cmocka_run_group_tests(exceptions, nullptr, nullptr);
}
