/* One probe for a list of paths, each with a right that the subject must have or lack there. The
 * list lives in the target's arena, and borrows the paths. */
#pragma once

#include "probes/check/claims/plan.h"

struct file_right {
	uint64_t bits;
	const char *operation, *step;
};

extern const struct file_right read_right, list_right, write_right, execute_right;

struct path_access {
	const struct file_right *right;
	const char *path;
	bool is_allowed;
	struct span at;
};

/* Either all are allowed, or all are denials of one right. */
struct path_accesses {
	struct path_access *items;
	size_t count, capacity;
	struct map seen;
};

/* Skips `access` if it is a duplicate, is inside a private mount, or the model's answer differs
 * from `access.is_allowed`. */
void add_path_access(struct subject *subject, struct path_accesses *accesses,
		     struct path_access access);
void plan_path_accesses(struct subject *subject, struct probe probe, struct path_accesses accesses);
