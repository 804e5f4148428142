#include "runtime/servers/egress/origins.h"

#include <stdio.h>
#include <string.h>

#include "runtime/servers/common/lossy_string.h"
#include "runtime/servers/egress/memory.h"
#include "runtime/servers/egress/rules.h"

struct record_origin {
	uint32_t offset;
	const struct avp_record *file, *statement;
	json_t *location; /* created on first use */
};

static int compare_offsets(const void *left, const void *right)
{
	const struct record_origin *a = left, *b = right;
	return (a->offset > b->offset) - (a->offset < b->offset);
}

static uint32_t get_record_offset(const struct avp_header *bundle, const struct avp_record *record)
{
	return (uint32_t)((const char *)record - (const char *)bundle);
}

struct origins origins_read(const struct avp_header *bundle)
{
	struct avp_records map = avp_get_source_map(bundle);
	const struct avp_record *table = avp_find_record(map, AVP_RECORD_ORIGINS);
	uint32_t egress_offset = get_record_offset(
		bundle, avp_find_record(avp_get_enforced_records(bundle), AVP_RECORD_EGRESS));
	size_t count = table ? table->size / sizeof(struct avp_origin) : 0;
	struct origins origins = { bundle, .items = ALLOCATE(struct record_origin, count) };

	struct record_list files = list_records(map, AVP_RECORD_SOURCE_FILE),
			   statements = list_records(map, AVP_RECORD_STATEMENT);
	for (size_t i = 0; i < count; i++) {
		struct avp_origin origin = ((const struct avp_origin *)avp_get_payload(table))[i];
		const struct avp_record *statement = statements.items[origin.statement];
		if (origin.offset >= egress_offset)
			origins.items[origins.count++] =
				(struct record_origin){ origin.offset, files.items[statement->key],
							.statement = statement };
	}
	free(files.items);
	free(statements.items);
	qsort(origins.items, origins.count, sizeof(*origins.items), compare_offsets);
	return origins;
}

void origins_free(struct origins *origins)
{
	for (size_t i = 0; i < origins->count; i++)
		json_decref(origins->items[i].location);
	free(origins->items);
}

json_t *origins_find(const struct origins *origins, const struct avp_record *record)
{
	struct record_origin *origin =
		record ? bsearch(&(struct record_origin){ .offset = get_record_offset(
								  origins->bundle, record) },
				 origins->items, origins->count, sizeof(*origin), compare_offsets)
		       : nullptr;
	char *location;
	if (origin && !origin->location &&
	    asprintf(&location, "%s:%u", avp_get_string(origin->file),
		     (unsigned)origin->statement->value) > 0) {
		origin->location = json_create_lossy_string(location, strlen(location));
		free(location);
	}
	return origin ? origin->location : nullptr;
}
