/* Checks the host paths that a policy names, which the compiler never accesses. */
#include <errno.h>

#include "base/files.h"
#include "base/strings.h"
#include "tools/deploy/checks.h"

constexpr size_t IGNORE_FILE_LIMIT = 1 << 20;

static bool is_within(const char *inner, const char *outer)
{
	return inner && path_is_within(inner, outer);
}

static bool paths_overlap(const char *first, const char *second)
{
	return second && (is_within(first, second) || is_within(second, first));
}

static const char *describe_exposed_secret_file(struct project *project,
						const struct container *container, const char *path)
{
	struct arena *arena = project->arena;
	FOR_EACH(secret, &project->deployment->secrets)
		if ((*secret)->source == SECRET_FROM_FILE &&
		    !(container && container_find_secret_binding(container, *secret)) &&
		    is_within(path_resolve(arena, path_join(arena, project->policy_directory,
							    (*secret)->origin)),
			      path))
			return arena_format(arena, "it holds the file of the secret `%s`",
					    (*secret)->name);
	return nullptr;
}

static bool contains_policy_source(struct project *project, const char *path)
{
	FOR_EACH(source, &project->compilation->sources)
		if (is_within(path_resolve(project->arena, (*source)->path), path))
			return true;
	return false;
}

const char *describe_unsafe_host_path(struct project *project, const struct container *container,
				      const char *path, bool writable)
{
	struct arena *arena = project->arena;
	const char *real_path = path_resolve(arena, path);
	path = real_path ? real_path : path;
	if (paths_overlap(path, arena_format(arena, "%s/" GENERATED_DIRECTORY,
					     project->policy_directory)))
		return "the deployment's secrets are there, in " GENERATED_DIRECTORY;
	if (writable && (paths_overlap(path, project->output_directory) ||
			 contains_policy_source(project, path)))
		return "the policy is there, and could be changed";
	if (is_within(path_resolve(arena, "/run/docker.sock"), path))
		return "the engine's socket is there, which controls every container";
	return describe_exposed_secret_file(project, container, path);
}

bool build_context_has_secrets(struct project *project, const char *context)
{
	struct arena *arena = project->arena;
	const char *real_path = context ? path_resolve(arena, context) : nullptr;
	if (!real_path || !is_within(project->policy_directory, real_path))
		return false;
	struct buffer ignored = { .arena = arena };
	file_read(arena_format(arena, "%s/.dockerignore", real_path), IGNORE_FILE_LIMIT, &ignored);
	const char *first = ignored.bytes;
	for (char *line; (line = strsep(&ignored.bytes, "\n"));) {
		line[string_get_trimmed_length(line, strlen(line))] = '\0';
		line += line == first ? string_get_bom_size(line, strlen(line)) : 0;
		if (strings_equal(line + strspn(line, " \t"), "**/" GENERATED_DIRECTORY))
			return false;
	}
	return true;
}

void check_host_mounts(struct project *project)
{
	struct diagnostics *diagnostics = &project->compilation->diagnostics;
	FOR_EACH(container, &project->deployment->containers) {
		FOR_EACH(mount, &(*container)->mounts) {
			if (mount->kind != MOUNT_HOST ||
			    (deployment_get_target(project->deployment)->applies_kubernetes_block &&
			     kubernetes_find_claim(project->deployment->kubernetes, mount->source,
						   false)))
				continue;
			const char *path =
				path_join(project->arena, project->policy_directory, mount->source);
			/* EACCES is no error: the engine may have access that the user lacks. */
			const char *reason =
				!path_resolve(project->arena, path) && errno != EACCES
					? strerror(errno)
					: describe_unsafe_host_path(project, *container, path,
								    mount->writable);
			if (reason)
				report_error(diagnostics, "bad-mount",
					     mount->at.lo ? mount->at : (*container)->at,
					     "`%s` cannot mount %s: %s", (*container)->name, path,
					     reason);
		}
	}
}
