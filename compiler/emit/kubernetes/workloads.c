/* One container as a pod, and the controller that keeps it running. */
#include <inttypes.h>
#include <sys/param.h>

#include "base/strings.h"
#include "compiler/emit/kubernetes/emitter.h"
#include "runtime/servers/common/digest.h"

/* An omitted request defaults to the limit, and few pods would fit on a node. */
constexpr int REQUESTED_MILLICPUS = 10;
constexpr int REQUESTED_MEMORY = 32 << 20;
/* Added to the init container's limit, which then is the pod's. After an OOM kill, scratch stays
 * charged to the pod; this margin lets the next container start and empty it. */
constexpr int SPARE_MEMORY = 128 << 20;
/* The group of every volume claim's root. If each pod used its own group, the kubelet would change
 * the files' group at each start. */
constexpr int VOLUME_GROUP = 65530;
constexpr int READY_INTERVAL_SECONDS = 30;
constexpr int FIRST_UNPRIVILEGED_PORT = 1024;

json_t *escape_variable_references(struct emitter *emitter, const char *text)
{
	return json_string(string_double_character(&emitter->scratch, text, '$'));
}

static json_t *append_arguments(struct emitter *emitter, json_t *array,
				const struct strings *arguments)
{
	FOR_EACH(argument, arguments)
		json_array_append_new(array, escape_variable_references(emitter, *argument));
	return array;
}

static json_t *build_security_context(void)
{
	return json_pack("{sb sb s{s[s]}}", "allowPrivilegeEscalation", false,
			 "readOnlyRootFilesystem", true, "capabilities", "drop", "ALL");
}

static json_t *build_quantities(struct emitter *emitter, uint64_t millicpus, uint64_t memory)
{
	return json_pack("{ss* ss*}", "cpu",
			 millicpus ? FORMAT_SCRATCH(emitter, "%" PRIu64 "m", millicpus) : nullptr,
			 "memory", memory ? FORMAT_SCRATCH(emitter, "%" PRIu64, memory) : nullptr);
}

static json_t *build_resources(struct emitter *emitter, uint64_t millicpus, uint64_t memory)
{
	return json_pack(
		"{so so}", "requests",
		build_quantities(emitter, REQUESTED_MILLICPUS,
				 memory ? MIN(memory, REQUESTED_MEMORY) : REQUESTED_MEMORY),
		"limits", build_quantities(emitter, MIN(millicpus, INT32_MAX), memory));
}

static json_t *build_secret_variables(struct emitter *emitter, const struct container *container)
{
	json_t *variables = json_array();
	FOR_EACH(binding, &container->secret_bindings)
		if (binding == container->secret_bindings.items ||
		    binding[-1].secret != binding->secret)
			json_array_append_new(variables,
					      json_pack("{ss s{s{ss ss}}}", "name",
							secret_get_transport_variable(
								&emitter->scratch, binding->secret),
							"valueFrom", "secretKeyRef", "name",
							get_secret_object_name(&emitter->scratch,
									       emitter->deployment,
									       binding->secret),
							"key", SECRET_VALUE_KEY));
	return variables;
}

static json_t *build_ready_probe(struct emitter *emitter, const struct container *container,
				 int period, int failure_threshold, int timeout)
{
	struct strings launcher =
		build_launcher_arguments(&emitter->scratch, container->ready_profile,
					 deployment_find_key_mount(emitter->deployment));
	json_t *command = append_arguments(emitter, json_array(), &launcher);
	return json_pack("{s{so} si si si}", "exec", "command",
			 append_arguments(emitter, command, &container->ready_command),
			 "periodSeconds", period, "failureThreshold", failure_threshold,
			 "timeoutSeconds", timeout);
}

static void add_readiness(struct emitter *emitter, const struct container *container, json_t *main)
{
	if (!container->ready_profile)
		return;
	int seconds = (int)howmany(MIN(container->capacities[CAPACITY_READY_TIME].value, INT32_MAX),
				   1000);
	json_object_set_new(main, "startupProbe",
			    build_ready_probe(emitter, container, 1, seconds, seconds));
	/* A busy sandbox must stay behind its Services, or its turns would lose their workspaces.
	 */
	if (container->role != ROLE_SANDBOX)
		json_object_set_new(
			main, "readinessProbe",
			build_ready_probe(emitter, container, READY_INTERVAL_SECONDS, 2, seconds));
}

static json_t *build_main_container(struct emitter *emitter, const struct container *container,
				    struct pod_volumes *pod)
{
	struct strings launcher =
		build_launcher_arguments(&emitter->scratch, container->profile,
					 deployment_find_key_mount(emitter->deployment));
	json_t *command = json_pack("[ss]", RUNTIME_DIRECTORY "/avp-pod", "start");
	json_array_extend(command, pod->ephemeral_directories);
	json_decref(pod->ephemeral_directories);
	json_array_append_new(command, json_string("--"));
	json_t *main =
		json_pack("{ss ss so so so so so so}", "name", MAIN_CONTAINER, "image",
			  container->image ?: emitter->deployment->kubernetes->runtime_image,
			  "command", append_arguments(emitter, command, &launcher), "args",
			  append_arguments(emitter, json_array(), &container->command), "env",
			  build_secret_variables(emitter, container), "securityContext",
			  build_security_context(), "resources",
			  build_resources(emitter, container->capacities[CAPACITY_CPUS].value,
					  container->capacities[CAPACITY_MEMORY].value),
			  "volumeMounts", pod->mounts);
	add_readiness(emitter, container, main);
	return main;
}

static json_t *build_init_container(struct emitter *emitter, const struct container *container,
				    struct pod_volumes *pod)
{
	return json_pack(
		"{ss ss so so so so ss}", "name", "prepare", "image",
		emitter->deployment->kubernetes->runtime_image, "command", pod->init_arguments,
		"securityContext", build_security_context(), "resources",
		build_resources(emitter, container->capacities[CAPACITY_CPUS].value,
				container->capacities[CAPACITY_MEMORY].value + SPARE_MEMORY),
		"volumeMounts", pod->init_mounts, "terminationMessagePolicy",
		"FallbackToLogsOnError");
}

/* Whether `container` mounts storage that an old and a new pod must not use at once. */
static bool uses_persistent_storage(const struct container *container)
{
	FOR_EACH(mount, &container->mounts)
		if (mount->kind == MOUNT_VOLUME || (mount->kind == MOUNT_HOST && mount->writable))
			return true;
	return false;
}

static json_t *build_pod_security_context(struct emitter *emitter,
					  const struct container *container,
					  const struct pod_volumes *pod)
{
	json_t *context =
		json_pack("{sb sI sI s{ss}}", "runAsNonRoot", container->user != 0, "runAsUser",
			  (json_int_t)container->user, "runAsGroup", (json_int_t)container->group,
			  "seccompProfile", "type", "RuntimeDefault");
	if (pod->has_volume_group)
		ADD_MEMBERS(context, "{si ss}", "fsGroup", VOLUME_GROUP, "fsGroupChangePolicy",
			    "OnRootMismatch");
	const struct ruleset *ruleset =
		&find_confinement(&emitter->compilation->index, container->profile)->ruleset;
	if (ruleset_find_next_port(ruleset, AVP_NET_BIND_TCP | AVP_NET_BIND_UDP, 1) <
	    FIRST_UNPRIVILEGED_PORT)
		ADD_MEMBERS(context, "{s[{ss ss}]}", "sysctls", "name",
			    "net.ipv4.ip_unprivileged_port_start", "value", "0");
	return context;
}

/* A ReadWriteOnce claim is on one node at a time. */
static void add_pod_affinity(struct emitter *emitter, json_t *labels, json_t *specification)
{
	json_t *others = build_labels(emitter->deployment, nullptr);
	ADD_MEMBERS(labels, "{ss}", "avpol.volumes", "shared");
	ADD_MEMBERS(others, "{ss}", "avpol.volumes", "shared");
	ADD_MEMBERS(specification, "{s{s{s[{s{so} ss}]}}}", "affinity", "podAffinity",
		    "requiredDuringSchedulingIgnoredDuringExecution", "labelSelector",
		    "matchLabels", others, "topologyKey", "kubernetes.io/hostname");
}

/* A pod is recreated when its template changes, so the template has the bundle's digest. It has
 * that of peers.json too, because the kubelet takes a minute to update a mounted ConfigMap with a
 * sandbox's new digest. */
static json_t *build_annotations(struct emitter *emitter, const struct container *container)
{
	const struct output_files *files = map_find_string(&emitter->policy_files, container->name);
	json_t *result = json_pack("{ss ss ss}", DIGEST_LABEL,
				   map_find_string(&emitter->artifacts->digests, container->name),
				   VERSION_LABEL, AVPOL_VERSION,
				   "kubectl.kubernetes.io/default-container", MAIN_CONTAINER);
	FOR_EACH(file, files)
		if (!strings_equal(basename(file->path), MAIN_BUNDLE) &&
		    !container_runs_to_completion(container))
			ADD_MEMBERS(result, "{ss}", "avpol.peers",
				    compute_digest(file->bytes, file->size).hex);
	return result;
}

static json_t *build_pod_template(struct emitter *emitter, const struct container *container)
{
	struct pod_volumes pod = build_pod_volumes(emitter, container);
	json_t *specification = json_pack(
		"{sb sb s{ss} so s[o] s[o] so}", "automountServiceAccountToken", false,
		"enableServiceLinks", false, "nodeSelector", "kubernetes.io/os", "linux",
		"securityContext", build_pod_security_context(emitter, container, &pod),
		"initContainers", build_init_container(emitter, container, &pod), "containers",
		build_main_container(emitter, container, &pod), "volumes", pod.volumes);
	/* By default, "api.example.com" is first looked for as a Service in the namespace `com`. */
	if (container_needs_dns(container))
		ADD_MEMBERS(specification, "{s{s[{ss ss}]}}", "dnsConfig", "options", "name",
			    "ndots", "value", "1");
	else
		ADD_MEMBERS(specification, "{ss s{s[s]}}", "dnsPolicy", "None", "dnsConfig",
			    "nameservers", "127.0.0.1");
	json_t *labels = build_labels(emitter->deployment, container);
	if (shares_generated_claim(emitter, container))
		add_pod_affinity(emitter, labels, specification);
	return json_pack("{s{so so} so}", "metadata", "labels", labels, "annotations",
			 build_annotations(emitter, container), "spec", specification);
}

/* A Job is immutable. Its name is nevertheless constant, so that two never run at once. */
static json_t *build_job(struct emitter *emitter, const struct container *container,
			 json_t *template)
{
	bool retries = container->restart == RESTART_ON_FAILURE;
	ADD_MEMBERS(json_object_get(template, "spec"), "{ss}", "restartPolicy",
		    retries ? "OnFailure" : "Never");
	json_t *object = create_object("batch/v1", "Job", get_object_name(emitter, container->name),
				       emitter->deployment, container);
	ADD_MEMBERS(object, "{s{si so}}", "spec", "backoffLimit", retries ? INT32_MAX : 0,
		    "template", template);
	return object;
}

/* Two pods must never share a sandbox's name, since a turn is in only one. Nor may an old and a new
 * one both write to a volume. */
static json_t *build_controller(struct emitter *emitter, const struct container *container,
				json_t *template)
{
	const char *name = get_object_name(emitter, container->name);
	bool is_sandbox = container->role == ROLE_SANDBOX;
	json_t *object = create_object("apps/v1", is_sandbox ? "StatefulSet" : "Deployment", name,
				       emitter->deployment, container),
	       *specification = json_pack(
		       "{si s{so}}", "replicas",
		       container_get_replica_count(emitter->deployment, container), "selector",
		       "matchLabels", build_labels(emitter->deployment, container));
	if (is_sandbox)
		ADD_MEMBERS(specification, "{ss ss}", "serviceName", name, "podManagementPolicy",
			    "Parallel");
	else
		ADD_MEMBERS(specification, "{s{ss s{si si}}}", "strategy", "type", "RollingUpdate",
			    "rollingUpdate", "maxSurge", 1, "maxUnavailable", 0);
	if (!is_sandbox && uses_persistent_storage(container))
		ADD_MEMBERS(specification, "{s{ss}}", "strategy", "type", "Recreate");
	json_object_set_new(specification, "template", template);
	json_object_set_new(object, "spec", specification);
	return object;
}

void write_workload(struct emitter *emitter, const struct container *container)
{
	json_t *template = build_pod_template(emitter, container);
	write_object(emitter->out, (container_runs_to_completion(container)
					    ? build_job
					    : build_controller)(emitter, container, template));
}
