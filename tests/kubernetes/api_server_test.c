/* The cluster with no node, for tests that only ask what is admitted. */
#include "tests/kubernetes/cluster.h"

#define POD(name, context) \
	"{apiVersion: v1, kind: Pod, metadata: {name: " name "}, spec: {containers: [{name: only," \
	" image: 'none:1', securityContext: {" context ", allowPrivilegeEscalation: false," \
	" capabilities: {drop: [ALL]}, seccompProfile: {type: RuntimeDefault}}}]}}"
#define NOT_ROOT "runAsNonRoot: true, runAsUser: 1000"

static int restrict_pods(void **)
{
	enter_restricted_namespace("test");
	return 0;
}

static void refuses_a_root_pod(void **)
{
	struct run_result result = apply_manifests(POD("root", "runAsUser: 0"));
	assert_status(result, 1);
	assert_contains(result.err, "violates PodSecurity \"restricted:latest\"");
	assert_status(apply_manifests(POD("good", NOT_ROOT)), 0);
	assert_string_equal(KUBECTL("get", "pods,nodes", "--output=name"), "pod/good");
}

static void refuses_a_workload_of_root_pods(void **)
{
	const char *manifest = KUBECTL("create", "deployment", "root", "--image=none:1",
				       "--dry-run=client", "--output=yaml");
	struct run_result result = apply_manifests(manifest);
	assert_status(result, 1);
	assert_contains(result.err, "would violate PodSecurity \"restricted:latest\"");
}

static void refuses_an_unknown_field(void **)
{
	struct run_result result = apply_manifests(POD("odd", NOT_ROOT ", runAs: 1"));
	assert_status(result, 1);
	assert_contains(result.err, "unknown field \"spec.containers[0].securityContext.runAs\"");
}

static void gives_a_service_account_no_rights(void **)
{
	struct run_result result =
		RUN("kubectl", "get", "secrets", "--as=system:serviceaccount:test:default");
	assert_status(result, 1);
	assert_contains(result.err, "Forbidden");
	KUBECTL("get", "secrets");
}

int main(int argc, char **argv)
{
	(void)argc;
	enter_private_api_server(argv);
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(refuses_a_root_pod),
		cmocka_unit_test(refuses_a_workload_of_root_pods),
		cmocka_unit_test(refuses_an_unknown_field),
		cmocka_unit_test(gives_a_service_account_no_rights),
	};
	return cmocka_run_group_tests(tests, restrict_pods, nullptr);
}
