/* One container as a Compose service. */
#include <inttypes.h>
#include <sys/param.h>

#include "compiler/emit/compose/emitter.h"

constexpr int LOG_FILES = 3;
constexpr int CPU_PERIOD_MICROSECONDS = 100000;
/* The interval between checks once a container is ready. */
constexpr int READY_INTERVAL_MILLISECONDS = 30000;
/* Added to avp-ready's maximum run time, to give the engine's timeout. */
constexpr int READY_MARGIN_MILLISECONDS = 30000;

static json_t *build_hardened_service(struct emitter *emitter, const struct container *user,
				      const char *seccomp_path)
{
	return json_pack(
		"{ss sb sb ss s[s] s[ss]}", "user",
		FORMAT_SCRATCH(emitter, "%u:%u", user->user, user->group), "read_only", true,
		"init", false, "ipc", "private", "cap_drop", "ALL", "security_opt",
		"no-new-privileges:true",
		FORMAT_SCRATCH(emitter, "seccomp=%s", format_output_path(emitter, seccomp_path)));
}

/* Uses `cpu_quota`, because the engine rejects `cpus` above the host's CPU count. */
static void add_limits(struct emitter *emitter, const struct amount *capacities, json_t *service)
{
	json_int_t memory = (json_int_t)capacities[CAPACITY_MEMORY].value,
		   cpus = (json_int_t)capacities[CAPACITY_CPUS].value,
		   pids = (json_int_t)capacities[CAPACITY_PIDS].value;
	if (memory)
		ADD_MEMBERS(service, "{sI sI}", "mem_limit", memory, "memswap_limit", memory);
	if (cpus)
		ADD_MEMBERS(service, "{si sI}", "cpu_period", CPU_PERIOD_MICROSECONDS, "cpu_quota",
			    MIN(cpus, INT32_MAX) * (CPU_PERIOD_MICROSECONDS / 1000));
	if (pids)
		ADD_MEMBERS(service, "{sI}", "pids_limit", pids);
	ADD_MEMBERS(
		service, "{s{ss s{ss ss}}}", "logging", "driver", "json-file", "options",
		"max-size",
		FORMAT_SCRATCH(emitter, "%" PRIu64, capacities[CAPACITY_LOGS].value / LOG_FILES),
		"max-file", FORMAT_SCRATCH(emitter, "%d", LOG_FILES));
}

/* The engine builds the image `FROM scratch`, so no registry is needed. */
static void add_generated_image(struct emitter *emitter, const char *name, const char *instruction,
				json_t *service)
{
	const char *directory = FORMAT_SCRATCH(emitter, "images/%s", name);
	add_shared_file(emitter, FORMAT_SCRATCH(emitter, "%s/Dockerfile", directory),
			FORMAT_SCRATCH(emitter, "FROM scratch\n%s\n", instruction));
	add_shared_file(emitter, FORMAT_SCRATCH(emitter, "%s/.dockerignore", directory), "*\n");
	ADD_MEMBERS(service, "{s{ss}}", "build", "context", format_output_path(emitter, directory));
}

static json_t *append_arguments(struct emitter *emitter, json_t *array,
				const struct strings *arguments)
{
	FOR_EACH(argument, arguments)
		json_array_append_new(array, json_string(escape_interpolation(emitter, *argument)));
	return array;
}

static json_t *append_launcher(struct emitter *emitter, json_t *array,
			       const struct profile *profile, bool verifies_signature)
{
	struct strings arguments =
		build_launcher_arguments(&emitter->scratch, profile, verifies_signature);
	return append_arguments(emitter, array, &arguments);
}

static json_t *build_health_check(struct emitter *emitter, const struct container *container)
{
	/* The image's own check would run outside the container's profile. */
	if (!container->ready_profile)
		return json_pack("{sb}", "disable", true);
	uint64_t timeout = MIN(container->capacities[CAPACITY_READY_TIME].value, INT32_MAX);
	json_t *test =
		json_pack("[sssss]", "CMD", RUNTIME_DIRECTORY "/avp-ready", READY_DIRECTORY "/mark",
			  FORMAT_SCRATCH(emitter, "%d", READY_INTERVAL_MILLISECONDS),
			  FORMAT_SCRATCH(emitter, "%" PRIu64, timeout));
	append_launcher(emitter, test, container->ready_profile,
			deployment_find_key_mount(emitter->deployment));
	return json_pack(
		"{so ss ss si}", "test", append_arguments(emitter, test, &container->ready_command),
		"interval", "200ms", "timeout",
		FORMAT_SCRATCH(emitter, "%" PRIu64 "ms",
			       READY_INTERVAL_MILLISECONDS + timeout + READY_MARGIN_MILLISECONDS),
		"retries", 1);
}

static void add_start_order(struct emitter *emitter, const struct container *container,
			    json_t *service)
{
	json_t *dependencies = json_object();
	FOR_EACH(other, &container->after)
		ADD_MEMBERS(dependencies, "{s{ss}}", (*other)->name, "condition",
			    (*other)->ready_profile ? "service_healthy" : "service_started");
	FOR_EACH(mount, &container->mounts)
		if (mount->kind == MOUNT_VOLUME &&
		    map_find_string(&emitter->volume_owners, mount->source))
			ADD_MEMBERS(dependencies, "{s{ss}}",
				    get_volume_service_name(emitter, mount->source), "condition",
				    "service_completed_successfully");
	if (json_object_size(dependencies))
		json_object_set(service, "depends_on", dependencies);
	json_decref(dependencies);
}

json_t *build_container_service(struct emitter *emitter, const struct container *container)
{
	static const char *const restarts[] = { [RESTART_UNLESS_STOPPED] = "unless-stopped",
						[RESTART_ALWAYS] = "always",
						[RESTART_ON_FAILURE] = "on-failure",
						[RESTART_NEVER] = "no" };
	json_t *service = json_pack("{ss*}", "image", container->image);
	if (!container->image)
		add_generated_image(emitter, "empty", "LABEL avpol.image=empty", service);
	/* Compose recreates a container when its entry changes, so the entry names the bundle. */
	ADD_MEMBERS(service, "{so so s{ss ss} ss}", "entrypoint",
		    append_launcher(emitter, json_array(), container->profile,
				    deployment_find_key_mount(emitter->deployment)),
		    "command", append_arguments(emitter, json_array(), &container->command),
		    "labels", DIGEST_LABEL,
		    map_find_string(&emitter->artifacts->digests, container->name), VERSION_LABEL,
		    AVPOL_VERSION, "restart", restarts[container->restart]);
	json_object_update_new(
		service,
		build_hardened_service(emitter, container, get_seccomp_file(emitter, container)));
	add_limits(emitter, container->capacities, service);
	if (container->secret_bindings.count)
		ADD_MEMBERS(service, "{s[s]}", "env_file",
			    format_policy_path(emitter,
					       FORMAT_SCRATCH(emitter,
							      GENERATED_DIRECTORY
							      "/%s/" SECRET_ENV_DIRECTORY "/%s.env",
							      emitter->deployment->name,
							      container->name)));
	add_mounts(emitter, container, service);
	add_networks(emitter, container, service);
	add_netguard(emitter, container, service);
	json_object_set_new(service, "healthcheck", build_health_check(emitter, container));
	add_start_order(emitter, container, service);
	return service;
}

/* No container's name has a dot. Compose names the image after the service and builds it only once,
 * so another owner needs another name. */
const char *get_volume_service_name(struct emitter *emitter, const char *volume)
{
	const struct container *owner = map_find_string(&emitter->volume_owners, volume);
	return FORMAT_SCRATCH(emitter, "volume.%s.%u.%u", volume, owner->user, owner->group);
}

/* An empty volume takes the owner of the image's directory that it is mounted over. So an image
 * with nothing but that directory sets it, with no privilege. */
json_t *build_volume_service(struct emitter *emitter, const char *volume,
			     const struct container *owner)
{
	static const struct amount limits[CAPACITY_COUNT] = {
		[CAPACITY_MEMORY].value = 64 << 20,
		[CAPACITY_CPUS].value = 1000,
		[CAPACITY_PIDS].value = 32,
		[CAPACITY_LOGS].value = 1 << 20,
	};
	const char *image = FORMAT_SCRATCH(emitter, "owner-%u-%u", owner->user, owner->group);
	json_t *service =
		build_hardened_service(emitter, owner, get_seccomp_file(emitter, nullptr));
	add_generated_image(
		emitter, image,
		FORMAT_SCRATCH(emitter, "COPY --chown=%u:%u . /volume/", owner->user, owner->group),
		service);
	add_limits(emitter, limits, service);
	ADD_MEMBERS(service, "{s[ss] ss s[o{ss ss ss}]}", "entrypoint",
		    RUNTIME_DIRECTORY "/avp-run", "--version", "network_mode", "none", "volumes",
		    build_programs_mount(emitter), "type", "volume", "source", volume, "target",
		    "/volume");
	return service;
}
