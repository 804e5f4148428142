/* Reads the verdicts of the installed seccomp filters without executing the syscalls. An extra
 * filter returns SECCOMP_RET_TRACE for each syscall that has VERDICT_MARK, which gives ENOSYS
 * because no tracer is attached. A denial by any other filter takes precedence. */
#include <errno.h>
#include <inttypes.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "probes/agent/operation.h"
#include "probes/agent/protocol.h"

static int get_verdict(uint64_t number, const uint64_t arguments[5])
{
	long result = syscall((long)number, arguments[0], arguments[1], arguments[2], arguments[3],
			      arguments[4], (long)VERDICT_MARK);
	int error = result < 0 ? errno : 0;
	/* The mark must not stay in its register for libc's next call. */
	syscall(SYS_set_tid_address, 0L, 0L, 0L, 0L, 0L, 0L);
	return error;
}

OPERATION(find_verdicts)
{
	struct sock_filter program[] = {
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, args[5])),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, VERDICT_MARK, 0, 1),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_TRACE),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
	};
	struct sock_fprog filter = { sizeof(program) / sizeof(*program), program };
	/* A verdict may kill the process, which must not dump core. */
	setrlimit(RLIMIT_CORE, &(struct rlimit){ 0, 0 });
	long result = syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, 0L, &filter);
	/* Set no_new_privs only if necessary, because the profile may deny prctl(). */
	if (result < 0 && errno == EACCES && prctl(PR_SET_NO_NEW_PRIVS, 1L, 0L, 0L, 0L) == 0)
		result = syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, 0L, &filter);
	STEP("seccomp", result);
	uint64_t values[6] = { 0 };
	if (get_verdict(SYS_set_tid_address, values) != ENOSYS)
		return (struct result){ EBUSY, "tracer" };
	for (char line[256]; fgets(line, sizeof(line), stdin);) {
		char *next = line;
		for (size_t i = 0; i < 6; i++)
			values[i] = strtoull(next, &next, 0);
		fprintf(output, " %d", get_verdict(values[0], values + 1));
	}
	return SUCCESS;
}

static const struct operation operations[] = {
	{ "verdicts", "", "an errno for each line of input: NUMBER [VALUE]...", find_verdicts },
};

const struct operation_group verdict_operations_group = OPERATION_GROUP("Filters", operations);
