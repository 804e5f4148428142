#include "tests/kubernetes/cluster.h"

#include <signal.h>
#include <stdlib.h>
#include <sys/wait.h>

static pid_t enforcer;

void enter_private_cluster(char **argv)
{
	if (!getenv("PRIVATE_CLUSTER"))
		reexecute_under(ARGUMENTS(get_source_path("scripts/with-kubernetes")), argv);
}

void enter_private_api_server(char **argv)
{
	if (!getenv("PRIVATE_CLUSTER"))
		reexecute_under(ARGUMENTS(get_source_path("scripts/with-kubernetes"), "--no-node"),
				argv);
}

void enter_restricted_namespace(const char *name)
{
	KUBECTL("create", "namespace", name);
	KUBECTL("label", "namespace", name, "pod-security.kubernetes.io/enforce=restricted",
		"pod-security.kubernetes.io/warn=restricted");
	KUBECTL("config", "set-context", "--current", "--namespace", name);
	/* Pods are refused until a controller has made this, unless it is made here first. */
	RUN("kubectl", "create", "serviceaccount", "default");
}

struct run_result apply_manifests(const char *text)
{
	return RUN_WITH((struct run_options){ .input = text }, "kubectl", "apply",
			"--validate=strict", "--warnings-as-errors", "--filename=-");
}

void wait_for_workloads(void)
{
	const char *script = "kubectl get deployments,statefulsets --output=name |"
			     "xargs -n 1 kubectl rollout status --timeout=120s && exit;"
			     "kubectl get pods; kubectl events --types=Warning;"
			     "kubectl get pods --output=name |"
			     "xargs -n 1 kubectl logs --all-containers --prefix --tail=10; exit 1";
	assert_status(RUN("sh", "-c", script), 0);
}

const char *get_network_policy_program(void)
{
	return get_source_path("tests/kubernetes/network_policy.py");
}

static void stop_enforcer(void)
{
	if (!enforcer)
		return;
	int status;
	assert_int_equal(kill(enforcer, SIGTERM), 0);
	assert_int_equal(waitpid(enforcer, &status, 0), enforcer);
	enforcer = 0;
	assert_true(status == 0 || WIFSIGNALED(status));
}

static bool kube_router_has_written_rules(void)
{
	const char *name = "controller_iptables_sync_time_count ";
	const char *count = strstr(
		RUN("curl", "-s", "--noproxy", "*", "http://127.0.0.1:20241/metrics").out, name);
	return count && count[strlen(name)] != '0';
}

static void enforce_with_kube_router(const char *program)
{
	enforcer = start_mock_server(
		ARGUMENTS(program, "--kubeconfig", getenv("KUBECONFIG"), "--hostname-override=node",
			  "--run-router=false", "--run-service-proxy=false", "--enable-cni=false",
			  "--service-cluster-ip-range=10.96.0.0/16", "--metrics-port=20241"));
	WAIT_UNTIL(kube_router_has_written_rules());
}

void enforce_network_policies(void)
{
	stop_enforcer();
	if (getenv("KUBE_ROUTER")) {
		enforce_with_kube_router(getenv("KUBE_ROUTER"));
		return;
	}
	assert_status(RUN(get_network_policy_program(), "enforce"), 0);
	enforcer =
		start_mock_server(ARGUMENTS(get_network_policy_program(), "enforce", "--follow"));
}

void ignore_network_policies(void)
{
	stop_enforcer();
	assert_status(RUN(get_network_policy_program(), "ignore"), 0);
}
