/* Encodes the structs of the schema. The bundle format's documentation specifies the encoding. */
#include "compiler/bundle/writer/writer.h"

struct encoder {
	struct bundle_writer *writer;
	struct buffer bytes;
};

uint32_t writer_add_object(struct bundle_writer *writer, enum object_type type, const void *object)
{
	struct arena *arena = writer->bytes.arena;
	void **number = map_get_slot(arena, &writer->object_indexes, &object, sizeof(object));
	if (!*number) {
		*number = NEW(arena, uint32_t, writer->objects.count);
		PUSH(arena, &writer->objects, { type, object });
	}
	return *(uint32_t *)*number;
}

static void encode_number(struct encoder *encoder, uint64_t number)
{
	uint8_t bytes[10];
	size_t size = 0;
	for (; number >= 0x80; number >>= 7)
		bytes[size++] = (uint8_t)(number | 0x80);
	bytes[size++] = (uint8_t)number;
	buffer_add(&encoder->bytes, bytes, size);
}

static void encode_condition(struct encoder *encoder, const struct condition *condition)
{
	encode_number(encoder, condition->kind);
	encode_number(encoder, condition->count);
	if (condition_has_parts(condition)) {
		for (size_t i = 0; i < condition->count; i++)
			encode_condition(encoder, condition->parts[i]);
		return;
	}
	encode_number(encoder, condition->argument);
	encode_number(encoder, condition->is_signed);
	encode_number(encoder, condition->mask);
	for (size_t i = 0; i < condition->count; i++)
		encode_number(encoder, condition->values[i]);
}

static void encode_struct(struct encoder *encoder, enum object_type type, const char *object,
			  const char *previous);

/* Reads a number, a span or a pointer as an integer. */
static uint64_t read_integer(const char *item, size_t size)
{
	uint64_t value = 0;
	if (size == sizeof(uint64_t))
		memcpy(&value, item, sizeof(uint64_t));
	else if (size == sizeof(uint32_t))
		memcpy(&value, item, sizeof(uint32_t));
	else
		memcpy(&value, item, size);
	return value;
}

static void encode_item(struct encoder *encoder, const struct field *field, const char *item,
			const char *previous)
{
	const void *const *pointer = (const void *)item;
	const struct span *span = (const void *)item;
	switch (field->kind) {
	case ITEM_NUMBER:
		encode_number(encoder, read_integer(item, field->item_size));
		break;
	case ITEM_SPAN:
		encode_number(encoder,
			      span->lo ? writer_get_statement_index(encoder->writer, *span) + 1
				       : 0);
		break;
	case ITEM_STRING:
		buffer_add(&encoder->bytes, *pointer, strlen(*pointer) + 1);
		break;
	case ITEM_STRUCT:
		encode_struct(encoder, field->type, item, previous);
		break;
	case ITEM_OWNED:
		encode_struct(encoder, field->type, *pointer, nullptr);
		break;
	case ITEM_SHARED:
		encode_number(encoder, writer_add_object(encoder->writer, field->type, *pointer));
		break;
	case ITEM_CONDITION:
		encode_condition(encoder, *pointer);
		break;
	case ITEM_NOT_STORED:
		break;
	}
}

static void encode_field(struct encoder *encoder, const struct field *field, const char *member)
{
	const char *items = member;
	size_t count = 1;
	if (field->cardinality == CARDINALITY_ARRAY) {
		count = field->size / field->item_size;
	} else if (field->cardinality == CARDINALITY_LIST) {
		struct any_list list;
		memcpy(&list, member, sizeof(list));
		items = list.items;
		count = list.count;
	}
	if (field->cardinality != CARDINALITY_ONE)
		encode_number(encoder, count);
	for (size_t i = 0; i < count; i++)
		encode_item(encoder, field, items + i * field->item_size,
			    i ? items + (i - 1) * field->item_size : nullptr);
}

static bool is_written(const struct field *field, const char *object, const char *previous)
{
	const char *member = object + field->offset;
	if (field->kind == ITEM_NOT_STORED)
		return false;
	if (field->cardinality == CARDINALITY_LIST)
		return read_integer(member + offsetof(struct any_list, count), sizeof(size_t));
	if (field->cardinality == CARDINALITY_ARRAY || field->kind == ITEM_STRUCT)
		return true;
	return read_integer(member, field->size) !=
	       (previous && can_field_repeat(field)
			? read_integer(previous + field->offset, field->size)
			: 0);
}

static void encode_struct(struct encoder *encoder, enum object_type type, const char *object,
			  const char *previous)
{
	const struct layout *layout = &layouts[type];
	uint64_t written = 0;
	for (size_t i = 0; i < layout->count; i++)
		written |= (uint64_t)is_written(&layout->items[i], object, previous) << i;
	encode_number(encoder, written);
	for (; written; written &= written - 1) {
		const struct field *field = &layout->items[__builtin_ctzll(written)];
		encode_field(encoder, field, object + field->offset);
	}
}

struct buffer writer_build_object_records(struct bundle_writer *writer)
{
	struct buffer records = { .arena = writer->bytes.arena };
	struct encoder encoder = { writer, { .arena = records.arena } };
	/* The list grows as objects point to others. */
	for (size_t i = 0; i < writer->objects.count && records.size <= AVP_BUNDLE_SIZE_LIMIT;
	     i++) {
		struct queued_object next = writer->objects.items[i];
		encoder.bytes.size = 0;
		encode_struct(&encoder, next.type, next.object, nullptr);
		record_add(&records, (struct avp_record){ AVP_RECORD_OBJECT, .key = next.type },
			   encoder.bytes.bytes, encoder.bytes.size);
	}
	return records;
}
