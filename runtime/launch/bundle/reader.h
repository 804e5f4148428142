/* Validates a bundle and iterates over its records. The accessors assume a validated bundle,
 * allocate nothing, and return pointers into the caller's bytes. */
#pragma once

#include <stddef.h>

#include "runtime/launch/bundle/format.h"

struct avp_bundle_error {
	const char *cause;
	size_t offset; /* in the file */
};

/* Validates only the header. On success, `header->size` is at most AVP_BUNDLE_SIZE_LIMIT. */
[[nodiscard]] bool avp_header_validate(const struct avp_header *header,
				       struct avp_bundle_error *ret_error);
/* `bytes` is aligned to AVP_RECORD_ALIGNMENT. A valid bundle starts with its struct avp_header. */
[[nodiscard]] bool avp_bundle_validate(const void *bytes, size_t size,
				       struct avp_bundle_error *ret_error);

/* A range of consecutive records. */
struct avp_records {
	const struct avp_record *first, *end;
};

static inline struct avp_records avp_get_record_range(const void *base, size_t from, size_t to)
{
	const char *bytes = base;
	return (struct avp_records){ (const void *)(bytes + from), (const void *)(bytes + to) };
}

static inline struct avp_records avp_get_enforced_records(const struct avp_header *header)
{
	return avp_get_record_range(header, sizeof(*header), header->map_offset);
}

static inline struct avp_records avp_get_source_map(const struct avp_header *header)
{
	return avp_get_record_range(header, header->map_offset, header->size);
}

static inline struct avp_records avp_get_children(const struct avp_record *parent)
{
	return avp_get_record_range(parent + 1, 0, parent->size);
}

static inline const void *avp_get_payload(const struct avp_record *record)
{
	return record + 1;
}

static inline const char *avp_get_string(const struct avp_record *record)
{
	return avp_get_payload(record);
}

/* The first child of `record` must be a NAME. */
static inline const char *avp_get_name(const struct avp_record *record)
{
	return avp_get_string(avp_get_children(record).first);
}

static inline const struct avp_record *avp_get_next_record(const struct avp_record *record)
{
	size_t padding = -record->size % AVP_RECORD_ALIGNMENT;
	return (const void *)(avp_get_string(record) + record->size + padding);
}

/* Points `record` at each of `records` in turn. */
#define AVP_FOR_EACH_RECORD(record, records) \
	for (const struct avp_record *(record) = (records).first; (record) < (records).end; \
	     (record) = avp_get_next_record(record))

/* Return the first record of `kind` (with `name`), or nullptr if there is none. */
const struct avp_record *avp_find_record(struct avp_records records, enum avp_record_kind kind);
const struct avp_record *avp_find_named(struct avp_records records, enum avp_record_kind kind,
					const char *name);
