#include "tools/deploy/cluster.h"

#include <errno.h>

#include "base/strings.h"
#include "compiler/emit/json.h"
#include "compiler/emit/kubernetes/kubernetes.h"

struct process cluster_build_kubectl(const struct project *project, struct arena *arena)
{
	struct process process = { 0 };
	PROCESS_ADD(arena, &process, "kubectl");
	PUSH_ALL(arena, &process.arguments, &project->kubectl_options);
	return process;
}

int cluster_get_json(struct project *project, const char *const *arguments, json_t **ret_value)
{
	struct process process = cluster_build_kubectl(project, project->arena);
	struct buffer output;
	PROCESS_ADD(project->arena, &process, "get");
	process_add(project->arena, &process, arguments);
	int result = project_query(project, process, &output);
	*ret_value = result < 0 ? nullptr : json_loads(buffer_get_string(&output), 0, nullptr);
	return result < 0 || *ret_value
		       ? result
		       : system_error_set(&project->error, -EPROTO, "kubectl printed no JSON");
}

static const char *copy_string_member(struct arena *arena, const json_t *object, const char *key)
{
	const char *string = json_get_string_member(object, key);
	return arena_copy_string(arena, string);
}

static void add_pod(struct arena *arena, json_t *item, struct pods *pods)
{
	const json_t *metadata = json_object_get(item, "metadata"),
		     *status = json_object_get(item, "status");
	json_t *labels = json_object_get(metadata, "labels"), *container;
	const char *phase = json_get_string_member(status, "phase");
	/* An evicted pod is still listed, but runs nothing. */
	if (!json_get_string_member(metadata, "name") ||
	    json_object_get(metadata, "deletionTimestamp") || strings_equal(phase, "Failed"))
		return;
	struct pod pod = {
		copy_string_member(arena, metadata, "name"),
		copy_string_member(arena, labels, CONTAINER_LABEL) ?: "",
		json_serialize_file(arena, json_incref(item)).bytes,
		copy_string_member(arena,
				   json_array_get(json_object_get(metadata, "ownerReferences"), 0),
				   "kind"),
		copy_string_member(arena, status, "hostIP"),
		.has_finished = strings_equal(phase, "Succeeded"),
	};
	size_t index;
	json_array_foreach(json_object_get(status, "containerStatuses"), index, container)
		if (strings_equal(json_get_string_member(container, "name"), MAIN_CONTAINER))
			pod.image_id = copy_string_member(arena, container, "imageID");
	json_array_foreach(json_object_get(json_object_get(item, "spec"), "containers"), index,
			   container)
		if (strings_equal(json_get_string_member(container, "name"), MAIN_CONTAINER))
			pod.image = copy_string_member(arena, container, "image");
	PUSH(arena, pods, pod);
}

int cluster_list_pods(struct project *project, struct pods *ret_pods)
{
	const char *selector = arena_format(project->arena, "--selector=" DEPLOYMENT_LABEL "=%s",
					    project->deployment->name);
	json_t *list, *item;
	size_t index;
	int result = cluster_get_json(
		project, (const char *const[]){ "pods", "--output=json", selector, nullptr },
		&list);
	*ret_pods = (struct pods){ 0 };
	json_array_foreach(json_object_get(list, "items"), index, item)
		add_pod(project->arena, item, ret_pods);
	json_decref(list);
	return result;
}
