/* Launch modes that weaken a profile, for the probes of `avpc check` and for `avp-sandbox
 * --unconfined`. They are not linked into avp-run or libavp.so. */
#pragma once

#include "runtime/launch/api/avp.h"

enum avp_layers {
	AVP_ALL_LAYERS,
	AVP_LANDLOCK_ALONE, /* for operations that the seccomp filter would deny first */
	AVP_NO_LAYERS, /* only the environment and the limits */
};

struct avp_probe_options {
	enum avp_layers layers;
	/* Counted as used before the command starts, so that a limit is soon reached. */
	uint64_t spent_milliseconds, spent_output;
	const struct avp_door *door; /* or nullptr */
};

/* Like avp_start(), but the profile also grants execution of `request->argv[0]`. */
int avp_start_probe(const struct avp_bundle *bundle, const struct avp_request *request,
		    const struct avp_probe_options *options, struct avp_call **ret_call,
		    struct avp_error *error);
