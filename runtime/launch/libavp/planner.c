#include "runtime/launch/libavp/planner.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "runtime/launch/core/command.h"
#include "runtime/launch/libavp/bundle.h"

static int fail_unknown_profile(struct avp_records records, const char *name,
				struct avp_error *error)
{
	char names[AVP_MESSAGE_SIZE] = "none";
	size_t length = 0;
	AVP_FOR_EACH_RECORD(record, records)
		if (record->kind == AVP_RECORD_PROFILE && length < sizeof(names))
			length += (size_t)snprintf(names + length, sizeof(names) - length, "%s%s",
						   length ? ", " : "", avp_get_name(record));
	return avp_fail(error, ENOENT, "there is no profile '%.100s'; the profiles are: %s", name,
			names);
}

int avp_read_profile(struct avp_planner *planner)
{
	struct avp_plan *plan = planner->plan;
	size_t denials = 0;
	for (size_t i = 0; i < AVP_LIMIT_COUNT; i++)
		plan->limits[i] = AVP_NO_LIMIT;
	AVP_FOR_EACH_RECORD(record, avp_get_children(plan->profile)) {
		if (record->kind == AVP_RECORD_LIMIT)
			plan->limits[record->key] = record->value;
		if (record->kind == AVP_RECORD_HANDLED)
			plan->handled[record->key] = record->value;
		if (record->kind == AVP_RECORD_PRIVATE)
			plan->privates |= AVP_PRIVATE_BIT(record->key);
		planner->grant_count += record->kind == AVP_RECORD_GRANT;
		denials += record->kind == AVP_RECORD_DENIAL;
		if (record->kind != AVP_RECORD_FILTER || record->value != NATIVE_ARCHITECTURE)
			continue;
		if (plan->filter)
			return avp_fail(planner->error, EBADMSG,
					"the profile has two filters for this architecture");
		plan->filter = record;
	}
	if (!plan->filter)
		return avp_fail(planner->error, ENOTSUP,
				"the profile has no filter for this architecture");
	if (plan->privates && avp_is_container(plan))
		return avp_fail(planner->error, EBADMSG, "a container's profile has private parts");
	/* Port rules are about the host's network, and Landlock cannot distinguish network
	 * namespaces. */
	if (avp_has_private(plan, AVP_PRIVATE_NETWORK))
		plan->handled[AVP_CLASS_NETWORK] = 0;
	planner->needs_ancestors = denials > 0 || plan->privates & AVP_PRIVATE_NAMESPACES;
	if (denials == 0)
		return 0;
	planner->denials = calloc(denials + planner->grant_count, sizeof(*planner->denials));
	if (!planner->denials)
		return avp_fail(planner->error, ENOMEM, "cannot list the denials: %m");
	planner->grants = planner->denials + denials;
	return 0;
}

static int check_kernel(struct avp_planner *planner)
{
	struct avp_plan *plan = planner->plan;
	plan->landlock_abi = avp_landlock_abi();
	if (plan->landlock_abi < 0)
		return avp_fail(planner->error, -plan->landlock_abi,
				"Landlock is not available: %m");
	if ((uint64_t)plan->landlock_abi < plan->profile->value)
		return avp_fail(
			planner->error, ENOTSUP,
			"profile '%.100s' needs Landlock ABI %d, and this kernel has ABI %d",
			avp_get_name(plan->profile), (int)plan->profile->value, plan->landlock_abi);
	if (avp_get_landlock_rights(plan->landlock_abi).files & AVP_FS_RESOLVE_UNIX)
		return 0;
	AVP_FOR_EACH_RECORD(record, avp_get_children(plan->profile))
		if (record->kind == AVP_RECORD_FALLBACK_FILTER &&
		    record->value == NATIVE_ARCHITECTURE)
			plan->filter = record;
	return 0;
}

/* With other streams, or in the background, the call must not put the terminal in raw mode. */
static bool is_in_foreground_of_terminal(int fd)
{
	pid_t foreground = tcgetpgrp(fd);
	return fd >= 0 && isatty(fd) && (foreground < 0 || foreground == getpgrp());
}

/* Before anything is opened, which could take the number of a stream that is closed. */
int avp_plan_streams(struct avp_planner *planner)
{
	static const char *const names[] = { "stdin", "stdout", "stderr" };
	struct avp_plan *plan = planner->plan;
	struct avp_file files[3] = { 0 };
	for (size_t i = 0; i < 3; i++) {
		int fd = planner->request->streams[i];
		int result = fd < 0 ? 0 : avp_stat_file(fd, "", &files[i]);
		if (result < 0)
			return avp_fail(planner->error, -result, "cannot use %s: %m", names[i]);
		plan->streams[i] = fd < 0 ? -1 : fd;
		plan->stream_modes[i] = files[i].mode;
	}
	bool write_only =
		plan->streams[0] >= 0 && (fcntl(plan->streams[0], F_GETFL) & 3) == O_WRONLY;
	if (S_ISDIR(files[0].mode) || (write_only && !S_ISCHR(files[0].mode)))
		return avp_fail(planner->error, write_only ? EBADF : EISDIR,
				"cannot read stdin: %m");
	/* nohup leaves a write-only /dev/null, which must fail only a command that reads it. */
	if (write_only)
		plan->streams[0] = -1;
	plan->outputs_are_same_file =
		avp_compare_identities(files[1].identity, files[2].identity) == 0;
	plan->has_terminal = avp_has_private(plan, AVP_PRIVATE_TERMINAL) &&
			     avp_compare_identities(files[0].identity, files[1].identity) == 0 &&
			     is_in_foreground_of_terminal(plan->streams[0]);
	return 0;
}

int avp_open_workdir(struct avp_planner *planner)
{
	const struct avp_record *workdir =
		avp_find_record(avp_get_children(planner->plan->profile), AVP_RECORD_WORKDIR);
	if (!workdir || avp_is_private_path(planner->plan, workdir))
		return 0;
	struct avp_location location;
	int result = avp_open_path_expression(planner, workdir, false, &location);
	avp_close(&location.parent);
	planner->plan->workdir = location.fd;
	return result < 0 ? avp_fail_to_open(planner, workdir, result) : 0;
}

int avp_run_planning_steps(avp_planning_step *const *steps, const struct avp_bundle *bundle,
			   const struct avp_request *request, struct avp_plan *ret_plan,
			   struct avp_error *error)
{
	struct avp_records records = avp_get_enforced_records(avp_bundle_get_header(bundle));
	*ret_plan = (struct avp_plan){
		.confine = avp_confine_command, .ruleset = -1, .workdir = -1, .door.channel = -1
	};
	if (!request->profile || !request->argv || !request->argv[0])
		return avp_fail(error, EINVAL, "the request lacks a profile or a command");
	ret_plan->bundle = avp_bundle_get_header(bundle);
	ret_plan->profile = avp_find_named(records, AVP_RECORD_PROFILE, request->profile);
	if (!ret_plan->profile)
		return fail_unknown_profile(records, request->profile, error);

	struct avp_planner planner = { request, ret_plan, .error = error };
	int result = 0;
	for (size_t i = 0; steps[i] && result == 0; i++)
		result = steps[i](&planner);

	for (size_t i = 0; i < planner.parameter_count; i++) {
		avp_location_close(&planner.parameters[i].location);
		free(planner.parameters[i].value);
	}
	for (size_t i = 0; i < planner.denial_count; i++)
		free(planner.denials[i].path);
	for (size_t i = 0; i < planner.listed_grant_count; i++)
		free(planner.grants[i].path);
	free(planner.denials);
	free(planner.marks);
	return result;
}

int avp_plan_make(const struct avp_bundle *bundle, const struct avp_request *request,
		  struct avp_plan *ret_plan, struct avp_error *error)
{
	static avp_planning_step *const steps[] = { avp_read_profile,
						    avp_plan_streams,
						    check_kernel,
						    avp_fill_parameters,
						    avp_plan_ruleset,
						    avp_open_workdir,
						    avp_mark_private_directories,
						    avp_check_marks,
						    avp_plan_command,
						    avp_plan_carve_outs,
						    avp_plan_namespaces,
						    nullptr };
	return avp_run_planning_steps(steps, bundle, request, ret_plan, error);
}

void avp_plan_free(struct avp_plan *plan)
{
	free(plan->argv);
	free(plan->metadata_grants);
	free(plan->workdir_path);
	for (size_t i = 0; i < plan->guarded_path_count; i++)
		free(plan->guarded_paths[i].path);
	free(plan->guarded_paths);
	avp_release_placeholders(plan);
}

bool avp_grow_array(void *array, size_t item_size, size_t count, size_t *capacity)
{
	if (count < *capacity)
		return true;
	void *items;
	memcpy(&items, array, sizeof(items));
	size_t new_capacity = count ? 2 * count : 32;
	void *resized = realloc(items, new_capacity * item_size);
	if (!resized)
		return false;
	memcpy(array, &resized, sizeof(resized));
	*capacity = new_capacity;
	return true;
}
