/* Everything that `avpc up` does before it starts a container. */
#include <sys/stat.h>

#include "tools/deploy/checks.h"

static int write_secret_env_files(struct project *project)
{
	struct arena *arena = project->arena;
	struct output_files files = { 0 };
	FOR_EACH(container, &project->deployment->containers) {
		const struct secret *last = nullptr;
		struct buffer content = { .arena = arena };
		FOR_EACH(binding, &(*container)->secret_bindings) {
			if (binding->secret != last)
				buffer_format(&content, "%s=%s\n",
					      secret_get_transport_variable(arena, binding->secret),
					      secret_store_encode_value(arena,
									&project->secret_store,
									binding->secret));
			last = binding->secret;
		}
		if (content.size)
			PUSH(arena, &files,
			     { arena_format(arena, "%s.env", (*container)->name), content.bytes,
			       .size = content.size });
	}
	const char *path =
		arena_format(arena, "%s/" SECRET_ENV_DIRECTORY, project->secret_store.directory);
	mode_t mask = umask(077);
	int result = directory_replace(arena, path, &files, &path);
	umask(mask);
	return result < 0 ? system_error_set(&project->error, result, "cannot write %s: %m", path)
			  : 0;
}

static int prepare_secrets(struct project *project)
{
	int result = secret_store_open(&project->secret_store);
	if (result == 0)
		result = secret_store_load_values(&project->secret_store);
	if (result < 0 || !compilation_succeeded(project->compilation))
		return result;
	result = secret_store_save(&project->secret_store);
	return result < 0 ? result : write_secret_env_files(project);
}

int project_prepare(struct project *project)
{
	struct compilation *compilation = project->compilation;
	struct artifacts artifacts = build_artifacts(compilation);
	struct buffer compose_file = compose_add_files(compilation, &artifacts);
	PUSH(project->arena, &artifacts.files, { ".gitignore", "*\n", .size = 2 });

	check_host_mounts(project);
	int result = add_signatures(project, &artifacts.files);
	if (result == 0)
		result = prepare_secrets(project);
	if (result == 0 && compilation_succeeded(compilation) && project->merged_files.count)
		result = check_merged_files(project, &compose_file);
	if (result < 0 || !compilation_succeeded(compilation))
		return result;
	/* Last, because running containers see this directory. */
	struct install_options install_options = { &project->error, project->policy_directory,
						   .output_directory = project->output_directory };
	return compose_install(&install_options, project->deployment, artifacts.files);
}
