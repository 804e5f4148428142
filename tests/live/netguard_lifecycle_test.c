/* Attaching, replacing and detaching avp-netguard's rules, and each way in which that can fail. */
#include <arpa/inet.h>
#include <bpf/bpf.h>
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "runtime/helpers/netguard/names.h"
#include "tests/live/netguard_fixture.h"
#include "tests/support/bundles.h"

static const enum bpf_attach_type hooks[] = { BPF_CGROUP_INET4_CONNECT, BPF_CGROUP_INET6_CONNECT,
					      BPF_CGROUP_UDP4_SENDMSG, BPF_CGROUP_UDP6_SENDMSG,
					      BPF_CGROUP_INET_SOCK_CREATE };

/* Container `a` may use UDP port 7000, and one more. */
static const char *compile_allowing_port(unsigned port, const char *more)
{
	enter_netguard_fixture();
	for (unsigned each = 7000; each <= 7003; each++)
		add_mock_endpoint(FORMAT("127.0.0.1:%u", each));
	return compile_guarded(FORMAT("netguard\ncontainer a { " ANY_PROGRAM
				      "allow bind, connect udp 7000, %u }\n%s",
				      port, more));
}

static const char *send_from(const char *container, unsigned port)
{
	return run_probe_in_cgroup(container, FORMAT("send udp 127.0.0.1:%u", port));
}

static const char *get_marker_path(void)
{
	return FORMAT(NETGUARD_MARKERS "/%s", get_guarded_name());
}

static void expect_nothing_left(void)
{
	assert_int_equal(access(get_cgroup_path(nullptr), F_OK), -1);
	assert_int_equal(access(get_marker_path(), F_OK), -1);
}

static void expect_status(const char *bundle, int status, const char *text)
{
	struct run_result result = run_netguard("status", bundle);
	assert_status(result, status);
	assert_string_equal(result.out, FORMAT("%s: %s", get_guarded_name(), text));
}

static int open_deployment_cgroup(void)
{
	int cgroup = open(get_cgroup_path(nullptr), O_RDONLY | O_CLOEXEC);
	assert_true(cgroup >= 0);
	return cgroup;
}

static __u32 get_attached_program(enum bpf_attach_type hook)
{
	int cgroup = open_deployment_cgroup();
	__u32 ids[2], count = ARRAY_LEN(ids);
	assert_int_equal(bpf_prog_query(cgroup, hook, 0, nullptr, ids, &count), 0);
	assert_int_equal(count, 1);
	close(cgroup);
	return ids[0];
}

/* Shared with a process in a container that connects to two ports in a loop. */
struct poller {
	pid_t pid;
	volatile unsigned long rounds, leaks, outages;
};

static int get_connect_errno(int fd, uint16_t port)
{
	struct sockaddr_in peer = { AF_INET, htons(port), .sin_addr = { htonl(INADDR_LOOPBACK) } };
	return connect(fd, (struct sockaddr *)&peer, sizeof(peer)) == 0 ? 0 : errno;
}

static struct poller *start_poller(const char *container)
{
	struct poller *poller = mmap(nullptr, sizeof(*poller), PROT_READ | PROT_WRITE,
				     MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	pid_t child = fork();
	assert_true(child >= 0);
	if (child == 0) {
		prctl(PR_SET_PDEATHSIG, SIGKILL);
		join_container(container);
		for (int fd = socket(AF_INET, SOCK_DGRAM, 0);; poller->rounds++) {
			poller->outages += get_connect_errno(fd, 7000) != 0;
			poller->leaks += get_connect_errno(fd, 7003) != EPERM;
		}
	}
	poller->pid = child;
	while (!poller->rounds)
		assert_int_equal(waitpid(child, nullptr, WNOHANG), 0);
	return poller;
}

static void stop_poller(const struct poller *poller)
{
	assert_int_equal(kill(poller->pid, SIGKILL), 0);
	assert_int_equal(waitpid(poller->pid, nullptr, 0), poller->pid);
}

static void attaches_and_detaches(void **)
{
	const char *bundle = compile_allowing_port(7001, "");
	expect_status(bundle, 1, "not attached\n");
	struct run_result result = run_netguard("attach", bundle);
	assert_status(result, 0);
	assert_string_equal(result.err, "");
	assert_int_equal(access(get_marker_path(), F_OK), 0);
	expect_status(bundle, 0, "attached\n  a: empty\n");
	assert_string_equal(send_from("a", 7001), "ok");
	assert_string_equal(send_from("a", 7002), "EPERM sendto");

	assert_status(run_netguard("detach", get_guarded_name()), 0);
	expect_nothing_left();
	expect_status(bundle, 1, "not attached\n");
	assert_status(run_netguard("detach", get_guarded_name()), 0);
}

static void a_change_replaces_rules_and_programs(void **)
{
	const char *before = compile_allowing_port(7001, ""),
		   *after = compile_allowing_port(7002, "");
	assert_status(run_netguard("attach", before), 0);
	expect_status(after, 1, "other rules are attached\n");
	__u32 old[ARRAY_LEN(hooks)];
	for (size_t i = 0; i < ARRAY_LEN(hooks); i++)
		old[i] = get_attached_program(hooks[i]);

	assert_status(run_netguard("attach", after), 0);
	assert_status(run_netguard("status", after), 0);
	assert_string_equal(send_from("a", 7001), "EPERM sendto");
	assert_string_equal(send_from("a", 7002), "ok");
	for (size_t i = 0; i < ARRAY_LEN(hooks); i++) {
		assert_int_not_equal(get_attached_program(hooks[i]), old[i]);
		assert_int_equal(bpf_prog_get_fd_by_id(old[i]), -ENOENT);
	}
}

static void a_change_is_atomic(void **)
{
	const char *bundles[] = { compile_allowing_port(7001, ""),
				  compile_allowing_port(7002, "") };
	assert_status(run_netguard("attach", bundles[0]), 0);
	struct poller *poller = start_poller("a");
	unsigned long rounds = poller->rounds;
	for (int i = 1; i <= 20; i++)
		assert_status(run_netguard("attach", bundles[i % 2]), 0);
	unsigned long leaks = poller->leaks;
	assert_true(poller->rounds > rounds + 1000);

	/* The control: the poller detects a port that opens. */
	assert_status(run_netguard("attach", compile_allowing_port(7003, "")), 0);
	for (rounds = poller->rounds; poller->rounds < rounds + 2;)
		usleep(1000);
	stop_poller(poller);
	assert_int_equal(leaks, 0);
	assert_int_equal(poller->outages, 0);
	assert_int_not_equal(poller->leaks, 0);
}

static void a_removed_container_loses_everything(void **)
{
	const char *with = compile_allowing_port(7001, "container b { " ANY_PROGRAM
						       "allow bind, connect udp 7000 }"),
		   *without = compile_allowing_port(7001, "");
	assert_status(run_netguard("attach", with), 0);
	assert_string_equal(send_from("b", 7000), "ok");
	struct poller *poller = start_poller("b");
	expect_status(with, 0, "attached\n  a: empty\n  b: running\n");
	assert_status(run_netguard("attach", without), 0);
	assert_string_equal(send_from("b", 7000), "EPERM sendto");

	stop_poller(poller);
	assert_status(run_netguard("attach", without), 0);
	assert_int_equal(access(get_cgroup_path("b"), F_OK), -1);
}

static void stays_attached_while_a_process_runs(void **)
{
	assert_status(run_netguard("attach", compile_allowing_port(7001, "")), 0);
	struct poller *poller = start_poller("a");
	struct run_result result = run_netguard("detach", get_guarded_name());
	stop_poller(poller);
	assert_status(result, 2);
	assert_contains(result.err, "still run, so its rules stay");
	assert_int_equal(access(get_marker_path(), F_OK), 0);
	assert_string_equal(send_from("a", 7002), "EPERM sendto");
}

static void status_detects_damage_and_attach_repairs_it(void **)
{
	const char *bundle = compile_allowing_port(7001, "");
	for (size_t i = 0; i < ARRAY_LEN(hooks); i++) {
		assert_status(run_netguard("attach", bundle), 0);
		int cgroup = open_deployment_cgroup();
		assert_int_equal(bpf_prog_detach(cgroup, hooks[i]), 0);
		close(cgroup);
		expect_status(bundle, 1, "not attached\n");
	}
	assert_status(run_netguard("attach", bundle), 0);
	assert_int_equal(rmdir(get_cgroup_path("a")), 0);
	assert_int_equal(mkdir(get_cgroup_path("a"), 0755), 0);
	expect_status(bundle, 1, "other rules are attached\n");
	assert_string_equal(send_from("a", 7001), "EPERM sendto");
	assert_status(run_netguard("attach", bundle), 0);
	assert_string_equal(send_from("a", 7001), "ok");
}

static void subnets_among_public_addresses_are_not_public(void **)
{
	enter_netguard_fixture();
	const char *bundle = compile_guarded("netguard; subnets \"11.0.0.0/16\"\n"
					     "container a { " ANY_PROGRAM "}\n"
					     "container b { " ANY_PROGRAM "listen 80 }\n"
					     "allow a -> b; allow a -> internet on 443");
	assert_status(run_netguard("attach", bundle), 0);
	const char *peer_endpoint = FORMAT("%s:443", get_peer_address("a", "b"));
	add_mock_endpoint(peer_endpoint);
	add_mock_endpoint("11.1.0.1:443");
	assert_string_equal(run_probe_in_cgroup("a", "connect tcp 11.1.0.1:443"), "ok");
	assert_string_equal(run_probe_in_cgroup(nullptr, FORMAT("connect tcp %s", peer_endpoint)),
			    "ok");
	assert_string_equal(run_probe_in_cgroup("a", FORMAT("connect tcp %s", peer_endpoint)),
			    "EPERM connect");
}

static void expect_refusal(struct run_result result, const char *cause)
{
	assert_status(result, 2);
	assert_contains(result.err, cause);
	expect_nothing_left();
}

static void refuses_without_privilege(void **)
{
	const char *bundle = compile_allowing_port(7001, ""),
		   *program = get_program_path("avp-netguard");
	expect_refusal(
		RUN_WITH((struct run_options){ .unprivileged = true }, program, "attach", bundle),
		"needs root");
	expect_refusal(RUN("setpriv", "--bounding-set=-all", program, "attach", bundle),
		       "needs root");
	/* Capabilities in a user namespace pass the first check, and the kernel refuses. */
	expect_refusal(RUN("unshare", "--map-root-user", program, "attach", bundle),
		       "Operation not permitted");
}

static void refuses_without_cgroup2(void **)
{
	const char *bundle = compile_allowing_port(7001, "");
	expect_refusal(RUN("unshare", "--mount", "sh", "-ec",
			   "umount --all --lazy --types cgroup2; exec \"$0\" attach \"$1\"",
			   get_program_path("avp-netguard"), bundle),
		       "no cgroup2 file system is mounted");
}

static const char *build_bundle_with_names(const char *deployment, const char *container)
{
	struct buffer bundle = bundle_begin(get_test_arena());
	size_t top = record_open(&bundle, RECORD(.kind = AVP_RECORD_NETGUARD));
	record_add_string(&bundle, RECORD(.kind = AVP_RECORD_NAME), deployment);
	size_t guarded = record_open(&bundle, RECORD(.kind = AVP_RECORD_GUARDED));
	record_add_string(&bundle, RECORD(.kind = AVP_RECORD_NAME), container);
	record_close(&bundle, guarded);
	record_close(&bundle, top);
	return save_bundle(&bundle);
}

static void refuses_bad_input(void **)
{
	const char *bundle = compile_allowing_port(7001, "");
	const char *directory = FORMAT("%.*s", (int)(strrchr(bundle, '/') - bundle), bundle);
	expect_refusal(run_netguard("attach", FORMAT("%s/policy.avpb", directory)),
		       "no address rules");
	expect_refusal(run_netguard("attach", FORMAT("%s/test.avpol", directory)), "not a bundle");
	expect_refusal(run_netguard("attach", FORMAT("%s/absent", directory)), "No such file");
	expect_refusal(run_netguard("attach", build_bundle_with_names("a/b", "a")),
		       "not a deployment's name");
	expect_refusal(run_netguard("attach", build_bundle_with_names(get_guarded_name(), "a/b")),
		       "not a container's name");
	expect_refusal(run_netguard("detach", bundle), "not a deployment's name");
	expect_refusal(run_netguard("atach", bundle), "usage:");
}

#define TEST(function) cmocka_unit_test_teardown(function, detach_guarded)

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(attaches_and_detaches),
		TEST(a_change_replaces_rules_and_programs),
		TEST(a_change_is_atomic),
		TEST(a_removed_container_loses_everything),
		TEST(stays_attached_while_a_process_runs),
		TEST(status_detects_damage_and_attach_repairs_it),
		TEST(subnets_among_public_addresses_are_not_public),
		TEST(refuses_without_privilege),
		TEST(refuses_without_cgroup2),
		TEST(refuses_bad_input),
	};
	return cmocka_run_group_tests(tests, nullptr, nullptr);
}
