/* The kernel reports RLIMIT_FSIZE only to the writing process, but it truncates the write at the
 * limit exactly, so the file shows it. */
#pragma once

#include "runtime/launch/core/plan.h"

/* Once every process is reaped: sets `report->full_file` to a file in the working directory that
 * the call wrote up to the `file_size` limit, if a bounded search finds one. */
void avp_find_full_file(const struct avp_plan *plan, struct avp_report *report);
