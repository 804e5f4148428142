/* Writes a bundle's records, and the source map that attributes them to statements. The writer
 * allocates in the arena given to writer_begin(), and borrows its inputs until writer_finish(). */
#pragma once

#include "base/map.h"
#include "base/source.h"
#include "compiler/bundle/schema.h"
#include "compiler/bundle/writer/records.h"

struct queued_object {
	enum object_type type;
	const void *object;
};

struct pool_entry {
	const void *bytes;
	struct avp_extent extent;
};

struct pool {
	LIST(const struct pool_entry *) entries;
	struct map by_checksum;
	size_t size;
};

struct bundle_writer {
	struct buffer bytes;
	const struct sources *sources;
	LIST(struct avp_origin) origins;
	struct spans statements;
	struct map statement_indexes;
	LIST(struct queued_object) objects;
	struct map object_indexes;
	struct pool pool;
	struct buffer enclosed; /* the ENCLOSED records */
};

struct bundle_writer writer_begin(struct arena *arena, const struct sources *sources);
/* Attributes the record at `offset` to `statement`, unless that is empty. */
void writer_add_origin(struct bundle_writer *writer, size_t offset, struct span statement);
/* Like record_open(), for a record that begins with its name. */
size_t writer_open_named(struct bundle_writer *writer, struct avp_record record, const char *name,
			 struct span statement);
void writer_add_profile(struct bundle_writer *writer, const struct confinement *confinement);
/* Queues `object`, and all that it points to, for the source map. Returns its index. */
uint32_t writer_add_object(struct bundle_writer *writer, enum object_type type, const void *object);
/* Embeds `bundle` in the source map, sharing the records that it has in common with earlier
 * ones. `bundle` must stay valid until writer_finish(). */
void writer_embed_bundle(struct bundle_writer *writer, const struct avp_header *bundle);

/* Used by writer_finish(). */
uint32_t writer_get_statement_index(struct bundle_writer *writer, struct span statement);
struct buffer writer_build_object_records(struct bundle_writer *writer);
void writer_add_enclosed(struct bundle_writer *writer);

/* Adds the source map and seals the bundle. */
struct buffer writer_finish(struct bundle_writer *writer);
