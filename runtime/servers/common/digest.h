/* SHA-256 digests in hexadecimal, returned by value. A bundle's digest covers its enforced records
 * and not its source map. */
#pragma once

#include <stddef.h>

#include "runtime/launch/bundle/format.h"

struct bundle_digest {
	char hex[65];
};

/* The SHA-256 of any bytes. */
struct bundle_digest compute_digest(const void *data, size_t size);
/* `header` must point to a validated bundle. */
struct bundle_digest compute_bundle_digest(const struct avp_header *header);
