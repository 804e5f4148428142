#include "tools/deploy/target.h"

#include "base/strings.h"
#include "compiler/emit/install.h"
#include "compiler/emit/kubernetes/kubernetes.h"
#include "tools/deploy/project.h"

static void add_compose_files(struct compilation *compilation, struct artifacts *artifacts)
{
	compose_add_files(compilation, artifacts);
}

static int install_for_compose(struct target_install *install, struct output_files files)
{
	struct project project;
	int result = project_begin(&project, install->compilation, install->policy_path);
	if (result < 0) {
		*install->error = project.error;
		return result;
	}
	struct install_options options = { install->error, project.policy_directory,
					   .output_directory = install->output_directory };
	result = compose_install(&options, project.deployment, files);
	if (options.alternate_env_path)
		install->notice = arena_format(
			project.arena,
			"the directory's .env is yours, so give Compose --env-file %s",
			string_escape_unprintable(project.arena, options.alternate_env_path));
	return result;
}

static int install_for_kubernetes(struct target_install *install, struct output_files files)
{
	return install_output(install->error, install->compilation->policy.deployment,
			      install->output_directory, files, KUBERNETES_FILE, KUBERNETES_HEADER);
}

/* The rows are positional, so that one that lacks an operation does not compile. */
#pragma GCC diagnostic error "-Wmissing-field-initializers"
static const struct {
	void (*add_files)(struct compilation *compilation, struct artifacts *artifacts);
	int (*install)(struct target_install *install, struct output_files files);
} operations[] = {
	[TARGET_COMPOSE] = { add_compose_files, install_for_compose },
	[TARGET_KUBERNETES] = { kubernetes_add_files, install_for_kubernetes },
};
static_assert(ARRAY_LEN(operations) == TARGET_COUNT, "a target has no output operations");

struct artifacts build_target_output(struct compilation *compilation)
{
	const struct deployment *deployment = compilation->policy.deployment;
	struct artifacts artifacts = build_artifacts(compilation);
	if (deployment)
		operations[deployment->target].add_files(compilation, &artifacts);
	return artifacts;
}

int install_target_output(struct target_install *install, struct output_files files)
{
	return operations[install->compilation->policy.deployment->target].install(install, files);
}
