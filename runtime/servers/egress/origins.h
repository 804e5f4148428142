/* Finds the line of the policy that a record came from, in the bundle's source map. */
#pragma once

#include <jansson.h>

#include "runtime/launch/bundle/reader.h"

struct origins {
	const struct avp_header *bundle;
	struct record_origin *items; /* sorted by offset */
	size_t count;
};

/* Indexes the bundle's EGRESS record and its descendants. */
struct origins origins_read(const struct avp_header *bundle);
void origins_free(struct origins *origins);

/* Returns a borrowed reference to the string "FILE:LINE"; nullptr if `record` has no source
 * statement. */
json_t *origins_find(const struct origins *origins, const struct avp_record *record);
