/* Chooses the namespaces that a call's supervisor starts in: only those that its profile needs. */
#include <sched.h>
#include <string.h>
#include <unistd.h>

#include "runtime/launch/core/filter.h"
#include "runtime/launch/libavp/bundle.h"
#include "runtime/launch/libavp/planner.h"

/* When a supervisor is killed, the kernel ends only the command's process group. */
static bool may_leave_process_group(const struct avp_record *profile)
{
	AVP_FOR_EACH_RECORD(filter, avp_get_children(profile))
		if (filter->kind == AVP_RECORD_FILTER && filter->value == NATIVE_ARCHITECTURE)
			return avp_filter_may_allow(filter, __NR_setsid) ||
			       avp_filter_may_allow(filter, __NR_setpgid);
	return false;
}

bool avp_needs_own_supervisor(const struct avp_bundle *bundle, const char *profile)
{
	const struct avp_record *found =
		avp_find_named(avp_get_enforced_records(avp_bundle_get_header(bundle)),
			       AVP_RECORD_PROFILE, profile);
	return found && !(found->flags & AVP_CONTAINER) &&
	       (avp_find_record(avp_get_children(found), AVP_RECORD_PRIVATE) ||
		avp_find_record(avp_get_children(found), AVP_RECORD_DENIAL) ||
		may_leave_process_group(found));
}

/* Its grants are made later, in the namespace. The marks record now what they would overlap. */
static int mark_replaced(struct avp_planner *planner, const char *path)
{
	char parent_path[sizeof(AVP_PTMX_PATH)];
	*(char *)mempcpy(parent_path, path, (size_t)(strrchr(path, '/') + 1 - path)) = '\0';
	struct avp_location location = { (int)SYS(openat, AT_FDCWD, path, O_PATH | O_CLOEXEC),
					 (int)SYS(openat, AT_FDCWD, parent_path,
						  O_PATH | O_CLOEXEC) };
	struct avp_file file;
	int result = location.fd < 0	   ? location.fd
		     : location.parent < 0 ? location.parent
					   : avp_stat_file(location.fd, "", &file);
	/* Never 0, so that the mark is detected. No rule grants the right to create a device. */
	uint64_t rights = AVP_FS_MAKE_BLOCK;
	AVP_FOR_EACH_RECORD(record, avp_get_children(planner->plan->profile)) {
		if (result < 0 || record->kind != AVP_RECORD_GRANT || record->key ||
		    !avp_strip_path_prefix(avp_get_string(record), path))
			continue;
		rights |= record->value;
		result = avp_mark_ancestors(
			planner, (struct avp_location){ location.parent, -1 },
			(struct avp_mark){ .role = AVP_AT_OR_ABOVE_GRANT, record->value, record });
	}
	if (result == 0)
		result = avp_add_mark(planner, (struct avp_mark){ file.identity, AVP_REPLACED,
								  .rights = rights });
	avp_location_close(&location);
	return result < 0 ? avp_fail(planner->error, -result, "cannot make '%s' private: %m", path)
			  : 0;
}

int avp_mark_private_directories(struct avp_planner *planner)
{
	int result = avp_has_private(planner->plan, AVP_PRIVATE_PTY)
			     ? mark_replaced(planner, AVP_PTMX_PATH)
			     : 0;
	for (enum avp_private kind = 0; kind < AVP_PRIVATE_COUNT && result == 0; kind++)
		if (avp_get_private_directory(kind) && avp_has_private(planner->plan, kind))
			result = mark_replaced(planner, avp_get_private_directory(kind));
	return result;
}

static int resolve_workdir_path(struct avp_planner *planner)
{
	struct avp_plan *plan = planner->plan;
	const struct avp_record *workdir =
		avp_find_record(avp_get_children(plan->profile), AVP_RECORD_WORKDIR);
	struct avp_file file = { 0 };
	if (workdir && avp_is_private_path(plan, workdir)) {
		plan->workdir_path = strdup(avp_get_string(workdir));
	} else {
		if (plan->workdir < 0)
			plan->workdir = open(".", O_PATH | O_CLOEXEC);
		if (plan->workdir >= 0 && avp_stat_file(plan->workdir, "", &file) == 0)
			plan->workdir_path = avp_get_descriptor_path(plan->workdir, "");
	}
	plan->workdir_identity = file.identity;
	if (!plan->workdir_path)
		return avp_fail(planner->error, errno, "cannot resolve the working directory: %m");
	return 0;
}

int avp_plan_namespaces(struct avp_planner *planner)
{
	static const unsigned long flags[AVP_PRIVATE_COUNT] = {
		[AVP_PRIVATE_PROC] = CLONE_NEWNS | CLONE_NEWPID,
		[AVP_PRIVATE_SHM] = CLONE_NEWNS | CLONE_NEWIPC,
		[AVP_PRIVATE_PTY] = CLONE_NEWNS,
		[AVP_PRIVATE_TMP] = CLONE_NEWNS,
		[AVP_PRIVATE_NETWORK] = CLONE_NEWNET,
	};
	struct avp_plan *plan = planner->plan;
	plan->namespaces = plan->guarded_path_count ? CLONE_NEWNS : 0;
	for (enum avp_private kind = 0; kind < AVP_PRIVATE_COUNT; kind++)
		plan->namespaces |= avp_has_private(plan, kind) ? flags[kind] : 0;
	if (!plan->namespaces)
		return 0;
	plan->namespaces |= CLONE_NEWUSER;
	plan->user = geteuid();
	plan->group = getegid();
	return plan->namespaces & CLONE_NEWNS ? resolve_workdir_path(planner) : 0;
}

int avp_plan_proxy_endpoint(struct avp_plan *plan, const struct avp_door *door,
			    struct avp_error *error)
{
	if (!door && avp_find_record(avp_get_children(plan->profile), AVP_RECORD_HTTPS_HOST))
		return avp_fail(
			error, EINVAL,
			"profile '%.100s' has host rules, whose proxy only `avpc run` starts",
			avp_get_name(plan->profile));
	if (!door)
		return 0;
	if (!avp_has_private(plan, AVP_PRIVATE_NETWORK))
		return avp_fail(error, EINVAL, "a door needs `private network`");
	if (fcntl(door->channel, F_GETFD) < 0)
		return avp_fail(error, errno, "cannot use the door's channel: %m");
	plan->door = *door;
	return 0;
}

void avp_report_namespace_error(const struct avp_plan *plan, int error_number,
				struct avp_error *error)
{
	const char *cause = error_number == ENOSPC ? "a limit in /proc/sys/user is reached"
						   : strerror(error_number);
	const char *denied = nullptr;
	for (size_t i = 0; i < plan->guarded_path_count && !denied; i++)
		denied = plan->guarded_paths[i].is_carved || plan->guarded_paths[i].is_missing
				 ? plan->guarded_paths[i].path
				 : nullptr;
	if (denied)
		avp_fail(error, error_number,
			 "the denial on '%.200s' lies beneath a grant and so needs a user "
			 "namespace, "
			 "which this host refuses: %s",
			 denied, cause);
	else
		avp_fail(
			error, error_number,
			"the `private` parts of profile '%.100s' need a user namespace, which this "
			"host refuses: %s",
			avp_get_name(plan->profile), cause);
}
