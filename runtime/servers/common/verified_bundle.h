/* A server opens its bundle after avp-verify has checked it, so the file could have been replaced
 * in between. avp-verify therefore passes on the digest of the bytes that it checked. */
#pragma once

#include "runtime/launch/api/avp.h"

/* Its value is "SHA256:PATH". Only a container's profile passes it on to the command. */
#define VERIFIED_BUNDLE_VARIABLE "AVPOL_VERIFIED_BUNDLE"

/* avp_bundle_open(), but -EBADMSG if VERIFIED_BUNDLE_VARIABLE gives `path` another digest. */
[[nodiscard]] int open_verified_bundle(const char *path, struct avp_bundle **ret_bundle,
				       struct avp_error *error);
