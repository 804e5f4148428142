/*
 * Traces the syscalls of a confined command with ptrace. It modifies no registers or memory, so
 * enforcement is the same as without tracing. The tracer owns each traced_call.
 */
#pragma once

#include <sys/types.h>

#include "base/arena.h"
#include "compiler/model/syscalls.h"

struct traced_call {
	pid_t thread; /* in the observer's PID namespace */
	struct seccomp_data data;
	struct arena arena; /* freed at the thread's next syscall */
	void *observer_data; /* for the observer, from `on_entry` until `on_exit` */
};

struct observer {
	/* The traced command is the process that installs this filter, and its descendants. */
	const struct filter *filter;
	/* Called before the filter evaluates the syscall. */
	void (*on_entry)(void *context, struct traced_call *call);
	/* `result` is a negative errno after a failure. */
	void (*on_exit)(void *context, struct traced_call *call, int64_t result);
	void *context;
};

/* Attaches to a launcher that has not started its command yet. Returns 0 or a negative errno. */
int trace_attach(pid_t launcher);
/*
 * Traces until `launcher` is about to exit, and returns its status in the shell's encoding. The
 * launcher stays stopped until trace_release(), or until the observer exits.
 */
int trace_follow(pid_t launcher, const struct observer *observer);
void trace_release(pid_t launcher);

/* True if `process` is traced by this process. */
bool trace_includes(pid_t process);
/* The name of the program that makes the call. */
const char *trace_get_program_name(struct traced_call *call);
/* Returns false if the tracee's memory at `address` is unmapped or inaccessible. */
bool trace_read(const struct traced_call *call, uint64_t address, void *bytes, size_t size);
/* Returns nullptr unless a readable string of fewer than PATH_MAX bytes is at `address`. */
const char *trace_read_string(struct traced_call *call, uint64_t address);
