/* Verifies a compiled directory on disk, including what Compose and kubectl would add to it. */
#pragma once

#include "runtime/helpers/verify/signature.h"

/*
 * Checks the signature and the signed files, and that `directory` holds no unsigned file that
 * Compose, kubectl or a container would load. Returns 0, -EBADMSG or another negative errno.
 *
 * No signature can cover the host directory in which the policy's relative mounts start. If an
 * environment file names one, it is stored in `ret_policy_directory`; otherwise nullptr is.
 */
[[nodiscard]] int verify_output_directory(struct arena *arena, const char *directory, EVP_PKEY *key,
					  const char **ret_policy_directory,
					  struct avp_error *error);
