/* The platform of a deployment whose manifests have been applied. */
#include "compiler/emit/kubernetes/kubernetes.h"
#include "base/strings.h"
#include "compiler/emit/json.h"
#include "probes/check/platforms/cluster.h"

const struct pod *find_pod(const struct platform *platform, struct instance instance)
{
	const struct cluster *cluster = platform->context;
	const struct pods *pods = map_find_string(&cluster->pods, instance.container->name);
	return pods && instance.index < pods->count ? &pods->items[instance.index] : nullptr;
}

/* A missing pod is counted too, so that its probes report ERROR. */
static size_t count_instances(const struct platform *platform, const struct container *container)
{
	const struct cluster *cluster = platform->context;
	const struct pods *pods = map_find_string(&cluster->pods, container->name);
	size_t declared_count =
		container_get_replica_count(cluster->project->deployment, container);
	return pods && pods->count > declared_count ? pods->count : declared_count;
}

static const char *get_instance_name(const struct platform *platform, struct instance instance)
{
	const struct pod *pod = find_pod(platform, instance);
	return pod ? pod->name : nullptr;
}

static struct strings build_exec_command(const struct platform *platform, struct arena *arena,
					 struct instance instance)
{
	const struct cluster *cluster = platform->context;
	const struct pod *pod = find_pod(platform, instance);
	if (!pod)
		return (struct strings){ 0 };
	struct process process = cluster_build_kubectl(cluster->project, arena);
	PROCESS_ADD(arena, &process, "exec", "--stdin", "--container", MAIN_CONTAINER,
		    arena_format(arena, "pod/%s", pod->name), "--");
	return process.arguments;
}

static bool has_finished(const struct platform *platform, struct arena *, struct instance instance)
{
	const struct pod *pod = find_pod(platform, instance);
	return container_runs_to_completion(instance.container) && pod && pod->has_finished;
}

static const char *get_expected_owner_kind(const struct container *container)
{
	return container_runs_to_completion(container) ? "Job"
	       : container->role == ROLE_SANDBOX       ? "StatefulSet"
						       : "ReplicaSet";
}

static void add_pod(struct cluster *cluster, const struct pod *pod, const json_t *policies)
{
	struct project *project = cluster->project;
	struct arena *arena = project->arena;
	const struct container *container =
		deployment_find_container(project->deployment, pod->container);
	void **slot = map_get_string_slot(arena, &cluster->pods, pod->container);
	struct pods *pods = *slot = *slot ?: NEW_ARRAY(arena, struct pods, 1);
	PUSH(arena, pods, *pod);
	if (!pod->has_finished &&
	    (!container || !strings_equal(pod->owner_kind, get_expected_owner_kind(container)) ||
	     pods->count > container_get_replica_count(project->deployment, container)))
		PUSH(arena, &cluster->undeclared_pods, pod->name);
	if (!container)
		return;
	json_auto_t *object = json_loads(pod->json, 0, nullptr);
	const json_t *labels = json_object_get(json_object_get(object, "metadata"), "labels");
	*map_get_string_slot(arena, &cluster->policy_errors, pod->name) =
		(void *)find_network_policy_error(project->compilation, container, labels,
						  policies);
}

static int find_api_server(struct cluster *cluster)
{
	json_t *versions;
	int result = cluster_get_json(cluster->project,
				      (const char *const[]){ "--raw=/api", nullptr }, &versions);
	const char *address = json_get_string_member(
			   json_array_get(json_object_get(versions, "serverAddressByClientCIDRs"),
					  0),
			   "serverAddress"),
		   *colon = address ? strrchr(address, ':') : nullptr;
	if (colon) {
		cluster->api_host = arena_copy_substring(cluster->project->arena, address,
							 (size_t)(colon - address));
		cluster->api_port = (uint16_t)strtoul(colon + 1, nullptr, 10);
	}
	json_decref(versions);
	return result;
}

int create_kubernetes_platform(struct project *project, struct platform *ret_platform)
{
	struct cluster *cluster = NEW(project->arena, struct cluster, .project = project);
	*ret_platform = (struct platform){
		count_instances,   get_instance_name, build_exec_command,
		has_finished,	   project,	      project_load_stored_secrets(project),
		.context = cluster
	};
	struct pods all;
	json_t *policies = nullptr;
	int result = cluster_list_pods(project, &all);
	if (result == 0)
		result = cluster_get_json(
			project,
			(const char *const[]){ "networkpolicies", "--output=json", nullptr },
			&policies);
	FOR_EACH(pod, &all)
		add_pod(cluster, pod, json_object_get(policies, "items"));
	json_decref(policies);
	return result < 0 ? result : find_api_server(cluster);
}
