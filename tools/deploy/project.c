#include "tools/deploy/project.h"

#include <errno.h>

#include "base/files.h"
#include "tools/deploy/netguard.h"

int project_begin(struct project *ret_project, struct compilation *compilation,
		  const char *policy_path)
{
	struct arena *arena = &compilation->arena;
	const struct deployment *deployment = compilation->policy.deployment;
	const char *directory = path_resolve(arena, path_join_to_parent(arena, policy_path, "."));
	*ret_project = (struct project){
		compilation,
		deployment,
		arena,
		{ .arena = arena },
		directory,
		.secret_store = { deployment, directory, &compilation->diagnostics,
				  .error = &ret_project->error },
	};
	if (!directory)
		return system_error_set(&ret_project->error, -errno,
					"cannot find the directory of %s: %m", policy_path);
	ret_project->output_directory =
		arena_format(arena, "%s/" COMPILED_DIRECTORY "/%s", directory, deployment->name);
	return 0;
}

const struct secret_store *project_load_stored_secrets(struct project *project)
{
	struct secret_store *store = &project->secret_store;
	const struct diagnostics *diagnostics = &project->compilation->diagnostics;
	*store = (struct secret_store){
		project->deployment,
		project->policy_directory,
		NEW(project->arena, struct diagnostics, .arena = diagnostics->arena,
		    .sources = diagnostics->sources),
		NEW(project->arena, struct system_error, .arena = project->arena),
		arena_format(project->arena, "%s/" GENERATED_DIRECTORY "/%s",
			     project->policy_directory, project->deployment->name),
		.lock = -1,
	};
	secret_store_load_values(store);
	/* Discard newly generated values: they are not the ones that were deployed. */
	FOR_EACH(secret, &project->deployment->secrets)
		FOR_EACH(unsaved, &store->unsaved)
			if ((*secret)->source == SECRET_GENERATED &&
			    unsaved->value == secret_store_get_value(store, *secret))
				*map_get_string_slot(project->arena, &store->values,
						     (*secret)->name) = nullptr;
	return store;
}

void project_end(struct project *project)
{
	secret_store_close(&project->secret_store);
}

struct process project_build_compose_command(struct project *project)
{
	struct process process = { 0 };
	PROCESS_ADD(project->arena, &process, "docker", "compose", "--project-name",
		    project->deployment->name);
	return process;
}

struct process project_build_compose_file_command(struct project *project, const char *generated,
						  bool with_merged)
{
	struct arena *arena = project->arena;
	struct process process = project_build_compose_command(project);
	PUSH(arena, &process.environment,
	     arena_format(arena, POLICY_VARIABLE "=%s", project->policy_directory));
	PUSH(arena, &process.environment,
	     arena_format(arena, OUTPUT_VARIABLE "=%s", project->output_directory));
	PUSH(arena, &process.environment,
	     arena_format(arena, CGROUP_VARIABLE "=%s",
			  project->uses_systemd_cgroups
				  ? ""
				  : get_netguard_cgroup_path(arena, project->deployment)));
	PROCESS_ADD(arena, &process, "--file", generated);
	if (!with_merged || !project->merged_files.count) {
		PROCESS_ADD(arena, &process, "--env-file", "/dev/null");
		return process;
	}
	/*
	 * Generated paths are absolute, so the user's relative paths can keep Compose's default
	 * base.
	 */
	PROCESS_ADD(arena, &process, "--project-directory",
		    path_join_to_parent(arena, project->merged_files.items[0], "."));
	FOR_EACH(file, &project->merged_files)
		PROCESS_ADD(arena, &process, "--file", *file);
	return process;
}

const char *project_get_container_name(struct project *project, const struct container *container)
{
	return arena_format(project->arena, "%s-%s-1", project->deployment->name, container->name);
}

int project_query(struct project *project, struct process process, struct buffer *ret_output)
{
	struct buffer errors = { .arena = project->arena };
	*ret_output = errors;
	process.output = ret_output;
	process.errors = &errors;
	int status = process_run(&process, &project->error);
	if (status <= 0)
		return status;
	while (errors.size && errors.bytes[errors.size - 1] == '\n')
		errors.bytes[--errors.size] = '\0';
	return system_error_set(
		&project->error, -EIO, "`%s %s` failed: %s", process.arguments.items[0],
		process.arguments.items[1],
		secret_store_redact(&project->secret_store, buffer_get_string(&errors)));
}

int project_list(struct project *project, const char *kind, const char *format,
		 struct strings *ret_lines)
{
	struct arena *arena = project->arena;
	struct process process = { 0 };
	PROCESS_ADD(arena, &process, "docker", kind, "ls", "--format", format, "--filter",
		    arena_format(arena, "label=com.docker.compose.project=%s",
				 project->deployment->name));
	if (strcmp(kind, "container") == 0)
		PROCESS_ADD(arena, &process, "--all", "--filter",
			    "label=com.docker.compose.oneoff=False");
	struct buffer output;
	int result = project_query(project, process, &output);
	*ret_lines = (struct strings){ 0 };
	for (char *line; result == 0 && (line = strsep(&output.bytes, "\n")) && *line;)
		PUSH(arena, ret_lines, line);
	return result;
}

int project_stop(struct project *project)
{
	struct process down = project_build_compose_command(project);
	PROCESS_ADD(project->arena, &down, "down", "--remove-orphans");
	int status = process_run(&down, &project->error);
	if (status > 0)
		return system_error_set(&project->error, -EIO, "`docker compose down` failed");
	return status < 0 ? status : netguard_detach(project);
}
