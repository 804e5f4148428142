#include "tools/deploy/netguard.h"

#include <errno.h>
#include <unistd.h>

#include "base/files.h"
#include "base/strings.h"
#include "runtime/helpers/netguard/names.h"

constexpr size_t CGROUP_LIST_LIMIT = 1 << 20;

/* avp-netguard prints its own error to stderr. */
static int run_netguard(struct project *project, const char *command, const char *argument,
			const char *consequence)
{
	struct process process = { 0 };
	PROCESS_ADD(project->arena, &process,
		    path_find_sibling_program(project->arena, "avp-netguard"), command, argument);
	int status = process_run(&process, &project->error);
	return status > 0
		       ? system_error_set(&project->error, -EIO, "`avp-netguard %s` failed, so %s",
					  command, consequence)
		       : status;
}

int netguard_attach(struct project *project)
{
	if (!project->deployment->netguard.at.lo)
		return 0;
	struct process info = { 0 };
	struct buffer driver;
	PROCESS_ADD(project->arena, &info, "docker", "info", "--format", "{{.CgroupDriver}}");
	int result = project_query(project, info, &driver);
	if (result < 0)
		return result;
	project->uses_systemd_cgroups = strings_equal(buffer_get_string(&driver), "systemd\n");
	return run_netguard(
		project, "attach",
		arena_format(project->arena, "%s/" NETGUARD_BUNDLE, project->output_directory),
		"nothing was started");
}

/* Returns false if process `pid` has exited. */
static bool is_outside_cgroup(struct project *project, const char *container, const char *pid)
{
	struct arena *arena = project->arena;
	const char *expected = arena_format(
		arena, "\n0::%s%s/", get_netguard_cgroup_path(arena, project->deployment),
		netguard_format_slice(project->deployment->name, container).text);
	struct buffer cgroups = { .arena = arena };
	buffer_format(&cgroups, "\n");
	int result =
		file_read(arena_format(arena, "/proc/%s/cgroup", pid), CGROUP_LIST_LIMIT, &cgroups);
	return result != -ENOENT && result != -ESRCH && !strstr(cgroups.bytes, expected);
}

int netguard_confirm(struct project *project)
{
	if (!project->deployment->netguard.at.lo)
		return 0;
	struct strings ids;
	int result = project_list(project, "container", "{{.ID}}", &ids);
	if (result < 0 || !ids.count)
		return result;
	struct process inspect = { 0 };
	PROCESS_ADD(project->arena, &inspect, "docker", "container", "inspect", "--format",
		    "{{.State.Pid}} {{index .Config.Labels \"com.docker.compose.service\"}}");
	PUSH_ALL(project->arena, &inspect.arguments, &ids);
	struct buffer output;
	result = project_query(project, inspect, &output);
	for (char *service; result == 0 && (service = strsep(&output.bytes, "\n"));) {
		const char *pid = strsep(&service, " ");
		if (service && deployment_find_container(project->deployment, service) &&
		    is_outside_cgroup(project, service, pid))
			result = project_stop(project)
					 ?: system_error_set(
						    &project->error, -ENOTSUP,
						    "the engine did not put `%s` in the cgroup "
						    "that netguard filters, so the deployment was "
						    "stopped",
						    service);
	}
	return result;
}

/* The marker file exists if an earlier version of the policy enabled netguard. */
int netguard_detach(struct project *project)
{
	const char *name = project->deployment->name;
	if (!project->deployment->netguard.at.lo &&
	    access(arena_format(project->arena, NETGUARD_MARKERS "/%s", name), F_OK) != 0)
		return 0;
	return run_netguard(project, "detach", name, "its cgroups remain");
}
