/* avp-sandbox: what a call costs, how far a turn gets past its disk limit, and what load leaves. */
#include <fcntl.h>
#include <grp.h>
#include <stdio.h>
#include <sys/socket.h>
#include <sys/statvfs.h>
#include <sys/wait.h>
#include <unistd.h>

#include "tests/bench/launchers.h"
#include "tests/support/sandbox_load.h"

enum {
	MIB = 1 << 20,
	CALL_ROUNDS = 1000,
	CLIENTS = 64,
	CALLS = 100000,
	TURN_DISK = 64 * MIB,
	OVERSHOOT_ROUNDS = 20
};

struct exchange {
	int socket;
	const char *text;
};

/* Reads in blocks, as a real client does. Either protocol's reply ends with one line of JSON. */
static void run_exchange(void *context)
{
	const struct exchange *call = context;
	static char reply[1 << 20];
	size_t size = 0;
	send_text(call->socket, call->text);
	do {
		ssize_t part = read(call->socket, reply + size, sizeof(reply) - 1 - size);
		assert_true(part > 0);
		size += (size_t)part;
	} while (size < 2 || memcmp(reply + size - 2, "}\n", 2) != 0);
	reply[size] = '\0';
	assert_contains(reply, "\"exit_code\":0");
}

static struct benchmark_case create_http_exchange(const char *name, struct test_turn turn,
						  const char *tool, json_t *input)
{
	return (struct benchmark_case){ name, run_exchange,
					.context = NEW(get_test_arena(), struct exchange,
						       sandbox_connect(),
						       format_call_request(turn, tool, input)) };
}

/* The server ends with this process, which closes its input. */
static struct benchmark_case create_mcp_exchange(const char *workspace)
{
	int ends[2];
	assert_int_equal(socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends), 0);
	if (fork() == 0) {
		dup2(ends[1], STDIN_FILENO);
		dup2(ends[1], STDOUT_FILENO);
		dup2(open(FORMAT("%s/log", workspace), O_WRONLY | O_CREAT | O_CLOEXEC, 0600),
		     STDERR_FILENO);
		execl(get_program_path("avp-sandbox"), "avp-sandbox", get_sandbox_bundle(), "--mcp",
		      workspace, nullptr);
		_exit(127);
	}
	close(ends[1]);
	return (struct benchmark_case){
		"over MCP", run_exchange,
		.context = NEW(get_test_arena(), struct exchange, ends[0],
			       "{\"jsonrpc\":\"2.0\",\"id\":1,\"method\":\"tools/call\","
			       "\"params\":{\"name\":\"true\"}}\n")
	};
}

static void time_calls(const struct confined *sealed)
{
	struct test_turn turn = begin_turn("owner");
	struct benchmark_case cases[4] = {
		{ "/bin/true", run_to_completion,
		  .context = build_bare_command(ARGUMENTS("/bin/true")) },
		create_http_exchange("over HTTP", turn, "true", nullptr),
		create_mcp_exchange(sealed->workspace),
	};
	printf("Sandbox: time that a call adds to /bin/true\n");
	size_t count = 3,
	       minijail = add_peer_case(cases, &count, "minijail0", build_minijail_command, sealed);
	bench_run_interleaved(cases, count, CALL_ROUNDS);
	double alone = cases[0].median_seconds;
	printf("  %-12s %7.3f ms alone\n", cases[0].name, alone * 1e3);
	for (size_t i = 1; i < count; i++)
		printf("  %-12s %+7.3f ms\n", cases[i].name,
		       (cases[i].median_seconds - alone) * 1e3);
	if (minijail)
		bench_report_maximum("call over HTTP / minijail0",
				     (cases[1].median_seconds - alone) /
					     (cases[minijail].median_seconds - alone),
				     1.0 / 2);
	bench_report_maximum("call over MCP / over HTTP",
			     cases[2].median_seconds / cases[1].median_seconds, 1);
	end_turn(turn);
}

static void compare_tool(struct benchmark_case call, const char *peer, const char *const *command,
			 size_t rounds)
{
	struct benchmark_case pair[] = {
		call, { peer, run_to_completion, .context = build_bare_command(command) }
	};
	bench_run_interleaved(pair, ARRAY_LEN(pair), rounds);
	printf("  %-26s %8.2f ms, unconfined %s %8.2f ms\n", call.name,
	       pair[0].median_seconds * 1e3, peer, pair[1].median_seconds * 1e3);
}

/* GNU grep stops at its first match when it writes to /dev/null, so these patterns have none. */
static void time_file_tools(void)
{
	static const char *const patterns[] = { "no_such_symbol", "^#define \\w+_NONE\\d{4}" };
	struct test_turn turn = begin_turn("owner");
	printf("Built-in tools over HTTP\n");
	compare_tool(create_http_exchange("read /etc/passwd", turn, "read",
					  JSON("{ss}", "path", "/etc/passwd")),
		     "cat", ARGUMENTS("/bin/cat", "/etc/passwd"), 300);
	compare_tool(create_http_exchange("glob /usr/include", turn, "glob",
					  JSON("{ss}", "pattern", "/usr/include/**/std*.h")),
		     "find", ARGUMENTS("/usr/bin/find", "/usr/include", "-name", "std*.h"), 21);
	for (size_t i = 0; i < ARRAY_LEN(patterns); i++)
		compare_tool(
			create_http_exchange(
				i ? "grep /usr/include, pattern" : "grep /usr/include, text", turn,
				"grep",
				JSON("{ss ss}", "pattern", patterns[i], "path", "/usr/include")),
			"grep",
			ARGUMENTS("/bin/sh", "-c", "! grep -rnP \"$0\" /usr/include", patterns[i]),
			11);

	printf("A call in a crowded workspace\n");
	get_bash_output(turn, "for i in {1..10000}; do : >$i; done");
	compare_tool(create_http_exchange("true beside 10,000 files", turn, "true", nullptr), "du",
		     ARGUMENTS("/usr/bin/du", "-s", turn.workspace), 21);
	end_turn(turn);
}

/* The most that scratch holds beyond the turn's limit while the script runs, a KiB for
 * each inode included. */
static double measure_peak_overshoot(struct test_turn turn, const char *script)
{
	uint64_t peak = 0;
	int socket = send_bash(turn, script);
	for (struct statvfs status; !is_readable_within(socket, 0); usleep(100)) {
		assert_int_equal(statvfs(get_sandbox_scratch(), &status), 0);
		uint64_t used = (status.f_blocks - status.f_bfree) * status.f_frsize +
				(status.f_files - status.f_ffree) * 1024;
		peak = used > peak ? used : peak;
	}
	assert_member(receive_call_result(socket), "outcome", "disk_limit");
	return ((double)peak - TURN_DISK) / MIB;
}

static void measure_overshoot(void)
{
#define ENDLESS "for ((i = 0; ; i++)); do "
	static const char *const ways[][2] = {
		{ "one writer", ENDLESS "dd if=/dev/zero of=$i bs=1M count=48; done" },
		{ "eight writers", "for i in {1..8}; do dd if=/dev/zero of=$i bs=1M & done; wait" },
		{ "fallocate", ENDLESS "fallocate -l 48M $i; done" },
		{ "unlinked files",
		  ENDLESS "exec {f}>f; rm f; dd if=/dev/zero bs=1M count=48 >&$f; done" },
		{ "beside 30,000 files", "perl -e 'open F, q(>), qq(e$_) for 1..30000';" ENDLESS
					 "dd if=/dev/zero of=$i bs=1M count=48; done" },
	};
	struct test_turn turn = begin_turn("owner");
	printf("Largest overshoot of a 64 MiB turn_disk in %d runs\n", OVERSHOOT_ROUNDS);
	for (size_t i = 0; i < ARRAY_LEN(ways); i++) {
		double largest = 0;
		for (int round = 0; round < OVERSHOOT_ROUNDS; round++) {
			double overshoot = measure_peak_overshoot(turn, ways[i][1]);
			largest = overshoot > largest ? overshoot : largest;
		}
		printf("  %-20s %6.1f MiB\n", ways[i][0], largest);
	}
	end_turn(turn);
}

static void measure_load(void)
{
	use_sandbox(LOAD_STATEMENTS);
	struct resource_usage fresh = measure_sandbox_usage();
	printf("%d mixed calls from %d clients\n", CALLS, CLIENTS);
	run_sandbox_load(CLIENTS, CALLS / CLIENTS / 10);
	struct resource_usage warm = measure_sandbox_usage();
	double start = bench_get_time();
	run_sandbox_load(CLIENTS, CALLS / CLIENTS + 1);
	printf("  %.0f calls a second\n", CALLS / (bench_get_time() - start));
	struct resource_usage after = measure_sandbox_usage();
	bench_report_maximum("processes and threads left",
			     (double)(after.processes + after.threads - 1), 0);
	bench_report_maximum("descriptors left",
			     (double)after.descriptors - (double)fresh.descriptors, 0);
	bench_report_maximum("files left", (double)after.files, 0);
	bench_report_maximum("idle memory at the start, KiB", (double)fresh.resident_kib, 8 << 10);
	bench_report_maximum("after a tenth as many calls, KiB", (double)warm.resident_kib,
			     8 << 10);
	bench_report_maximum("after all, KiB", (double)after.resident_kib, 8 << 10);
}

int main(void)
{
	setlinebuf(stdout);
	if (!enter_private_network())
		return printf("SKIP: avp-sandbox needs a network namespace of its own\n") < 0;
	start_sandbox((struct sandbox_config){ "tool true runs \"/bin/true\" as sealed_call",
					       .on_host = true });
	struct confined sealed = compile_confinement(
		"avpol 1\nuse \"std/call\"\nprofile test extends sealed_call {}\n", "test");
	sealed.workspace = create_scratch_directory();

	/* The peers run as the server's user, in a child, so that root is left to clean up. */
	int status;
	uid_t user = get_test_user();
	pid_t child = fork();
	if (child == 0) {
		if (geteuid() == 0)
			assert_int_equal(setgroups(0, nullptr) || setgid(user) || setuid(user), 0);
		time_calls(&sealed);
		time_file_tools();
		_exit(0);
	}
	if (waitpid(child, &status, 0) != child || status != 0)
		return 1;
	measure_overshoot();
	measure_load();
	sandbox_stops_cleanly(nullptr);
	return 0;
}
