#include "probes/check/platforms/platform.h"

int create_platform(struct project *project, struct platform *ret_platform)
{
	static int (*const constructors[])(struct project *, struct platform *) = {
		[TARGET_COMPOSE] = create_compose_platform,
		[TARGET_KUBERNETES] = create_kubernetes_platform,
	};
	static_assert(ARRAY_LEN(constructors) == TARGET_COUNT, "a target has no platform");
	return constructors[project->deployment->target](project, ret_platform);
}
