/* Checks at startup that no tool's profile grants the workspaces' root or the token. The compiler
 * checks this for a container, but on a host the options choose those paths, and in an image a
 * symbolic link may lead to them. */
#include <errno.h>
#include <sys/stat.h>

#include "base/cleanup.h"
#include "runtime/launch/libavp/bundle.h"
#include "runtime/servers/sandbox/core.h"

/* Returns nullptr if `path_record` starts at a parameter that the server sets. */
static const char *resolve_record_path(struct arena *arena, const struct avp_record *profile,
				       const struct avp_record *path_record)
{
	unsigned number = 0;
	if (!path_record->key)
		return avp_get_string(path_record);
	AVP_FOR_EACH_RECORD(parameter, avp_get_children(profile)) {
		if (parameter->kind != AVP_RECORD_PARAMETER || ++number != path_record->key ||
		    strcmp(avp_get_name(parameter), "workspace") == 0)
			continue;
		const struct avp_record *default_value =
			avp_find_record(avp_get_children(parameter), AVP_RECORD_DEFAULT);
		const char *prefix = default_value
					     ? resolve_record_path(arena, profile, default_value)
					     : nullptr;
		return prefix && *avp_get_string(path_record)
			       ? arena_format(arena, "%s/%s", prefix, avp_get_string(path_record))
			       : prefix;
	}
	return nullptr;
}

/* Whether `granted` is `path` or one of its ancestors. Compares inodes, as Landlock does. */
static bool grant_covers_path(const char *granted, const char *path)
{
	struct stat grant, ancestor;
	char *resolved = stat(granted, &grant) == 0 ? realpath(path, nullptr) : nullptr;
	bool found = false;
	for (char *slash = resolved ? strchr(resolved, '\0') : nullptr; slash && !found;
	     slash = strrchr(resolved, '/')) {
		*slash = '\0';
		found = stat(*resolved ? resolved : "/", &ancestor) == 0 &&
			ancestor.st_dev == grant.st_dev && ancestor.st_ino == grant.st_ino;
	}
	free(resolved);
	return found;
}

static int check_grant(const struct sandbox_core *core, const char *profile, const char *granted,
		       struct avp_error *error)
{
	const char *secret = core->options.secret;
	if (grant_covers_path(granted, core->root))
		return avp_fail(
			error, EACCES,
			"profile '%.100s' grants %.150s, which holds every turn's workspace "
			"(%.150s)",
			profile, granted, core->root);
	if (secret && grant_covers_path(granted, secret))
		return avp_fail(error, EACCES,
				"profile '%.100s' grants %.150s, which holds the token (%.150s)",
				profile, granted, secret);
	return 0;
}

static int check_profile(const struct sandbox_core *core, const char *name, int abi,
			 struct avp_error *error)
{
	const struct avp_record *profile = avp_find_named(
		avp_get_enforced_records(avp_bundle_get_header(core->options.bundle)),
		AVP_RECORD_PROFILE, name);
	if (!profile)
		return avp_fail(error, EBADMSG, "the bundle lacks the profile '%.100s'", name);
	if ((uint64_t)abi < profile->value)
		return avp_fail(
			error, ENOTSUP,
			"profile '%.100s' needs Landlock ABI %d, and this kernel has ABI %d", name,
			(int)profile->value, abi);
	AUTO_ARENA struct arena arena = {};
	int result = 0;
	AVP_FOR_EACH_RECORD(grant, avp_get_children(profile)) {
		const char *path = result == 0 && grant->kind == AVP_RECORD_GRANT
					   ? resolve_record_path(&arena, profile, grant)
					   : nullptr;
		if (path)
			result = check_grant(core, name, path, error);
	}
	return result;
}

int check_profiles(const struct sandbox_core *core, struct avp_error *error)
{
	int abi = avp_landlock_abi();
	if (abi < 0)
		return avp_fail(error, -abi, "Landlock is not available: %m");
	int result = check_profile(core, core->settings.files_profile, abi, error);
	AVP_FOR_EACH_RECORD(tool, avp_get_children(core->settings.record))
		if (result == 0 && tool->kind == AVP_RECORD_TOOL)
			result = check_profile(core,
					       avp_get_string(avp_find_record(
						       avp_get_children(tool), AVP_RECORD_RUNS_AS)),
					       abi, error);
	return result;
}
