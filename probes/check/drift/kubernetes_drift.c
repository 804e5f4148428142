/*
 * Compares every emitted object, and every pod with its workload's template, member by member. Only
 * what the API server is known to add or to reformat is accepted, so any new member is compared.
 */
#include <errno.h>
#include <openssl/evp.h>

#include "base/cleanup.h"
#include "base/strings.h"
#include "compiler/emit/json.h"
#include "compiler/emit/kubernetes/kubernetes.h"
#include "probes/check/drift/drift.h"
#include "probes/check/platforms/cluster.h"

/* Members that the cluster adds where the manifests have none. */
static const struct server_default {
	const char *parent_key; /* nullptr: any */
	const char *key;
	const char *json; /* nullptr: any value, since none affects confinement */
} server_defaults[] = {
	{ "", "status", nullptr },
	/* Workloads. */
	{ "spec", "progressDeadlineSeconds", nullptr },
	{ "spec", "revisionHistoryLimit", nullptr },
	{ "spec", "persistentVolumeClaimRetentionPolicy", nullptr },
	{ "spec", "updateStrategy", nullptr },
	{ "spec", "selector", nullptr },
	{ "spec", "completionMode", "\"NonIndexed\"" },
	{ "spec", "completions", "1" },
	{ "spec", "parallelism", "1" },
	{ "spec", "manualSelector", "false" },
	{ "spec", "suspend", "false" },
	{ "spec", "podReplacementPolicy", nullptr },
	/* Pods. */
	{ "spec", "dnsPolicy", "\"ClusterFirst\"" },
	{ "spec", "restartPolicy", "\"Always\"" },
	{ "spec", "serviceAccount", "\"default\"" },
	{ "spec", "serviceAccountName", "\"default\"" },
	{ "spec", "schedulerName", nullptr },
	{ "spec", "nodeName", nullptr },
	{ "spec", "tolerations", nullptr },
	{ "spec", "priority", nullptr },
	{ "spec", "priorityClassName", nullptr },
	{ "spec", "preemptionPolicy", nullptr },
	{ "spec", "imagePullSecrets", nullptr },
	{ "spec", "hostname", nullptr },
	{ "spec", "subdomain", nullptr },
	{ "spec", "terminationGracePeriodSeconds", nullptr },
	{ nullptr, "imagePullPolicy", nullptr },
	{ nullptr, "terminationMessagePath", "\"/dev/termination-log\"" },
	{ nullptr, "terminationMessagePolicy", "\"File\"" },
	{ nullptr, "successThreshold", "1" },
	{ nullptr, "defaultMode", "420" },
	/* From a LimitRange. */
	{ "limits", "cpu", nullptr },
	{ "limits", "memory", nullptr },
	{ nullptr, "ephemeral-storage", nullptr },
	/* Services. */
	{ "spec", "type", "\"ClusterIP\"" },
	{ "spec", "clusterIP", nullptr },
	{ "spec", "clusterIPs", nullptr },
	{ "spec", "ipFamilyPolicy", "\"SingleStack\"" },
	{ "spec", "internalTrafficPolicy", "\"Cluster\"" },
	{ "spec", "sessionAffinity", "\"None\"" },
	/* Claims. */
	{ "spec", "volumeMode", "\"Filesystem\"" },
	{ "spec", "volumeName", nullptr },
	{ "spec", "storageClassName", nullptr },
};

static bool is_server_default(const struct json_member *member)
{
	if (strings_equal(member->parent_key, "metadata"))
		return true;
	/* A label of ours admits a pod to a network, and that annotation can turn AppArmor off. */
	if (strings_equal(member->parent_key, "labels") ||
	    strings_equal(member->parent_key, "annotations"))
		return !string_starts_with(member->key, "avpol.") &&
		       !string_starts_with(member->key, "container.apparmor.");
	if (strings_equal(member->key, "targetPort"))
		return json_equal(member->actual, json_object_get(member->actual_parent, "port"));
	for (size_t i = 0; i < ARRAY_LEN(server_defaults); i++) {
		const struct server_default *entry = &server_defaults[i];
		if (!strings_equal(entry->key, member->key) ||
		    (entry->parent_key && !strings_equal(entry->parent_key, member->parent_key)))
			continue;
		json_auto_t *value =
			entry->json ? json_loads(entry->json, JSON_DECODE_ANY, nullptr) : nullptr;
		return !entry->json || json_equal(value, member->actual);
	}
	return false;
}

/* In thousandths; 0 unless `quantity` is an integer with a known suffix. */
static unsigned __int128 parse_quantity(const json_t *quantity)
{
	static const char prefixes[] = "KMGTPE";
	char *suffix;
	unsigned __int128 value = strtoull(json_string_value(quantity) ?: "", &suffix, 10);
	if (!*suffix || strings_equal(suffix, "m"))
		return *suffix ? value : value * 1000;
	const char *prefix = strchr(prefixes, *suffix == 'k' ? 'K' : *suffix);
	bool is_binary = strings_equal(suffix + 1, "i");
	if (!prefix || (suffix[1] && !is_binary))
		return 0;
	for (const char *step = prefixes; step <= prefix; step++)
		value *= is_binary ? 1024 : 1000;
	return value * 1000;
}

/* The server drops these when they are empty or false. */
static bool is_omitted_by_server(const struct json_member *member)
{
	return (json_is_array(member->expected) && !json_array_size(member->expected)) ||
	       (strings_equal(member->key, "limits") && !json_object_size(member->expected)) ||
	       (strings_equal(member->key, "readOnly") && json_is_false(member->expected));
}

static bool is_equivalent_on_cluster(const struct json_member *member)
{
	if (!member->expected)
		return is_server_default(member);
	if (!member->actual)
		return is_omitted_by_server(member);
	bool is_quantity = strings_equal(member->parent_key, "limits") ||
			   strings_equal(member->parent_key, "requests") ||
			   strings_equal(member->key, "sizeLimit");
	return is_quantity && parse_quantity(member->expected) &&
	       parse_quantity(member->expected) == parse_quantity(member->actual);
}

/* Replaces each file of a ConfigMap with its digest. */
static void digest_binary_data(json_t *object)
{
	AUTO_ARENA struct arena scratch = {};
	const char *name;
	json_t *value;
	json_object_foreach(json_object_get(object, "binaryData"), name, value) {
		const char *base64 = json_string_value(value) ?: "";
		size_t length = strlen(base64), padding = length - strcspn(base64, "=");
		unsigned char *bytes = arena_allocate(&scratch, length + 1, 1);
		int size = EVP_DecodeBlock(bytes, (const unsigned char *)base64, (int)length);
		if (size >= (int)padding)
			json_string_set(value, digest_file_content(&scratch, name, bytes,
								   (size_t)size - padding));
	}
}

/* The API does not resolve tags. But if one names two images, some pod runs an outdated one. */
static void compare_image_ids(struct comparison_result *result, const json_t *pod,
			      struct map *ids_by_reference)
{
	static const char *const lists[][2] = {
		{ "spec.initContainers", "status.initContainerStatuses" },
		{ "spec.containers", "status.containerStatuses" },
	};
	struct arena *arena = result->arena;
	for (size_t i = 0; i < ARRAY_LEN(lists); i++) {
		const char *reference = json_get_string_member(
			json_array_get(get_json_path(pod, lists[i][0]), 0), "image");
		const char *id = json_get_string_member(
			json_array_get(get_json_path(pod, lists[i][1]), 0), "imageID");
		if (!reference || !id || !*id)
			continue;
		/* The same image can have digests in several repositories. */
		id = strchr(id, '@') ? strchr(id, '@') + 1 : id;
		void **known_id = map_get_string_slot(arena, ids_by_reference, reference);
		if (!*known_id)
			*known_id = arena_copy_string(arena, id);
		if (!strings_equal(*known_id, id))
			add_difference(result, arena_format(arena, "%s[0].imageID", lists[i][1]),
				       arena_format(arena, "%s, which is %s in another pod",
						    reference, (const char *)*known_id),
				       id);
	}
}

static void compare_pods(const struct platform *platform, struct drift *drift, json_t *workload,
			 struct map *ids_by_reference)
{
	json_t *template = get_json_path(workload, "spec.template");
	const struct container *container = deployment_find_container(
		drift->project->deployment,
		json_get_string_member(get_json_path(template, "metadata.labels"), CONTAINER_LABEL)
			?: "");
	for (size_t i = 0; container && i < platform->count_instances(platform, container); i++) {
		struct instance instance = { container, i };
		struct comparison_result *result =
			add_comparison_result(drift, "configuration", instance, "its pod");
		const struct pod *pod = find_pod(platform, instance);
		if (!pod) {
			add_difference(result, "pod", "present", ABSENT);
			continue;
		}
		json_auto_t *actual = json_loads(pod->json, 0, nullptr);
		const char *phase =
			json_get_string_member(json_object_get(actual, "status"), "phase");
		if (!pod->has_finished && !strings_equal(phase, "Running"))
			add_difference(result, "status.phase", "Running", phase ?: ABSENT);
		json_object_del(actual, "apiVersion");
		json_object_del(actual, "kind");
		diff_json(result, template, actual, is_equivalent_on_cluster);
		/* A finished Job is not run again for a newer image. */
		if (!pod->has_finished)
			compare_image_ids(result, actual, ids_by_reference);
	}
}

static json_t *find_object(const json_t *objects, const json_t *expected)
{
	json_t *object;
	size_t index;
	json_array_foreach(objects, index, object)
		if (strings_equal(json_get_string_member(object, "kind"),
				  json_get_string_member(expected, "kind")) &&
		    json_equal(get_json_path(object, "metadata.name"),
			       get_json_path(expected, "metadata.name")))
			return object;
	return nullptr;
}

static void compare_object(struct drift *drift, json_t *expected, json_t *actual)
{
	struct comparison_result *result = add_comparison_result(
		drift, "resource", (struct instance){},
		arena_format(drift->project->arena, "%s `%s`",
			     json_get_string_member(expected, "kind"),
			     json_string_value(get_json_path(expected, "metadata.name"))));
	digest_binary_data(expected);
	digest_binary_data(actual);
	if (actual)
		diff_json(result, expected, actual, is_equivalent_on_cluster);
	else
		add_difference(result, "object", "present", ABSENT);
}

int find_kubernetes_drift(const struct platform *platform, struct drift *drift)
{
	struct project *project = drift->project;
	struct buffer manifests = { .arena = project->arena }, output;
	FOR_EACH(file, &drift->files)
		if (strings_equal(file->path, KUBERNETES_FILE) ||
		    strings_equal(file->path, KUBERNETES_VOLUMES_FILE))
			buffer_add(&manifests, file->bytes, file->size);
	struct process get = cluster_build_kubectl(project, project->arena);
	PROCESS_ADD(project->arena, &get, "get", "--filename=-", "--ignore-not-found",
		    "--output=json");
	get.input = &manifests;
	int result = project_query(project, get, &output);
	if (result < 0)
		return result;
	/* kubectl prints nothing if it finds no object. */
	json_auto_t *list = json_loads(output.size ? output.bytes : "{}", 0, nullptr),
		    *objects = parse_emitted_yaml(&(struct output_file){ .bytes = manifests.bytes,
									 .size = manifests.size });
	if (!list || !objects)
		return system_error_set(&project->error, -EBADMSG, "cannot parse %s",
					list ? KUBERNETES_FILE : "the output of `kubectl get`");
	struct map ids_by_reference = {};
	json_t *object;
	size_t index;
	json_array_foreach(objects, index, object) {
		compare_object(drift, object, find_object(json_object_get(list, "items"), object));
		compare_pods(platform, drift, object, &ids_by_reference);
	}
	return 0;
}
