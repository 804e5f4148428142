#include "tests/kubernetes/applied_deployment.h"

#include "compiler/model/deployment.h"

const char *compile_manifests(const struct deployment_fixture *deployed)
{
	const char *output = FORMAT("%s/out", deployed->directory);
	assert_status(AVPC(deployed, "compile", "-o", output, "--target", "kubernetes"), 0);
	return output;
}

void make_runtime_image(const char *output)
{
	const char *archive = FORMAT("%s/image.tar", create_scratch_directory());
	const char *script = "cd \"$0/..\"; docker build -t example/avpol-runtime:1 out/avpol-bin;"
			     "docker save -o \"$1\" " RUNTIME_IMAGE;
	assert_status(
		RUN(get_source_path("scripts/with-docker"), "sh", "-ec", script, output, archive),
		0);
	assert_status(RUN("test-node", "load", archive), 0);
}

#define APPLY "kubectl", "apply", "--server-side", "--validate=strict", "--warnings-as-errors"

void apply_deployment(const struct deployment_fixture *deployed, const char *const *secrets_options)
{
	struct strings words = { 0 };
	PUSH(get_test_arena(), &words, "secrets");
	for (; secrets_options && *secrets_options; secrets_options++)
		PUSH(get_test_arena(), &words, *secrets_options);
	PUSH(get_test_arena(), &words, nullptr);
	struct run_options secrets = { .input = get_output(run_avpc(deployed, words.items)) };
	assert_status(RUN_WITH(secrets, APPLY, "--filename=-"), 0);
	assert_status(RUN(APPLY, "--filename", compile_manifests(deployed)), 0);
}

const char *get_pod_name(const char *container)
{
	const char *first =
		"--output=go-template={{range .items}}"
		"{{if not .metadata.deletionTimestamp}}{{.metadata.name}}{{break}}{{end}}{{end}}";
	return KUBECTL("get", "pods", FORMAT("--selector=avpol.container=%s", container), first);
}

struct run_result run_in_pod(const char *container, const char *script)
{
	const char *run = RUNTIME_DIRECTORY "/avp-run", *bundle = BUNDLE_PATH;
	return RUN("kubectl", "exec", get_pod_name(container), "--", run, bundle, container, "--",
		   "sh", "-ec", script);
}
