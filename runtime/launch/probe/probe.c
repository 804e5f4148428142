#include "runtime/launch/probe/probe.h"

#include <linux/seccomp.h>

#include "runtime/launch/core/grants.h"
#include "runtime/launch/libavp/call.h"
#include "runtime/launch/libavp/planner.h"
#include "runtime/launch/probe/unconfined.h"

static void reduce_limit(uint64_t *limit, uint64_t spent)
{
	if (*limit != AVP_NO_LIMIT && spent)
		*limit = *limit > spent ? *limit - spent : 1;
}

static int grant_program(const struct avp_plan *plan, struct avp_error *error)
{
	uint64_t rights = AVP_FS_READ_FILE | AVP_FS_EXECUTE;
	struct avp_file file;
	int fd = (int)SYS(openat, AT_FDCWD, plan->argv[0], O_PATH | O_CLOEXEC);
	int result = fd < 0 ? fd : avp_add_path_rule(plan, fd, &rights, &file);
	avp_close(&fd);
	return result < 0 ? avp_fail(error, -result, "cannot grant '%.300s': %m", plan->argv[0])
			  : 0;
}

/* The supervisor expects a ruleset descriptor, so it gets an eventfd that is never used. */
static int disable_confinement(struct avp_planner *planner)
{
	int fd = (int)SYS(eventfd2, 0, O_CLOEXEC);
	planner->plan->confine = avp_skip_confinement;
	planner->plan->ruleset = fd;
	return fd < 0 ? avp_fail(planner->error, -fd, "cannot make a descriptor: %m") : 0;
}

static int make_probe_plan(const struct avp_bundle *bundle, const struct avp_request *request,
			   const void *context, struct avp_plan *ret_plan, struct avp_error *error)
{
	static avp_planning_step *const unconfined_steps[] = {
		avp_read_profile,
		avp_plan_streams,
		avp_fill_parameters,
		disable_confinement,
		avp_open_workdir,
		avp_plan_command,
		nullptr,
	};
	static const struct {
		struct avp_record record;
		struct sock_filter program;
	} allow_all = { { AVP_RECORD_FILTER, .size = sizeof(struct sock_filter) },
			BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW) };

	const struct avp_probe_options *options = context;
	bool unconfined = options->layers == AVP_NO_LAYERS;
	int result = unconfined ? avp_run_planning_steps(unconfined_steps, bundle, request,
							 ret_plan, error)
				: avp_plan_make(bundle, request, ret_plan, error);
	/* An unconfined call needs no proxy for its host rules. */
	if (result == 0 && (options->door || !unconfined))
		result = avp_plan_proxy_endpoint(ret_plan, options->door, error);
	if (result < 0)
		return result;

	reduce_limit(&ret_plan->limits[AVP_LIMIT_TIME], options->spent_milliseconds);
	reduce_limit(&ret_plan->limits[AVP_LIMIT_OUTPUT], options->spent_output);
	if (options->layers != AVP_ALL_LAYERS)
		ret_plan->filter = &allow_all.record;
	return unconfined ? 0 : grant_program(ret_plan, error);
}

int avp_start_probe(const struct avp_bundle *bundle, const struct avp_request *request,
		    const struct avp_probe_options *options, struct avp_call **ret_call,
		    struct avp_error *error)
{
	return avp_start_with_planner(bundle, request, make_probe_plan, options, ret_call, error);
}
