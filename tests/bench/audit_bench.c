/* How long an auditor waits for each command, and what the deployment in policy.avpb costs a
 * launch. */
#include <stdio.h>
#include <sys/stat.h>

#include "tests/bench/bench.h"
#include "tests/support/audits.h"

enum {
	FLEET = 1000
};

struct command {
	const char *words[8];
	int status;
	double processor_ms; /* of all its runs */
	size_t runs;
};

static void run_command(void *context)
{
	struct command *command = context;
	double before = bench_get_children_cpu_seconds();
	assert_status(run_argv((struct run_options){ 0 }, command->words), command->status);
	command->processor_ms += (bench_get_children_cpu_seconds() - before) * 1e3;
	command->runs++;
}

/* On a busy machine the processor time still says something. */
static void time_command(const char *measure, struct command command, size_t rounds,
			 double target_ms)
{
	struct benchmark_case alone = { measure, run_command, .context = &command };
	bench_run_interleaved(&alone, 1, rounds);
	bench_report_maximum(FORMAT("ms for %s (%.1f on a processor)", measure,
				    command.processor_ms / (double)command.runs),
			     alone.median_seconds * 1e3, target_ms);
}

/* A policy as a file, and compiled. */
struct version {
	const char *source, *directory;
};

static struct version build_version(const char *text)
{
	const char *directory = create_scratch_directory();
	struct version version = { write_file(directory, "deployment.avpol", text),
				   FORMAT("%s/out", directory) };
	assert_status(
		RUN(get_program_path("avpc"), "compile", version.source, "-o", version.directory),
		0);
	return version;
}

static void time_diffs(const char *name, struct version old, struct version new, size_t rounds,
		       double target_ms)
{
	const char *avpc = get_program_path("avpc");
	time_command(FORMAT("diff of %s, from sources", name),
		     (struct command){ { avpc, "diff", old.source, new.source }, .status = 1 },
		     rounds, target_ms);
	time_command(
		FORMAT("diff of %s, from compiled directories", name),
		(struct command){ { avpc, "diff", old.directory, new.directory }, .status = 1 },
		rounds, target_ms);
}

static void time_reports(const char *name, struct version version, size_t rounds, double target_ms)
{
	const char *avpc = get_program_path("avpc"),
		   *formats[] = { "text", "json", "markdown", "html" };
	for (size_t i = 0; i < ARRAY_LEN(formats); i++)
		time_command(FORMAT("explain of %s, as %s", name, formats[i]),
			     (struct command){
				     { avpc, "explain", version.source, "--format", formats[i] },
				     .status = 0 },
			     rounds, target_ms);
	time_command(FORMAT("explain of %s, from a compiled directory", name),
		     (struct command){ { avpc, "explain", version.directory }, .status = 0 },
		     rounds, target_ms);
	time_command(FORMAT("lint of %s", name),
		     (struct command){ { avpc, "lint", version.source }, .status = 0 }, rounds,
		     target_ms);
}

/* The example, with more rules in the profile of one tool. */
static const char *build_example_with_rules(const char *rules)
{
	const char *text =
		read_file(get_source_path("examples/agent-platform/deployment.avpol"), nullptr);
	const char *limit = strstr(text, "limit time");
	assert_non_null(limit);
	return FORMAT("%.*s%s\n%s", (int)(limit - text), text, rules, limit);
}

static struct command run_launch(struct version version, const char *profile)
{
	return (struct command){ { get_program_path("avp-run"),
				   FORMAT("%s/policy.avpb", version.directory), profile, "--set",
				   "workspace=/tmp", "--", "/bin/true" },
				 .status = 0 };
}

static void time_launches(struct version fleet)
{
	const char *names[] = { "no deployment", "5 sandboxes", "1,000 sandboxes" };
	struct command commands[] = {
		run_launch(build_version("avpol 1\nuse \"std/call\"\nprofile alone extends "
					 "sealed_call {}\n"),
			   "alone"),
		run_launch(build_version(generate_fleet_policy(5, "", false)), "alone"),
		run_launch(fleet, "alone"),
	};
	struct benchmark_case launches[ARRAY_LEN(commands)];
	for (size_t i = 0; i < ARRAY_LEN(commands); i++)
		launches[i] =
			(struct benchmark_case){ names[i], run_command, .context = &commands[i] };
	bench_run_interleaved(launches, ARRAY_LEN(launches), 301);
	for (size_t i = 0; i < ARRAY_LEN(commands); i++) {
		struct stat status;
		assert_int_equal(stat(commands[i].words[1], &status), 0);
		printf("launch from a bundle with %s: %.2f ms (%.2f on a processor), %lld KiB\n",
		       names[i], launches[i].median_seconds * 1e3,
		       commands[i].processor_ms / (double)commands[i].runs,
		       (long long)status.st_size >> 10);
	}
}

int main(void)
{
	const char *wider = "allow syscall ptrace; allow connect tcp 443";
	time_diffs("the example", build_version(build_example_with_rules("")),
		   build_version(build_example_with_rules(wider)), 51, 20);
	struct version fleet = build_version(generate_fleet_policy(FLEET, "", false));
	time_diffs("1,000 sandboxes", fleet,
		   build_version(generate_fleet_policy(FLEET, wider, false)), 5, 2000);
	time_diffs("1,000 sandboxes with 3,000 distinct filters",
		   build_version(generate_fleet_policy(FLEET, "", true)),
		   build_version(generate_fleet_policy(FLEET, wider, true)), 1, 2000);
	time_reports("the example", build_version(build_example_with_rules("")), 51, 20);
	time_reports("1,000 sandboxes", fleet, 5, 2000);
	time_launches(fleet);
	return 0;
}
