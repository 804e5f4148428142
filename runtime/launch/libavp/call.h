/* Extensions of the call interface in avp.h, which libavp.so does not export. */
#pragma once

#include "runtime/launch/api/avp.h"

struct avp_open_files;
struct avp_plan;

/* Returns 0 or a negative errno, and initializes `ret_plan` in both cases. */
typedef int avp_plan_function(const struct avp_bundle *bundle, const struct avp_request *request,
			      const void *context, struct avp_plan *ret_plan,
			      struct avp_error *error);

/* Like avp_start(), with the plan that `make_plan` builds. `context` is passed to `make_plan`. */
int avp_start_with_planner(const struct avp_bundle *bundle, const struct avp_request *request,
			   avp_plan_function *make_plan, const void *context,
			   struct avp_call **ret_call, struct avp_error *error);

/* Results that `struct avp_outcome` has no members for. */
struct avp_call_details {
	unsigned orphans_killed;
	bool orphans_interrupted; /* they were still working, so their files may be incomplete */
	uint64_t time_limit_ms;
	/* The files that they had open for writing. Valid until avp_wait(). */
	const struct avp_open_files *orphan_files;
};

/* Waits until no process of the call is left. The call stays valid for avp_wait(). */
struct avp_call_details avp_wait_for_details(struct avp_call *call);
