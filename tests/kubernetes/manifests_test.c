/* The manifests as a real API server takes them, and as an independent reader understands them. */
#include "base/strings.h"
#include "tests/kubernetes/applied_deployment.h"
#include "tests/kubernetes/random_deployment.h"

enum {
	RANDOM_DEPLOYMENTS = 60,
	/* Of those, this many also go to the API server. */
	APPLIED_DEPLOYMENTS = 10
};

/* A workload is only warned of, so each one's pod is also sent as it would be made. */
static struct run_result admit_pods(const char *output)
{
	const char *pods = get_output(RUN(
		"/usr/bin/python3", "-c",
		"import sys, yaml\n"
		"yaml.dump_all(({'apiVersion': 'v1', 'kind': 'Pod', 'metadata': each['metadata'],"
		" 'spec': each['spec']['template']['spec']} for each in yaml.load_all("
		"open(sys.argv[1]), yaml.CSafeLoader) if 'template' in each.get('spec', {})), "
		"sys.stdout)",
		FORMAT("%s/kubernetes.yml", output)));
	return RUN_WITH((struct run_options){ .input = pods }, "kubectl", "create",
			"--dry-run=server", "--validate=strict", "--filename=-");
}

static void the_example_is_accepted_as_restricted(void **)
{
	struct deployment_fixture deployed = write_deployment("assistant", "");
	deployed.options.environment = ARGUMENTS("MODEL_KEY=key");
	assert_status(
		RUN("cp", "-r", get_source_path("examples/agent-platform/."), deployed.directory),
		0);
	enter_restricted_namespace("assistant");
	apply_deployment(&deployed, nullptr);
	assert_string_equal(KUBECTL("get", "deployments,statefulsets", "--output=name"),
			    "deployment.apps/assistant-gate\ndeployment.apps/assistant-search\n"
			    "deployment.apps/assistant-vessel\nstatefulset.apps/assistant-analyst\n"
			    "statefulset.apps/assistant-writer");
	const char *output = compile_manifests(&deployed);
	assert_contains(get_output(admit_pods(output)), "pod/assistant-writer created");
	/* Nothing is left for the server to change, so applying again restarts nothing. */
	assert_status(RUN("kubectl", "diff", "--server-side", "--filename", output), 0);

	const char *before = KUBECTL("get", "secrets", "--output=jsonpath={..data}");
	assert_status(RUN("rm", "-r", FORMAT("%s/.generated", deployed.directory)), 0);
	struct run_result result =
		RUN_WITH((struct run_options){ .input = AVPC(&deployed, "secrets").out }, "kubectl",
			 "apply", "--server-side", "--filename=-");
	assert_status(result, 1);
	assert_contains(result.err, "immutable");
	assert_string_equal(KUBECTL("get", "secrets", "--output=jsonpath={..data}"), before);
}

static void a_root_container_is_refused(void **)
{
	struct deployment_fixture deployed =
		write_deployment("root", "container a { image \"i\"; command \"c\"; user 0 }\n"
					 "kubernetes { " DEFAULT_KUBERNETES_BLOCK " }");
	struct run_result result = admit_pods(compile_manifests(&deployed));
	assert_status(result, 1);
	assert_contains(result.err, "violates PodSecurity \"restricted:latest\"");
}

static int compare_lines(const void *left, const void *right)
{
	return strcmp(*(const char *const *)left, *(const char *const *)right);
}

static const char *join_lines(struct strings texts)
{
	struct buffer lines = { .arena = get_test_arena() };
	SORT(&texts, compare_lines);
	FOR_EACH(text, &texts)
		if (text == texts.items || !strings_equal(*text, text[-1]))
			buffer_format(&lines, "%s\n", *text);
	return buffer_get_string(&lines);
}

static struct run_result compare_reachability(const char *manifests, struct strings allowed)
{
	const char *expected =
		write_file(create_scratch_directory(), "expected", join_lines(allowed));
	struct run_result read =
		RUN(get_network_policy_program(), "reach", RANDOM_MOCK_PEERS, manifests);
	assert_status(read, 0);
	return RUN_WITH((struct run_options){ .input = read.out }, "diff", expected, "-");
}

/* False if two of its ports collide. */
static bool try_seed(uint64_t seed, bool applies, size_t *ret_lines)
{
	struct random_deployment random = generate_random_deployment(seed);
	struct deployment_fixture deployed = write_deployment("r", random.body);
	const char *output = FORMAT("%s/out", deployed.directory);
	struct run_result result =
		AVPC(&deployed, "compile", "-o", output, "--target", "kubernetes");
	if (result.status == 1 && strstr(result.err, "[port-collision]"))
		return false;
	assert_status(result, 0);
	result = compare_reachability(FORMAT("%s/kubernetes.yml", output), random.allowed);
	if (result.status)
		fail_msg("seed %u:\n%s\n%s", (unsigned)seed, random.body, result.out);
	if (applies) {
		enter_restricted_namespace(FORMAT("seed-%u", (unsigned)seed));
		apply_deployment(&deployed, nullptr);
	}
	assert_status(RUN("rm", "-r", output), 0);
	*ret_lines += random.allowed.count;
	return true;
}

static void network_policies_allow_exactly_what_random_deployments_do(void **)
{
	size_t tried = 0, lines = 0;
	for (uint64_t seed = 1; tried < RANDOM_DEPLOYMENTS; seed++) {
		assert_true(seed < UINT64_C(3) * RANDOM_DEPLOYMENTS);
		tried += try_seed(seed, tried < APPLIED_DEPLOYMENTS, &lines);
	}
	assert_true(lines > (size_t)10 * RANDOM_DEPLOYMENTS);
}

static void the_reading_shows_a_wrong_policy(void **)
{
	struct deployment_fixture deployed = write_deployment(
		"r", "container a { image \"i\"; command \"c\"; allow self -> internet on 443 }\n"
		     "kubernetes { " DEFAULT_KUBERNETES_BLOCK " }");
	const char *manifests = FORMAT("%s/kubernetes.yml", compile_manifests(&deployed));
	const char *lines[] = { "r-a -> @public TCP 443", "r-a -> @dns TCP 53",
				"r-a -> @dns UDP 53" };
	struct strings allowed = { lines, .count = ARRAY_LEN(lines) };
	assert_status(compare_reachability(manifests, allowed), 0);
	assert_status(RUN("sed", "-i", "/169.254.0.0/d", manifests), 0);
	assert_contains(compare_reachability(manifests, allowed).out, "> r-a -> @metadata TCP 443");
}

int main(int argc, char **argv)
{
	(void)argc;
	enter_private_api_server(argv);
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(the_example_is_accepted_as_restricted),
		cmocka_unit_test(a_root_container_is_refused),
		cmocka_unit_test(network_policies_allow_exactly_what_random_deployments_do),
		cmocka_unit_test(the_reading_shows_a_wrong_policy),
	};
	return cmocka_run_group_tests(tests, nullptr, nullptr);
}
