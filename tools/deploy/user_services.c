/*
 * Checks that user-defined services, which are unconfined, cannot affect the policy's containers.
 */
#include "base/strings.h"
#include "compiler/emit/json.h"
#include "tools/deploy/checks.h"

/* These keys affect only the service's own container. */
static const char *const harmless_keys[] = {
	"attach",	  "cap_drop",
	"command",	  "configs",
	"container_name", "cpu_count",
	"cpu_percent",	  "cpu_period",
	"cpu_quota",	  "cpu_shares",
	"cpus",		  "cpuset",
	"depends_on",	  "deploy",
	"develop",	  "dns",
	"dns_opt",	  "dns_search",
	"domainname",	  "entrypoint",
	"environment",	  "expose",
	"extra_hosts",	  "group_add",
	"healthcheck",	  "hostname",
	"image",	  "init",
	"labels",	  "logging",
	"mem_limit",	  "mem_reservation",
	"mem_swappiness", "memswap_limit",
	"pids_limit",	  "platform",
	"ports",	  "profiles",
	"pull_policy",	  "read_only",
	"restart",	  "scale",
	"secrets",	  "shm_size",
	"stdin_open",	  "stop_grace_period",
	"stop_signal",	  "sysctls",
	"tmpfs",	  "tty",
	"ulimits",	  "user",
	"working_dir",	  nullptr,
};

static const char unknown_key_reason[] =
	"it is not known to be harmless beside the policy's containers";

static bool is_generated(const struct merge *merge, const char *section, const char *name)
{
	return name && json_object_get(json_object_get(merge->generated, section), name);
}

static bool may_join_network(const struct merge *merge, const char *name)
{
	FOR_EACH(network, &merge->project->deployment->networks)
		if (strings_equal((*network)->name, name))
			return (*network)->kind == NETWORK_NAMED;
	return true;
}

static void check_networks(const struct merge *merge, const char *key, json_t *networks)
{
	const char *name;
	json_t *settings;
	json_object_foreach(networks, name, settings) {
		const char *entry = arena_format(merge->project->arena, "%s.%s", key, name);
		if (!may_join_network(merge, name))
			reject_key(merge, entry, "only a `network` of the policy can be joined");
		else if (is_generated(merge, "networks", name) &&
			 json_object_size(settings) >
				 (json_object_get(settings, "aliases") != nullptr))
			reject_key(merge, entry, "only aliases can be set on the policy's network");
	}
}

static void check_host_path(const struct merge *merge, const char *key, const char *path,
			    bool writable)
{
	const char *reason =
		path ? describe_unsafe_host_path(merge->project, nullptr, path, writable) : nullptr;
	if (reason)
		reject_key(merge, key, arena_format(merge->project->arena, "%s: %s", path, reason));
}

static void check_volumes(const struct merge *merge, const char *key, json_t *volumes)
{
	size_t index;
	json_t *volume;
	json_array_foreach(volumes, index, volume) {
		const char *type = json_get_string_member(volume, "type"),
			   *source = json_get_string_member(volume, "source");
		if (strings_equal(type, "bind"))
			check_host_path(merge, key, source,
					!json_is_true(json_object_get(volume, "read_only")));
		else if (strings_equal(type, "volume") && is_generated(merge, "volumes", source))
			reject_key(merge, key,
				   arena_format(merge->project->arena,
						"the policy says who mounts the volume `%s`",
						source));
	}
}

static bool has_only_no_new_privileges(json_t *security_options)
{
	size_t index;
	json_t *option;
	json_array_foreach(security_options, index, option)
		if (!json_is_string(option) ||
		    !string_starts_with(json_string_value(option), "no-new-privileges"))
			return false;
	return true;
}

void check_user_service(const struct merge *merge, const char *name, json_t *service)
{
	const char *setting;
	json_t *value;
	json_object_foreach(service, setting, value) {
		const char *key =
			arena_format(merge->project->arena, "services.%s.%s", name, setting);
		if (strings_equal(setting, "networks"))
			check_networks(merge, key, value);
		else if (strings_equal(setting, "volumes"))
			check_volumes(merge, key, value);
		else if (strings_equal(setting, "build"))
			check_build(merge, key, value);
		else if (is_key_listed(harmless_keys, setting))
			check_no_secret(merge, key, value, nullptr);
		else if (!(strings_equal(setting, "security_opt") &&
			   has_only_no_new_privileges(value)) &&
			 !(strings_equal(setting, "network_mode") &&
			   strings_equal(json_string_value(value), "none")))
			reject_key(merge, key, unknown_key_reason);
	}
}

/* A resource under another key could have the same engine name as a generated one. */
static void check_engine_name(const struct merge *merge, const char *key, const char *section,
			      const char *engine_name)
{
	const char *name;
	json_t *resource;
	json_object_foreach(json_object_get(merge->generated, section), name, resource)
		if (strings_equal(json_get_string_member(resource, "name"), engine_name))
			reject_key(merge, key,
				   arena_format(merge->project->arena,
						"it is another name for the policy's `%s`", name));
}

static void check_variable(const struct merge *merge, const char *key, const char *variable)
{
	FOR_EACH(secret, &merge->project->deployment->secrets)
		if ((*secret)->source == SECRET_FROM_VARIABLE &&
		    strings_equal((*secret)->origin, variable))
			reject_key(merge, key,
				   arena_format(merge->project->arena,
						"the policy says who holds the secret `%s`",
						(*secret)->name));
}

void check_user_resource(const struct merge *merge, const char *section, const char *name,
			 json_t *resource)
{
	static const char *const harmless[] = { "external",    "labels",  "internal",
						"attachable",  "ipam",	  "enable_ipv4",
						"enable_ipv6", "content", nullptr };
	const char *setting;
	json_t *value;
	json_object_foreach(resource, setting, value) {
		const char *key =
			arena_format(merge->project->arena, "%s.%s.%s", section, name, setting);
		const char *string = json_string_value(value);
		if (strings_equal(setting, "name"))
			check_engine_name(merge, key, section, string);
		else if (strings_equal(setting, "file"))
			check_host_path(merge, key, string, false);
		else if (strings_equal(setting, "environment"))
			check_variable(merge, key, string);
		else if (is_key_listed(harmless, setting))
			check_no_secret(merge, key, value, nullptr);
		else if (!strings_equal(setting, "driver") ||
			 !(strings_equal(string, "bridge") || strings_equal(string, "local")))
			reject_key(merge, key, unknown_key_reason);
	}
}
