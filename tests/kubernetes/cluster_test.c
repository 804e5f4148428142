/* The cluster that the other tests use. api_server_test.c has what it admits. */
#include <signal.h>
#include <unistd.h>

#include "tests/deploy/mock_internet.h"
#include "tests/kubernetes/cluster.h"

#define IN_CLIENT(script) RUN("kubectl", "exec", "deployment/client", "--", "sh", "-ec", script)
#define POLICY(name, spec) \
	"---\n{apiVersion: networking.k8s.io/v1, kind: NetworkPolicy, metadata: {name: " name \
	"}, spec: {" spec "}}\n"

static int start_workloads(void **)
{
	create_mock_internet();
	make_image("test/busybox:1", "busybox", nullptr);
	enter_restricted_namespace("test");
	const char *given = create_scratch_directory();
	write_file(given, "note", "from outside");
	assert_status(RUN("test-node", "volume", "test", "given", given), 0);
	const char *manifests =
		read_file(get_source_path("tests/kubernetes/cluster_test.yml"), nullptr);
	assert_status(apply_manifests(manifests), 0);
	wait_for_workloads();
	return 0;
}

static void a_pod_has_its_volumes_and_limits(void **)
{
	assert_string_equal(get_output(IN_CLIENT("cat /secret/key /given/note")),
			    "hushfrom outside");
	assert_contains(get_output(IN_CLIENT("cat /proc/self/status")), "Seccomp:\t2\n");
	const char *limit = "cd /sys/fs/cgroup; cat memory.max || cat memory/memory.limit_in_bytes";
	assert_string_equal(get_output(IN_CLIENT(limit)), "67108864");
	assert_status(IN_CLIENT("fallocate -l 512K /scratch/file"), 0);
	assert_contains(IN_CLIENT("fallocate -l 2M /scratch/file").err, "No space left on device");
	KUBECTL("exec", "web-0", "--", "touch", "/own/file");
	assert_string_equal(KUBECTL("exec", "web-1", "--", "ls", "/own"), "");
}

/* Returns how the client's connection ends: "open", "dropped", or what nc says. */
static const char *connect_from_pod(const char *host_and_port)
{
	struct run_result result = IN_CLIENT(FORMAT("nc -w 2 %s -e true", host_and_port));
	if (result.status == 0)
		return "open";
	return strstr(result.err, "timed out") ? "dropped" : result.err;
}
#define AWAIT_DIAL(host_and_port, end) WAIT_UNTIL(strcmp(connect_from_pod(host_and_port), end) == 0)

static void a_pod_reaches_services_and_mock_hosts(void **)
{
	AWAIT_DIAL("web 80", "open");
	assert_string_equal(get_output(IN_CLIENT("wget -qO- http://web")), "hello");
	AWAIT_DIAL("web-1.each 8080", "open");
	unsigned long before = count_external_packets();
	assert_string_equal(connect_from_pod(PUBLIC_SITE " 443"), "open");
	assert_true(count_external_packets() > before);
}

static void kubectl_reads_logs_and_forwards_ports(void **)
{
	assert_string_equal(KUBECTL("logs", "web-0"), "started");
	pid_t forward =
		start_mock_server(ARGUMENTS("kubectl", "port-forward", "service/web", "8000:80"));
	WAIT_UNTIL(strcmp(RUN("curl", "--silent", "http://127.0.0.1:8000").out, "hello") == 0);
	assert_int_equal(kill(forward, SIGTERM), 0);
}

static void runs_an_archive_of_an_image(void **)
{
	const char *script = "install -D -t root /bin/busybox;"
			     "test-node import saved:1 root /busybox echo loaded;"
			     "images='ctr --namespace k8s.io images';"
			     "name=$($images list --quiet | grep saved:1);"
			     "$images export saved.tar $name; $images remove $name;"
			     "test-node load saved.tar";
	assert_status(RUN_WITH((struct run_options){ .directory = create_scratch_directory() },
			       "sh", "-ec", script),
		      0);
	KUBECTL("run", "saved", "--namespace=default", "--image=saved:1", "--restart=Never");
	WAIT_UNTIL(strcmp(RUN("kubectl", "logs", "saved", "--namespace=default").out, "loaded\n") ==
		   0);
}

static void policies_hold_only_while_they_are_enforced(void **)
{
	const char *policies =
		POLICY("client",
		       "podSelector: {matchLabels: {app: client}}, egress: ["
		       "{to: [{namespaceSelector: {}}]},"
		       "{to: [{ipBlock: {cidr: 93.184.216.0/24, except: [93.184.216.40/32]}}]}]")
			POLICY("web", "podSelector: {matchLabels: {app: web}}, ingress: [{"
				      "from: [{podSelector: {matchLabels: {app: client}}}], ports: "
				      "[{port: http}]}]");
	const char *const refused[] = { "web-0.each 8081", "api.example.com 443" };
	assert_status(apply_manifests(policies), 0);

	enforce_network_policies();
	assert_string_equal(connect_from_pod("web 80"), "open");
	assert_string_equal(connect_from_pod(PUBLIC_SITE " 443"), "open");
	for (size_t i = 0; i < ARRAY_LEN(refused); i++)
		assert_string_equal(connect_from_pod(refused[i]), "dropped");
	const char *web = KUBECTL("get", "pod", "web-0", "--output=jsonpath={.status.podIP}");
	assert_string_equal(get_output(RUN("curl", "--silent", FORMAT("%s:8081", web))), "hello");

	ignore_network_policies();
	for (size_t i = 0; i < ARRAY_LEN(refused); i++)
		assert_string_equal(connect_from_pod(refused[i]), "open");
	KUBECTL("delete", "networkpolicies", "--all");
}

static void enforcement_follows_changes(void **)
{
	enforce_network_policies();
	KUBECTL("delete", "pods", "--selector=app=client");
	wait_for_workloads();
	AWAIT_DIAL("web 80", "open");
	assert_status(apply_manifests(POLICY("closed", "podSelector: {}")), 0);
	AWAIT_DIAL("web 80", "dropped");
	ignore_network_policies();
}

static void cannot_change_the_machines_settings(void **)
{
	assert_string_equal(RUN("find", "/proc/sys", "/sys/module", "-path", "/proc/sys/net",
				"-prune", "-o", "-type", "f", "-writable", "-print")
				    .out,
			    "");
	assert_int_equal(access("/proc/sys/net/ipv4/ip_forward", W_OK), 0);
}

static void a_second_cluster_is_apart_and_leaves_nothing(void **)
{
	const char *script = "kubectl get namespace test --ignore-not-found;"
			     "find /sys/fs/cgroup -name 'pod*' | grep -q .;"
			     "printf %s \"$PRIVATE_CLUSTER\"; exit 3";
	struct run_result result =
		RUN(get_source_path("scripts/with-kubernetes"), "sh", "-ec", script);
	assert_status(result, 3);
	assert_ptr_equal(strstr(result.out, "/tmp/avpol-cluster."), result.out);
	assert_int_equal(access(result.out, F_OK), -1);
	assert_string_equal(RUN("find", "/sys/fs/cgroup", "-name", basename(result.out)).out, "");
}

int main(int argc, char **argv)
{
	(void)argc;
	enter_private_cluster(argv);
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_pod_has_its_volumes_and_limits),
		cmocka_unit_test(a_pod_reaches_services_and_mock_hosts),
		cmocka_unit_test(kubectl_reads_logs_and_forwards_ports),
		cmocka_unit_test(runs_an_archive_of_an_image),
		cmocka_unit_test(policies_hold_only_while_they_are_enforced),
		cmocka_unit_test(enforcement_follows_changes),
		cmocka_unit_test(cannot_change_the_machines_settings),
		cmocka_unit_test(a_second_cluster_is_apart_and_leaves_nothing),
	};
	return cmocka_run_group_tests(tests, start_workloads, nullptr);
}
