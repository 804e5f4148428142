/* A service's bind, volume and tmpfs mounts. */
#include <inttypes.h>

#include "compiler/emit/compose/emitter.h"

/* Without create_host_path: false, the engine creates a missing source as a root-owned directory.
 */
json_t *build_bind_mount(const char *source, const char *target, bool writable)
{
	return json_pack("{ss ss ss sb s{sb}}", "type", "bind", "source", source, "target", target,
			 "read_only", !writable, "bind", "create_host_path", false);
}

json_t *build_programs_mount(struct emitter *emitter)
{
	return build_bind_mount(format_output_path(emitter, PROGRAMS_DIRECTORY), RUNTIME_DIRECTORY,
				false);
}

/* Without nocopy, an empty volume would take the owner that the image gives the target. */
static json_t *build_volume_mount(const char *name, const char *target, bool writable)
{
	return json_pack("{ss ss ss sb s{sb}}", "type", "volume", "source", name, "target", target,
			 "read_only", !writable, "volume", "nocopy", true);
}

static json_t *build_tmpfs_mount(struct emitter *emitter, const struct container *container,
				 const char *target, uint64_t size)
{
	return json_string(FORMAT_SCRATCH(emitter,
					  "%s:rw,noexec,nosuid,nodev,size=%" PRIu64
					  ",nr_inodes=%" PRIu64 ",mode=0700,uid=%u,gid=%u",
					  target, size, size / BYTES_PER_INODE, container->user,
					  container->group));
}

void add_mounts(struct emitter *emitter, const struct container *container, json_t *service)
{
	const char *policy = FORMAT_SCRATCH(emitter, CONTAINERS_DIRECTORY "/%s", container->name);
	json_t *volumes = json_pack(
		"[oo]", build_programs_mount(emitter),
		build_bind_mount(format_output_path(emitter, policy), POLICY_DIRECTORY, false));
	json_t *tmpfs_mounts = json_array();
	FOR_EACH(mount, &container->mounts) {
		const char *target = escape_interpolation(emitter, mount->target);
		switch (mount->kind) {
		case MOUNT_HOST:
			json_array_append_new(
				volumes,
				build_bind_mount(format_policy_path(emitter, mount->source), target,
						 mount->writable));
			break;
		case MOUNT_VOLUME:
			json_array_append_new(volumes, build_volume_mount(mount->source, target,
									  mount->writable));
			break;
		case MOUNT_SCRATCH:
			json_array_append_new(tmpfs_mounts, build_tmpfs_mount(emitter, container,
									      target, mount->size));
			break;
		}
	}

	if (container_get_secrets_size(container))
		json_array_append_new(tmpfs_mounts,
				      build_tmpfs_mount(emitter, container, SECRETS_DIRECTORY,
							container_get_secrets_size(container)));
	if (container->ready_profile)
		json_array_append_new(
			tmpfs_mounts,
			build_tmpfs_mount(emitter, container, READY_DIRECTORY, MAX_PAGE_SIZE));
	ADD_MEMBERS(service, "{so so}", "volumes", volumes, "tmpfs", tmpfs_mounts);
}
