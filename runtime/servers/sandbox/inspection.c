#include "runtime/servers/sandbox/inspection.h"

#include <stdio.h>

constexpr int INLINE_ENTRY_LIMIT = 32;

/* The pidfd's fdinfo has the supervisor's PID. */
void inspection_add_call(struct inspection *inspection, const struct avp_call *call)
{
	static const char field[] = "Pid:";
	char line[256];
	snprintf(line, sizeof(line), "/proc/self/fdinfo/%d", avp_call_fd(call));
	FILE *info = fopen(line, "re");
	while (info && fgets(line, sizeof(line), info))
		if (strncmp(line, field, strlen(field)) == 0)
			PUSH(&inspection->arena, &inspection->supervisors,
			     (pid_t)strtol(line + strlen(field), nullptr, 10));
	if (info)
		fclose(info);
}

/* Returns false if it stopped at `entry_limit`. */
static bool measure_usage(struct inspection *inspection, uint64_t entry_limit)
{
	struct measurement measurement = { .byte_limit = inspection->disk_limit,
					   .entry_limit = entry_limit };
	measure_workspace(&measurement, inspection->workspace);
	FOR_EACH(supervisor, &inspection->supervisors)
		measure_processes(&measurement, *supervisor);
	arena_free(&measurement.arena);
	inspection->usage = measurement.usage;
	return measurement.entries <= entry_limit;
}

void inspection_run(struct inspection *inspection)
{
	if (inspection->interrupted_names)
		outbox_discard_range(inspection->workspace, inspection->interrupted_range,
				     inspection->interrupted_names);
	measure_usage(inspection, UINT64_MAX);
	if (!inspection->collects_outbox || inspection->usage.bytes > inspection->disk_limit ||
	    outbox_is_empty(inspection->workspace))
		return;
	inspection->outbox = outbox_collect(inspection->workspace, inspection->quota);
	measure_usage(inspection, UINT64_MAX);
}

bool inspection_try_inline(struct inspection *inspection)
{
	return !inspection->supervisors.count && !inspection->interrupted_names &&
	       (!inspection->collects_outbox || outbox_is_empty(inspection->workspace)) &&
	       measure_usage(inspection, INLINE_ENTRY_LIMIT);
}

void inspection_release(struct inspection *inspection)
{
	json_decref(inspection->outbox.files);
	json_decref(inspection->outbox.refused);
	arena_free(&inspection->arena);
}
