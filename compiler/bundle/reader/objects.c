/* Decodes the structs of the schema from untrusted bytes. After an error every number decodes as
 * 0, so decoding terminates quickly. */
#include "compiler/bundle/reader/loader.h"

struct decoder {
	struct loader *loader;
	const struct bundle *bundle;
	const uint8_t *next, *end;
	bool failed;
	struct buffer *content; /* the bytes before `copied`, without those of spans */
	const uint8_t *copied;
};

static bool require(struct decoder *decoder, bool condition)
{
	decoder->failed |= !condition;
	return !decoder->failed;
}

static uint64_t decode_number(struct decoder *decoder, uint64_t maximum)
{
	uint64_t number = 0;
	for (unsigned shift = 0; require(decoder, shift < 64 && decoder->next < decoder->end);
	     shift += 7) {
		uint8_t byte = *decoder->next++;
		number |= (uint64_t)(byte & 0x7f) << shift;
		if (byte < 0x80)
			break;
	}
	return require(decoder, number <= maximum) ? number : 0;
}

/* Decodes a count and allocates that many items. Each takes at least one byte of input. */
static void *allocate_items(struct decoder *decoder, size_t size, size_t *ret_count)
{
	*ret_count = decode_number(decoder, (size_t)(decoder->end - decoder->next));
	if (!require(decoder, loader_reserve_memory(decoder->loader, *ret_count, size)))
		*ret_count = 0;
	return arena_allocate(decoder->loader->arena, *ret_count, size);
}

static const struct condition *decode_condition(struct decoder *decoder, unsigned depth)
{
	struct condition *condition = NEW(decoder->loader->arena, struct condition,
					  .kind = decode_number(decoder, CONDITION_OR));
	void *items = allocate_items(decoder, sizeof(uint64_t), &condition->count);
	if (!require(decoder,
		     condition->count && depth <= CONDITION_DEPTH_LIMIT &&
			     loader_reserve_memory(decoder->loader, 1, sizeof(*condition))))
		return nullptr;
	if (condition_has_parts(condition)) {
		const struct condition **parts = items;
		for (size_t i = 0; i < condition->count && !decoder->failed; i++)
			parts[i] = decode_condition(decoder, depth + 1);
		condition->parts = parts;
		return condition;
	}
	uint64_t *values = items;
	condition->argument = (uint8_t)decode_number(decoder, SYSCALL_ARGUMENTS - 1);
	condition->is_signed = decode_number(decoder, 1);
	condition->mask = decode_number(decoder, UINT64_MAX);
	for (size_t i = 0; i < condition->count; i++)
		values[i] = decode_number(decoder, UINT64_MAX);
	condition->values = values;
	return condition;
}

static const char *decode_string(struct decoder *decoder)
{
	const uint8_t *string = decoder->next,
		      *end = memchr(string, 0, (size_t)(decoder->end - string));
	if (require(decoder, end))
		decoder->next = end + 1;
	return (const char *)string;
}

static void copy_content(struct decoder *decoder)
{
	buffer_add(decoder->content, decoder->copied, (size_t)(decoder->next - decoder->copied));
}

static struct span decode_span(struct decoder *decoder)
{
	copy_content(decoder);
	size_t number = decode_number(decoder, decoder->bundle->statements.count);
	decoder->copied = decoder->next;
	return number ? *decoder->bundle->statements.items[number - 1] : (struct span){ 0 };
}

static void *decode_shared(struct decoder *decoder, enum object_type type)
{
	const struct object *object =
		&decoder->bundle->objects
			 .items[decode_number(decoder, decoder->bundle->objects.count - 1)];
	return require(decoder, object->record->key == type) ? object->value : nullptr;
}

static void decode_struct(struct decoder *decoder, enum object_type type, char *object,
			  const char *previous);

static void *decode_owned(struct decoder *decoder, enum object_type type)
{
	if (!require(decoder, loader_reserve_memory(decoder->loader, 1, layouts[type].size)))
		return nullptr;
	char *object = arena_allocate(decoder->loader->arena, 1, layouts[type].size);
	decode_struct(decoder, type, object, nullptr);
	return object;
}

static void decode_item(struct decoder *decoder, const struct field *field, char *item,
			const char *previous)
{
	const void **pointer = (void *)item;
	uint64_t number;
	switch (field->kind) {
	case ITEM_NUMBER:
		number = decode_number(decoder,
				       field->maximum ?: UINT64_MAX >> (64 - 8 * field->item_size));
		memcpy(item, &number, field->item_size);
		break;
	case ITEM_SPAN:
		*(struct span *)item = decode_span(decoder);
		break;
	case ITEM_STRING:
		*pointer = decode_string(decoder);
		break;
	case ITEM_STRUCT:
		decode_struct(decoder, field->type, item, previous);
		break;
	case ITEM_OWNED:
		*pointer = decode_owned(decoder, field->type);
		break;
	case ITEM_SHARED:
		*pointer = decode_shared(decoder, field->type);
		break;
	case ITEM_CONDITION:
		*pointer = decode_condition(decoder, 0);
		break;
	case ITEM_NOT_STORED:
		require(decoder, false);
		break;
	}
}

static void decode_field(struct decoder *decoder, const struct field *field, char *member)
{
	struct any_list list = { member, 1, 0 };
	if (field->cardinality == CARDINALITY_ARRAY) {
		list.count = field->size / field->item_size;
		require(decoder, decode_number(decoder, list.count) == list.count);
	} else if (field->cardinality == CARDINALITY_LIST) {
		list.items = allocate_items(decoder, field->item_size, &list.count);
		list.capacity = list.count;
		memcpy(member, &list, sizeof(list));
	}
	for (size_t i = 0; i < list.count && !decoder->failed; i++)
		decode_item(decoder, field, list.items + i * field->item_size,
			    i ? list.items + (i - 1) * field->item_size : nullptr);
}

static bool can_be_omitted(const struct field *field)
{
	return field->optional || field->cardinality == CARDINALITY_LIST ||
	       field->kind == ITEM_NOT_STORED || can_field_repeat(field);
}

static void decode_struct(struct decoder *decoder, enum object_type type, char *object,
			  const char *previous)
{
	const struct layout *layout = &layouts[type];
	uint64_t written = decode_number(decoder, (UINT64_C(1) << layout->count) - 1);
	FOR_EACH(field, layout) {
		if (written >> (field - layout->items) & 1)
			decode_field(decoder, field, object + field->offset);
		else if (previous && can_field_repeat(field))
			memcpy(object + field->offset, previous + field->offset, field->size);
		else
			require(decoder, can_be_omitted(field));
	}
}

/* Objects point to one another, so all are allocated before any is decoded. */
static bool allocate_objects(struct loader *loader, struct bundle *bundle)
{
	AVP_FOR_EACH_RECORD(record, avp_get_source_map(bundle->header)) {
		if (record->kind != AVP_RECORD_OBJECT)
			continue;
		if (record->key >= TYPE_COUNT)
			return loader_fail(loader, "its source map is from a newer avpc");
		if (!loader_reserve_memory(loader, 1, layouts[record->key].size))
			return false;
		PUSH(loader->arena, &bundle->objects,
		     { record, arena_allocate(loader->arena, 1, layouts[record->key].size) });
	}
	return true;
}

/* Statements that differ only in their spans are equivalent. Returns the first such record. */
static const struct avp_record *intern_meaning(struct decoder *decoder,
					       const struct avp_record *record)
{
	struct loader *loader = decoder->loader;
	copy_content(decoder);
	void **slot = map_get_slot(loader->arena, &loader->meanings, decoder->content->bytes,
				   decoder->content->size);
	return *slot = *slot ?: (void *)record;
}

/* Checks the members that the question's kind requires, and resolves its syscall's name. */
static bool resolve_stored_question(struct question *question)
{
	if (question->syscall)
		question->syscall = find_syscall_by_name((const char *)question->syscall);
	switch (question->kind) {
	case QUESTION_FILE:
		return question->location.path &&
		       (question->location.parameter || *question->location.path == '/');
	case QUESTION_PORT:
		return question->first_port <= question->last_port;
	case QUESTION_HOST:
		return question->host;
	case QUESTION_SYSCALL:
		return question->syscall;
	case QUESTION_SCOPE:
		break;
	}
	return true;
}

bool load_objects(struct loader *loader, struct bundle *bundle)
{
	if (!allocate_objects(loader, bundle))
		return false;
	FOR_EACH(object, &bundle->objects) {
		const struct avp_record *record = object->record;
		const uint8_t *bytes = avp_get_payload(record);
		struct decoder decoder = { loader, bundle,	     bytes, bytes + record->size,
					   false,  &loader->content, bytes };
		loader->content.size = 0;
		decode_struct(&decoder, record->key, object->value, nullptr);
		if (record->key == TYPE_PROFILE_ASSERTION && !decoder.failed)
			require(&decoder, resolve_stored_question(
						  &((struct assertion *)object->value)->question));
		if (!require(&decoder, decoder.next == decoder.end))
			return loader_fail(loader,
					   "a %s in its source map is damaged, or from another "
					   "version of avpc",
					   layouts[record->key].name);
		if (record->key == TYPE_SYSCALL_STATEMENT) {
			struct syscall_statement *statement = object->value;
			statement->equivalence_key = intern_meaning(&decoder, record);
			statement->deny = !syscall_statement_allows_calls(statement);
		}
	}
	return true;
}
