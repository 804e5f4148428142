#include "tools/learn/trace/cpu_pinning.h"

#include <sys/syscall.h>

constexpr int STOPS_BEFORE_PINNING = 8;

/* These syscalls would observe or inherit the pinned affinity. */
static bool depends_on_affinity(long number)
{
#ifdef SYS_fork
	if (number == SYS_fork || number == SYS_vfork)
		return true;
#endif
	return number == SYS_clone || number == SYS_clone3 || number == SYS_sched_getaffinity ||
	       number == SYS_sched_setaffinity || number == SYS_execve || number == SYS_execveat;
}

static void pin_thread(struct cpu_pinning *pinning)
{
	cpu_set_t mask;
	int cpu = sched_getcpu();
	if (cpu < 0 || sched_getaffinity(0, sizeof(mask), &pinning->tracer_affinity) != 0 ||
	    sched_getaffinity(pinning->thread, sizeof(mask), &pinning->thread_affinity) != 0 ||
	    !CPU_ISSET(cpu, &pinning->thread_affinity))
		return;
	CPU_ZERO(&mask);
	CPU_SET(cpu, &mask);
	pinning->is_pinned = sched_setaffinity(pinning->thread, sizeof(mask), &mask) == 0;
	if (pinning->is_pinned)
		sched_setaffinity(0, sizeof(mask), &mask);
}

void cpu_pinning_remove_thread(struct cpu_pinning *pinning, pid_t thread)
{
	if (thread != pinning->thread)
		return;
	if (pinning->is_pinned)
		sched_setaffinity(0, sizeof(cpu_set_t), &pinning->tracer_affinity);
	pinning->is_pinned = false;
	pinning->stop_count = 0;
}

void cpu_pinning_end(struct cpu_pinning *pinning)
{
	if (pinning->is_pinned)
		sched_setaffinity(pinning->thread, sizeof(cpu_set_t), &pinning->thread_affinity);
	cpu_pinning_remove_thread(pinning, pinning->thread);
}

void cpu_pinning_record_stop(struct cpu_pinning *pinning, pid_t thread, long number)
{
	if (thread != pinning->thread || depends_on_affinity(number))
		cpu_pinning_end(pinning);
	pinning->thread = thread;
	if (++pinning->stop_count == STOPS_BEFORE_PINNING)
		pin_thread(pinning);
}
