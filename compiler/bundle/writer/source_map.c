#include "compiler/bundle/writer/writer.h"

struct bundle_writer writer_begin(struct arena *arena, const struct sources *sources)
{
	return (struct bundle_writer){ .bytes = bundle_begin(arena),
				       .sources = sources,

				       .enclosed.arena = arena };
}

uint32_t writer_get_statement_index(struct bundle_writer *writer, struct span statement)
{
	struct arena *arena = writer->bytes.arena;
	void **index =
		map_get_slot(arena, &writer->statement_indexes, &statement, sizeof(statement));
	if (!*index) {
		*index = NEW(arena, uint32_t, writer->statements.count);
		PUSH(arena, &writer->statements, statement);
	}
	return *(uint32_t *)*index;
}

void writer_add_origin(struct bundle_writer *writer, size_t offset, struct span statement)
{
	if (statement.lo)
		PUSH(writer->bytes.arena, &writer->origins,
		     { (uint32_t)offset, writer_get_statement_index(writer, statement) });
}

size_t writer_open_named(struct bundle_writer *writer, struct avp_record record, const char *name,
			 struct span statement)
{
	size_t offset = record_open(&writer->bytes, record);
	writer_add_origin(writer, offset, statement);
	record_add_string(&writer->bytes, (struct avp_record){ .kind = AVP_RECORD_NAME }, name);
	return offset;
}

struct buffer writer_finish(struct bundle_writer *writer)
{
	struct buffer *bytes = &writer->bytes;
	size_t map_offset = bytes->size;
	/* Encoding objects adds statements, so it comes first. */
	struct buffer objects = writer_build_object_records(writer);
	FOR_EACH(source, writer->sources)
		record_add_string(bytes, (struct avp_record){ .kind = AVP_RECORD_SOURCE_FILE },
				  (*source)->name);
	FOR_EACH(statement, &writer->statements) {
		struct position position = source_get_position(writer->sources, statement->lo);
		record_add_string(
			bytes,
			(struct avp_record){ AVP_RECORD_STATEMENT, .key = position.source->index,
					     .value = position.line },
			source_format_statement(bytes->arena, writer->sources, *statement));
	}
	record_add(bytes, (struct avp_record){ .kind = AVP_RECORD_ORIGINS }, writer->origins.items,
		   writer->origins.count * sizeof(struct avp_origin));
	buffer_add(bytes, objects.bytes, objects.size);
	writer_add_enclosed(writer);
	bundle_seal(bytes, map_offset);
	return *bytes;
}
