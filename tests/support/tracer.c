#include "tests/support/tracer.h"

#include <elf.h>
#include <limits.h>
#include <sched.h>
#include <seccomp.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/user.h>
#include <sys/wait.h>
#include <unistd.h>

struct tracee {
	pid_t pid; /* 0 once it has ended */
	const char *program;
	struct tracer_action action; /* to its latest call */
};

static struct tracing {
	syscall_handler *watch;
	void *context;
	void (*before_exec)(void);
	LIST(struct tracee) tracees;
	size_t live_count;
} tracing;

static long call_ptrace(int request, pid_t pid, long address, long data)
{
	return syscall(SYS_ptrace, request, pid, address, data);
}

/* At a call's entry this makes it getpid(), and at its exit sets what it returns. */
static void replace_call(pid_t pid, bool entry, long result)
{
	struct user_regs_struct registers;
	struct iovec register_vector = { &registers, sizeof(registers) };
	call_ptrace(PTRACE_GETREGSET, pid, NT_PRSTATUS, (long)&register_vector);
#ifdef __x86_64__
	*(entry ? &registers.orig_rax : &registers.rax) =
		(unsigned long)(entry ? SYS_getpid : result);
#else
	int getpid_number = SYS_getpid;
	if (entry)
		call_ptrace(PTRACE_SETREGSET, pid, NT_ARM_SYSTEM_CALL,
			    (long)&(struct iovec){ &getpid_number, sizeof(getpid_number) });
	registers.regs[0] = (unsigned long)result;
#endif
	call_ptrace(PTRACE_SETREGSET, pid, NT_PRSTATUS, (long)&register_vector);
}

static const char *get_program_name(pid_t pid)
{
	char path[PATH_MAX] = "";
	ssize_t size = readlink(FORMAT("/proc/%d/exe", pid), path, sizeof(path) - 1);
	return size > 0 ? FORMAT("%s", strrchr(path, '/') + 1) : "";
}

static struct tracee *find_tracee(pid_t pid)
{
	FOR_EACH(tracee, &tracing.tracees)
		if (tracee->pid == pid)
			return tracee;
	return nullptr;
}

static struct tracee *add_tracee(pid_t pid)
{
	PUSH(get_test_arena(), &tracing.tracees, { pid, .program = get_program_name(pid) });
	tracing.live_count++;
	return find_tracee(pid);
}

static void handle_syscall_stop(struct tracee *tracee)
{
	struct __ptrace_syscall_info call = { 0 };
	call_ptrace(PTRACE_GET_SYSCALL_INFO, tracee->pid, sizeof(call), (long)&call);
	if (call.op == PTRACE_SYSCALL_INFO_ENTRY)
		tracee->action = tracing.watch(
			tracing.context,
			&(struct traced_call){ tracee->pid,
					       (unsigned)(tracee - tracing.tracees.items),
					       tracee->program, (long)call.entry.nr,
					       (const uint64_t *)call.entry.args });
	if (tracee->action.kind == TRACER_RETURN)
		replace_call(tracee->pid, call.op == PTRACE_SYSCALL_INFO_ENTRY,
			     tracee->action.result);
	if (tracee->action.kind == TRACER_KILL)
		kill(tracee->pid, SIGKILL);
}

static void handle_stop(struct tracee *tracee, int status)
{
	int number = WSTOPSIG(status);
	if (status >> 16 == PTRACE_EVENT_EXEC)
		*tracee = (struct tracee){ tracee->pid, .program = get_program_name(tracee->pid) };
	/* The first process of a namespace cannot crash while it is traced, and would spin. */
	if (number == SIGSEGV)
		kill(tracee->pid, SIGKILL);
	if (number == (SIGTRAP | 0x80))
		handle_syscall_stop(tracee);
	bool is_from_tracing = (number & 0x7f) == SIGTRAP || number == SIGSTOP;
	call_ptrace(tracee->action.kind == TRACER_DETACH ? PTRACE_CONT : PTRACE_SYSCALL,
		    tracee->pid, 0, is_from_tracing ? 0 : number);
}

/* A new process is known from its parent's event or from its own first stop, whichever is first. */
static void record_child(pid_t parent, int status)
{
	int event = status >> 16;
	unsigned long child = 0;
	if (event == PTRACE_EVENT_FORK || event == PTRACE_EVENT_VFORK ||
	    event == PTRACE_EVENT_CLONE)
		call_ptrace(PTRACE_GETEVENTMSG, parent, 0, (long)&child);
	siginfo_t ignored;
	if (child && !find_tracee((pid_t)child) &&
	    waitid(P_PID, (id_t)child, &ignored, WEXITED | WNOHANG | WNOWAIT | __WALL) == 0)
		add_tracee((pid_t)child);
}

static int trace_until_exit(pid_t first)
{
	int status, first_status = 0;
	assert_int_equal(waitpid(first, &status, 0), first);
	assert_int_equal(call_ptrace(PTRACE_SETOPTIONS, first, 0,
				     PTRACE_O_TRACESYSGOOD | PTRACE_O_TRACEFORK |
					     PTRACE_O_TRACEVFORK | PTRACE_O_TRACECLONE |
					     PTRACE_O_TRACEEXEC | PTRACE_O_EXITKILL),
			 0);
	handle_stop(add_tracee(first), status);
	for (pid_t pid; tracing.live_count && (pid = waitpid(-1, &status, __WALL)) > 0;) {
		struct tracee *tracee = find_tracee(pid);
		if (WIFSTOPPED(status)) {
			record_child(pid, status);
			handle_stop(tracee ? find_tracee(pid) : add_tracee(pid), status);
		} else if (tracee) {
			first_status = pid == first ? status : first_status;
			tracee->pid = 0;
			tracing.live_count--;
		}
	}
	return first_status;
}

static void start_as_tracee(void)
{
	/* LeakSanitizer would have to trace the program itself. */
	setenv("ASAN_OPTIONS", "detect_leaks=0", true);
	call_ptrace(PTRACE_TRACEME, 0, 0, 0);
	kill(getpid(), SIGSTOP);
	if (tracing.before_exec)
		tracing.before_exec();
}

struct run_result run_traced(struct run_options options, const char *const *argv,
			     syscall_handler *watch, void *context)
{
	tracing = (struct tracing){ watch, context, .before_exec = options.before_exec };
	options.before_exec = start_as_tracee;
	options.wait_for = trace_until_exit;

	/* Tracer and tracee alternate, which is several times faster on one CPU. */
	cpu_set_t all, one;
	CPU_ZERO(&one);
	CPU_SET(sched_getcpu(), &one);
	assert_int_equal(sched_getaffinity(0, sizeof(all), &all), 0);
	sched_setaffinity(0, sizeof(one), &one);
	struct run_result result = run_argv(options, argv);
	sched_setaffinity(0, sizeof(all), &all);
	return result;
}

void read_argument(const struct traced_call *call, int index, void *ret_bytes, size_t size)
{
	assert_int_equal(syscall(SYS_process_vm_readv, call->pid,
				 &(struct iovec){ ret_bytes, size }, 1,
				 (uint64_t[]){ call->arguments[index], size }, 1, 0),
			 size);
}

const char *get_call_name(long number)
{
	char *name = seccomp_syscall_resolve_num_arch(SCMP_ARCH_NATIVE, (int)number);
	const char *kept = name ? FORMAT("%s", name) : FORMAT("call %ld", number);
	free(name);
	return kept;
}
