/* The platform of a deployment that `avpc up` has started. */
#include "base/strings.h"
#include "probes/check/platforms/platform.h"

static size_t count_instances(const struct platform *, const struct container *)
{
	return 1;
}

static const char *get_instance_name(const struct platform *, struct instance instance)
{
	return instance.container->name;
}

static struct strings build_exec_command(const struct platform *platform, struct arena *arena,
					 struct instance instance)
{
	struct project project = *platform->project;
	project.arena = arena;
	struct process process = project_build_compose_command(&project);
	PROCESS_ADD(arena, &process, "exec", "-T", instance.container->name);
	return process.arguments;
}

static bool has_finished(const struct platform *platform, struct arena *arena,
			 struct instance instance)
{
	struct project project = *platform->project;
	project.arena = arena;
	struct buffer state = { .arena = arena };
	struct process inspect = { .output = &state, .errors = &(struct buffer){ .arena = arena } };
	PROCESS_ADD(arena, &inspect, "docker", "container", "inspect", "--format",
		    "{{.State.Status}} {{.State.ExitCode}}",
		    project_get_container_name(&project, instance.container));
	return container_runs_to_completion(instance.container) &&
	       process_run(&inspect, &(struct system_error){ .arena = arena }) == 0 &&
	       strings_equal(buffer_get_string(&state), "exited 0\n");
}

int create_compose_platform(struct project *project, struct platform *ret_platform)
{
	*ret_platform = (struct platform){
		count_instances, get_instance_name, build_exec_command,
		has_finished,	 project,	    .secrets = project_load_stored_secrets(project)
	};
	return 0;
}
