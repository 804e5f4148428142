/* Collects comparison results. */
#include "probes/check/drift/drift.h"

struct comparison_result *add_comparison_result(struct drift *drift, const char *kind,
						struct instance instance, const char *description)
{
	struct arena *arena = drift->project->arena;
	struct comparison_result *result =
		NEW(arena, struct comparison_result, kind, description, instance, .arena = arena);
	PUSH(arena, &drift->results, result);
	return result;
}

void add_difference(struct comparison_result *result, const char *field, const char *expected,
		    const char *actual)
{
	struct arena *arena = result->arena;
	PUSH(arena, &result->differences,
	     { arena_copy_string(arena, field), arena_copy_string(arena, expected),
	       arena_copy_string(arena, actual) });
}

int find_drift(const struct platform *platform, struct drift *drift)
{
	static int (*const finders[])(const struct platform *, struct drift *) = {
		[TARGET_COMPOSE] = find_compose_drift,
		[TARGET_KUBERNETES] = find_kubernetes_drift,
	};
	static_assert(ARRAY_LEN(finders) == TARGET_COUNT, "a target has no drift comparison");
	return finders[drift->project->deployment->target](platform, drift);
}
