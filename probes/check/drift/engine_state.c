/* Reads containers, networks, volumes and images from the Docker engine. */
#include <errno.h>

#include "base/strings.h"
#include "compiler/emit/json.h"
#include "probes/check/drift/engine.h"

/* An object that is removed between `ls` and `inspect` makes the latter fail. */
constexpr int INSPECT_ATTEMPT_COUNT = 5;

static int query_json(struct project *project, struct process process, json_t **ret_value)
{
	struct buffer output;
	int result = project_query(project, process, &output);
	if (result < 0)
		return result;
	*ret_value = json_loads(buffer_get_string(&output), JSON_ALLOW_NUL, nullptr);
	return *ret_value ? 0
			  : system_error_set(&project->error, -EBADMSG,
					     "`docker %s` printed invalid JSON",
					     process.arguments.items[1]);
}

static int inspect_all(struct project *project, const char *kind, const char *list_option,
		       json_t **ret_records)
{
	int result = -EIO;
	for (int attempt = 0; result == -EIO && attempt < INSPECT_ATTEMPT_COUNT; attempt++) {
		struct process list = {}, inspect = {};
		struct buffer ids;
		PROCESS_ADD(project->arena, &list, "docker", kind, "ls", "--quiet", list_option);
		if ((result = project_query(project, list, &ids)) < 0)
			return result;
		if (!ids.size) {
			*ret_records = json_array();
			return 0;
		}
		PROCESS_ADD(project->arena, &inspect, "docker", kind, "inspect");
		for (char *id; (id = strsep(&ids.bytes, "\n")) && *id;)
			PUSH(project->arena, &inspect.arguments, id);
		result = query_json(project, inspect, ret_records);
	}
	return result;
}

int read_engine_state(struct project *project, struct engine_state *ret_state)
{
	*ret_state = (struct engine_state){ .images = json_object() };
	const char *filter =
		arena_format(project->arena, "--filter=name=%s", format_resource_name(project, ""));
	struct process info = {};
	PROCESS_ADD(project->arena, &info, "docker", "info", "--format", "{{json .}}");
	int result = inspect_all(project, "container", "--all", &ret_state->containers);
	if (result == 0)
		result = inspect_all(project, "network", filter, &ret_state->networks);
	if (result == 0)
		result = inspect_all(project, "volume", filter, &ret_state->volumes);
	return result < 0 ? result : query_json(project, info, &ret_state->info);
}

void free_engine_state(struct engine_state *state)
{
	json_decref(state->info);
	json_decref(state->containers);
	json_decref(state->networks);
	json_decref(state->volumes);
	json_decref(state->images);
}

json_t *inspect_image(struct project *project, struct engine_state *state, const char *reference)
{
	if (!json_object_get(state->images, reference)) {
		struct process inspect = {};
		json_t *records;
		PROCESS_ADD(project->arena, &inspect, "docker", "image", "inspect", "--",
			    reference);
		json_object_set_new(state->images, reference,
				    query_json(project, inspect, &records) < 0 ? json_array()
									       : records);
	}
	return json_array_get(json_object_get(state->images, reference), 0);
}

const char *get_container_label(const json_t *container, const char *name)
{
	return json_get_string_member(get_json_path(container, "Config.Labels"), name);
}

json_t *find_service_container(const struct project *project, const struct engine_state *state,
			       const char *service)
{
	json_t *container, *found = nullptr;
	size_t index;
	json_array_foreach(state->containers, index, container)
		if (strings_equal(get_container_label(container, "com.docker.compose.service"),
				  service) &&
		    strings_equal(get_container_label(container, "com.docker.compose.project"),
				  project->deployment->name) &&
		    strings_equal(get_container_label(container, "com.docker.compose.oneoff"),
				  "False") &&
		    (!found || json_is_true(get_json_path(container, "State.Running"))))
			found = container;
	return found;
}
