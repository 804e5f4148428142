/* Runs a program under ptrace, and lets a test inject the results of its system calls. */
#pragma once

#include "tests/support/test.h"

struct traced_call {
	pid_t pid;
	unsigned process; /* counted from 0, as the processes appear */
	const char *program; /* the basename of its executable */
	long number;
	const uint64_t *arguments;
};

struct tracer_action {
	enum {
		TRACER_CONTINUE,
		TRACER_RETURN, /* skips the call and returns `result` */
		TRACER_KILL, /* the process gets SIGKILL before the call is made */
		TRACER_DETACH, /* runs the call, and stops tracing this process until its next
				  execve() */
	} kind;
	long result;
};

typedef struct tracer_action syscall_handler(void *context, const struct traced_call *call);

/* Traces the whole process tree until it exits, from just before `options.before_exec`. */
struct run_result run_traced(struct run_options options, const char *const *argv,
			     syscall_handler *watch, void *context);

/* Copies from the caller's memory, at the address in one of the call's arguments. */
void read_argument(const struct traced_call *call, int index, void *ret_bytes, size_t size);

const char *get_call_name(long number);
