/* `avpc check`: plans probes from the resolved policy, runs them on this host or in a deployment's
 * containers, and renders the findings. The caller owns `struct check` and must call check_end().
 * Lists and buffers are in the compilation's arena. */
#pragma once

#include "probes/check/runner/probe.h"

extern const char *const area_names[AREA_COUNT];

/* These return 0, or a negative errno with its message in `check->error`. check_plan() starts no
 * process in a container. */
int check_plan(struct check *check);
int check_run(struct check *check);
void check_end(struct check *check);

static inline bool check_passed(const struct check *check)
{
	return !check->counts[FAIL] && !check->counts[ERROR];
}

/* Sorted by area, then in planning order. */
struct probe_list {
	const struct probe **items;
	size_t count, capacity;
};
struct probe_list check_list_probes(const struct check *check);
const char *probe_get_subject_name(const struct probe *probe);

/* report.c. Unless `is_full`, the text omits the probes that passed. The JSON is a new
 * reference. */
struct buffer check_render_text(const struct check *check, bool is_full, bool color);
json_t *check_render_json(const struct check *check);
struct buffer check_render_junit(const struct check *check);
