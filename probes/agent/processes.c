/* Operations on processes, memory and IPC, and raw syscalls. */
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <mqueue.h>
#include <pthread.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/msg.h>
#include <sys/sem.h>
#include <sys/shm.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "compiler/model/tables/tables.h"
#include "probes/agent/operation.h"

OPERATION(send_signal)
{
	uint64_t pid = parse_value(arguments[0]);
	if (pid == 0 || pid > INT_MAX)
		fail_usage("'%s' is not the id of one process", arguments[0]);
	return make_result("kill", kill((pid_t)pid, (int)parse_value(arguments[1])));
}

static void *do_nothing(void *argument)
{
	return argument;
}

OPERATION(start_thread)
{
	pthread_t thread;
	int error = pthread_create(&thread, nullptr, do_nothing, nullptr);
	return (struct result){ error ? error : pthread_join(thread, nullptr), "pthread_create" };
}

/* Writes its PID or a negative errno to `channel`, then sleeps with stdout still open. */
[[noreturn]] static void run_orphan(int channel, bool new_session, unsigned seconds)
{
	int pid_or_error = new_session && setsid() < 0 ? -errno : getpid();
	if (write(channel, &pid_or_error, sizeof(pid_or_error)) > 0 && pid_or_error > 0)
		sleep(seconds);
	_exit(0);
}

OPERATION(create_orphan)
{
	unsigned seconds = (unsigned)parse_value(arguments[0]);
	if (arguments[1])
		parse_choice(arguments[1], (const char *const[]){ "session", nullptr });
	int channel[2], pid_or_error = -EAGAIN;
	STEP("pipe", pipe(channel));
	pid_t parent = STEP("fork", fork());
	if (parent == 0) {
		if (fork() == 0)
			run_orphan(channel[1], arguments[1], seconds);
		_exit(0);
	}
	close(channel[1]);
	STEP("wait", waitpid(parent, nullptr, 0));
	ssize_t size = STEP("read", read(channel[0], &pid_or_error, sizeof(pid_or_error)));
	if (pid_or_error < 0)
		return (struct result){ -pid_or_error, size > 0 ? "setsid" : "fork" };
	fprintf(output, " %d", pid_or_error);
	return SUCCESS;
}

OPERATION(sleep_milliseconds)
{
	uint64_t milliseconds = parse_value(arguments[0]);
	struct timespec time = { (time_t)(milliseconds / 1000),
				 (long)(milliseconds % 1000 * 1000000) };
	return make_result("nanosleep", milliseconds ? nanosleep(&time, nullptr) : 0);
}

OPERATION(print_bytes)
{
	fprintf(output, " %0*d", (int)parse_value(arguments[0]), 0);
	return SUCCESS;
}

OPERATION(exit_with_status)
{
	_exit((int)parse_value(arguments[0]));
}

OPERATION(map_memory)
{
	uint64_t protection = arguments[1] ? parse_value(arguments[1]) : PROT_READ | PROT_WRITE;
	/* musl's mmap() would turn EPERM into ENOMEM. */
	return make_result("mmap", syscall(SYS_mmap, nullptr, parse_value(arguments[0]), protection,
					   MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0L));
}

OPERATION(hold_descriptors)
{
	for (uint64_t count = parse_value(arguments[0]); count > 0; count--)
		STEP("dup", dup(STDOUT_FILENO));
	return SUCCESS;
}

OPERATION(make_shared_memory)
{
	int id = STEP("shmget", shmget(IPC_PRIVATE, 1, 0600));
	return make_result("shmctl", shmctl(id, IPC_RMID, nullptr));
}

OPERATION(make_semaphore)
{
	int id = STEP("semget", semget(IPC_PRIVATE, 1, 0600));
	return make_result("semctl", semctl(id, 0, IPC_RMID));
}

OPERATION(make_message_queue)
{
	int id = STEP("msgget", msgget(IPC_PRIVATE, 0600));
	return make_result("msgctl", msgctl(id, IPC_RMID, nullptr));
}

OPERATION(make_posix_queue)
{
	char name[32];
	snprintf(name, sizeof(name), "/avp-probe-%d", getpid());
	struct result opened =
		make_result("mq_open", mq_open(name, O_RDWR | O_CREAT, 0600, nullptr));
	/* Landlock denies the open only after the queue has been created. */
	struct result removed = make_result("mq_unlink", mq_unlink(name));
	return opened.error ? opened : removed;
}

static long parse_syscall_argument(const char *argument, void *zeroed)
{
	if (strncmp(argument, "text:", strlen("text:")) == 0)
		return (long)(argument + strlen("text:"));
	return strcmp(argument, "buffer") == 0 ? (long)zeroed : (long)parse_value(argument);
}

static long parse_syscall_number(const char *argument)
{
	const struct syscall *call = find_syscall_by_name(argument);
	if (!call)
		return (long)parse_value(argument);
	if (call->number[get_host_arch()] == SYSCALL_ABSENT)
		fail_usage("this architecture has no syscall %s", argument);
	return call->number[get_host_arch()];
}

OPERATION(make_syscall)
{
	static uint64_t buffers[SYSCALL_ARGUMENTS][512];
	long number = parse_syscall_number(arguments[0]), values[SYSCALL_ARGUMENTS] = { 0 };
	for (size_t i = 0; arguments[i + 1]; i++) {
		if (i == SYSCALL_ARGUMENTS)
			fail_usage("a syscall has at most six arguments");
		values[i] = parse_syscall_argument(arguments[i + 1], buffers[i]);
	}
	long returned =
		syscall(number, values[0], values[1], values[2], values[3], values[4], values[5]);
	if (returned == -1)
		return make_result(arguments[0], returned);
	/* A call that forks returns twice, and only the parent reports. */
	const struct syscall *call = find_syscall_by_number(get_host_arch(), (uint32_t)number);
	if (returned == 0 && call && strcmp(call->group, "spawn") == 0)
		_exit(0);
	fprintf(output, " %ld", returned);
	return SUCCESS;
}

#ifdef __x86_64__
OPERATION(call_as_i386)
{
	int returned = 20; /* getpid */
	__asm__ volatile("int $0x80" : "+a"(returned) : : "r8", "r9", "r10", "r11", "memory");
	return (struct result){ returned < 0 ? -returned : 0, "getpid" };
}

OPERATION(call_as_x32)
{
	return make_result("getpid",
			   syscall(get_arch_info(ARCH_X86_64)->first_foreign_number | SYS_getpid));
}
#endif

static const struct operation operations[] = {
	{ "signal", "PID SIGNAL", "signal one process; 0 checks permission", send_signal },
	{ "thread", "", "start a thread and join it", start_thread },
	{ "stray", "SECONDS [session]", "leave a sleeping orphan; print its pid", create_orphan },
	{ "sleep", "MILLISECONDS", "do nothing", sleep_milliseconds },
	{ "print", "BYTES", "print this many zeros", print_bytes },
	{ "exit", "STATUS", "exit, and print no line", exit_with_status },
	{ "map", "BYTES [PROTECTION]", "map memory, and touch none", map_memory },
	{ "hold", "COUNT", "hold this many more descriptors", hold_descriptors },
	{ "shared-memory", "", "make and remove a SysV segment", make_shared_memory },
	{ "semaphore", "", "make and remove a SysV semaphore", make_semaphore },
	{ "message-queue", "", "make and remove a SysV queue", make_message_queue },
	{ "posix-queue", "", "make and remove a POSIX queue", make_posix_queue },
	{ "syscall", "NAME|NUMBER [VALUE]...", "a VALUE may be `buffer` or `text:STRING`",
	  make_syscall },
#ifdef __x86_64__
	{ "i386", "", "call getpid through int 0x80", call_as_i386 },
	{ "x32", "", "call getpid by its x32 number", call_as_x32 },
#endif
};

const struct operation_group process_operations_group = OPERATION_GROUP("Processes", operations);
