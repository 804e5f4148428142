#include "tools/learn/trace/tracer.h"

#include <errno.h>
#include <limits.h>
#include <signal.h>
#include <sys/param.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/files.h"
#include "base/map.h"
#include "tools/learn/trace/cpu_pinning.h"

constexpr int TRACE_OPTIONS = PTRACE_O_TRACESYSGOOD | PTRACE_O_TRACEFORK | PTRACE_O_TRACEVFORK |
			      PTRACE_O_TRACECLONE | PTRACE_O_TRACEEXEC;
constexpr int SYSCALL_STOP = SIGTRAP | 0x80;
constexpr int MIN_PAGE_SIZE = 4096;

struct thread {
	bool is_known, is_confined, is_in_call;
	struct traced_call call;
};

struct tracer {
	const struct observer *observer;
	pid_t launcher;
	bool has_command;
	struct arena arena;
	struct map threads_by_id;
	LIST(struct thread *) threads;
	struct cpu_pinning pinning;
};

/* The raw syscall takes integers, which ptrace() would need cast to pointers. */
static long call_ptrace(int request, pid_t thread, uintptr_t address, uintptr_t data)
{
	return syscall(SYS_ptrace, (long)request, (long)thread, address, data);
}

bool trace_read(const struct traced_call *call, uint64_t address, void *bytes, size_t size)
{
	struct iovec local = { bytes, size }, remote = { .iov_len = size };
	memcpy(&remote.iov_base, &address, sizeof(address));
	return process_vm_readv(call->thread, &local, 1, &remote, 1, 0) == (ssize_t)size;
}

const char *trace_read_string(struct traced_call *call, uint64_t address)
{
	char text[PATH_MAX];
	/* A page at a time, because the next one may not be mapped. */
	for (size_t offset = 0, size; offset < sizeof(text); offset += size) {
		size = MIN(MIN_PAGE_SIZE - (address + offset) % MIN_PAGE_SIZE,
			   sizeof(text) - offset);
		if (!trace_read(call, address + offset, text + offset, size))
			return nullptr;
		if (memchr(text + offset, 0, size))
			return arena_copy_string(&call->arena, text);
	}
	return nullptr;
}

static const char *read_proc_file(struct arena *arena, pid_t process, const char *name)
{
	struct buffer text = { .arena = arena };
	file_read(arena_format(arena, "/proc/%d/%s", process, name), 1 << 16, &text);
	return buffer_get_string(&text);
}

const char *trace_get_program_name(struct traced_call *call)
{
	const char *name = read_proc_file(&call->arena, call->thread, "comm");
	return arena_copy_substring(&call->arena, name, strcspn(name, "\n"));
}

bool trace_includes(pid_t process)
{
	struct arena arena = { 0 };
	const char *status = read_proc_file(&arena, process, "status");
	/* A zombie has no tracer, and a signal has no effect on it. */
	bool is_traced = strstr(status, arena_format(&arena, "\nTracerPid:\t%d\n", getpid())) ||
			 strstr(status, "\nState:\tZ");
	arena_free(&arena);
	return is_traced;
}

static struct thread *find_thread(struct tracer *tracer, pid_t id)
{
	void **slot = map_get_slot(&tracer->arena, &tracer->threads_by_id, &id, sizeof(id));
	if (!*slot) {
		*slot = NEW(&tracer->arena, struct thread, .call.thread = id);
		PUSH(&tracer->arena, &tracer->threads, *slot);
	}
	struct thread *thread = *slot;
	if (!thread->is_known)
		thread->is_confined = tracer->has_command;
	thread->is_known = true;
	return thread;
}

static void end_call(struct thread *thread)
{
	arena_free(&thread->call.arena);
	thread->call = (struct traced_call){ .thread = thread->call.thread };
	thread->is_in_call = false;
}

static bool is_installing_filter(struct traced_call *call, const struct filter *filter)
{
	struct sock_fprog program;
	if (call->data.nr != SYS_seccomp || call->data.args[0] != SECCOMP_SET_MODE_FILTER ||
	    !trace_read(call, call->data.args[2], &program, sizeof(program)) ||
	    program.len != filter->count)
		return false;
	size_t size = filter->count * sizeof(*filter->items);
	void *installed = arena_allocate(&call->arena, 1, size);
	return trace_read(call, (uintptr_t)program.filter, installed, size) &&
	       memcmp(installed, filter->items, size) == 0;
}

static void handle_syscall_stop(struct tracer *tracer, struct thread *thread)
{
	const struct observer *observer = tracer->observer;
	struct traced_call *call = &thread->call;
	struct __ptrace_syscall_info info = { 0 };
	call_ptrace(PTRACE_GET_SYSCALL_INFO, call->thread, sizeof(info), (uintptr_t)&info);
	if (info.op == PTRACE_SYSCALL_INFO_EXIT && thread->is_in_call)
		observer->on_exit(observer->context, call, info.exit.rval);
	end_call(thread);
	if (info.op != PTRACE_SYSCALL_INFO_ENTRY)
		return;

	call->data = (struct seccomp_data){ .nr = (int)info.entry.nr, .arch = info.arch };
	memcpy(call->data.args, info.entry.args, sizeof(call->data.args));
	thread->is_in_call = thread->is_confined;
	if (thread->is_confined)
		observer->on_entry(observer->context, call);
	else if (!tracer->has_command && is_installing_filter(call, observer->filter))
		tracer->has_command = thread->is_confined = true;
}

static pid_t get_event_message(pid_t thread)
{
	unsigned long message = 0;
	call_ptrace(PTRACE_GETEVENTMSG, thread, 0, (uintptr_t)&message);
	return (pid_t)message;
}

/* A thread that calls execve() takes over the ID of its thread group leader. */
static void handle_exec_event(struct tracer *tracer, struct thread *leader)
{
	struct thread *caller = find_thread(tracer, get_event_message(leader->call.thread));
	if (caller == leader)
		return;
	pid_t leader_id = leader->call.thread, caller_id = caller->call.thread;
	end_call(leader);
	*leader = *caller;
	leader->call.thread = leader_id;
	*caller = (struct thread){ .call.thread = caller_id };
}

/* Once the command is identified, the launcher's and supervisor's syscalls are no longer traced. */
static void resume_thread(const struct tracer *tracer, const struct thread *thread, int signal)
{
	pid_t id = thread->call.thread;
	int request = PTRACE_SYSCALL;
	if (tracer->has_command && !thread->is_confined)
		request = id == tracer->launcher ? PTRACE_CONT : PTRACE_DETACH;
	if (request == PTRACE_CONT)
		call_ptrace(PTRACE_SETOPTIONS, id, 0, PTRACE_O_TRACEEXIT);
	call_ptrace(request, id, 0, (uintptr_t)signal);
}

static void handle_stop(struct tracer *tracer, struct thread *thread, int status)
{
	int signal = WSTOPSIG(status), event = status >> 16;
	pid_t id = thread->call.thread;
	if (event == PTRACE_EVENT_STOP && signal != SIGTRAP) {
		/* A group-stop: the thread stays stopped until SIGCONT. */
		call_ptrace(PTRACE_LISTEN, id, 0, 0);
		return;
	}
	if (signal == SYSCALL_STOP)
		handle_syscall_stop(tracer, thread);
	else if (event == PTRACE_EVENT_EXEC)
		handle_exec_event(tracer, thread);
	else if (event && event <= PTRACE_EVENT_CLONE && !thread->is_confined &&
		 !tracer->has_command)
		find_thread(tracer, get_event_message(id));
	if (thread->is_confined)
		cpu_pinning_record_stop(&tracer->pinning, id,
					thread->is_in_call ? thread->call.data.nr : -1);
	resume_thread(tracer, thread, event || signal == SYSCALL_STOP ? 0 : signal);
}

int trace_attach(pid_t launcher)
{
	return call_ptrace(PTRACE_SEIZE, launcher, 0, TRACE_OPTIONS | PTRACE_O_TRACEEXIT) < 0
		       ? -errno
		       : 0;
}

int trace_follow(pid_t launcher, const struct observer *observer)
{
	struct tracer tracer = { observer, .launcher = launcher };
	find_thread(&tracer, launcher);
	int status = 0;
	for (pid_t id; (id = waitpid(-1, &status, __WALL)) > 0;) {
		bool is_exiting = status >> 16 == PTRACE_EVENT_EXIT;
		if (id == launcher && (is_exiting || !WIFSTOPPED(status))) {
			status = is_exiting ? get_event_message(id) : status;
			break;
		}
		struct thread *thread = find_thread(&tracer, id);
		if (WIFSTOPPED(status)) {
			handle_stop(&tracer, thread, status);
		} else {
			end_call(thread);
			thread->is_known = false;
			cpu_pinning_remove_thread(&tracer.pinning, id);
		}
	}
	cpu_pinning_end(&tracer.pinning);
	FOR_EACH(thread, &tracer.threads)
		end_call(*thread);
	arena_free(&tracer.arena);
	return WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
}

void trace_release(pid_t launcher)
{
	call_ptrace(PTRACE_DETACH, launcher, 0, 0);
}
