/* Access to the records of a loaded bundle. They are valid until avp_bundle_close(). */
#pragma once

#include "runtime/launch/api/avp.h"
#include "runtime/launch/bundle/reader.h"

const struct avp_header *avp_bundle_get_header(const struct avp_bundle *bundle);
