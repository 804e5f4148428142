#include "runtime/helpers/netguard/programs.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <errno.h>
#include <fcntl.h>
#include <sys/param.h>
#include <unistd.h>

#include "runtime/launch/bundle/checksum.h"
#include "runtime/launch/libavp/message.h"

/* hooks.bpf.c, compiled; mk/netguard.mk embeds it. */
extern const unsigned char hooks_object[];
extern const unsigned hooks_object_size;

static struct settings compute_settings(const struct entries *entries)
{
	uint32_t parts[] = {
		avp_crc32c(hooks_object, hooks_object_size),
		avp_crc32c(entries->zones.items, entries->zones.count * sizeof(struct zone_entry)),
	};
	uint32_t rules =
		avp_crc32c(entries->rules.items, entries->rules.count * sizeof(struct rule_key));
	return (struct settings){ entries->deployment_cgroup,
				  (uint64_t)avp_crc32c(parts, sizeof(parts)) << 32 | rules };
}

/* A map's max_entries cannot be 0. */
static int set_map_capacity(struct bpf_object *object, const char *name, size_t count)
{
	return bpf_map__set_max_entries(bpf_object__find_map_by_name(object, name), count + 1);
}

static int fill_maps(struct bpf_object *object, const struct entries *entries)
{
	int settings = bpf_object__find_map_fd_by_name(object, "settings"),
	    zones = bpf_object__find_map_fd_by_name(object, "zones"),
	    rules = bpf_object__find_map_fd_by_name(object, "rules");
	struct settings value = compute_settings(entries);
	const __u32 zero = 0;
	int result = bpf_map_update_elem(settings, &zero, &value, BPF_ANY);
	FOR_EACH(entry, &entries->zones)
		result = result ?: bpf_map_update_elem(zones, &entry->key, &entry->zone, BPF_ANY);
	FOR_EACH(key, &entries->rules)
		result = result ?: bpf_map_update_elem(rules, key, &zero, BPF_ANY);

	struct bpf_map *map;
	bpf_object__for_each_map(map, object) result = result ?: bpf_map_freeze(bpf_map__fd(map));
	return result;
}

/* With no flags a hook holds one program: attaching replaces it, and no cgroup beneath may add its
 * own. A link would not do, because it is detached when its descriptor closes. */
static int attach_all(struct bpf_object *object, int cgroup, const struct entries *entries,
		      struct avp_error *error)
{
	int result = set_map_capacity(object, "zones", entries->zones.count) ?: set_map_capacity(object, "rules", entries->rules.count) ?: bpf_object__load(object);
	if (result < 0)
		return avp_fail(error, -result, "the kernel refuses the programs: %m");
	result = fill_maps(object, entries);
	if (result < 0)
		return avp_fail(error, -result, "cannot store the rules in the kernel: %m");

	int settings = bpf_object__find_map_fd_by_name(object, "settings");
	struct bpf_program *program;
	bpf_object__for_each_program(program, object)
	{
		int fd = bpf_program__fd(program);
		result = bpf_prog_bind_map(fd, settings, nullptr)
				 ?: bpf_prog_attach(fd, cgroup,
						    bpf_program__expected_attach_type(program), 0);
		if (result < 0)
			return avp_fail(error, -result, "cannot attach %s: %m",
					bpf_program__section_name(program));
	}
	return 0;
}

/* Returns 0 and leaves `ret_settings` unchanged if the map is not `settings`. */
static int read_if_settings(__u32 map_id, struct settings *ret_settings)
{
	int map = bpf_map_get_fd_by_id(map_id);
	if (map < 0)
		return map;
	struct bpf_map_info info = { 0 };
	__u32 size = sizeof(info), zero = 0;
	int result = bpf_obj_get_info_by_fd(map, &info, &size);
	if (result == 0 && info.type == BPF_MAP_TYPE_ARRAY &&
	    info.value_size == sizeof(*ret_settings))
		result = bpf_map_lookup_elem(map, &zero, ret_settings);
	close(map);
	return result;
}

static int read_settings(__u32 program_id, struct settings *ret_settings)
{
	int program = bpf_prog_get_fd_by_id(program_id);
	if (program < 0)
		return program;
	__u32 maps[8];
	struct bpf_prog_info info = { .nr_map_ids = ARRAY_LEN(maps), .map_ids = (uintptr_t)maps };
	__u32 size = sizeof(info);
	int result = bpf_obj_get_info_by_fd(program, &info, &size);
	for (size_t i = 0; result == 0 && i < MIN(info.nr_map_ids, ARRAY_LEN(maps)); i++)
		result = read_if_settings(maps[i], ret_settings);
	close(program);
	return result;
}

static int compare_all(struct bpf_object *object, int cgroup, const struct entries *entries,
		       struct avp_error *error)
{
	struct settings expected = compute_settings(entries);
	enum attachment attachment = ATTACHED_THESE_RULES;
	struct bpf_program *program;
	bpf_object__for_each_program(program, object)
	{
		__u32 id, count = 1;
		struct settings found = { 0 };
		int result = bpf_prog_query(cgroup, bpf_program__expected_attach_type(program), 0,
					    nullptr, &id, &count);
		if (result == 0 && count)
			result = read_settings(id, &found);
		if (result < 0)
			return avp_fail(error, -result, "cannot read what is attached to %s: %m",
					bpf_program__section_name(program));
		if (found.deployment_cgroup != expected.deployment_cgroup)
			return ATTACHED_PARTIALLY;
		if (found.fingerprint != expected.fingerprint)
			attachment = ATTACHED_OTHER_RULES;
	}
	return attachment;
}

static int run_with_hooks(int (*action)(struct bpf_object *, int, const struct entries *,
					struct avp_error *),
			  const struct entries *entries, const struct cgroups *cgroups,
			  struct avp_error *error)
{
	int cgroup = open(cgroups->path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	if (cgroup < 0)
		return avp_fail(error, errno, "cannot open %s: %m", cgroups->path);
	struct bpf_object *object = bpf_object__open_mem(hooks_object, hooks_object_size, nullptr);
	int result = object ? action(object, cgroup, entries, error)
			    : avp_fail(error, errno, "cannot open the programs: %m");
	bpf_object__close(object);
	close(cgroup);
	return result;
}

int programs_attach(const struct entries *entries, const struct cgroups *cgroups,
		    struct avp_error *error)
{
	return run_with_hooks(attach_all, entries, cgroups, error);
}

int programs_compare(const struct entries *entries, const struct cgroups *cgroups,
		     struct avp_error *error)
{
	return entries->deployment_cgroup ? run_with_hooks(compare_all, entries, cgroups, error)
					  : ATTACHED_PARTIALLY;
}
