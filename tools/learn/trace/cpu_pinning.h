/*
 * A traced thread and its tracer wake each other four times per syscall, and cross-CPU wakeups
 * dominate the cost. A thread that stops many times in a row is therefore pinned to the tracer's
 * CPU. At most one thread is pinned, so the others still run in parallel.
 */
#pragma once

#include <sched.h>
#include <sys/types.h>

/* Zero-initialize before use. */
struct cpu_pinning {
	pid_t thread; /* the thread that stopped last */
	unsigned stop_count; /* consecutive */
	bool is_pinned;
	cpu_set_t thread_affinity, tracer_affinity; /* restored when pinning ends */
};

/* Call at each stop. `number` is the syscall that `thread` is entering, or -1. */
void cpu_pinning_record_stop(struct cpu_pinning *pinning, pid_t thread, long number);
/* Call when `thread` has exited, since its ID may be reused. */
void cpu_pinning_remove_thread(struct cpu_pinning *pinning, pid_t thread);
void cpu_pinning_end(struct cpu_pinning *pinning);
