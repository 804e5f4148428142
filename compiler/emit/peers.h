/* Generates peers.json, in the caller's arena. */
#pragma once

#include "base/buffer.h"
#include "base/map.h"
#include "compiler/model/deployment.h"

/* Lists the endpoints that `container` may call, and their tokens. `digests` maps each container's
 * name to its bundle digest. */
struct buffer build_peers_file(struct arena *arena, const struct deployment *deployment,
			       const struct container *container, const struct map *digests);
