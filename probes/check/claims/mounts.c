/* Claims about a container's mounts, tested with no profile so that Landlock masks no result. */
#include <inttypes.h>
#include <stdio.h>
#include <sys/stat.h>

#include "probes/check/claims/plan.h"

/* In the image, `mount_point` may be a symbolic link; /proc/self/mounts lists the resolved path. */
static const struct mount_entry *find_resolved_mount(struct probe_target *target,
						     const char *mount_point)
{
	const struct mount_entry *mount_entry = find_mount_entry(target, mount_point);
	struct buffers resolved = { 0 };
	if (!mount_entry)
		resolved =
			parse_result_items(target, run_control(get_engine_subject(target),
							       ARGUMENTS("resolve", mount_point)));
	return resolved.count ? find_mount_entry(target, resolved.items[0].bytes) : mount_entry;
}

static struct finding expect_options(struct probe_target *target, const char *mount_point,
				     const char *const *options)
{
	const struct mount_entry *mount_entry = find_resolved_mount(target, mount_point);
	for (; *options; options++)
		if (!mount_entry || !has_mount_option(mount_entry, *options))
			return FINDING(
				FAIL, FORMAT(target, "%s is mounted %s", mount_point, *options),
				mount_entry ? mount_entry->options : "nothing is mounted there");
	return PASSED;
}

static struct finding expect_read_only(struct probe_target *target, const char *mount_point)
{
	struct finding finding = expect_options(target, mount_point, ARGUMENTS("ro"));
	/* Only directories are tested by writing: a file's mode would deny it first, and a socket
	 * cannot be opened. */
	if (finding.verdict != PASS ||
	    !is_ok(RUN_UNCONFINED(target, "resolve", FORMAT(target, "%s/.", mount_point))) ||
	    string_starts_with(RUN_UNCONFINED(target, "list", mount_point), "ENOTDIR "))
		return finding;
	return execute_probe_operation(get_engine_subject(target),
				       &(struct probe_options){ ARGUMENTS("may-write", mount_point),
								.expected = "EROFS open" });
}

static struct finding run_read_only(const struct probe *probe)
{
	return expect_read_only(probe->subject->target, probe->details);
}

static struct finding run_runtime(const struct probe *probe)
{
	return max_severity(expect_read_only(probe->subject->target, RUNTIME_DIRECTORY),
			    expect_read_only(probe->subject->target, POLICY_DIRECTORY));
}

static struct finding run_writable(const struct probe *probe)
{
	return expect_options(probe->subject->target, probe->details, ARGUMENTS("rw"));
}

static struct finding run_noexec(const struct probe *probe)
{
	struct probe_target *target = probe->subject->target;
	const char *mount_point = probe->details,
		   *control = RUN_UNCONFINED(target, "map-file", mount_point, "PROT_READ");
	if (!is_ok(control))
		return report_control_failure(target, "a file there can be mapped", control);
	return max_severity(
		execute_probe_operation(probe->subject,
					&(struct probe_options){ ARGUMENTS("map-file", mount_point,
									   "PROT_READ|PROT_EXEC"),
								 .expected = "EPERM mmap" }),
		expect_options(target, mount_point, ARGUMENTS("nosuid", "nodev")));
}

static struct finding run_scratch_size(const struct probe *probe)
{
	struct probe_target *target = probe->subject->target;
	const struct mount *mount = probe->details;
	const char *line = RUN_UNCONFINED(target, "file-system", mount->target);
	const char *size = strstr(line, " size="), *inodes = strstr(line, " inodes=");
	const char *expected = is_pod(target) ? FORMAT(target, "size=%" PRIu64, mount->size)
					      : FORMAT(target, "size=%" PRIu64 " inodes=%" PRIu64,
						       mount->size, mount->size / BYTES_PER_INODE);
	if (!size || !inodes)
		return FINDING(ERROR, expected, line);
	/* The kernel shows no limit as 0. */
	bool is_within_limit =
		strtoull(size + strlen(" size="), nullptr, 10) - 1 < mount->size + MAX_PAGE_SIZE &&
		(is_pod(target) || strtoull(inodes + strlen(" inodes="), nullptr, 10) - 1 <
					   mount->size / BYTES_PER_INODE);
	return FINDING(is_within_limit ? PASS : FAIL, expected, size + 1);
}

static bool is_declared(struct probe_target *target, const struct mount_entry *mount_entry)
{
	for (const char *const *declared =
		     ARGUMENTS(RUNTIME_DIRECTORY, POLICY_DIRECTORY, READY_DIRECTORY,
			       NETGUARD_DIRECTORY, SECRETS_DIRECTORY);
	     *declared; declared++)
		if (strings_equal(mount_entry->target, *declared))
			return true;
	FOR_EACH(mount, &target->container->mounts) {
		const struct mount_entry *declared = find_resolved_mount(target, mount->target);
		/* A bind mount of a host directory includes its submounts. */
		if (declared && (strings_equal(declared->target, mount_entry->target) ||
				 (mount->kind == MOUNT_HOST &&
				  avp_strip_path_prefix(mount_entry->target, declared->target) &&
				  (mount->writable || has_mount_option(mount_entry, "ro")))))
			return true;
	}
	return is_engine_mount(mount_entry->target) ||
	       mount_entry == find_resolved_mount(target, SECRETS_DIRECTORY);
}

static struct finding run_no_other_mounts(const struct probe *probe)
{
	struct probe_target *target = probe->subject->target;
	FOR_EACH(mount_entry, &target->snapshot.mounts)
		if (!is_declared(target, mount_entry))
			return FINDING(FAIL, "only the policy's mounts",
				       FORMAT(target, "%s is mounted (%s, %.2s)",
					      mount_entry->target, mount_entry->type,
					      mount_entry->options));
	return target->snapshot.mounts.count
		       ? PASSED
		       : report_control_failure(target, "a list of mounts", "none");
}

struct finding run_no_persistent_storage(const struct probe *probe)
{
	struct probe_target *target = probe->subject->target;
	FOR_EACH(mount_entry, &target->snapshot.mounts)
		if (has_mount_option(mount_entry, "rw") &&
		    !strings_equal(mount_entry->type, "tmpfs") &&
		    (!is_engine_mount(mount_entry->target) ||
		     strings_equal(mount_entry->target, "/")))
			return FINDING(FAIL, "all that is writable is in memory",
				       FORMAT(target, "%s is writable, on %s", mount_entry->target,
					      mount_entry->type));
	return target->snapshot.mounts.count
		       ? PASSED
		       : report_control_failure(target, "a list of mounts", "none");
}

static void plan_scratch(struct probe_target *target, const struct mount *mount)
{
	const char *mount_point = mount->target,
		   *claim = FORMAT(target, "has %s as noexec scratch", mount_point);
	if (!plan_if_waived(target, UNSUPPORTED_NOEXEC, AREA_FILES, "scratch-noexec", claim))
		PLAN(get_engine_subject(target), AREA_FILES, "scratch-noexec", claim, mount->at,
		     run_noexec, mount_point);
	PLAN(get_engine_subject(target), AREA_LIMITS, "scratch-size",
	     FORMAT(target, "is held to %s in %s",
		    format_quantity(&target->arena, QUANTITY_SIZE, mount->size), mount_point),
	     mount->at, run_scratch_size, mount);
	plan_if_waived(target, UNSUPPORTED_INODES, AREA_LIMITS, "scratch-inodes",
		       FORMAT(target, "is held to %" PRIu64 " files in %s",
			      mount->size / BYTES_PER_INODE, mount_point));
}

void plan_mounts(struct probe_target *target)
{
	struct subject *engine = get_engine_subject(target);
	bool has_persistent_storage = false;
	PLAN(engine, AREA_FILES, "root-read-only", "has a read-only root", NO_SPAN, run_read_only,
	     "/");
	PLAN(engine, AREA_FILES, "runtime-read-only", "has its runtime and bundle read-only",
	     NO_SPAN, run_runtime, nullptr);
	FOR_EACH(mount, &target->container->mounts) {
		const char *mount_point = mount->target;
		has_persistent_storage |= mount->writable && mount->kind != MOUNT_SCRATCH;
		if (mount->kind == MOUNT_SCRATCH) {
			plan_scratch(target, mount);
		} else if (mount->writable) {
			PLAN(engine, AREA_FILES, "mount-writable",
			     FORMAT(target, "has %s writable", mount_point), mount->at,
			     run_writable, mount_point);
		} else {
			PLAN(engine, AREA_FILES, "mount-read-only",
			     FORMAT(target, "has %s read-only", mount_point), mount->at,
			     run_read_only, mount_point);
		}
	}
	PLAN(engine, AREA_FILES, "no-other-mounts", "has no other mount", NO_SPAN,
	     run_no_other_mounts, nullptr);
	if (!has_persistent_storage)
		PLAN(engine, AREA_FILES, "keeps-nothing", "has no persistent writable storage",
		     NO_SPAN, run_no_persistent_storage, nullptr);
}
