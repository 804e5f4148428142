/* Compares two policies by what they allow; docs/guide/diff.md defines "wider". Results are
 * allocated in `arena`. */
#pragma once

#include "compiler/compile.h"
#include "runtime/servers/common/digest.h"

/* In ascending severity. A diff's verdict is the maximum over its changes. */
enum change_direction {
	CHANGE_NEUTRAL, /* allows neither more nor less */
	CHANGE_NARROWER,
	CHANGE_UNKNOWN,
	CHANGE_WIDER,
};

constexpr int CHANGE_DIRECTION_COUNT = CHANGE_WIDER + 1;

struct cited_line {
	const char *file; /* nullptr if there is no statement to cite */
	uint32_t line;
	const char *statement;
};

struct change {
	enum change_direction direction;
	const char *kind; /* "profile", "tool", "container" or "deployment" */
	struct strings subjects; /* the names of all subjects with this change */
	const char *aspect; /* "files", "syscalls", "image", ... */
	const char *text; /* what is gained, lost or changed: `read on "/srv"` */
	const char *replaced_text; /* the other side's value, or nullptr */
	const char *example; /* an operation that only one side allows; set for a widening */
	struct cited_line old_line, new_line;
};

enum diff_mode {
	DIFF_VERSIONS,
	DIFF_CEILING /* the old side is a ceiling, and only what exceeds it is listed */
};

struct diff {
	enum diff_mode mode;
	enum change_direction verdict;
	LIST(struct change *) changes;
	size_t counts[CHANGE_DIRECTION_COUNT];
	struct strings remarks; /* what the verdict does not cover */
	struct bundle_digest digest; /* of all widenings, and of nothing else; empty without any */
	bool is_approved; /* for the caller to set */
};

/* `old` and `new` must have compiled without errors. */
struct diff diff_policies(struct arena *arena, const struct compilation *old,
			  const struct compilation *new, enum diff_mode mode);

const char *diff_render_text(struct arena *arena, const struct diff *diff);
const char *diff_render_markdown(struct arena *arena, const struct diff *diff);
const char *diff_render_json(struct arena *arena, const struct diff *diff);
