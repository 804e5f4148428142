#include "compiler/bundle/writer/records.h"

#include "runtime/launch/bundle/checksum.h"

size_t record_add(struct buffer *bundle, struct avp_record record, const void *bytes, size_t size)
{
	static const char padding[AVP_RECORD_ALIGNMENT];
	size_t offset = bundle->size;
	record.size = (uint32_t)size;
	buffer_add(bundle, &record, sizeof(record));
	buffer_add(bundle, bytes, size);
	buffer_add(bundle, padding, -size % AVP_RECORD_ALIGNMENT);
	return offset;
}

size_t record_add_string(struct buffer *bundle, struct avp_record record, const char *string)
{
	return record_add(bundle, record, string, strlen(string) + 1);
}

size_t record_open(struct buffer *bundle, struct avp_record record)
{
	return record_add(bundle, record, nullptr, 0);
}

void record_close(struct buffer *bundle, size_t offset)
{
	struct avp_record *record = (struct avp_record *)(bundle->bytes + offset);
	record->size = (uint32_t)(bundle->size - offset - sizeof(*record));
}

struct buffer bundle_begin(struct arena *arena)
{
	struct buffer bundle = { .arena = arena };
	struct avp_header header = { .magic = AVP_BUNDLE_MAGIC, .version = AVP_BUNDLE_VERSION };
	buffer_add(&bundle, &header, sizeof(header));
	return bundle;
}

void bundle_seal(struct buffer *bundle, size_t map_offset)
{
	struct avp_header *header = (struct avp_header *)bundle->bytes;
	size_t checked_from = offsetof(struct avp_header, version);
	header->size = (uint32_t)bundle->size;
	header->map_offset = (uint32_t)map_offset;
	header->checksum = avp_crc32c(bundle->bytes + checked_from, bundle->size - checked_from);
}
