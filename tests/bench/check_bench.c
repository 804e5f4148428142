/* `avpc check` of the example and of twenty agents, on a private engine. */
#include <stdio.h>

#include "tests/bench/bench.h"
#include "tests/deploy/deployment_fixture.h"
#include "tests/support/fleet.h"

struct job {
	struct deployment_fixture deployed;
	const char *summary;
};

static void run_check(void *context)
{
	struct job *job = context;
	job->summary = strrchr(get_output(AVPC(&job->deployed, "check")), '\n') + 1;
}

static void time_check(const char *measure, struct deployment_fixture deployed, double target)
{
	struct job job = { .deployed = deployed };
	struct benchmark_case timed_case = { "check", run_check, .context = &job };
	start_deployment(&deployed);
	bench_run_interleaved(&timed_case, 1, 3);
	puts(job.summary);
	bench_report_maximum(measure, timed_case.median_seconds, target);
}

int main(int argc, char **argv)
{
	(void)argc;
	enter_private_engine(argv);
	time_check("seconds to check the example", copy_example(), 5);
	make_image("test/busybox:1", "busybox", nullptr);
	time_check("seconds to check 20 agents", write_deployment("fleet", generate_fleet_body(20)),
		   30);
	return 0;
}
