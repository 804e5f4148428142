/* avp-egress beside Squid and tinyproxy, each with its log on, in a network with no uplink. */
#include <fcntl.h>
#include <math.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

#include "tests/bench/bench.h"
#include "tests/bench/tunnels.h"
#include "tests/support/egress.h"
#include "tests/support/mixed_requests.h"

#define SITE "93.184.216.34"
#define PROXY_ONLY "egress door { allow public on 443 }; allow a -> door"

enum {
	STARTS = 300,
	TUNNELS = 2000,
	DOWNLOAD_SIZE = 250 * 1000 * 1000,
	ROUNDS = 9,
	MIXED_REQUESTS = 100000,
};

/* In its configuration, the first string is a directory and the second its port. */
static const struct peer {
	const char *name, *program, *options[2], *configuration;
} peers[] = {
	{ "Squid",
	  "/usr/sbin/squid",
	  { "-Nnavpolbench", "-f" },
	  "access_log stdio:%1$s/log\ncache_log %1$s/notes\npid_filename none\n"
	  "http_port 127.0.0.1:%2$u\nvisible_hostname bench\ndns_nameservers " NAME_SERVER "\n"
	  "cache deny all\ncache_mem 0\npinger_enable off\nshutdown_lifetime 0 seconds\n"
	  "acl secure port 443\nhttp_access allow secure\n" },
	{ "tinyproxy",
	  "/usr/bin/tinyproxy",
	  { "-d", "-c" },
	  "LogFile \"%1$s/log\"\nLogLevel Connect\nListen 127.0.0.1\nPort %2$u\nConnectPort 443\n"
	  "MaxClients 1024\nTimeout 60\n" },
};

struct proxy {
	struct tunnel_route route;
	pid_t pid;
	double tunnel_cpu, tunnels, download_cpu, downloaded;
};

static void run_tunnels(void *context)
{
	struct proxy *proxy = context;
	double before = bench_get_cpu_seconds(proxy->pid);
	make_tunnels(&proxy->route, TUNNELS);
	proxy->tunnel_cpu += bench_get_cpu_seconds(proxy->pid) - before;
	proxy->tunnels += TUNNELS;
}

static void run_download(void *context)
{
	struct proxy *proxy = context;
	double before = bench_get_cpu_seconds(proxy->pid);
	download(&proxy->route, DOWNLOAD_SIZE);
	proxy->download_cpu += bench_get_cpu_seconds(proxy->pid) - before;
	proxy->downloaded += DOWNLOAD_SIZE / 1e9;
}

static pid_t start_peer(const struct peer *peer, uint16_t port)
{
	const char *directory = create_scratch_directory(),
		   *output = write_file(directory, "output", "");
	const char *configuration =
		write_file(directory, "conf", FORMAT(peer->configuration, directory, port));
	pid_t pid =
		start_server(ARGUMENTS("/usr/bin/setpriv", FORMAT("--reuid=%u", get_test_user()),
				       "--pdeathsig=KILL", peer->program, peer->options[0],
				       peer->options[1], configuration),
			     STDIN_FILENO, output, output);
	while (!*RUN("ss", "-Htl", FORMAT("sport = %u", port)).out) {
		if (waitpid(pid, nullptr, WNOHANG) != 0)
			fail_msg("%s stopped: %s", peer->name, read_file(output, nullptr));
		usleep(20000);
	}
	return pid;
}

static void compare_cases(struct benchmark_case *cases, size_t count)
{
	double rates[1 + ARRAY_LEN(peers)] = { 0 }, best_rate = 0, best_cost = INFINITY,
			 own_cost = 0;
	bench_run_interleaved(cases, count, ROUNDS);
	for (size_t i = 0; i < count; i++) {
		rates[i] = TUNNELS / cases[i].median_seconds;
		cases[i].run = run_download;
	}
	bench_run_interleaved(cases, count, ROUNDS);
	printf("  %-12s %16s %15s %12s %8s\n", "", "tunnels a second", "CPU us a tunnel",
	       "CPU s per GB", "GB/s");
	for (size_t i = 0; i < count; i++) {
		const struct proxy *proxy = cases[i].context;
		double cost = proxy->download_cpu / proxy->downloaded;
		printf("  %-12s %16.0f %15.0f %12.3f %8.2f\n", cases[i].name, rates[i],
		       proxy->tunnel_cpu / proxy->tunnels * 1e6, cost,
		       DOWNLOAD_SIZE / 1e9 / cases[i].median_seconds);
		own_cost = i ? own_cost : cost;
		best_rate = i ? fmax(best_rate, rates[i]) : 0;
		best_cost = i ? fmin(best_cost, cost) : INFINITY;
	}
	if (count == 1)
		return;
	bench_report_minimum("tunnels a second, to the better peer's", rates[0] / best_rate, 1.5);
	bench_report_maximum("CPU per GB, to the better peer's", own_cost / best_cost, 0.75);
}

static void compare_with_peers(void)
{
	struct proxy proxies[1 + ARRAY_LEN(peers)];
	struct benchmark_case cases[ARRAY_LEN(proxies)];
	start_egress((struct egress_config){ .statements = PROXY_ONLY });
	proxies[0] = (struct proxy){ { get_client_address("a"), SITE ":443", PROXY_PORT,
				       tcp_listen(SITE, 443) },
				     .pid = get_egress_pid() };
	cases[0] = (struct benchmark_case){ "avp-egress", run_tunnels, .context = proxies };
	size_t count = 1;
	for (const struct peer *peer = peers; peer < peers + ARRAY_LEN(peers); peer++) {
		if (access(peer->program, X_OK) != 0) {
			printf("  SKIP: %s is not installed\n", peer->name);
			continue;
		}
		proxies[count] = proxies[0];
		proxies[count].route.proxy_port += count;
		proxies[count].pid = start_peer(peer, proxies[count].route.proxy_port);
		cases[count] = (struct benchmark_case){ peer->name, run_tunnels,
							.context = proxies + count };
		count++;
	}
	compare_cases(cases, count);
	while (--count) {
		kill(proxies[count].pid, SIGTERM);
		waitpid(proxies[count].pid, nullptr, 0);
	}
}

/* As a launcher would use it: the socket listens first, and a client is waiting. */
static void run_first_request(void *command)
{
	int client = send_as_container("a", PROXY_PORT, "POST / HTTP/1.0\r\n\r\n");
	pid_t pid;
	posix_spawn_file_actions_t actions;
	posix_spawn_file_actions_init(&actions);
	posix_spawn_file_actions_addopen(&actions, STDOUT_FILENO, "/dev/null", O_WRONLY, 0);
	assert_int_equal(posix_spawn(&pid, *(char **)command, &actions, nullptr, command, environ),
			 0);
	posix_spawn_file_actions_destroy(&actions);
	assert_contains(receive_all(client), " 405 ");
	kill(pid, SIGTERM);
	waitpid(pid, nullptr, 0);
}

static void time_start(void)
{
	int listener = tcp_listen("127.0.0.1", PROXY_PORT);
	fcntl(listener, F_SETFD, 0);
	struct egress_config plan = { PROXY_ONLY,
				      .options =
					      ARGUMENTS("--socket", FORMAT("proxy=%d", listener)) };
	struct benchmark_case start = { "start", run_first_request,
					.context = (void *)build_egress_command(plan) };
	bench_run_interleaved(&start, 1, STARTS);
	printf("  a proxy starts, answers one request and stops in %.2f ms\n",
	       start.median_seconds * 1e3);
	close(listener);
}

static void check_for_leaks(void)
{
	size_t descriptors = count_egress_descriptors();
	bench_report_maximum("MiB when idle, with the host's authorities loaded",
			     (double)get_resident_kib(get_egress_pid()) / 1024, 8);
	send_mixed_requests(MIXED_REQUESTS / 10);
	size_t warm = get_resident_kib(get_egress_pid());
	send_mixed_requests(MIXED_REQUESTS);
	sleep(1);
	bench_report_maximum("descriptors left by 100,000 mixed requests",
			     (double)count_egress_descriptors() - (double)descriptors, 0);
	/* The smallest block, lost once in every ten requests, would be more. */
	bench_report_maximum("KiB of growth over them, after 10,000 to warm up",
			     (double)get_resident_kib(get_egress_pid()) - (double)warm, 256);
	bench_report_maximum("MiB when idle again",
			     (double)get_resident_kib(get_egress_pid()) / 1024, 8);
}

int main(void)
{
	puts("avp-egress");
	if (!enter_private_network()) {
		puts("  SKIP: a network namespace cannot be made");
		return 0;
	}
	/* In this network alone: closed connections would use up its ports. */
	assert_status(RUN("sh", "-c", "echo 0 >/proc/sys/net/ipv4/tcp_max_tw_buckets"), 0);
	time_start();
	start_mixed_egress();
	check_for_leaks();
	compare_with_peers();
	egress_stops_cleanly(nullptr);
	return 0;
}
