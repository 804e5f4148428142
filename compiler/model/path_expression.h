/* Paths as a policy writes them: absolute, or relative to a parameter. These functions are purely
 * lexical. Returned strings are allocated in `arena` or shared with the arguments. */
#pragma once

#include "base/arena.h"

/* If `parameter` is nullptr, `path` is absolute. Otherwise it is "" or relative to the parameter.
 */
struct path_expression {
	const char *parameter;
	const char *path;
};

/* An ordering in which a path is followed directly by all its descendants. */
int path_expression_compare(struct path_expression a, struct path_expression b);
/* Whether `inner` is `outer` or a descendant of it, for all parameter values. */
bool path_expression_is_within(struct path_expression inner, struct path_expression outer);
bool path_is_within(const char *inner, const char *outer);
/* Replaces `expression` with its parent; that of a bare parameter is "/". Returns false for "/". */
bool path_expression_move_to_parent(struct arena *arena, struct path_expression *expression);
struct path_expression path_expression_join(struct arena *arena, struct path_expression base,
					    const char *relative);
/* Formats `expression` in policy syntax. */
const char *path_expression_format(struct arena *arena, struct path_expression expression);
