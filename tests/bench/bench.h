/* Timing for `make bench`. Cases are interleaved, so a busy machine slows all of them alike. */
#pragma once

#include <stddef.h>
#include <sys/types.h>

struct benchmark_case {
	const char *name;
	void (*run)(void *context);
	void *context;
	double median_seconds; /* filled in by bench_run_interleaved() */
};

double bench_get_time(void);
/* Processor time so far: of the children that have been waited for, and of a running process. */
double bench_get_children_cpu_seconds(void);
double bench_get_cpu_seconds(pid_t process);
void bench_run_interleaved(struct benchmark_case *cases, size_t count, size_t rounds);
/* Prints a figure beside its target, and whether it is met. A miss does not fail the run. */
void bench_report_maximum(const char *measure, double figure, double target);
void bench_report_minimum(const char *measure, double figure, double target);
