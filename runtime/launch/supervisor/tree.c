#include "runtime/launch/supervisor/tree.h"

#include <signal.h>
#include <sys/wait.h>
#include <time.h>

#include "runtime/launch/core/system.h"

/* Bounds the reaping in one round, so that a stream of exiting orphans cannot delay the
 * killing. */
constexpr int ROUND_SIZE = 4096;

/* Uses `pid`, not "thread-self", so that the open fails on a /proc of another PID namespace. */
int avp_open_children(int pid)
{
	char path[64];
	avp_append(avp_append_number(avp_append(path, "/proc/self/task/"), (unsigned)pid),
		   "/children");
	return (int)SYS(openat, AT_FDCWD, path, O_RDONLY | O_CLOEXEC);
}

/* A child's pid cannot be reused before it is reaped, and only that child can have created the
 * process group with the same id. */
static void kill_child(void *, int pid)
{
	siginfo_t status;
	if (pid <= 1 || SYS(waitid, P_PID, pid, &status, WEXITED | WNOHANG | WNOWAIT | __WALL) < 0)
		return;
	SYS(kill, -pid, SIGKILL);
	SYS(kill, pid, SIGKILL);
}

void avp_visit_children(int children, void (*visit)(void *context, int pid), void *context)
{
	char buffer[1024] = "";
	long pid = 0, size;
	for (long offset = 0; (size = SYS(pread64, children, buffer, sizeof(buffer), offset)) > 0;
	     offset += size) {
		for (long i = 0; i < size; i++) {
			if (buffer[i] == ' ')
				visit(context, (int)pid);
			pid = buffer[i] == ' ' ? 0 : pid * 10 + (buffer[i] - '0');
		}
	}
}

/* Each round's orphans are reparented to this process and killed in the next round. The wait has a
 * timeout, because an orphan that traces its parent delays that parent's exit notification. */
void avp_kill_tree(int children)
{
	const uint64_t child_ended = AVP_SIGNAL_BIT(SIGCHLD);
	const struct timespec timeout = { .tv_nsec = 10000000 };

	for (;;) {
		long pid = 1;
		for (int reaped = 0; pid > 0 && reaped < ROUND_SIZE; reaped++)
			pid = SYS(wait4, -1, 0, WNOHANG | __WALL);
		if (pid == -ECHILD)
			return;
		avp_visit_children(children, kill_child, nullptr);
		if (pid <= 0)
			SYS(rt_sigtimedwait, &child_ended, 0, &timeout, sizeof(child_ended));
	}
}
