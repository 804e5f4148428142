/* What `avpc run --why` and `avpc learn` add to a run, beside strace showing failed calls. */
#include <stdio.h>
#include <unistd.h>

#include "tests/bench/bench.h"
#include "tests/support/test.h"

struct job {
	const char *directory, *line;
};

static void run_job(void *context)
{
	const struct job *job = context;
	assert_status(RUN_WITH(((struct run_options){ .directory = job->directory,
						      .unprivileged = true }),
			       "sh", "-c", job->line),
		      0);
}

static void compare_tracers(const char *name, const char *command)
{
	const char *directory = create_scratch_directory(), *avpc = get_program_path("avpc");
	const char *plain = FORMAT("%s run std/tools basic_tools --set workspace=.", avpc);
	write_file(directory, "a.c",
		   "#include <stdio.h>\nint main(void) { return puts(\"a\") < 0; }\n");
	const char *launchers[][2] = {
		{ "run", plain },
		{ "run --why", FORMAT("%s --why", plain) },
		{ "learn", FORMAT("%s learn", avpc) },
		{ "run under strace", FORMAT("strace -f --failed-only -o /dev/null %s", plain) },
	};
	size_t count = ARRAY_LEN(launchers) - (access("/usr/bin/strace", X_OK) != 0);
	struct job jobs[ARRAY_LEN(launchers)];
	struct benchmark_case cases[ARRAY_LEN(launchers)];
	for (size_t i = 0; i < count; i++) {
		jobs[i] = (struct job){ directory, FORMAT("%s -- %s", launchers[i][1], command) };
		cases[i] = (struct benchmark_case){ launchers[i][0], run_job, .context = &jobs[i] };
	}
	bench_run_interleaved(cases, count, 7);
	printf("%s:", name);
	for (size_t i = 0; i < count; i++)
		printf(" %s %.1f ms%s", cases[i].name, cases[i].median_seconds * 1e3,
		       i + 1 < count ? "," : "\n");
}

int main(void)
{
	compare_tracers("true", "true");
	compare_tracers("a small compile", "gcc a.c");
	compare_tracers("Python's start, with imports",
			"/usr/bin/python3 -c 'import asyncio, json'");
	compare_tracers("20,000 syscalls", "dd if=/dev/zero of=/dev/null bs=1 count=10000");
	compare_tracers("grep over the kernel's headers", "grep -rl __u64 /usr/include/linux");
	return 0;
}
