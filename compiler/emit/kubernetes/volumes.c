/* A pod's volumes. avp-pod fills one directory before the container starts, and the container
 * mounts parts of that directory read-only. */
#include <inttypes.h>
#include <sys/param.h>

#include "compiler/emit/kubernetes/emitter.h"
#include "runtime/helpers/pod/layout.h"

#define PREPARED_VOLUME "prepared"
#define PREPARED_DIRECTORY "/avpol/prepared"
#define DEFAULT_CLAIM_SIZE "1Gi"
/* A claim's root directory belongs to root, so a writer creates this subdirectory, which is mounted
 * as the volume. */
#define VOLUME_CONTENT "data"

constexpr int FIRST_OPTION_INDEX = 3; /* the index in avp-pod's arguments */

static void add_mount(json_t *mounts, const char *volume, const char *subpath, const char *target,
		      bool writable)
{
	json_array_append_new(mounts,
			      json_pack("{ss ss* ss sb}", "name", volume, "subPath", subpath,
					"mountPath", target, "readOnly", !writable));
}

/* Steals the reference to `source`. Returns `name`. */
static const char *add_volume(struct pod_volumes *pod, const char *name, const char *kind,
			      json_t *source)
{
	json_array_append_new(pod->volumes, json_pack("{ss so}", "name", name, kind, source));
	return name;
}

static const char *generate_volume_name(struct emitter *emitter, const struct pod_volumes *pod,
					const char *kind)
{
	return FORMAT_SCRATCH(emitter, "%s-%zu", kind, json_array_size(pod->volumes));
}

static void add_option(struct pod_volumes *pod, const char *option, const char *value)
{
	json_array_append_new(pod->init_arguments, json_string(option));
	json_array_append_new(pod->init_arguments, json_string(value));
}

/* Rounds `size` up to whole pages, so that the kubelet does not see a full directory as over its
 * limit. */
static void add_memory_volume(struct emitter *emitter, struct pod_volumes *pod, const char *target,
			      uint64_t size)
{
	json_t *source =
		json_pack("{ss ss}", "medium", "Memory", "sizeLimit",
			  FORMAT_SCRATCH(emitter, "%" PRIu64 "Ki",
					 howmany(size, MAX_PAGE_SIZE) * (MAX_PAGE_SIZE >> 10)));
	add_mount(pod->mounts,
		  add_volume(pod, generate_volume_name(emitter, pod, "memory"), "emptyDir", source),
		  nullptr, target, true);
	json_array_append_new(pod->ephemeral_directories,
			      escape_variable_references(emitter, target));
}

static void add_packed_volume(struct emitter *emitter, struct pod_volumes *pod,
			      const struct mount *mount)
{
	const char *name = generate_volume_name(emitter, pod, "files"),
		   *directory = FORMAT_SCRATCH(emitter, "/avpol/packed/%s", name);
	add_volume(pod, name, "secret",
		   json_pack("{ss}", "secretName",
			     get_files_object_name(&emitter->scratch, emitter->deployment, mount)));
	add_mount(pod->init_mounts, name, nullptr, directory, false);
	add_option(pod, "--unpack", FORMAT_SCRATCH(emitter, "%s=%s/" ARCHIVE_KEY, name, directory));
	add_mount(pod->mounts, PREPARED_VOLUME, FORMAT_SCRATCH(emitter, "%s/" POD_CONTENT, name),
		  mount->target, false);
}

static const struct volume_use *get_volume_use(struct emitter *emitter, const struct mount *volume)
{
	return map_find_string(&emitter->volume_uses, volume->source);
}

static bool is_written_volume(struct emitter *emitter, const struct mount *mount)
{
	return mount->kind == MOUNT_VOLUME && get_volume_use(emitter, mount)->is_written;
}

/* Only the first pod that mounts a `local` volume sets its group, so readers set fsGroup too. A pod
 * that writes to a host path's claim must not: every file of that claim would change group. */
static bool needs_volume_group(struct emitter *emitter, const struct container *container)
{
	bool needs_group = false;
	FOR_EACH(mount, &container->mounts) {
		if (mount->kind == MOUNT_HOST && mount->writable)
			return false;
		needs_group |= is_written_volume(emitter, mount);
	}
	return needs_group;
}

/* A pod that lists a claim twice does not start, so `claims` deduplicates them. */
static void add_claim_volume(struct emitter *emitter, struct pod_volumes *pod,
			     const struct mount *mount, struct map *claims)
{
	const struct volume_claim *declared_claim = kubernetes_find_claim(
		emitter->deployment->kubernetes, mount->source, mount->kind == MOUNT_VOLUME);
	const char *claim =
		declared_claim ? declared_claim->name : get_object_name(emitter, mount->source);
	void **known = map_get_string_slot(&emitter->scratch, claims, claim);
	if (!*known) {
		add_volume(pod, generate_volume_name(emitter, pod, "claim"),
			   "persistentVolumeClaim",
			   json_pack("{ss sb}", "claimName", claim, "readOnly", true));
		*known = json_array_get(pod->volumes, json_array_size(pod->volumes) - 1);
	}
	const char *name = json_get_string_member(*known, "name");
	bool has_owner = is_written_volume(emitter, mount);
	/* The kubelet gives no group to a claim that is read-only as a whole. */
	if (mount->writable || (has_owner && pod->has_volume_group))
		json_object_del(json_object_get(*known, "persistentVolumeClaim"), "readOnly");
	add_mount(pod->mounts, name, has_owner ? VOLUME_CONTENT : nullptr, mount->target,
		  mount->writable);
	if (!has_owner)
		return;
	const char *claim_root =
		FORMAT_SCRATCH(emitter, "/avpol/volumes/%zu", json_array_size(pod->mounts));
	add_mount(pod->init_mounts, name, nullptr, claim_root, mount->writable);
	/* Writers go first, as this pod may be both. */
	json_t *option = json_string(mount->writable ? "--make" : "--await");
	size_t index = mount->writable ? FIRST_OPTION_INDEX : json_array_size(pod->init_arguments);
	json_array_insert_new(
		pod->init_arguments, index,
		json_string(FORMAT_SCRATCH(emitter, "%s/" VOLUME_CONTENT, claim_root)));
	json_array_insert_new(pod->init_arguments, index, option);
}

static void add_programs(struct emitter *emitter, struct pod_volumes *pod,
			 const struct container *container)
{
	add_option(pod, "--program", "avp-pod");
	add_option(pod, "--program", "avp-run");
	add_option(pod, "--program", "avp-probe");
	if (container->role != ROLE_SERVICE)
		add_option(pod, "--program", basename(container->command.items[0]));
	if (deployment_find_key_mount(emitter->deployment))
		add_option(pod, "--program", "avp-verify");
	add_mount(pod->mounts, PREPARED_VOLUME, POD_PROGRAMS, RUNTIME_DIRECTORY, false);
}

static void add_policy(struct emitter *emitter, struct pod_volumes *pod,
		       const struct container *container)
{
	json_t *sources = json_pack("[{s{ss}}]", "configMap", "name",
				    get_object_name(emitter, container->name));
	if (deployment_find_key_mount(emitter->deployment))
		json_array_append_new(sources, json_pack("{s{ss}}", "secret", "name",
							 get_signature_object_name(
								 &emitter->scratch,
								 emitter->deployment, container)));
	add_volume(pod, "policy", "projected", json_pack("{so}", "sources", sources));
	add_mount(pod->mounts, "policy", nullptr, POLICY_DIRECTORY, false);
}

/* The command resolves its peers through /etc/hosts, so its profile needs no DNS. */
static void add_peer_hosts(struct emitter *emitter, struct pod_volumes *pod,
			   const struct container *container)
{
	struct peer_names peers = container_list_peer_names(&emitter->scratch, container);
	FOR_EACH(peer, &peers) {
		const struct container *to = peer->edge->to;
		unsigned replicas = container_get_replica_count(emitter->deployment, to);
		add_option(pod, "--host",
			   FORMAT_SCRATCH(emitter, "%s=%s", peer->name,
					  get_object_name(emitter, to->name)));
		for (unsigned i = 0; to->role == ROLE_SANDBOX && replicas > 1 && i < replicas; i++)
			add_option(pod, "--host",
				   FORMAT_SCRATCH(emitter, "%s=%s",
						  format_replica_host(&emitter->scratch, to, i),
						  get_replica_name(emitter, to, i)));
	}
	if (peers.count)
		add_mount(pod->mounts, PREPARED_VOLUME, POD_HOSTS, "/etc/hosts", false);
	FOR_EACH(dependency, &container->after)
		if (!container_runs_to_completion(*dependency))
			add_option(pod, "--after", get_ready_service_name(emitter, *dependency));
}

struct pod_volumes build_pod_volumes(struct emitter *emitter, const struct container *container)
{
	struct pod_volumes pod = { json_array(),
				   json_array(),
				   json_pack("[sss]", RUNTIME_DIRECTORY "/avp-pod", "prepare",
					     PREPARED_DIRECTORY),
				   json_array(),
				   json_pack("[s]", "/dev/shm"),
				   needs_volume_group(emitter, container) };
	add_volume(&pod, PREPARED_VOLUME, "emptyDir", json_object());
	add_mount(pod.init_mounts, PREPARED_VOLUME, nullptr, PREPARED_DIRECTORY, true);
	add_programs(emitter, &pod, container);
	add_policy(emitter, &pod, container);
	add_peer_hosts(emitter, &pod, container);

	struct map claims = {};
	FOR_EACH(mount, &container->mounts)
		if (mount->kind == MOUNT_SCRATCH)
			add_memory_volume(emitter, &pod, mount->target, mount->size);
		else if (mount_is_packed(emitter->deployment, mount))
			add_packed_volume(emitter, &pod, mount);
		else
			add_claim_volume(emitter, &pod, mount, &claims);
	if (container_get_secrets_size(container))
		add_memory_volume(emitter, &pod, SECRETS_DIRECTORY,
				  container_get_secrets_size(container));
	return pod;
}

void find_volume_uses(struct emitter *emitter)
{
	struct arena *arena = &emitter->compilation->arena;
	FOR_EACH(container, &emitter->deployment->containers) {
		FOR_EACH(mount, &(*container)->mounts) {
			if (mount->kind != MOUNT_VOLUME)
				continue;
			void **slot =
				map_get_string_slot(arena, &emitter->volume_uses, mount->source);
			struct volume_use *use = *slot =
				*slot ?: NEW(arena, struct volume_use, .first_user = *container);
			use->is_written |= mount->writable;
			use->is_shared |=
				use->first_user != *container ||
				container_get_replica_count(emitter->deployment, *container) > 1;
		}
	}
}

bool shares_generated_claim(struct emitter *emitter, const struct container *container)
{
	FOR_EACH(mount, &container->mounts)
		if (mount->kind == MOUNT_VOLUME &&
		    !kubernetes_find_claim(emitter->deployment->kubernetes, mount->source, true) &&
		    get_volume_use(emitter, mount)->is_shared)
			return true;
	return false;
}

/* A claim is immutable, so nothing in it depends on the policy. */
void write_claims(struct emitter *emitter, struct buffer *out)
{
	const struct deployment *deployment = emitter->deployment;
	FOR_EACH(volume, &deployment->volumes) {
		const char *name = (*volume)->name;
		if (!map_find_string(&emitter->volume_uses, name) ||
		    kubernetes_find_claim(deployment->kubernetes, name, true))
			continue;
		/* It has no label, so that nothing prunes it. */
		buffer_format(out, "%s", out->size ? "" : KUBERNETES_HEADER);
		write_object(out, json_pack("{ss ss s{ss} s{s[s] s{s{ss}}}}", "apiVersion", "v1",
					    "kind", "PersistentVolumeClaim", "metadata", "name",
					    get_object_name(emitter, name), "spec", "accessModes",
					    "ReadWriteOnce", "resources", "requests", "storage",
					    DEFAULT_CLAIM_SIZE));
	}
}
