/*
 * Translates an entry of compose.yml into the `docker inspect` record that it should produce. Every
 * key at every depth is either translated or reported, so a new one cannot go unchecked.
 */
#include "base/strings.h"
#include "compiler/emit/json.h"
#include "probes/check/drift/engine.h"

struct key_mapping {
	const char *key;
	const char *path; /* of the member in the record */
	/* Returns a new reference, or nullptr to set nothing. Without it the value is copied. */
	json_t *(*convert)(const struct translation *translation, json_t *value, json_t *record);
};

void report_unknown_key(struct comparison_result *result, const char *key, const char *detail)
{
	add_difference(result, arena_format(result->arena, COMPOSE_FILE " key `%s`", key),
		       "a key that avpc check can compare", detail);
}

/* json_unpack() that also fails on, and reports, any member that `format` does not name. */
static bool unpack_strictly(const struct translation *translation, const char *key, json_t *value,
			    const char *format, ...)
{
	json_error_t error;
	va_list arguments;
	va_start(arguments, format);
	bool succeeded = json_vunpack_ex(value, &error, JSON_STRICT, format, arguments) == 0;
	va_end(arguments);
	if (!succeeded)
		report_unknown_key(translation->result, key, error.text);
	return succeeded;
}

const char *format_resource_name(const struct project *project, const char *name)
{
	return arena_format(project->arena, "%s_%s", project->deployment->name, name);
}

json_t *split_entries(struct arena *arena, const json_t *entries, const char *separators)
{
	json_t *object = json_object(), *entry;
	size_t index;
	json_array_foreach(entries, index, entry) {
		const char *string = json_string_value(entry) ?: "";
		size_t length = strcspn(string, separators);
		const char *key = arena_copy_substring(arena, string, length),
			   *value = string + length + (string[length] != '\0'),
			   *previous = json_get_string_member(object, key);
		json_object_set_new(object, key,
				    previous ? json_sprintf("%s,%s", previous, value)
					     : json_string(value));
	}
	return object;
}

void digest_seccomp_option(struct arena *arena, json_t *security_options)
{
	json_t *profile =
		json_loads(json_get_string_member(security_options, "seccomp") ?: "", 0, nullptr);
	if (!profile)
		return;
	struct buffer file = json_serialize_file(arena, profile);
	ADD_MEMBERS(security_options, "{ss}", "seccomp",
		    digest_file_content(arena, "", file.bytes, file.size));
}

/* `reference` is what stands between "${" and "}". */
static const char *expand_variable(const struct translation *translation, const char *reference)
{
	if (string_starts_with(reference, OUTPUT_VARIABLE ":?"))
		return translation->output_directory;
	if (string_starts_with(reference, POLICY_VARIABLE ":?"))
		return translation->drift->project->policy_directory;
	if (string_starts_with(reference, CGROUP_VARIABLE "-"))
		return strings_equal(
			       json_get_string_member(translation->engine->info, "CgroupDriver"),
			       "systemd")
			       ? ""
			       : reference + strlen(CGROUP_VARIABLE "-");
	report_unknown_key(translation->result, reference, "an unknown variable");
	return "";
}

/* Expands variables and "$$" in place, as Compose does. */
static void interpolate_strings(const struct translation *translation, json_t *value)
{
	const char *key;
	json_t *item;
	size_t index;
	json_array_foreach(value, index, item)
		interpolate_strings(translation, item);
	json_object_foreach(value, key, item)
		interpolate_strings(translation, item);
	if (!json_is_string(value) || !strchr(json_string_value(value), '$'))
		return;
	struct buffer expanded = { .arena = translation->result->arena };
	for (const char *next = json_string_value(value); *next; next++) {
		const char *end = string_starts_with(next, "${") ? strchr(next, '}') : nullptr;
		if (end) {
			const char *reference = arena_copy_substring(expanded.arena, next + 2,
								     (size_t)(end - next - 2));
			buffer_format(&expanded, "%s", expand_variable(translation, reference));
			next = end;
		} else {
			buffer_add(&expanded, next, 1);
			next += string_starts_with(next, "$$");
		}
	}
	json_string_set_nocheck(value, buffer_get_string(&expanded));
}

static const struct output_file *find_output_file(const struct translation *translation,
						  const char *key, const char *absolute_path)
{
	const char *prefix =
		arena_format(translation->result->arena, "%s/", translation->output_directory);
	const struct output_file *file =
		string_starts_with(absolute_path, prefix)
			? find_emitted_file(translation->drift, absolute_path + strlen(prefix))
			: nullptr;
	if (!file)
		report_unknown_key(translation->result, key, "it names no emitted file");
	return file;
}

/* Compose names the image after the service. Each COPY adds one layer to `scratch`. */
static json_t *convert_build(const struct translation *translation, json_t *value, json_t *record)
{
	struct arena *arena = translation->result->arena;
	const char *context;
	if (!unpack_strictly(translation, "build", value, "{ss}", "context", &context))
		return nullptr;
	const struct output_file *dockerfile = find_output_file(
		translation, "build", arena_format(arena, "%s/Dockerfile", context));
	if (dockerfile &&
	    !memmem(dockerfile->bytes, dockerfile->size, "\nCOPY ", strlen("\nCOPY ")))
		ADD_MEMBERS(record, "{si}", "ImageLayerCount", 0);
	return json_sprintf("%s-%s", translation->drift->project->deployment->name,
			    translation->name);
}

static json_t *convert_security_options(const struct translation *translation, json_t *value,
					json_t *)
{
	struct arena *arena = translation->result->arena;
	json_t *options = split_entries(arena, value, ":=");
	const struct output_file *profile = find_output_file(
		translation, "security_opt", json_get_string_member(options, "seccomp") ?: "");
	if (profile)
		json_object_set_new(options, "seccomp",
				    json_stringn(profile->bytes, profile->size));
	digest_seccomp_option(arena, options);
	return options;
}

/* The engine discards the limit if the kernel has no swap accounting. */
static json_t *convert_swap_limit(const struct translation *translation, json_t *value, json_t *)
{
	return json_is_false(json_object_get(translation->engine->info, "SwapLimit"))
		       ? json_integer(-1)
		       : json_incref(value);
}

static json_t *convert_restart(const struct translation *, json_t *value, json_t *)
{
	return json_pack("{sO}", "Name", value);
}

static json_t *convert_logging(const struct translation *translation, json_t *value, json_t *)
{
	json_t *driver, *options;
	return unpack_strictly(translation, "logging", value, "{so so}", "driver", &driver,
			       "options", &options)
		       ? json_pack("{sO sO}", "Type", driver, "Config", options)
		       : nullptr;
}

static bool has_stored_value(const struct secret_store *store, const struct secret *secret)
{
	const struct buffer *value = secret_store_get_value(store, secret);
	return value && value->size;
}

/* The file holds the transport variables of the container's secrets. A value that this host does
 * not store is JSON null, which matches any value. */
static json_t *convert_env_file(const struct translation *translation, json_t *value, json_t *)
{
	struct project *project = translation->drift->project;
	const struct container *container = translation->result->instance.container;
	const char *path;
	if (!unpack_strictly(translation, "env_file", value, "[s]", &path))
		return nullptr;
	if (!container ||
	    !strings_equal(path, arena_format(project->arena, "%s/" SECRET_ENV_DIRECTORY "/%s.env",
					      project->secret_store.directory, container->name))) {
		report_unknown_key(translation->result, "env_file", path);
		return nullptr;
	}
	json_t *transport_variables = json_object();
	FOR_EACH(binding, &container->secret_bindings) {
		const struct secret *secret = binding->secret;
		bool is_stored = has_stored_value(&project->secret_store, secret) &&
				 (!secret->master ||
				  has_stored_value(&project->secret_store, secret->master));
		ADD_MEMBERS(transport_variables, "{ss?}",
			    secret_get_transport_variable(project->arena, secret),
			    is_stored ? secret_store_encode_value(project->arena,
								  &project->secret_store, secret)
				      : nullptr);
	}
	return transport_variables;
}

/* The engine resolves "." and ".." in a mount's source lexically. */
static const char *clean_path(struct arena *arena, const char *path)
{
	struct strings components = {};
	for (char *rest = arena_copy_string(arena, path), *name; (name = strsep(&rest, "/"));)
		if (strings_equal(name, ".."))
			components.count -= components.count > 0;
		else if (*name && !strings_equal(name, "."))
			PUSH(arena, &components, name);
	struct buffer clean = { .arena = arena };
	FOR_EACH(name, &components)
		buffer_format(&clean, "/%s", *name);
	return clean.bytes ?: "/";
}

/* `create_host_path` only affects creation, and leaves no state. */
static json_t *convert_mounts(const struct translation *translation, json_t *value, json_t *)
{
	const struct project *project = translation->drift->project;
	json_t *mounts = json_object(), *mount;
	size_t index;
	json_array_foreach(value, index, mount) {
		const char *type, *source, *target;
		int is_read_only = false, creates_path = false, is_no_copy = false;
		if (unpack_strictly(translation, "volumes", mount, "{ss ss ss s?b s?{sb} s?{sb}}",
				    "type", &type, "source", &source, "target", &target,
				    "read_only", &is_read_only, "bind", "create_host_path",
				    &creates_path, "volume", "nocopy", &is_no_copy))
			ADD_MEMBERS(mounts, "{s{ss ss sb sb}}", target, "Type", type, "Source",
				    strings_equal(type, "volume")
					    ? format_resource_name(project, source)
					    : clean_path(project->arena, source),
				    "RW", !is_read_only, "NoCopy", is_no_copy);
	}
	return mounts;
}

static json_t *convert_tmpfs(const struct translation *translation, json_t *value, json_t *)
{
	return split_entries(translation->result->arena, value, ":");
}

static json_t *convert_network_mode(const struct translation *, json_t *value, json_t *record)
{
	ADD_MEMBERS(record, "{s{s{}}}", "Networks", json_string_value(value) ?: "");
	return json_incref(value);
}

static json_t *convert_networks(const struct translation *translation, json_t *value, json_t *)
{
	json_t *networks = json_object(), *settings;
	const char *name, *address;
	json_object_foreach(value, name, settings)
		if (unpack_strictly(translation, "networks", settings, "{ss}", "ipv4_address",
				    &address))
			ADD_MEMBERS(networks, "{s{ss}}",
				    format_resource_name(translation->drift->project, name),
				    "IPAddress", address);
	return networks;
}

static json_t *convert_ports(const struct translation *translation, json_t *value, json_t *)
{
	json_t *bindings = json_object(), *port;
	size_t index;
	json_array_foreach(value, index, port) {
		const char *address, *published, *protocol;
		int target;
		if (!unpack_strictly(translation, "ports", port, "{ss ss si ss}", "host_ip",
				     &address, "published", &published, "target", &target,
				     "protocol", &protocol))
			continue;
		const char *key =
			arena_format(translation->result->arena, "%d/%s", target, protocol);
		if (!json_object_get(bindings, key))
			json_object_set_new(bindings, key, json_array());
		json_array_append_new(
			json_object_get(bindings, key),
			json_pack("{ss ss}", "HostIp", address, "HostPort", published));
	}
	return bindings;
}

/* In nanoseconds. Another unit than "ms" stays a string, which matches no record. */
static json_t *convert_duration(const char *duration)
{
	char *unit;
	json_int_t count = strtoll(duration, &unit, 10);
	return strings_equal(unit, "ms") ? json_integer(count * 1'000'000) : json_string(duration);
}

static json_t *convert_healthcheck(const struct translation *translation, json_t *value, json_t *)
{
	json_t *test, *retries;
	const char *interval, *timeout;
	if (json_object_size(value) == 1 && json_is_true(json_object_get(value, "disable")))
		return json_pack("{s[s]}", "Test", "NONE");
	return unpack_strictly(translation, "healthcheck", value, "{so ss ss so}", "test", &test,
			       "interval", &interval, "timeout", &timeout, "retries", &retries)
		       ? json_pack("{sO so so sO}", "Test", test, "Interval",
				   convert_duration(interval), "Timeout", convert_duration(timeout),
				   "Retries", retries)
		       : nullptr;
}

/* The start order is no state of a container: Compose does not recreate one when it changes. */
static json_t *validate_depends_on(const struct translation *translation, json_t *value, json_t *)
{
	const char *name, *condition;
	json_t *dependency;
	json_object_foreach(value, name, dependency)
		unpack_strictly(translation, "depends_on", dependency, "{ss}", "condition",
				&condition);
	return nullptr;
}

static json_t *convert_ipam(const struct translation *translation, json_t *value, json_t *)
{
	const char *subnet, *gateway, *range = nullptr;
	return unpack_strictly(translation, "ipam", value, "{s[{ss ss s?s}]}", "config", "subnet",
			       &subnet, "gateway", &gateway, "ip_range", &range)
		       ? json_pack("{ss s[{ss ss ss*}]}", "Driver", "default", "Config", "Subnet",
				   subnet, "Gateway", gateway, "IPRange", range)
		       : nullptr;
}

static const struct key_mapping service_mappings[] = {
	{ "image", "Config.Image", nullptr },
	{ "build", "Config.Image", convert_build },
	{ "entrypoint", "Config.Entrypoint", nullptr },
	{ "command", "Config.Cmd", nullptr },
	{ "labels", "Config.Labels", nullptr },
	{ "user", "Config.User", nullptr },
	{ "env_file", "Config.Env", convert_env_file },
	{ "healthcheck", "Config.Healthcheck", convert_healthcheck },
	{ "restart", "HostConfig.RestartPolicy", convert_restart },
	{ "read_only", "HostConfig.ReadonlyRootfs", nullptr },
	{ "init", "HostConfig.Init", nullptr },
	{ "ipc", "HostConfig.IpcMode", nullptr },
	{ "cap_drop", "HostConfig.CapDrop", nullptr },
	{ "security_opt", "HostConfig.SecurityOpt", convert_security_options },
	{ "mem_limit", "HostConfig.Memory", nullptr },
	{ "memswap_limit", "HostConfig.MemorySwap", convert_swap_limit },
	{ "cpu_period", "HostConfig.CpuPeriod", nullptr },
	{ "cpu_quota", "HostConfig.CpuQuota", nullptr },
	{ "pids_limit", "HostConfig.PidsLimit", nullptr },
	{ "cgroup_parent", "HostConfig.CgroupParent", nullptr },
	{ "logging", "HostConfig.LogConfig", convert_logging },
	{ "tmpfs", "HostConfig.Tmpfs", convert_tmpfs },
	{ "network_mode", "HostConfig.NetworkMode", convert_network_mode },
	{ "sysctls", "HostConfig.Sysctls", nullptr },
	{ "extra_hosts", "HostConfig.ExtraHosts", nullptr },
	{ "dns", "HostConfig.Dns", nullptr },
	{ "ports", "HostConfig.PortBindings", convert_ports },
	{ "volumes", "Mounts", convert_mounts },
	{ "networks", "Networks", convert_networks },
	{ "depends_on", nullptr, validate_depends_on },
	{},
};

static const struct key_mapping network_mappings[] = {
	{ "driver", "Driver", nullptr },     { "enable_ipv6", "EnableIPv6", nullptr },
	{ "internal", "Internal", nullptr }, { "driver_opts", "Options", nullptr },
	{ "ipam", "IPAM", convert_ipam },    {},
};

static void set_record_member(json_t *record, const char *path, json_t *value)
{
	const char *dot = strchr(path, '.');
	json_object_set_new(dot ? json_object_getn(record, path, (size_t)(dot - path)) : record,
			    dot ? dot + 1 : path, value);
}

/* Adds to `record`, which holds the defaults, and returns it. */
static json_t *translate_entry(const struct translation *translation,
			       const struct key_mapping *mappings, json_t *entry, json_t *record)
{
	json_auto_t *expanded = json_deep_copy(entry);
	interpolate_strings(translation, expanded);
	const char *key;
	json_t *value;
	json_object_foreach(expanded, key, value) {
		const struct key_mapping *mapping = mappings;
		while (mapping->key && !strings_equal(mapping->key, key))
			mapping++;
		if (!mapping->key) {
			report_unknown_key(translation->result, key, "an unknown key");
			continue;
		}
		json_t *converted = mapping->convert ? mapping->convert(translation, value, record)
						     : json_incref(value);
		if (converted)
			set_record_member(record, mapping->path, converted);
	}
	return record;
}

json_t *translate_service(const struct translation *translation, json_t *service)
{
	return translate_entry(
		translation, service_mappings, service,
		json_pack("{s{s{}} s{s{ss} sO?}}", "Config", "Labels", "HostConfig",
			  "RestartPolicy", "Name", "no", "Runtime",
			  json_object_get(translation->engine->info, "DefaultRuntime")));
}

json_t *translate_network(const struct translation *translation, json_t *network)
{
	return translate_entry(translation, network_mappings, network,
			       json_pack("{ss s{}}", "Scope", "local", "Options"));
}

json_t *translate_volume(const struct translation *translation, json_t *volume)
{
	return translate_entry(translation, &(struct key_mapping){}, volume,
			       json_pack("{ss ss}", "Driver", "local", "Scope", "local"));
}
