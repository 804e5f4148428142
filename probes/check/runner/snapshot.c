/* Reads a container's /proc and cgroup files, and parses them. */
#include <stdio.h>

#include "probes/check/runner/target.h"

#define CGROUP "/sys/fs/cgroup/"

static char *copy_snapshot_file(struct probe_target *target, const char *path)
{
	return FORMAT(target, "%s", snapshot_get_file(target, path));
}

static void read_mounts(struct probe_target *target)
{
	for (char *rest = copy_snapshot_file(target, "/proc/self/mounts"), *line;
	     (line = strsep(&rest, "\n"));) {
		char *fields[4];
		for (size_t i = 0; i < ARRAY_LEN(fields); i++)
			fields[i] = strsep(&line, " ");
		if (fields[3])
			PUSH(&target->arena, &target->snapshot.mounts,
			     { unescape_string(target, fields[1], strlen(fields[1]), "\\", 8).bytes,
			       fields[3], fields[2] });
	}
}

/* In /proc/net/fib_trie, a local address is a leaf followed by a "/32 host LOCAL" line. */
static void read_addresses(struct probe_target *target)
{
	struct map seen = { 0 };
	const char *leaf = nullptr;
	for (char *rest = copy_snapshot_file(target, "/proc/net/fib_trie"), *line;
	     (line = strsep(&rest, "\n"));) {
		if (strstr(line, "|-- "))
			leaf = strstr(line, "|-- ") + strlen("|-- ");
		if (!leaf || !strstr(line, "/32 host LOCAL") || string_starts_with(leaf, "127.") ||
		    map_find_string(&seen, leaf))
			continue;
		*map_get_string_slot(&target->arena, &seen, leaf) = target;
		PUSH(&target->arena, &target->snapshot.addresses, leaf);
	}
}

void snapshot_take(struct probe_target *target)
{
	static const char *const gather_arguments[] = { "gather",
							"/proc/self/mounts",
							"/proc/self/status",
							"/proc/self/environ",
							"/proc/net/route",
							"/proc/net/fib_trie",
							"/proc/net/if_inet6",
							"/proc/net/tcp",
							"/proc/net/tcp6",
							"/etc/hosts",
							SECRETS_DIRECTORY,
							CGROUP "memory.max",
							CGROUP "memory.swap.max",
							CGROUP "pids.max",
							CGROUP "cpu.max",
							CGROUP "memory/memory.limit_in_bytes",
							CGROUP "memory/memory.memsw.limit_in_bytes",
							CGROUP "pids/pids.max",
							CGROUP "cpu/cpu.cfs_quota_us",
							CGROUP "cpu/cpu.cfs_period_us",
							nullptr };
	const struct platform *platform = target->check->platform;
	struct snapshot *snapshot = &target->snapshot;
	const char *line =
		session_run_operation(target, CONTEXT_UNCONFINED, gather_arguments, nullptr);
	if (!is_ok(line)) {
		snapshot->entry_error =
			platform->has_finished(platform, &target->arena, get_instance(target))
				? SKIPPED("the container has done its work and exited")
				: FINDING(ERROR, "a running container", line);
		return;
	}
	snapshot->files = parse_result_files(target, line);
	snapshot->processes = parse_result_files(
		target, RUN_UNCONFINED(target, "gather-processes", "status", "cmdline", "environ"));
	line = RUN_UNCONFINED(target, "resolve", "/proc/1/exe");
	struct buffers program = parse_result_items(target, line);
	snapshot->init_program = program.count ? program.items[0].bytes : line;
	/* Write to the descriptor of PID 1 only if that process is avp-run. */
	if (strings_equal(snapshot->init_program, RUNTIME_DIRECTORY "/avp-run") &&
	    session_request(target, CONTEXT_READ_BUNDLE, (const char *const[]){ nullptr }, nullptr,
			    &snapshot->bundle))
		snapshot->bundle.size = 0;
	read_mounts(target);
	read_addresses(target);
}

const struct probe_target *find_probe_target(const struct check *check,
					     const struct container *container)
{
	return map_find_string(&check->targets_by_name, container->name);
}

const char *snapshot_get_file(const struct probe_target *target, const char *path)
{
	return buffer_get_string(find_named_file(&target->snapshot.files, path));
}

const char *get_status_field(struct probe_target *target, const char *status, const char *name)
{
	const char *label = FORMAT(target, "\n%s:\t", name);
	const char *found =
		string_starts_with(status, label + 1) ? status - 1 : strstr(status, label);
	const char *value = found ? found + strlen(label) : "";
	return arena_copy_substring(&target->arena, value, strcspn(value, "\n"));
}

const struct mount_entry *find_mount_entry(const struct probe_target *target,
					   const char *mount_point)
{
	const struct mount_entry *last = nullptr;
	FOR_EACH(mount_entry, &target->snapshot.mounts)
		last = strings_equal(mount_entry->target, mount_point) ? mount_entry : last;
	return last;
}

bool has_mount_option(const struct mount_entry *mount_entry, const char *option)
{
	size_t length = strlen(option);
	for (const char *next = mount_entry->options; *next; next += strspn(next, ",")) {
		if (strcspn(next, ",") == length && strncmp(next, option, length) == 0)
			return true;
		next += strcspn(next, ",");
	}
	return false;
}

bool is_engine_mount(const char *mount_point)
{
	static const char *const engine_paths[] = { "/proc",	     "/sys",
						    "/dev",	     "/etc/hosts",
						    "/etc/hostname", "/etc/resolv.conf" };
	for (size_t i = 0; i < ARRAY_LEN(engine_paths); i++)
		if (avp_strip_path_prefix(mount_point, engine_paths[i]))
			return true;
	return strings_equal(mount_point, "/");
}

static bool table_has_listener(const char *table, uint16_t port)
{
	char port_suffix[16];
	snprintf(port_suffix, sizeof(port_suffix), ":%04X ", port);
	for (const char *next = table; (next = strstr(next, port_suffix));) {
		next += strlen(port_suffix);
		if (string_starts_with(next + strspn(next, "0"), ":0000 0A "))
			return true;
	}
	return false;
}

bool is_listening(const struct probe_target *target, uint16_t port)
{
	return table_has_listener(snapshot_get_file(target, "/proc/net/tcp"), port) ||
	       table_has_listener(snapshot_get_file(target, "/proc/net/tcp6"), port);
}
