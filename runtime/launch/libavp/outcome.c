#include "runtime/launch/libavp/outcome.h"

#include <inttypes.h>
#include <signal.h>
#include <string.h>

#include "runtime/launch/libavp/limit_hints.h"
#include "runtime/launch/libavp/message.h"

static const struct {
	const char *name;
	int status;
} endings[] = {
	[AVP_EXITED] = { "exited", 0 },
	[AVP_SIGNALED] = { "signaled", 128 },
	[AVP_TIME_LIMIT] = { "time_limit", 124 },
	[AVP_OUTPUT_LIMIT] = { "output_limit", 125 },
	[AVP_RESOURCE_LIMIT] = { "resource_limit", 125 },
	[AVP_CANCELED] = { "canceled", 128 + SIGKILL },
	[AVP_NOT_CONFINED] = { "not_confined", 126 },
	[AVP_NOT_FOUND] = { "not_found", 127 },
	[AVP_NOT_EXECUTABLE] = { "not_executable", 126 },
	[AVP_RELAY_FAILED] = { "relay_failed", 125 },
};

int avp_exit_status(const struct avp_outcome *outcome)
{
	bool includes_code = outcome->ending == AVP_EXITED || outcome->ending == AVP_SIGNALED;
	return endings[outcome->ending].status + (includes_code ? outcome->code : 0);
}

const char *avp_ending_name(enum avp_ending ending)
{
	return (size_t)ending < AVP_COUNT(endings) ? endings[ending].name : "unknown";
}

static void describe_ending(const struct avp_plan *plan, const struct avp_report *report,
			    struct avp_error *description)
{
	switch (report->ending) {
	case AVP_EXITED:
		break;
	case AVP_CANCELED:
		if (report->path)
			avp_fail(description, 0,
				 "stopped, because the denied path '%.300s' was made, moved or "
				 "replaced from outside the call",
				 report->path);
		break;
	case AVP_SIGNALED:
		if (report->code == SIGSYS)
			avp_fail(description, 0,
				 "killed by SIGSYS, as for a forbidden system call");
		break;
	case AVP_TIME_LIMIT:
		avp_fail(description, 0, "stopped at the time limit of %" PRIu64 " ms",
			 plan->limits[AVP_LIMIT_TIME]);
		break;
	case AVP_OUTPUT_LIMIT:
		avp_fail(description, 0, "stopped at the output limit of %" PRIu64 " bytes",
			 plan->limits[AVP_LIMIT_OUTPUT]);
		break;
	case AVP_RESOURCE_LIMIT:
		avp_fail(description, 0, "stopped at the %s limit",
			 report->code == SIGXCPU ? "cpu_time" : "file_size");
		break;
	case AVP_NOT_FOUND:
		avp_fail(description, 0, "%.300s: command not found%s", plan->argv[0],
			 *plan->argv[0] != '/' && strchr(plan->argv[0], '/')
				 ? " in the call's working directory"
				 : "");
		break;
	case AVP_NOT_EXECUTABLE:
		avp_fail(description, report->error, "cannot execute %.300s: %m", plan->argv[0]);
		break;
	case AVP_NOT_CONFINED:
	case AVP_RELAY_FAILED:
		if (report->path)
			avp_fail(description, report->error, "cannot %s '%.300s': %m", report->step,
				 report->path);
		else
			avp_fail(description, report->error, "cannot %s: %m", report->step);
		break;
	}
}

static void append_clause(struct avp_error *message, const struct avp_error *clause)
{
	if (*clause->message)
		avp_fail(message, 0, "%s%s%s", message->message, *message->message ? "; " : "",
			 clause->message);
}

static void describe_report(const struct avp_plan *plan, const struct avp_report *report,
			    struct avp_error *ret_message)
{
	struct avp_error orphans = { "" }, hint = { "" };
	if (report->orphans_killed)
		avp_fail(&orphans, 0, "killed %u %s process%s that outlived the command%s",
			 report->orphans_killed,
			 report->orphans_interrupted ? "background" : "idle",
			 report->orphans_killed == 1 ? "" : "es",
			 report->orphans_interrupted
				 ? " while still working, so output may be incomplete"
				 : "");
	avp_format_limit_hint(plan, report, &hint);
	describe_ending(plan, report, ret_message);
	append_clause(ret_message, &orphans);
	append_clause(ret_message, &hint);
}

void avp_convert_report_to_outcome(const struct avp_plan *plan, const struct avp_report *report,
				   struct avp_outcome *ret_outcome)
{
	struct avp_error description = { "" };
	if (report->complete)
		describe_report(plan, report, &description);
	else
		avp_fail(&description, 0, "the call's supervisor was killed");
	*ret_outcome = (struct avp_outcome){ report->complete ? report->ending : AVP_CANCELED,
					     report->code, report->output_bytes,
					     .duration_ns = report->duration_ns };
	memcpy(ret_outcome->message, description.message, sizeof(description.message));
}

void avp_convert_error_to_outcome(const struct avp_error *error, struct avp_outcome *ret_outcome)
{
	*ret_outcome = (struct avp_outcome){ .ending = AVP_NOT_CONFINED };
	memcpy(ret_outcome->message, error->message, sizeof(error->message));
}
