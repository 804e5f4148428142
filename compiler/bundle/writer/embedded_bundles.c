/* Embeds bundles in a deduplicated pool. Containers share most records, so even a thousand of
 * their bundles make a file that is quick to launch from. */
#include "compiler/bundle/writer/writer.h"
#include "runtime/launch/bundle/checksum.h"
#include "runtime/launch/bundle/reader.h"

struct extents {
	struct arena *arena;
	struct avp_extent *items;
	size_t count, capacity;
};

static uint32_t intern_in_pool(struct arena *arena, struct pool *pool, const void *bytes,
			       uint32_t size)
{
	uint32_t key[] = { avp_crc32c(bytes, size), size };
	void **slot = map_get_slot(arena, &pool->by_checksum, key, sizeof(key));
	const struct pool_entry *entry = *slot;
	if (!entry || memcmp(entry->bytes, bytes, size) != 0) {
		entry = *slot =
			NEW(arena, struct pool_entry, bytes, { (uint32_t)pool->size, size });
		PUSH(arena, &pool->entries, entry);
		pool->size += size;
	}
	return entry->extent.offset;
}

static void add_extent(struct bundle_writer *writer, struct extents *extents, const void *start,
		       const void *end)
{
	uint32_t size = (uint32_t)((const char *)end - (const char *)start);
	uint32_t offset = intern_in_pool(writer->bytes.arena, &writer->pool, start, size);
	size_t last = extents->count - 1;
	if (extents->count && extents->items[last].offset + extents->items[last].size == offset)
		extents->items[last].size += size;
	else
		PUSH(extents->arena, extents, { offset, size });
}

static void add_records(struct bundle_writer *writer, struct extents *extents,
			struct avp_records records)
{
	AVP_FOR_EACH_RECORD(record, records) {
		bool is_split =
			record->kind == AVP_RECORD_PROFILE || record->kind == AVP_RECORD_SANDBOX;
		add_extent(writer, extents, record,
			   is_split ? record + 1 : avp_get_next_record(record));
		if (is_split)
			add_records(writer, extents, avp_get_children(record));
	}
}

void writer_embed_bundle(struct bundle_writer *writer, const struct avp_header *bundle)
{
	if (writer->pool.size > AVP_BUNDLE_SIZE_LIMIT)
		return;
	struct arena scratch = { 0 };
	struct extents extents = { .arena = &scratch };
	add_extent(writer, &extents, bundle, bundle + 1);
	add_records(writer, &extents, avp_get_record_range(bundle, sizeof(*bundle), bundle->size));
	record_add(&writer->enclosed, (struct avp_record){ .kind = AVP_RECORD_ENCLOSED },
		   extents.items, extents.count * sizeof(*extents.items));
	arena_free(&scratch);
}

void writer_add_enclosed(struct bundle_writer *writer)
{
	struct buffer *bytes = &writer->bytes;
	if (!writer->pool.size)
		return;
	size_t pool = record_open(bytes, (struct avp_record){ .kind = AVP_RECORD_POOL });
	FOR_EACH(entry, &writer->pool.entries)
		buffer_add(bytes, (*entry)->bytes, (*entry)->extent.size);
	record_close(bytes, pool);
	buffer_add(bytes, writer->enclosed.bytes, writer->enclosed.size);
}
