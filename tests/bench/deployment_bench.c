/* `avpc compile` of many sandboxes, from the policy's text to every file in a new directory. */
#include <stdio.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "tests/bench/bench.h"
#include "tests/support/fleet.h"
#include "tests/support/test.h"

struct job {
	size_t sandboxes;
	const char *avpc, *policy;
	double peak_mebibytes;
};

static void compile_fleet(void *context)
{
	struct job *job = context;
	const char *directory = create_scratch_directory();
	pid_t child = fork();
	if (child == 0)
		_exit(execl(job->avpc, "avpc", "compile", job->policy, "-o", directory, nullptr));
	int status = -1;
	struct rusage usage = { 0 };
	assert_int_equal(wait4(child, &status, 0, &usage), child);
	assert_int_equal(status, 0);
	job->peak_mebibytes = (double)usage.ru_maxrss / 1024;
}

int main(void)
{
	struct job jobs[] = { { .sandboxes = 400 }, { .sandboxes = 1000 }, { .sandboxes = 1600 } };
	struct benchmark_case sizes[ARRAY_LEN(jobs)];
	for (size_t i = 0; i < ARRAY_LEN(jobs); i++) {
		jobs[i].avpc = get_program_path("avpc");
		jobs[i].policy =
			write_file(create_scratch_directory(), "fleet.avpol",
				   FORMAT("avpol 1\nuse \"std/call\"\ndeployment fleet {\n%s}\n",
					  generate_fleet_body(jobs[i].sandboxes)));
		sizes[i] = (struct benchmark_case){ "compile", compile_fleet, .context = &jobs[i] };
	}
	bench_run_interleaved(sizes, ARRAY_LEN(sizes), 5);
	for (size_t i = 0; i < ARRAY_LEN(jobs); i++)
		printf("%zu sandboxes: %.0f ms, %.0f MiB\n", jobs[i].sandboxes,
		       sizes[i].median_seconds * 1e3, jobs[i].peak_mebibytes);
	bench_report_maximum("seconds for 1,000 sandboxes", sizes[1].median_seconds, 1);
	bench_report_maximum("MiB for 1,000 sandboxes", jobs[1].peak_mebibytes, 100);
	bench_report_maximum("growth of time with four times as many",
			     sizes[2].median_seconds / sizes[0].median_seconds, 4.8);
	bench_report_maximum("growth of peak memory",
			     jobs[2].peak_mebibytes / jobs[0].peak_mebibytes, 4.8);
	return 0;
}
