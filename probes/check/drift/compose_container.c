/* Compares one container's `docker inspect` record with its service in compose.yml. */
#include <strings.h>

#include "base/strings.h"
#include "compiler/emit/json.h"
#include "probes/check/drift/engine.h"

#define STRING_LIST(...) ((const char *const[]){ __VA_ARGS__, nullptr })

/* Members that may have any value unless compose.yml sets them. */
static const struct {
	const char *parent_key;
	const char *const *keys;
} unconstrained_members[] = {
	/* From the image, or from a merged file as tools/deploy/merge.c permits. */
	{ "Config", STRING_LIST("Hostname", "WorkingDir", "StopSignal", "StopTimeout",
				"AttachStdout", "AttachStderr", "ExposedPorts", "Volumes",
				"OnBuild", "Shell", "ArgsEscaped", "MacAddress") },
	{ "Healthcheck",
	  STRING_LIST("Interval", "Timeout", "Retries", "StartPeriod", "StartInterval") },
	/* From the daemon's configuration. */
	{ "HostConfig", STRING_LIST("ShmSize", "Ulimits", "CgroupnsMode", "ConsoleSize") },
	/* Of networks and volumes. */
	{ "", STRING_LIST("Name", "Id", "Created", "CreatedAt", "Labels", "Containers",
			  "Mountpoint", "Status", "EnableIPv4") },
	{ "Options", STRING_LIST("com.docker.network.enable_ipv4", "com.docker.network.enable_ipv6",
				 "com.docker.network.driver.mtu") },
};

static bool is_zero_value(json_t *value)
{
	const char *key;
	json_t *member;
	if (json_is_object(value)) {
		json_object_foreach(value, key, member)
			if (json_is_object(member) || !is_zero_value(member))
				return false;
		return true;
	}
	return !json_is_true(value) && !json_array_size(value) && !json_string_length(value) &&
	       json_number_value(value) == 0;
}

bool is_engine_default(const struct json_member *member)
{
	if (member->expected)
		return json_is_null(member->actual) && json_is_object(member->expected) &&
		       !json_object_size(member->expected);
	for (size_t i = 0; i < ARRAY_LEN(unconstrained_members); i++)
		for (const char *const *key = unconstrained_members[i].keys; *key; key++)
			if (strings_equal(member->parent_key,
					  unconstrained_members[i].parent_key) &&
			    strings_equal(member->key, *key))
				return true;
	if (strings_equal(member->parent_key, "Labels"))
		return !string_starts_with(member->key, "avpol.") ||
		       strings_equal(member->key, "avpol.image");
	/* In the other objects the key itself is the setting, as in Tmpfs: {"/tmp": ""}. */
	for (const char *const *key =
		     STRING_LIST("", "Config", "HostConfig", "RestartPolicy", "IPAM");
	     *key; key++)
		if (strings_equal(member->parent_key, *key))
			return is_zero_value(member->actual) &&
			       (!json_object_size(member->actual) ||
				strings_equal(member->key, "ConfigFrom"));
	return false;
}

/* By destination. `Mounts` has those of HostConfig.Binds and HostConfig.Mounts alike. */
static json_t *normalize_mounts(const json_t *container)
{
	json_t *mounts = json_object(), *mount;
	size_t index;
	json_array_foreach(json_object_get(container, "Mounts"), index, mount) {
		const char *propagation = json_get_string_member(mount, "Propagation") ?: "";
		ADD_MEMBERS(mounts, "{s{ss? ss? sO? sb ss*}}",
			    json_get_string_member(mount, "Destination") ?: "", "Type",
			    json_get_string_member(mount, "Type"), "Source",
			    json_get_string_member(mount, "Name")
				    ?: json_get_string_member(mount, "Source"),
			    "RW", json_object_get(mount, "RW"), "NoCopy",
			    strstr(json_get_string_member(mount, "Mode") ?: "", "nocopy") !=
				    nullptr,
			    "Propagation",
			    *propagation && !strings_equal(propagation, "rprivate") ? propagation
										    : nullptr);
	}
	json_array_foreach(get_json_path(container, "HostConfig.Mounts"), index, mount)
		if (json_is_true(get_json_path(mount, "VolumeOptions.NoCopy")))
			json_object_set_new(
				json_object_get(mounts, json_get_string_member(mount, "Target")),
				"NoCopy", json_true());
	return mounts;
}

/* A container that has exited keeps only the address that it asked for. */
static json_t *normalize_networks(const json_t *container)
{
	json_t *networks = json_object(), *endpoint;
	const char *name;
	json_object_foreach(get_json_path(container, "NetworkSettings.Networks"), name, endpoint) {
		json_t *address = json_object_get(endpoint, "IPAddress");
		ADD_MEMBERS(networks, "{s{sO*}}", name, "IPAddress",
			    json_string_length(address)
				    ? address
				    : get_json_path(endpoint, "IPAMConfig.IPv4Address"));
	}
	return networks;
}

/* The record in the shape that translate_service() gives, without the environment. */
static json_t *normalize_container(struct arena *arena, const json_t *container,
				   const json_t *expected)
{
	json_t *config = json_deep_copy(json_object_get(container, "Config")),
	       *host = json_deep_copy(json_object_get(container, "HostConfig"));
	json_object_del(config, "Env");
	json_object_del(host, "Binds");
	json_object_del(host, "Mounts");
	ADD_MEMBERS(host, "{so so}", "ExtraHosts",
		    split_entries(arena, json_object_get(host, "ExtraHosts"), ":="), "SecurityOpt",
		    split_entries(arena, json_object_get(host, "SecurityOpt"), ":="));
	digest_seccomp_option(arena, json_object_get(host, "SecurityOpt"));
	if (!json_string_length(get_json_path(host, "RestartPolicy.Name")))
		ADD_MEMBERS(json_object_get(host, "RestartPolicy"), "{ss}", "Name", "no");
	/* The daemon adds its default log options to those of the service. */
	json_t *log_options = get_json_path(host, "LogConfig.Config"), *value;
	const char *key;
	void *iterator;
	json_object_foreach_safe(
		log_options, iterator, key,
		value) if (!json_object_get(get_json_path(expected, "HostConfig.LogConfig.Config"),
					    key)) json_object_del(log_options, key);
	/* It names any one of the service's networks. */
	if (!get_json_path(expected, "HostConfig.NetworkMode") &&
	    json_object_get(json_object_get(expected, "Networks"),
			    json_get_string_member(host, "NetworkMode")))
		json_object_del(host, "NetworkMode");
	return json_pack("{so? so? so so}", "Config", config, "HostConfig", host, "Mounts",
			 normalize_mounts(container), "Networks", normalize_networks(container));
}

/* The lists vary with the engine's version. `systempaths=unconfined` empties them. */
static void compare_system_paths(struct comparison_result *result, json_t *host_config)
{
	for (const char *const *key = STRING_LIST("MaskedPaths", "ReadonlyPaths"); *key; key++) {
		if (!json_array_size(json_object_get(host_config, *key)))
			add_difference(result, arena_format(result->arena, "HostConfig.%s", *key),
				       "the engine's default paths", "[]");
		json_object_del(host_config, *key);
	}
}

/* Compose adds these from the client's configuration. */
static bool is_proxy_variable(const char *name)
{
	for (const char *const *proxy =
		     STRING_LIST("HTTP_PROXY", "HTTPS_PROXY", "FTP_PROXY", "NO_PROXY", "ALL_PROXY");
	     *proxy; proxy++)
		if (strcasecmp(name, *proxy) == 0)
			return true;
	return false;
}

/* No value is ever put in a difference. */
static void compare_environment(struct comparison_result *result, json_t *transport_variables,
				const json_t *container, const json_t *image)
{
	struct arena *arena = result->arena;
	json_auto_t *actual = split_entries(arena, get_json_path(container, "Config.Env"), "="),
		    *inherited = split_entries(arena, get_json_path(image, "Config.Env"), "=");
	bool allows_additions =
		result->instance.container && result->instance.container->role == ROLE_SERVICE;
	const char *name;
	json_t *value;
	json_object_foreach(transport_variables, name, value) {
		const json_t *actual_value = json_object_get(actual, name);
		if (!actual_value || (!json_is_null(value) && !json_equal(value, actual_value)))
			add_difference(result, arena_format(arena, "Config.Env.%s", name),
				       "the secret's current value",
				       actual_value ? "another value (not shown)" : ABSENT);
	}
	json_object_foreach(actual, name, value)
		if (!json_object_get(transport_variables, name) &&
		    !json_equal(value, json_object_get(inherited, name)) &&
		    !is_proxy_variable(name) &&
		    (!allows_additions || string_starts_with(name, SECRET_VARIABLE_PREFIX)))
			add_difference(result, arena_format(arena, "Config.Env.%s", name),
				       json_object_get(inherited, name) ? "the image's value"
									: ABSENT,
				       "a value (not shown)");
}

static void compare_state(struct comparison_result *result, const json_t *container)
{
	const char *status =
		json_get_string_member(json_object_get(container, "State"), "Status") ?: ABSENT;
	bool may_exit = !result->instance.container ||
			container_runs_to_completion(result->instance.container);
	if (!strings_equal(status, "running") && !(may_exit && strings_equal(status, "exited")))
		add_difference(result, "State.Status", may_exit ? "running or exited" : "running",
			       status);
}

void compare_container(const struct translation *translation, json_t *service, json_t *container)
{
	struct comparison_result *result = translation->result;
	struct project *project = translation->drift->project;
	json_auto_t *expected = translate_service(translation, service),
		    *actual = normalize_container(result->arena, container, expected);
	const char *reference = json_get_string_member(json_object_get(expected, "Config"), "Image")
					?: "",
		   *actual_id = json_get_string_member(container, "Image") ?: ABSENT;
	const json_t *image = inspect_image(project, translation->engine, reference);
	const char *expected_id = json_get_string_member(image, "Id");
	if (!strings_equal(expected_id, actual_id)) {
		add_difference(result, "Image",
			       arena_format(result->arena, "%s, which is %s", reference,
					    expected_id ?: "not on this engine"),
			       actual_id);
		image = inspect_image(project, translation->engine, actual_id);
	}
	if (json_object_get(expected, "ImageLayerCount"))
		ADD_MEMBERS(actual, "{sI}", "ImageLayerCount",
			    (json_int_t)json_array_size(get_json_path(image, "RootFS.Layers")));
	compare_state(result, container);
	compare_environment(result, get_json_path(expected, "Config.Env"), container, image);
	json_object_del(json_object_get(expected, "Config"), "Env");
	compare_system_paths(result, json_object_get(actual, "HostConfig"));
	diff_json(result, expected, actual, is_engine_default);
}
