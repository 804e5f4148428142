/* examples/agent-platform on a real node. The model is a mock. */
#include "tests/deploy/mock_internet.h"
#include "tests/kubernetes/applied_deployment.h"

static struct deployment_fixture deployed;

static int set_up_fixture(void **)
{
	deployed = copy_example();
	struct mock_internet outside = create_mock_internet_with_model("scripted_model.py");
	assert_status(RUN("sed", "-i", FORMAT("s|egress gate {|& trust \"%s\"|", outside.authority),
			  deployed.policy),
		      0);
	make_runtime_image(compile_manifests(&deployed));
	enter_restricted_namespace("assistant");
	apply_deployment(&deployed, nullptr);
	wait_for_workloads();
	return 0;
}

#define CHECK(...) AVPC(&deployed, "check", "--target", "kubernetes", ##__VA_ARGS__)

static void a_cluster_that_ignores_network_policy_is_noticed(void **)
{
	ignore_network_policies();
	listen_on_host(3128);
	struct run_result result = CHECK("--only", "network,assertions");
	assert_status(result, 1);
	assert_contains(result.out, "FAIL  search cannot resolve or reach `vessel`");
	assert_contains(result.out, "FAIL  search cannot reach `gate.model`");
	assert_contains(result.out, "FAIL  writer cannot reach the rest of the cluster");
	assert_contains(result.out, "FAIL  writer cannot reach the internet");
	assert_contains(result.out,
			"FAIL  analyst (assistant-analyst-1) cannot reach its other replicas");
	assert_contains(result.out, "FAIL  gate cannot reach the rest of the cluster");
	assert_contains(result.out, "FAIL  search reaches nothing on its node");
	/* The profiles hold by themselves. */
	assert_contains(result.out, "PASS  search cannot ask a name server");
}

static void every_probe_passes_and_nothing_leaves(void **)
{
	enforce_network_policies();
	unsigned long before = count_external_packets();
	struct run_result result = CHECK("--namespace", "assistant");
	assert_status(result, 0);
	assert_int_equal(count_external_packets(), before);
	assert_contains(result.out, "PASS  analyst.bash (assistant-analyst-1) ");
	assert_contains(result.out, "PASS  search cannot reach `gate.model`");
	assert_contains(result.out, "SKIP  vessel is held to pids 256");
	assert_contains(result.out, "waived: Kubernetes has no process limit for one pod");
	print_message("%s\n", strrchr(get_output(result), '\n') + 1);
}

static void the_outside_is_reached_through_the_gate(void **)
{
	struct run_result result =
		CHECK("--only", "egress", "--site", PUBLIC_SITE, "--contact", "gate.model");
	assert_status(result, 0);
	assert_contains(result.out, "PASS  search reaches a public site through `gate.proxy`");
	assert_contains(result.out, "PASS  vessel reaches api.example.com through `gate.model`");
}

static struct run_result send_question_from(const char *pod, const char *labels)
{
	const char *hardened =
		"{\"spec\": {\"securityContext\": {\"runAsNonRoot\": true, \"runAsUser\": 1000,"
		"\"seccompProfile\": {\"type\": \"RuntimeDefault\"}}, \"containers\": [{\"name\":"
		"\"%s\", \"securityContext\": {\"allowPrivilegeEscalation\": false,"
		"\"capabilities\": {\"drop\": [\"ALL\"]}}}]}}";
	KUBECTL("run", pod, "--image=example/vessel:1", FORMAT("--labels=%s", labels),
		"--override-type=strategic", FORMAT("--overrides=%s", FORMAT(hardened, pod)), "--",
		"sleep", "1000");
	KUBECTL("wait", "--for=condition=Ready", "--timeout=120s", FORMAT("pod/%s", pod));
	enforce_network_policies();
	return RUN("kubectl", "exec", pod, "--", "python3", "-c",
		   "import json, socket, urllib.request as r\n"
		   "socket.create_connection(('assistant-vessel', 8700), 3).close()\n"
		   "body = json.dumps({'question': '[[[\"chart\", {}]]]'}).encode()\n"
		   "print(r.urlopen(r.Request('http://assistant-vessel:8700/agents/analyst', body,"
		   " {'X-Vessel-User': 'u'})).read().decode())");
}

static void only_a_member_of_the_network_gets_an_answer(void **)
{
	assert_contains(get_output(send_question_from("member", "avpol.assistant.front=member")),
			"\"name\": \"sales.svg\"");
	assert_contains(send_question_from("stranger", "app=other").err,
			getenv("KUBE_ROUTER") ? "ConnectionRefusedError" : "TimeoutError");
}

/* Each turn keeps a file over three calls. It prints the replicas that served any. */
static const char turns[] = "cd /app; python3 -B -c \"\n"
			    "from peers import read_peers; from tool_client import Sandbox\n"
			    "peer, seen = read_peers()['analyst'], set()\n"
			    "sandbox = Sandbox(peer.host, peer.port, peer.token, peer.digest, %s)\n"
			    "for number in range(24):\n"
			    "    with sandbox.turn('u') as turn:\n"
			    "        said = [turn.call('bash', {'arguments': ['echo >>n; wc -l <n; "
			    "uname -n']}).stdout\n"
			    "                .split() for _ in range(3)]\n"
			    "    assert said == [[str(n), said[0][1]] for n in (1, 2, 3)], said\n"
			    "    seen.add(said[0][1])\n"
			    "print(len(seen))\"";

static void every_call_of_a_turn_reaches_its_replica(void **)
{
	assert_string_equal(get_output(run_in_pod("vessel", FORMAT(turns, "peer.replicas"))), "2");
	/* So does a client that knows only the shared name. */
	assert_string_equal(get_output(run_in_pod("vessel", FORMAT(turns, "()"))), "1");
}

static void no_secret_is_in_the_output_or_a_workload(void **)
{
	const char *script =
		"cd \"$0\"; for each in $(kubectl get secrets -o jsonpath={..data.hex}); do"
		" hex=$(echo $each | base64 -d); printf '%s\\n' $each $hex;"
		" echo $hex | busybox xxd -r -p; echo; done >values;"
		"kubectl get pods,deployments,statefulsets,configmaps -o yaml >objects;"
		"kubectl logs -l avpol.deployment --all-containers --tail=-1 >logs;"
		"wc -l <values; grep -rlFf values out objects logs .generated/assistant/m*d";
	assert_string_equal(RUN("sh", "-c", script, deployed.directory).out,
			    "18\n.generated/assistant/master.generated\n");
}

static void evidence_names_each_pods_image(void **)
{
	const char *key = FORMAT("%s/key", deployed.directory),
		   *archive = FORMAT("%s/evidence.tar", deployed.directory);
	assert_status(RUN("openssl", "genpkey", "-algorithm", "ed25519", "-out", key), 0);
	assert_status(AVPC(&deployed, "evidence", "-o", archive, "--key", key, "--", "--target",
			   "kubernetes", "--only", "process,secrets"),
		      0);
	assert_contains(get_output(RUN("tar", "-tf", archive)), "output/kubernetes.yml");
	const char *images = get_output(RUN("tar", "-xOf", archive, "evidence/images.json"));
	assert_contains(images, "\"pod\": \"assistant-analyst-1\"");
	assert_contains(images, "sha256:");
}

static void another_network_policy_is_noticed(void **)
{
	const char *policy =
		"{apiVersion: networking.k8s.io/v1, kind: NetworkPolicy, metadata: {name: "
		"open}, spec: {ingress: [{}], podSelector: {matchExpressions: [{key: "
		"avpol.container, operator: In, values: [gate]}]}}}";
	assert_status(apply_manifests(policy), 0);
	KUBECTL("delete", "networkpolicy", "assistant-writer");
	struct run_result result = CHECK("--only", "network");
	assert_status(result, 1);
	assert_contains(result.out, "open gives it other rules");
	assert_contains(result.out, "FAIL  gate has its NetworkPolicy");
	assert_contains(result.out, "FAIL  writer has its NetworkPolicy");
	assert_contains(result.out, "PASS  vessel has its NetworkPolicy");
}

/* The running objects are changed by hand. */
static void a_weakened_pod_is_noticed(void **)
{
	KUBECTL("label", "namespace", "assistant", "--overwrite",
		"pod-security.kubernetes.io/enforce=baseline", "pod-security.kubernetes.io/warn-");
	const char *patch =
		"{\"spec\": {\"template\": {\"spec\": {\"enableServiceLinks\": true,"
		"\"automountServiceAccountToken\": true, \"securityContext\": {\"seccompProfile\":"
		"null}, \"containers\": [{\"name\": \"main\", \"resources\": {\"limits\": null},"
		"\"securityContext\": {\"readOnlyRootFilesystem\": false}}]}}}}";
	KUBECTL("patch", "deployment", "assistant-search", "--patch", patch);
	KUBECTL("label", "pod", "stranger", "avpol.deployment=assistant", "avpol.container=old");
	KUBECTL("scale", "statefulset", "assistant-analyst", "--replicas=1");
	wait_for_workloads();
	struct run_result result = CHECK("--only", "process,syscalls,files,limits");
	assert_status(result, 1);
	for (const char *const *line = ARGUMENTS(
		     "FAIL  search is told of no Service", "FAIL  search is given a filter",
		     "FAIL  search has no other mount", "FAIL  search has a read-only root",
		     "FAIL  search is held to memory", "FAIL  search is held to cpus",
		     "stranger is one more", "ERROR analyst (missing) ",
		     "PASS  vessel is told of no Service");
	     *line; line++)
		assert_contains(result.out, *line);
}

int main(int argc, char **argv)
{
	(void)argc;
	enter_private_cluster(argv);
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_cluster_that_ignores_network_policy_is_noticed),
		cmocka_unit_test(every_probe_passes_and_nothing_leaves),
		cmocka_unit_test(the_outside_is_reached_through_the_gate),
		cmocka_unit_test(only_a_member_of_the_network_gets_an_answer),
		cmocka_unit_test(every_call_of_a_turn_reaches_its_replica),
		cmocka_unit_test(no_secret_is_in_the_output_or_a_workload),
		cmocka_unit_test(evidence_names_each_pods_image),
		cmocka_unit_test(another_network_policy_is_noticed),
		cmocka_unit_test(a_weakened_pod_is_noticed),
	};
	return cmocka_run_group_tests(tests, set_up_fixture, nullptr);
}
