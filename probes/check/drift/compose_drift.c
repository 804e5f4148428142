/* Walks compose.yml, and compares each of its entries with the engine's state. */
#include <dirent.h>
#include <errno.h>

#include "base/cleanup.h"
#include "base/files.h"
#include "base/strings.h"
#include "compiler/emit/json.h"
#include "probes/check/drift/engine.h"

constexpr size_t FILE_SIZE_LIMIT = 256 << 20;

/* `avpc compile -o` can put the output anywhere. So the directory is taken from the container, and
 * its content is compared. */
static const char *find_output_directory(const struct project *project, const json_t *container)
{
	json_t *mount;
	size_t index;
	json_array_foreach(json_object_get(container, "Mounts"), index, mount) {
		const char *source = json_get_string_member(mount, "Source") ?: "",
			   *slash = strrchr(source, '/');
		if (strings_equal(json_get_string_member(mount, "Destination"),
				  RUNTIME_DIRECTORY) &&
		    strings_equal(slash, "/" PROGRAMS_DIRECTORY))
			return arena_copy_substring(project->arena, source,
						    (size_t)(slash - source));
	}
	return project->output_directory;
}

static const char *digest_file(struct arena *arena, const char *path)
{
	struct buffer content = { .arena = arena };
	int result = file_read(path, FILE_SIZE_LIMIT, &content);
	return result < 0 ? arena_format(arena, "unreadable: %s", strerror(-result))
			  : digest_file_content(arena, basename(path), content.bytes, content.size);
}

static void compare_file(struct comparison_result *result, struct arena *scratch, const char *path,
			 const char *expected_digest)
{
	const char *actual_digest = digest_file(scratch, path);
	if (!strings_equal(expected_digest, actual_digest))
		add_difference(result, path, expected_digest, actual_digest);
}

static void compare_policy_files(const struct translation *translation)
{
	AUTO_ARENA struct arena scratch = {};
	const char *prefix = arena_format(&scratch, CONTAINERS_DIRECTORY "/%s/", translation->name);
	FOR_EACH(file, &translation->drift->files)
		if (string_starts_with(file->path, prefix))
			compare_file(translation->result, &scratch,
				     path_join(&scratch, translation->output_directory, file->path),
				     digest_file_content(&scratch, basename(file->path),
							 file->bytes, file->size));
}

static int is_program_entry(const struct dirent *entry)
{
	return string_starts_with(entry->d_name, "avp-");
}

static void compare_programs(struct drift *drift, const char *output_directory)
{
	AUTO_ARENA struct arena scratch = {};
	struct comparison_result *result = add_comparison_result(
		drift, "runtime-programs", (struct instance){}, "its runtime programs");
	const char *directory = path_join(&scratch, output_directory, PROGRAMS_DIRECTORY);
	struct dirent **entries = nullptr;
	int count = scandir(directory, &entries, is_program_entry, alphasort);
	if (count <= 0)
		add_difference(result, directory, "the programs beside avpc",
			       count < 0 ? strerror(errno) : "no program");
	for (int i = 0; i < count; i++) {
		const char *name = entries[i]->d_name;
		compare_file(result, &scratch, path_join(&scratch, directory, name),
			     digest_file(&scratch, path_find_sibling_program(&scratch, name)));
		free(entries[i]);
	}
	free(entries);
}

/* Adds the ID of each container that was compared to `own_ids`. */
static void compare_services(struct drift *drift, struct engine_state *engine, json_t *services,
			     struct map *own_ids)
{
	struct project *project = drift->project;
	struct map output_directories = {};
	const char *name;
	json_t *service;
	json_object_foreach(services, name, service) {
		struct instance instance = { .container = deployment_find_container(
						     project->deployment, name) };
		json_t *container = find_service_container(project, engine, name);
		struct translation translation = {
			drift, engine,
			add_comparison_result(
				drift, "configuration", instance,
				instance.container
					? "its configuration"
					: arena_format(project->arena, "service `%s`", name)),
			name, find_output_directory(project, container)
		};
		if (!container) {
			json_decref(translate_service(&translation, service));
			/* `docker container prune` removes the service that initialized a volume.
			 */
			if (instance.container)
				add_difference(translation.result, "container", "present", ABSENT);
			continue;
		}
		map_add_string(project->arena, own_ids,
			       json_get_string_member(container, "Id") ?: "");
		compare_container(&translation, service, container);
		compare_policy_files(&translation);
		if (map_add_string(project->arena, &output_directories,
				   translation.output_directory))
			compare_programs(drift, translation.output_directory);
	}
}

/* A network or volume that no running container uses may be missing. compare_container() reports
 * those that are required. */
static void compare_resources(struct drift *drift, struct engine_state *engine, const char *kind,
			      json_t *definitions, const json_t *records,
			      json_t *(*translate)(const struct translation *, json_t *))
{
	struct project *project = drift->project;
	const char *name;
	json_t *definition, *record;
	size_t index;
	json_object_foreach(definitions, name, definition) {
		struct translation translation = {
			drift, engine,
			add_comparison_result(drift, "resource", (struct instance){},
					      arena_format(project->arena, "%s `%s`", kind, name)),
			name, project->output_directory
		};
		json_auto_t *expected = translate(&translation, definition);
		const char *engine_name = format_resource_name(project, name);
		json_array_foreach(records, index, record)
			if (strings_equal(json_get_string_member(record, "Name"), engine_name))
				diff_json(translation.result, expected, record, is_engine_default);
	}
}

/* Describes which label, secret, network, volume or namespace of the deployment the undeclared
 * `container` uses; nullptr if none. */
static const char *describe_conflict(struct project *project, const json_t *container,
				     const json_t *volumes, const struct map *own_ids)
{
	struct arena *arena = project->arena;
	const char *key, *prefix = format_resource_name(project, "");
	json_t *value;
	size_t index;
	if (strings_equal(get_container_label(container, "com.docker.compose.project"),
			  project->deployment->name)) {
		if (get_container_label(container, DIGEST_LABEL))
			return "a running container with the label " DIGEST_LABEL;
		json_array_foreach(get_json_path(container, "Config.Env"), index, value)
			if (string_starts_with(json_string_value(value) ?: "",
					       SECRET_VARIABLE_PREFIX))
				return "a running container with a secret's carrier";
	}
	json_object_foreach(get_json_path(container, "NetworkSettings.Networks"), key, value)
		FOR_EACH(network, &project->deployment->networks)
			if ((*network)->kind != NETWORK_NAMED && string_starts_with(key, prefix) &&
			    strings_equal(key + strlen(prefix), (*network)->name))
				return arena_format(arena, "a running container on network %s",
						    key);
	json_array_foreach(json_object_get(container, "Mounts"), index, value) {
		const char *name = json_get_string_member(value, "Name") ?: "";
		if (string_starts_with(name, prefix) &&
		    json_object_get(volumes, name + strlen(prefix)))
			return arena_format(arena, "a running container with volume %s", name);
	}
	json_object_foreach(json_object_get(container, "HostConfig"), key, value) {
		const char *mode = json_string_value(value) ?: "";
		if (string_starts_with(mode, "container:") &&
		    map_find_string(own_ids, mode + strlen("container:")))
			return arena_format(arena, "a running container with %s %s", key, mode);
	}
	return nullptr;
}

static void find_other_containers(struct drift *drift, const struct engine_state *engine,
				  const json_t *volumes, const struct map *own_ids)
{
	struct comparison_result *result = add_comparison_result(
		drift, "no-other-containers", (struct instance){}, "its set of containers");
	json_t *container;
	size_t index;
	json_array_foreach(engine->containers, index, container) {
		if (!json_is_true(get_json_path(container, "State.Running")) ||
		    map_find_string(own_ids, json_get_string_member(container, "Id") ?: ""))
			continue;
		const char *conflict =
			describe_conflict(drift->project, container, volumes, own_ids);
		if (conflict)
			add_difference(result,
				       basename(json_get_string_member(container, "Name") ?: ""),
				       ABSENT, conflict);
	}
}

void compare_compose_file(struct drift *drift, struct engine_state *engine, json_t *compose_file)
{
	json_t *services = nullptr, *networks = nullptr, *volumes = nullptr;
	const char *project_name;
	json_error_t error;
	struct map own_ids = {};
	if (json_unpack_ex(compose_file, &error, JSON_STRICT, "{ss so so so}", "name",
			   &project_name, "services", &services, "networks", &networks, "volumes",
			   &volumes) < 0)
		report_unknown_key(add_comparison_result(drift, "configuration",
							 (struct instance){}, "its configuration"),
				   "(top level)", error.text);
	compare_services(drift, engine, services, &own_ids);
	compare_resources(drift, engine, "network", networks, engine->networks, translate_network);
	compare_resources(drift, engine, "volume", volumes, engine->volumes, translate_volume);
	find_other_containers(drift, engine, volumes, &own_ids);
}

int find_compose_drift(const struct platform *, struct drift *drift)
{
	json_auto_t *documents = parse_emitted_yaml(find_emitted_file(drift, COMPOSE_FILE));
	if (!documents)
		return system_error_set(&drift->project->error, -EBADMSG,
					"cannot parse " COMPOSE_FILE);
	[[gnu::cleanup(free_engine_state)]] struct engine_state engine = {};
	int result = read_engine_state(drift->project, &engine);
	if (result == 0)
		compare_compose_file(drift, &engine, json_array_get(documents, 0));
	return result;
}
