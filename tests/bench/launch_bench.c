/* What confinement costs: at launch beside the peers, for one system call, and for whole jobs. */
#include <fcntl.h>
#include <grp.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "runtime/launch/api/avp.h"
#include "tests/bench/launchers.h"
#include "tests/bench/minimal_launcher.h"

enum {
	LAUNCH_ROUNDS = 1000,
	FILES = 10000
};

static struct confined sealed, roomy, developing, with_hosts, carved;
static const char *self_path;
static int nowhere;

static void run_through_library(void *bundle)
{
	char setting[256];
	struct avp_outcome outcome;
	snprintf(setting, sizeof(setting), "workspace=%s", sealed.workspace);
	avp_run(bundle,
		&(struct avp_request){ sealed.profile, ARGUMENTS("/bin/true"), ARGUMENTS(setting),
				       .streams = { nowhere, nowhere, 2 } },
		&outcome);
	assert_int_equal(avp_exit_status(&outcome), 0);
}

static void time_launch(void)
{
	struct avp_bundle *bundle;
	struct avp_error error;
	assert_int_equal(avp_bundle_open(sealed.bundle, &bundle, &error), 0);
	struct benchmark_case cases[6] = {
		{ "/bin/true", run_to_completion,
		  .context = build_bare_command(ARGUMENTS("/bin/true")) },
		{ "avp-run", run_to_completion,
		  .context = build_confined_command(&sealed, ARGUMENTS("/bin/true")) },
		{ "libavp", run_through_library, .context = bundle },
		{ "the floor", run_minimal_launcher,
		  .context = &(struct minimal_launcher){ bundle, sealed.workspace } },
	};
	printf("Launch: time added to /bin/true under sealed_call\n");
	size_t count = 4;
	size_t minijail =
		add_peer_case(cases, &count, "minijail0", build_minijail_command, &sealed);
	size_t bubblewrap =
		add_peer_case(cases, &count, "bwrap", build_bubblewrap_command, &sealed);
	bench_run_interleaved(cases, count, LAUNCH_ROUNDS);

	double added[ARRAY_LEN(cases)] = { 0 };
	printf("  %-12s %7.3f ms alone\n", cases[0].name, cases[0].median_seconds * 1e3);
	for (size_t i = 1; i < count; i++) {
		added[i] = cases[i].median_seconds - cases[0].median_seconds;
		printf("  %-12s %+7.3f ms\n", cases[i].name, added[i] * 1e3);
	}
	if (minijail) {
		bench_report_maximum("avp-run / minijail0", added[1] / added[minijail], 1.0 / 2);
		bench_report_maximum("libavp / minijail0", added[2] / added[minijail], 1.0 / 4);
		printf("  the floor / minijail0: %.3f\n", added[3] / added[minijail]);
	}
	if (bubblewrap)
		bench_report_maximum("avp-run / bubblewrap", added[1] / added[bubblewrap], 1.0 / 6);
	avp_bundle_close(bundle);
}

/* The first benchmark case is the bare command. */
static void compare_launches(struct benchmark_case *cases, size_t count)
{
	bench_run_interleaved(cases, count, LAUNCH_ROUNDS / 2);
	for (size_t i = 1; i < count; i++)
		printf("  %-12s %+7.3f ms\n", cases[i].name,
		       (cases[i].median_seconds - cases[0].median_seconds) * 1e3);
}

static double compute_overhead_ratio(const struct benchmark_case *cases, size_t ours, size_t peer)
{
	double alone = cases[0].median_seconds;
	return (cases[ours].median_seconds - alone) / (cases[peer].median_seconds - alone);
}

/* Apart from the others, because the kernel takes namespaces down in the background. */
static void time_launch_in_namespaces(void)
{
	struct benchmark_case cases[4] = {
		{ "/bin/true", run_to_completion,
		  .context = build_bare_command(ARGUMENTS("/bin/true")) },
		{ "dev_tools", run_to_completion,
		  .context = build_confined_command(&developing, ARGUMENTS("/bin/true")) },
		{ "carve-outs", run_to_completion,
		  .context = build_confined_command(&carved, ARGUMENTS("/bin/true")) },
	};
	printf("Launch: time that avp-run adds with namespaces\n");
	if (!command_succeeds(cases[1].context)) {
		printf("  SKIP: this host has no user namespaces\n");
		return;
	}
	size_t count = 3, bubblewrap = add_peer_case(cases, &count, "bwrap",
						     build_bubblewrap_command, &sealed);
	compare_launches(cases, count);
	if (bubblewrap)
		bench_report_maximum("dev_tools / bubblewrap",
				     compute_overhead_ratio(cases, 1, bubblewrap), 1.0 / 2);
}

/* `avpc run` compiles too, and bubblewrap here leaves the network alone. */
static void time_launch_with_host_rules(void)
{
	const char *setting = FORMAT("workspace=%s", sealed.workspace);
	struct benchmark_case cases[4] = {
		{ "/bin/true", run_to_completion,
		  .context = build_bare_command(ARGUMENTS("/bin/true")) },
		{ "host rules", run_to_completion,
		  .context = build_bare_command(ARGUMENTS(get_program_path("avpc"), "run",
							  with_hosts.source, "test", "--set",
							  setting, "--", "/bin/true")) },
		{ "without", run_to_completion,
		  .context = build_bare_command(ARGUMENTS(get_program_path("avpc"), "run",
							  sealed.source, "test", "--set", setting,
							  "--", "/bin/true")) },
	};
	printf("Launch: time that avpc run adds, with and without host rules\n");
	if (!command_succeeds(cases[1].context)) {
		printf("  SKIP: this host has no user namespaces\n");
		return;
	}
	size_t count = 3,
	       bubblewrap = add_peer_case(cases, &count, "bwrap",
					  build_bubblewrap_host_network_command, &sealed);
	compare_launches(cases, count);
	if (bubblewrap)
		bench_report_maximum("host rules / bubblewrap --share-net",
				     compute_overhead_ratio(cases, 1, bubblewrap), 1);
}

static void measure_memory(void)
{
	int input[2], output[2];
	char block[65536];
	assert_int_equal(pipe2(input, O_CLOEXEC) | pipe2(output, O_CLOEXEC), 0);
	pid_t pid =
		spawn(build_confined_command(
			      &sealed, ARGUMENTS("sh", "-c",
						 "touch f; head -c 500000 /dev/zero; echo; cat")),
		      input[0], output[1]);
	close(output[1]);
	for (ssize_t size; (size = read(output[0], block, sizeof(block))) > 0 && !block[size - 1];)
		;
	const char *peak = strstr(read_file(FORMAT("/proc/%d/status", pid), nullptr), "VmHWM:");
	assert_non_null(peak);
	close(input[1]);
	assert_int_equal(waitpid(pid, nullptr, 0), pid);
	bench_report_maximum("avp-run peak resident memory, KiB",
			     strtod(peak + strlen("VmHWM:"), nullptr), 1024);
}

static const struct repeated_call {
	const char *name;
	long times, number, second;
} repeated_calls[] = {
	{ "allowed (getppid)", 1000000, .number = SYS_getppid },
	{ "argument-checked (fcntl)", 1000000, SYS_fcntl, .second = F_GETFD },
	{ "denied (setpgid)", 1000000, SYS_setpgid, .second = -1 },
	{ "mediated (fchmod)", 10000, SYS_fchmod, .second = 0600 },
};

static int repeat_call(const struct repeated_call *call)
{
	int file = open("target", O_RDWR | O_CREAT, 0600);
	for (long i = 0; i < call->times; i++)
		syscall(call->number, file, call->second);
	return file < 0;
}

static void compare_job(const char *name, const char *const *command, size_t rounds, double scale,
			const char *unit)
{
	struct benchmark_case pair[] = { { "unconfined", run_to_completion,
					   .context = build_bare_command(command) },
					 { "confined", run_to_completion,
					   .context = build_confined_command(&roomy, command) } };
	bench_run_interleaved(pair, ARRAY_LEN(pair), rounds);
	printf("  %-28s %9.1f %s unconfined %9.1f %s confined  (x %.2f)\n", name,
	       pair[0].median_seconds * scale, unit, pair[1].median_seconds * scale, unit,
	       pair[1].median_seconds / pair[0].median_seconds);
}

static void time_calls_and_jobs(void)
{
	assert_int_equal(chdir(roomy.workspace), 0);
	printf("One system call\n");
	for (size_t i = 0; i < ARRAY_LEN(repeated_calls); i++)
		compare_job(repeated_calls[i].name, ARGUMENTS(self_path, FORMAT("%zu", i)), 5,
			    1e9 / (double)repeated_calls[i].times, "ns");

	printf("Jobs on %d files\n", FILES);
	assert_int_equal(mkdir("tree", 0755), 0);
	for (int i = 0; i < FILES; i++) {
		mkdir(FORMAT("tree/%d", i / 100), 0755);
		write_file("tree", FORMAT("%d/%d", i / 100, i), "text\n");
	}
	run_to_completion(build_bare_command(
		ARGUMENTS("/bin/sh", "-ec",
			  "tar cf tree.tar tree; sleep 1; cd tree; git init -q; git add .;"
			  "git -c user.name=bench -c user.email= -c gc.auto=0 commit -qm tree")));
	compare_job("git status", ARGUMENTS("/usr/bin/git", "-C", "tree", "status"), 31, 1e3, "ms");
	compare_job("tar xp",
		    ARGUMENTS("/bin/sh", "-c", "exec tar xpf tree.tar -C $(mktemp -dp .)"), 5, 1e3,
		    "ms");
}

int main(int argc, char **argv)
{
	if (argc > 1)
		return repeat_call(
			&repeated_calls[strtoul(argv[1], nullptr, 10) % ARRAY_LEN(repeated_calls)]);

	/* Copied now, while this program may still write there. */
	get_program_path("avp-run");
	self_path = FORMAT("%s/launch_bench", create_scratch_directory());
	assert_status(RUN("install", FORMAT("/proc/%d/exe", getpid()), self_path), 0);
	sealed = compile_confinement(
		"avpol 1\nuse \"std/call\"\nprofile test extends sealed_call {}\n", "test");
	sealed.workspace = create_scratch_directory();
	roomy = compile_sealed_call(FORMAT("allow read, execute on \"%s\"", self_path));
	developing = compile_confinement(build_test_policy("dev_tools", ""), "test");
	developing.workspace = create_scratch_directory();
	with_hosts = compile_sealed_call("allow connect https \"pypi.org\"");
	carved = compile_sealed_call("deny read on $workspace / \".env\"\n"
				     "deny write on $workspace / \".git/hooks\"");
	write_file(carved.workspace, ".env", "");
	assert_status(RUN_WITH(carved.options, "git", "init", "-q", carved.workspace), 0);
	nowhere = open("/dev/null", O_RDWR | O_CLOEXEC);

	/* As an ordinary user, in a child, so that root is left to remove the scratch directories.
	 */
	int status;
	pid_t child = fork();
	if (child != 0)
		return waitpid(child, &status, 0) != child || status != 0;
	uid_t user = get_test_user();
	if (geteuid() == 0)
		assert_int_equal(setgroups(0, nullptr) || setgid(user) || setuid(user), 0);
	setlinebuf(stdout);
	time_launch();
	time_launch_in_namespaces();
	time_launch_with_host_rules();
	measure_memory();
	time_calls_and_jobs();
	return 0;
}
