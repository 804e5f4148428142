/* Delivers a container's secrets from avp-run's environment to files and variables. */
#pragma once

#include "runtime/launch/api/avp.h"

/* Removes each secret of the profile from its carrier variable, and writes it to each destination.
 * Returns 0 or a negative errno. No message quotes a secret. */
int deliver_secrets(const struct avp_bundle *bundle, const char *profile_name,
		    struct avp_error *error);
