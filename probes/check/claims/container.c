/* Claims about a container's running processes, and the limits that the engine applies to them. */
#include <inttypes.h>

#include "probes/check/claims/plan.h"
#include "runtime/launch/bundle/reader.h"
#include "runtime/launch/supervisor/inspector.h"
#include "runtime/servers/common/digest.h"

#define CGROUP "/sys/fs/cgroup/"

static struct finding run_entry_point(const struct probe *probe)
{
	struct probe_target *target = probe->subject->target;
	struct buffer expected = { .arena = &target->arena }, actual = expected;
	/* avp-verify passes its sealed copy of the bundle as the first descriptor after stderr. */
	buffer_format(&expected, RUNTIME_DIRECTORY "/avp-run %s %s --",
		      container_find_mount(target->container, KEY_PATH) ? "/proc/self/fd/3"
									: BUNDLE_PATH,
		      target->container->name);
	FOR_EACH(argument, &target->container->command)
		buffer_join(&expected, " ", *argument);
	const struct buffer *command_line =
		find_named_file(&target->snapshot.processes, "/proc/1/cmdline");
	buffer_join(&actual, " ", target->snapshot.init_program);
	for (size_t offset = strlen(buffer_get_string(command_line)) + 1;
	     offset < command_line->size; offset += strlen(command_line->bytes + offset) + 1)
		buffer_join(&actual, " ", command_line->bytes + offset);
	struct finding finding = expect_string(expected.bytes, actual.bytes);
	if (contains_secret(target, &actual))
		finding.actual = "a command line that holds a secret";
	return finding;
}

static const struct avp_header *get_loaded_bundle(struct probe_target *target)
{
	const struct buffer *bytes = &target->snapshot.bundle;
	struct avp_bundle_error error;
	/* An arena's memory is aligned for any type. */
	const void *copy =
		bytes->size ? arena_copy(&target->arena, bytes->bytes, bytes->size) : nullptr;
	return copy && avp_bundle_validate(copy, bytes->size, &error) ? copy : nullptr;
}

static struct finding run_bundle(const struct probe *probe)
{
	struct probe_target *target = probe->subject->target;
	const struct avp_header *header = get_loaded_bundle(target);
	return expect_string(target->digest,
			     header ? FORMAT(target, "%s", compute_bundle_digest(header).hex)
				    : "no bundle is loaded");
}

static struct finding run_upstream(const struct probe *probe)
{
	struct probe_target *target = probe->subject->target;
	const struct gate *gate = probe->details;
	const struct avp_header *header = get_loaded_bundle(target);
	const struct avp_record *record =
		header ? avp_find_record(avp_get_enforced_records(header), AVP_RECORD_EGRESS)
		       : nullptr;
	record = record ? avp_find_named(avp_get_children(record), AVP_RECORD_GATE, gate->name)
			: nullptr;
	record = record ? avp_find_record(avp_get_children(record), AVP_RECORD_UPSTREAM) : nullptr;
	return expect_string(FORMAT(target, "%s:%u", gate->host, gate->upstream_port),
			     record ? FORMAT(target, "%s:%u", avp_get_string(record), record->key)
				    : "no such gate");
}

static const char *get_process_status(struct probe_target *target, const char *pid)
{
	return buffer_get_string(find_named_file(&target->snapshot.processes,
						 FORMAT(target, "/proc/%s/status", pid)));
}

/* A process that the engine started has no parent in the container. */
static bool descends_from_init(struct probe_target *target, const char *status)
{
	for (size_t depth = 0; *status && depth < target->snapshot.processes.count; depth++) {
		const char *parent = get_status_field(target, status, "PPid");
		if (strings_equal(parent, "1"))
			return true;
		status = get_process_status(target, parent);
	}
	return false;
}

static long count_filters(struct probe_target *target, const char *status)
{
	return strtol(get_status_field(target, status, "Seccomp_filters"), nullptr, 10);
}

/* avp-run loads the filter after the Landlock ruleset, so a process that has the filter has
 * both. */
static struct finding run_real_processes(const struct probe *probe)
{
	struct probe_target *target = probe->subject->target;
	long engine_filters = count_filters(target, snapshot_get_file(target, "/proc/self/status"));
	size_t count = 0;
	FOR_EACH(file, &target->snapshot.processes) {
		const char *status = file->content.bytes;
		if (!strings_equal(basename(file->path), "status"))
			continue;
		const char *name = get_status_field(target, status, "Name");
		bool is_init = strings_equal(file->path, "/proc/1/status");
		bool is_confined = count_filters(target, status) > engine_filters;
		/* Skip the forks of PID 1 that serve a concurrent `avpc check`. */
		if (!(is_init || descends_from_init(target, status)) ||
		    strspn(get_status_field(target, status, "State"), "ZX") ||
		    (!is_confined && strings_equal(name, "avp-run")))
			continue;
		if (!is_confined)
			return FINDING(FAIL, "a filter beyond the engine's",
				       FORMAT(target, "process %s (%s) has none",
					      get_status_field(target, status, "Pid"), name));
		count++;
	}
	return FINDING(count ? PASS : ERROR, "a running command",
		       FORMAT(target, "%zu confined", count));
}

static struct finding expect_status(struct probe_target *target, const char *field,
				    const char *expected)
{
	struct finding finding = PASSED;
	for (const char *const *status = ARGUMENTS(get_process_status(target, "1"),
						   snapshot_get_file(target, "/proc/self/status"));
	     *status; status++)
		finding = max_severity(
			finding,
			prefix_finding(
				target, field,
				expect_string(expected, get_status_field(target, *status, field))));
	return finding;
}

static struct finding run_user(const struct probe *probe)
{
	struct probe_target *target = probe->subject->target;
	uint32_t user = target->container->user, group = target->container->group;
	return max_severity(
		expect_status(target, "Uid",
			      FORMAT(target, "%u\t%u\t%u\t%u", user, user, user, user)),
		expect_status(target, "Gid",
			      FORMAT(target, "%u\t%u\t%u\t%u", group, group, group, group)));
}

static struct finding run_capabilities(const struct probe *probe)
{
	return expect_status(probe->subject->target, "CapBnd", "0000000000000000");
}

static struct finding run_no_new_privileges(const struct probe *probe)
{
	return expect_status(probe->subject->target, "NoNewPrivs", "1");
}

/* Returns the first line of `v2_path`, or else of `v1_path`; nullptr if the container can read
 * neither. */
static const char *get_cgroup_value(struct probe_target *target, const char *v2_path,
				    const char *v1_path)
{
	const char *content = *snapshot_get_file(target, v2_path)
				      ? snapshot_get_file(target, v2_path)
				      : snapshot_get_file(target, v1_path);
	return *content ? arena_copy_substring(&target->arena, content, strcspn(content, "\n"))
			: nullptr;
}

/* Reaching these limits would starve a busy container, so they are read from the cgroup. */
static struct finding expect_at_most(struct probe_target *target, uint64_t limit,
				     const char *actual)
{
	char *end = nullptr;
	const char *expected = FORMAT(target, "at most %" PRIu64, limit);
	if (!actual)
		return FINDING(ERROR, expected, "the container's cgroup does not show this limit");
	return FINDING(strtoull(actual, &end, 10) <= limit && end > actual ? PASS : FAIL, expected,
		       actual);
}

static struct finding run_memory(const struct probe *probe)
{
	struct probe_target *target = probe->subject->target;
	uint64_t limit = target->container->capacities[CAPACITY_MEMORY].value;
	const char *swap = get_cgroup_value(target, CGROUP "memory.swap.max", ""),
		   *memory_and_swap = get_cgroup_value(
			   target, CGROUP "memory/memory.memsw.limit_in_bytes", "");
	struct finding finding =
		expect_at_most(target, limit,
			       get_cgroup_value(target, CGROUP "memory.max",
						CGROUP "memory/memory.limit_in_bytes"));
	/* The kernel may have no swap accounting. */
	return swap || memory_and_swap
		       ? max_severity(finding,
				      prefix_finding(target, "swap",
						     expect_at_most(target, swap ? 0 : limit,
								    swap ? swap : memory_and_swap)))
		       : finding;
}

static struct finding run_pids(const struct probe *probe)
{
	struct probe_target *target = probe->subject->target;
	return expect_at_most(target, target->container->capacities[CAPACITY_PIDS].value,
			      get_cgroup_value(target, CGROUP "pids.max", CGROUP "pids/pids.max"));
}

static struct finding run_cpus(const struct probe *probe)
{
	struct probe_target *target = probe->subject->target;
	const char *quota =
		get_cgroup_value(target, CGROUP "cpu.max", CGROUP "cpu/cpu.cfs_quota_us");
	const char *period = quota && strchr(quota, ' ')
				     ? strchr(quota, ' ')
				     : snapshot_get_file(target, CGROUP "cpu/cpu.cfs_period_us");
	uint64_t limit = target->container->capacities[CAPACITY_CPUS].value *
			 strtoull(period, nullptr, 10) / 1000;
	return prefix_finding(target, "microseconds in each period",
			      expect_at_most(target, limit, quota));
}

static void plan_capacity(struct probe_target *target, enum capacity capacity, const char *kind,
			  struct finding (*run)(const struct probe *probe))
{
	const struct amount *amount = &target->container->capacities[capacity];
	const struct keyword *keyword = &capacity_keywords.items[capacity];
	const char *claim = FORMAT(
		target, "is held to %s %s", keyword->name,
		format_quantity(&target->arena, (enum quantity)keyword->value, amount->value));
	if (amount->value && !(capacity == CAPACITY_PIDS &&
			       plan_if_waived(target, UNSUPPORTED_PIDS, AREA_LIMITS, kind, claim)))
		PLAN(get_engine_subject(target), AREA_LIMITS, kind, claim, amount->at, run,
		     nullptr);
}

void plan_container(struct probe_target *target)
{
	struct subject *engine = get_engine_subject(target);
	const struct container *container = target->container;
	PLAN(engine, AREA_PROCESS, "entry-point", "runs its command through avp-run", NO_SPAN,
	     run_entry_point, nullptr);
	PLAN(engine, AREA_PROCESS, "bundle", "has loaded this policy's bundle", NO_SPAN, run_bundle,
	     nullptr);
	PLAN(engine, AREA_PROCESS, "real-processes", "has no running process outside its profile",
	     NO_SPAN, run_real_processes, nullptr);
	PLAN(engine, AREA_PROCESS, "user",
	     FORMAT(target, "runs as %u:%u", container->user, container->group), NO_SPAN, run_user,
	     nullptr);
	PLAN(engine, AREA_PROCESS, "capabilities", "is given no capabilities by the engine",
	     NO_SPAN, run_capabilities, nullptr);
	PLAN(engine, AREA_PROCESS, "no-new-privileges", "is given no-new-privileges by the engine",
	     NO_SPAN, run_no_new_privileges, nullptr);
	PLAN(get_command_subject(target), AREA_PROCESS, "private-channel",
	     "cannot write to the probe request pipe", NO_SPAN, run_operation_probe,
	     PROBE_OPTIONS(target,
			   COPY_ARGUMENTS(target, "write",
					  FORMAT(target, "/proc/1/fd/%d", AVP_INSPECTOR_FD)),
			   "EACCES open", .controls = COPY_ARGUMENTS(target, "ok")));
	if (!is_pod(target))
		plan_engine_filter(engine);
	plan_capacity(target, CAPACITY_MEMORY, "memory", run_memory);
	plan_capacity(target, CAPACITY_PIDS, "pids", run_pids);
	plan_capacity(target, CAPACITY_CPUS, "cpus", run_cpus);
	FOR_EACH(gate, &container->egress.gates)
		PLAN(engine, AREA_EGRESS, "upstream",
		     FORMAT(target, "forwards `%s` to %s", gate->name, gate->host), gate->at,
		     run_upstream, gate);
}
