/* `avpc check` on a cluster whose objects differ from the policy. */
#include "base/strings.h"
#include "tests/kubernetes/applied_deployment.h"

static const char body[] =
	"secret word generated; volume store; network front\n"
	"container web { image \"test/one:1\"; command \"httpd\", \"-f\", \"-p\", \"8000\"\n"
	"  listen 8000; publish 8000 at 18000; holds word; limit memory 64MiB, cpus 1.5\n"
	"  mount store at \"/store\" writable; mount \"./data\" at \"/data\" }\n"
	"container idle { image \"test/one:1\"; command \"sleep\", \"9999\"; listen 9000 on front "
	"}\n"
	"container job { image \"test/one:1\"; command \"true\"; restart never }\n"
	"kubernetes { " DEFAULT_KUBERNETES_BLOCK " }\n";

static struct deployment_fixture deployed;

static void run_script(const char *script)
{
	assert_status(RUN_WITH((struct run_options){ .directory = deployed.directory }, "sh", "-ec",
			       script),
		      0);
}

static struct run_result check_drift(void)
{
	return AVPC(&deployed, "check", "--target", "kubernetes", "--only", "drift");
}

static int start_fixture(void **)
{
	make_image("test/one:1", "busybox", nullptr);
	deployed = write_deployment("shop", body);
	run_script("mkdir data other");
	make_runtime_image(compile_manifests(&deployed));
	enter_restricted_namespace("shop");
	apply_deployment(&deployed, nullptr);
	wait_for_workloads();
	KUBECTL("wait", "--for=condition=complete", "--timeout=120s", "job/shop-job");
	return 0;
}

#define EDIT_POLICY(expression) \
	.script = "sed -i.saved '" expression "' deployment.avpol", \
	.undo = "mv deployment.avpol.saved deployment.avpol"
#define REAPPLY "kubectl apply --server-side --force-conflicts -f out"
#define FOUND "\n          found:    "

static const struct drift_case {
	const char *name;
	const char *const *expected_parts; /* of the report */
	const char *script, *undo;
} drift_cases[] = {
	/* clang-format off */
	{ "the policy names another image",
	  ARGUMENTS("FAIL  web matches the policy in its pod: spec.containers[0].image", "FAIL  job matches the policy in its pod",
		"FAIL  shop matches the policy in Deployment `shop-web`: spec.template.spec.containers[0].image",
		("expected: \"test/two:1\"" FOUND "\"test/one:1\"")),
	  EDIT_POLICY("s|test/one:1|test/two:1|") },
	{ "the policy names another runtime image", ARGUMENTS("its pod: spec.initContainers[0].image"),
	  EDIT_POLICY("s|runtime:1|runtime:2|") },
	{ "the policy names another mount source", ARGUMENTS("FAIL  web matches the policy in its pod: spec.volumes[2].secret.secretName"),
	  EDIT_POLICY("s|\\./data|./other|") },
	{ "the policy names another published address", ARGUMENTS("NetworkPolicy `shop-web-published`: spec.ingress"),
	  EDIT_POLICY("s|at 18000|at \"0.0.0.0:18000\"|") },
	{ "the policy has another limit", ARGUMENTS("resources.limits.memory", "expected: \"134217728\"" FOUND "\"67108864\""),
	  EDIT_POLICY("s|64MiB|128MiB|") },
	{ "the policy has other rules", ARGUMENTS("ConfigMap `shop-web`: binaryData.policy.avpb", "its pod: metadata.annotations.avpol.digest"),
	  EDIT_POLICY("s|holds word|&; limit open_files 99|") },
	{ "a Service is exposed", ARGUMENTS("Service `shop-web`: spec.type", "expected: absent" FOUND "\"NodePort\""),
	  "kubectl patch service shop-web -p '{\"spec\": {\"type\": \"NodePort\"}}'",
	  "kubectl patch service shop-web -p '{\"spec\": {\"type\": \"ClusterIP\"}}'" },
	{ "an object is deleted", ARGUMENTS("NetworkPolicy `shop-default.deny`: object", "expected: present" FOUND "absent"),
	  "kubectl delete networkpolicy shop-default.deny", REAPPLY },
	{ "a pod joins a network", ARGUMENTS("FAIL  web matches the policy in its pod: metadata.labels.avpol.shop.front"),
	  "kubectl label pods -l avpol.container=web avpol.shop.front=member",
	  "kubectl label pods -l avpol.container=web avpol.shop.front-" },
	/* clang-format on */
};

static void test_reports_drift(void **state)
{
	const struct drift_case *row = *state;
	run_script(row->script);
	struct run_result result = check_drift();
	run_script(row->undo);
	assert_status(result, 1);
	for (const char *const *part = row->expected_parts; *part; part++)
		assert_contains(result.out, *part);
	assert_status(check_drift(), 0);
}

static void test_accepts_comment_and_other_metadata(void **)
{
	rewrite_deployment(&deployed, FORMAT("# A comment.\n%s", body));
	KUBECTL("label", "pods,deployments", "--all", "team=a");
	KUBECTL("annotate", "pods,services", "--all", "note=b");
	assert_status(check_drift(), 0);
}

static void test_reports_error_without_read_access(void **)
{
	run_script("kubectl create role base --verb=get,list,create "
		   "--resource=pods,pods/exec,networkpolicies;"
		   "kubectl create role drift --verb=get --resource=services,configmaps,"
		   "persistentvolumeclaims,deployments,statefulsets,jobs;"
		   "kubectl create rolebinding base --role=base --user=auditor;"
		   "kubectl config view --raw --output=json |"
		   "sed 's/\"user\": {/&\"as\": \"auditor\",/' >auditor");
	deployed.options.environment =
		ARGUMENTS(FORMAT("KUBECONFIG=%s/auditor", deployed.directory));
	struct run_result denied = check_drift();
	KUBECTL("create", "rolebinding", "drift", "--role=drift", "--user=auditor");
	struct run_result allowed = check_drift();
	deployed.options.environment = nullptr;
	assert_status(denied, 1);
	assert_contains(denied.out, "ERROR shop matches the policy\n");
	assert_contains(denied.out, "Forbidden");
	assert_status(allowed, 0);
}

static void test_reports_tag_that_names_two_images(void **)
{
	const char *directory = create_scratch_directory();
	write_file(directory, "added", "content");
	make_image("test/one:1", "busybox", directory);
	KUBECTL("rollout", "restart", "deployment/shop-idle");
	wait_for_workloads();
	struct run_result result = check_drift();
	assert_status(result, 1);
	assert_contains(result.out, "its pod: status.containerStatuses[0].imageID");
	KUBECTL("rollout", "restart", "deployment/shop-web");
	wait_for_workloads();
	assert_status(check_drift(), 0);
}

static void test_reports_extra_settings_without_values(void **)
{
	KUBECTL("label", "namespace", "shop", "--overwrite",
		"pod-security.kubernetes.io/enforce=privileged",
		"pod-security.kubernetes.io/warn-");
	const char *patch = "spec: {template: {spec: {shareProcessNamespace: true,"
			    "volumes: [{name: extra, emptyDir: {}}], containers: ["
			    "{name: main, env: [{name: WORD, value: private-value}], ports: "
			    "[{containerPort: 1}],"
			    " securityContext: {allowPrivilegeEscalation: null, capabilities: "
			    "{add: [NET_RAW]}}},"
			    "{name: sidecar, image: 'test/one:1', command: [sleep, '999'],"
			    " env: [{name: WORD, value: private-value}]}]}}}";
	KUBECTL("patch", "deployment", "shop-idle", "--patch", patch);
	wait_for_workloads();
	struct run_result result = check_drift();
	assert_status(result, 1);
	for (const char *const *field = ARGUMENTS(
		     "shareProcessNamespace", "volumes[3]", "containers[1]", "containers[0].env",
		     "containers[0].ports", "containers[0].securityContext.capabilities.add",
		     "containers[0].securityContext.allowPrivilegeEscalation");
	     *field; field++)
		assert_contains(
			result.out,
			FORMAT("FAIL  idle matches the policy in its pod: spec.%s\n", *field));
	assert_null(strstr(result.out, "private-value"));
}

int main(int, char **argv)
{
	enter_private_cluster(argv);
	ROW_TESTS(drift_tests, drift_cases, test_reports_drift);
	const struct CMUnitTest other_tests[] = {
		cmocka_unit_test(test_accepts_comment_and_other_metadata),
		cmocka_unit_test(test_reports_error_without_read_access),
		cmocka_unit_test(test_reports_tag_that_names_two_images),
		cmocka_unit_test(test_reports_extra_settings_without_values),
	};
	int failure_count = cmocka_run_group_tests(drift_tests, start_fixture, nullptr);
	return failure_count + cmocka_run_group_tests(other_tests, nullptr, nullptr);
}
