/* An index of name definitions and uses, for editors. It is filled even if the policy has errors.
 * The arena passed to these functions owns the entries. */
#pragma once

#include "base/arena.h"
#include "base/span.h"

struct indexed_name {
	const char *name;
	const char *noun; /* "value", "profile", "container", ... */
	struct span defined_at;
};

struct name_use {
	struct span at, defined_at;
};

/* A zeroed index is empty. */
struct name_index {
	LIST(struct indexed_name) names;
	LIST(struct name_use) uses;
};

/* Both do nothing if `index` is nullptr. */
static inline void index_definition(struct arena *arena, struct name_index *index,
				    struct indexed_name name)
{
	if (index)
		PUSH(arena, &index->names, name);
}

static inline void index_use(struct arena *arena, struct name_index *index, struct name_use use)
{
	if (index)
		PUSH(arena, &index->uses, use);
}
