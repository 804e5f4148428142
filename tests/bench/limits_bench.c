/* The processor time and peak memory of each input at a limit. */
#include <malloc.h>
#include <stdio.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "tests/bench/bench.h"
#include "tests/support/limit_cases.h"

/* The kernel keeps one peak for all of a process's children, so each case gets a new parent. */
static void measure_case(const struct limit_case *row, const char *directory)
{
	limit_case_run(row, directory);
	struct rusage usage;
	getrusage(RUSAGE_CHILDREN, &usage);
	const char *name = FORMAT("%s, in %ld MiB: seconds", row->name, usage.ru_maxrss >> 10);
	if (row->expected_error)
		bench_report_maximum(FORMAT("refusing %s", name), bench_get_children_cpu_seconds(),
				     1);
	else
		printf("%s %.2f\n", name, bench_get_children_cpu_seconds());
}

int main(void)
{
	setlinebuf(stdout);
	for (const struct limit_case *row = limit_cases; row->name; row++) {
		const char *directory = limit_case_prepare(row);
		/* A child's peak starts at its parent's size. */
		malloc_trim(0);
		if (fork() == 0) {
			measure_case(row, directory);
			_exit(0);
		}
		wait(nullptr);
		RUN("rm", "-rf", directory);
	}
	return 0;
}
