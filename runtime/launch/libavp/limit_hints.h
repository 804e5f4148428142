/* The kernel reports a resource limit only to the process that hits it. These hints name the limit
 * from what the supervisor can observe, and state that evidence. They never change the ending. */
#pragma once

#include "runtime/launch/core/plan.h"

/* An `error` of several words matches in any case. An identifier such as EPERM matches
 * case-sensitively, and only at the end of a word. */
bool avp_mentions_error(const char *text, const char *error);

/* Leaves `ret_hint` unchanged if nothing points to a limit. */
void avp_format_limit_hint(const struct avp_plan *plan, const struct avp_report *report,
			   struct avp_error *ret_hint);
