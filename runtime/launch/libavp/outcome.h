/* Converts a supervisor's report or a launch error to a struct avp_outcome with a message. */
#pragma once

#include "runtime/launch/core/plan.h"

void avp_convert_report_to_outcome(const struct avp_plan *plan, const struct avp_report *report,
				   struct avp_outcome *ret_outcome);
void avp_convert_error_to_outcome(const struct avp_error *error, struct avp_outcome *ret_outcome);
