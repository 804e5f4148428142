/* Writes a bundle's framing: the header, records and their nesting. The caller owns the buffer. */
#pragma once

#include "base/buffer.h"
#include "runtime/launch/bundle/format.h"

/* These set `record.size`, append the record and return its offset in `bundle`. */
size_t record_add(struct buffer *bundle, struct avp_record record, const void *bytes, size_t size);
size_t record_add_string(struct buffer *bundle, struct avp_record record, const char *string);
/* Records added until record_close() become its payload. */
size_t record_open(struct buffer *bundle, struct avp_record record);
void record_close(struct buffer *bundle, size_t offset);

struct buffer bundle_begin(struct arena *arena);
/* Completes the header. The source map is what was added since the size was `map_offset`. */
void bundle_seal(struct buffer *bundle, size_t map_offset);
