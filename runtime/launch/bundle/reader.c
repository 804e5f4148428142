#include "runtime/launch/bundle/reader.h"

#include <linux/filter.h>
#include <string.h>

#include "runtime/launch/bundle/checksum.h"
#include "runtime/launch/bundle/landlock.h"

/* Parents that are not records. No kind has these numbers. */
enum {
	IN_BUNDLE = 256,
	IN_SOURCE_MAP,
	IN_ANY_NAMED_RECORD
};

enum payload {
	PAYLOAD_NONE = 1,
	PAYLOAD_STRING,
	PAYLOAD_BYTES,
	PAYLOAD_RECORDS, /* a NAME first */
};

struct validation {
	const struct avp_header *header;
	struct avp_bundle_error *error;
	/* Of the current profile. */
	const struct avp_record *parameters[AVP_PARAMETER_LIMIT];
	/* How many of them the current record may refer to, and the one that it is part of. */
	size_t usable_parameters;
	const struct avp_record *parameter;
	size_t source_files, statements;
};

/* The constraints on one kind of record under one parent. */
struct schema {
	uint8_t kind;
	uint16_t parent;
	enum payload payload;
	uint8_t flags;
	bool distinct_keys; /* only for keys below 32 */
	uint16_t max_key;
	/* How many one parent holds. `max_count` 0 is any number. */
	uint32_t min_count, max_count;
	uint64_t value_bits;
	/* Checks what the other members cannot express. Returns the error message, or nullptr. */
	const char *(*check)(const struct validation *, const struct avp_record *);
};

static bool is_normalized_relative_path(const char *path)
{
	for (;; path++) {
		size_t length = strcspn(path, "/");
		if (length <= 2 && strspn(path, ".") == length)
			return false;
		path += length;
		if (!*path)
			return true;
	}
}

static const char *check_path_expression(const struct validation *validation,
					 const struct avp_record *record)
{
	const char *path = avp_get_string(record);
	if (record->key > validation->usable_parameters)
		return "a path starts at an unknown parameter";
	if (record->key && validation->parameters[record->key - 1]->key != AVP_PARAMETER_PATH)
		return "a path starts at a text parameter";
	if (!record->key && *path++ != '/')
		return "a path is not absolute";
	return !*path || is_normalized_relative_path(path) ? nullptr
							   : "a path is not in its plain form";
}

static const char *check_default(const struct validation *validation,
				 const struct avp_record *record)
{
	if (validation->parameter->key == AVP_PARAMETER_PATH)
		return check_path_expression(validation, record);
	return record->key ? "a text default starts at a parameter" : nullptr;
}

static const char *check_bound(const struct validation *validation, const struct avp_record *bound)
{
	if (validation->parameter->key != AVP_PARAMETER_PATH)
		return "a text parameter has a bound";
	return check_path_expression(validation, bound);
}

static const char *check_name(const struct validation *, const struct avp_record *name)
{
	return *avp_get_string(name) && !strchr(avp_get_string(name), '=') ? nullptr
									   : "a name is malformed";
}

static const char *check_handled(const struct validation *, const struct avp_record *handled)
{
	static const uint64_t known[AVP_CLASS_COUNT] = { AVP_FS_ALL, AVP_NET_ALL, AVP_SCOPE_ALL };
	return handled->value & ~known[handled->key] ? "a right is unknown" : nullptr;
}

static const char *check_ports(const struct validation *, const struct avp_record *ports)
{
	return ports->key > ports->value >> 32 ? "a port range runs backwards" : nullptr;
}

static const char *check_variable(const struct validation *validation,
				  const struct avp_record *variable)
{
	const char *string = avp_get_string(variable);
	if (variable->flags & AVP_INHERIT)
		return variable->key ? "an inherited variable has a parameter"
				     : check_name(validation, variable);
	if (variable->key > validation->usable_parameters)
		return "a variable uses an unknown parameter";
	return *string != '=' && strchr(string, '=') ? nullptr : "a variable is malformed";
}

/* The kernel checks the instructions themselves. */
static const char *check_filter(const struct validation *, const struct avp_record *filter)
{
	size_t count = filter->size / sizeof(struct sock_filter);
	bool is_aligned = filter->size % sizeof(struct sock_filter) == 0;
	return is_aligned && count > 0 && count <= BPF_MAXINSNS ? nullptr
								: "a filter has a wrong size";
}

static const char *check_address(const struct validation *, const struct avp_record *address)
{
	return address->size == AVP_ADDRESS_SIZE ? nullptr : "an address has a wrong size";
}

static const char *check_zone(const struct validation *validation, const struct avp_record *zone)
{
	return zone->value > 128 ? "a prefix is too long" : check_address(validation, zone);
}

static const char *check_destination(const struct validation *validation,
				     const struct avp_record *destination)
{
	if ((uint16_t)destination->value > destination->value >> 32)
		return "a port range runs backwards";
	if (destination->key)
		return destination->size ? "a destination has both a zone and an address" : nullptr;
	return check_address(validation, destination);
}

/* The string is copied unescaped into the head of an HTTP request. */
static const char *check_visible_ascii(const struct validation *, const struct avp_record *record)
{
	for (const unsigned char *next = avp_get_payload(record); *next; next++)
		if (*next <= ' ' || *next > '~')
			return "a string has a space or a character that is not printable ASCII";
	return nullptr;
}

static const char *check_statement(const struct validation *validation,
				   const struct avp_record *statement)
{
	return statement->key < validation->source_files ? nullptr : "a source file is unknown";
}

static const char *check_origins(const struct validation *validation,
				 const struct avp_record *record)
{
	const struct avp_origin *origins = avp_get_payload(record);
	if (record->size % sizeof(*origins))
		return "an origin is truncated";
	for (size_t i = 0; i < record->size / sizeof(*origins); i++)
		if (origins[i].offset >= validation->header->map_offset ||
		    origins[i].statement >= validation->statements)
			return "an origin's offset or statement is out of range";
	return nullptr;
}

#define FILE_RIGHTS (AVP_FS_ALL | AVP_ACCESS_METADATA)

static const struct schema schemas[] = {
	{ AVP_RECORD_NAME, IN_ANY_NAMED_RECORD, PAYLOAD_STRING, .max_count = 1,
	  .check = check_name },
	{ AVP_RECORD_PROFILE, IN_BUNDLE, PAYLOAD_RECORDS, .flags = AVP_CONTAINER,
	  .value_bits = UINT8_MAX },
	{ AVP_RECORD_PARAMETER, AVP_RECORD_PROFILE, PAYLOAD_RECORDS, .max_key = AVP_PARAMETER_TEXT,
	  .max_count = AVP_PARAMETER_LIMIT },
	{ AVP_RECORD_DEFAULT_VARIABLE, AVP_RECORD_PARAMETER, PAYLOAD_STRING, .max_count = 1,
	  .check = check_name },
	{ AVP_RECORD_DEFAULT, AVP_RECORD_PARAMETER, PAYLOAD_STRING, .max_key = AVP_PARAMETER_LIMIT,
	  .max_count = 1, .check = check_default },
	{ AVP_RECORD_BOUND, AVP_RECORD_PARAMETER, PAYLOAD_STRING, .max_key = AVP_PARAMETER_LIMIT,
	  .max_count = 1, .check = check_bound },
	{ AVP_RECORD_HANDLED, AVP_RECORD_PROFILE, PAYLOAD_NONE, .max_key = AVP_CLASS_COUNT - 1,
	  .value_bits = UINT64_MAX, .min_count = AVP_CLASS_COUNT, .distinct_keys = true,
	  .check = check_handled },
	{ AVP_RECORD_GRANT, AVP_RECORD_PROFILE, PAYLOAD_STRING, .flags = AVP_OPTIONAL,
	  .max_key = AVP_PARAMETER_LIMIT, .value_bits = FILE_RIGHTS, .max_count = AVP_PATH_LIMIT,
	  .check = check_path_expression },
	{ AVP_RECORD_DENIAL, AVP_RECORD_PROFILE, PAYLOAD_STRING, .max_key = AVP_PARAMETER_LIMIT,
	  .value_bits = FILE_RIGHTS, .max_count = AVP_PATH_LIMIT, .check = check_path_expression },
	{ AVP_RECORD_PORTS, AVP_RECORD_PROFILE, PAYLOAD_NONE, .max_key = UINT16_MAX,
	  .value_bits = (uint64_t)UINT16_MAX << 32 | AVP_NET_ALL, .check = check_ports },
	{ AVP_RECORD_WORKDIR, AVP_RECORD_PROFILE, PAYLOAD_STRING, .max_key = AVP_PARAMETER_LIMIT,
	  .max_count = 1, .check = check_path_expression },
	{ AVP_RECORD_VARIABLE, AVP_RECORD_PROFILE, PAYLOAD_STRING, .flags = AVP_INHERIT,
	  .max_key = AVP_PARAMETER_LIMIT, .max_count = AVP_VARIABLE_LIMIT,
	  .check = check_variable },
	{ AVP_RECORD_LIMIT, AVP_RECORD_PROFILE, PAYLOAD_NONE, .max_key = AVP_LIMIT_COUNT - 1,
	  .value_bits = UINT64_MAX, .distinct_keys = true },
	{ AVP_RECORD_FILTER, AVP_RECORD_PROFILE, PAYLOAD_BYTES, .flags = AVP_NOTIFIES,
	  .value_bits = UINT32_MAX, .min_count = 1, .check = check_filter },
	{ AVP_RECORD_SECRET, AVP_RECORD_PROFILE, PAYLOAD_RECORDS, .max_count = AVP_PATH_LIMIT },
	{ AVP_RECORD_SECRET_FILE, AVP_RECORD_SECRET, PAYLOAD_STRING, .max_count = 1,
	  .check = check_path_expression },
	{ AVP_RECORD_SECRET_VARIABLE, AVP_RECORD_SECRET, PAYLOAD_STRING,
	  .max_count = AVP_VARIABLE_LIMIT, .check = check_name },
	{ AVP_RECORD_SANDBOX, IN_BUNDLE, PAYLOAD_RECORDS, .max_key = UINT16_MAX,
	  .value_bits = AVP_OUTBOX_ALL, .max_count = 1 },
	{ AVP_RECORD_SANDBOX_LIMIT, AVP_RECORD_SANDBOX, PAYLOAD_NONE,
	  .max_key = AVP_SANDBOX_LIMIT_COUNT - 1, .value_bits = UINT64_MAX,
	  .min_count = AVP_SANDBOX_LIMIT_COUNT, .distinct_keys = true },
	{ AVP_RECORD_TOKEN_FILE, AVP_RECORD_SANDBOX, PAYLOAD_STRING, .min_count = 1,
	  .max_count = 1 },
	{ AVP_RECORD_RUNS_AS, AVP_RECORD_SANDBOX, PAYLOAD_STRING, .min_count = 1, .max_count = 1 },
	{ AVP_RECORD_TOOL, AVP_RECORD_SANDBOX, PAYLOAD_RECORDS, .flags = 0 },
	{ AVP_RECORD_RUNS_AS, AVP_RECORD_TOOL, PAYLOAD_STRING, .min_count = 1, .max_count = 1 },
	{ AVP_RECORD_ARGUMENT, AVP_RECORD_TOOL, PAYLOAD_STRING, .min_count = 1 },
	{ AVP_RECORD_DESCRIPTION, AVP_RECORD_TOOL, PAYLOAD_STRING, .max_count = 1 },
	{ AVP_RECORD_INPUT, AVP_RECORD_TOOL, PAYLOAD_RECORDS,
	  .flags = AVP_INPUT_OPTIONAL | AVP_INPUT_STDIN, .max_key = AVP_INPUT_FLAG,
	  .max_count = AVP_INPUT_LIMIT },
	{ AVP_RECORD_DESCRIPTION, AVP_RECORD_INPUT, PAYLOAD_STRING, .min_count = 1,
	  .max_count = 1 },
	{ AVP_RECORD_ARGUMENT, AVP_RECORD_INPUT, PAYLOAD_STRING, .max_count = 1 },
	{ AVP_RECORD_PRIVATE, AVP_RECORD_PROFILE, PAYLOAD_NONE, .max_key = AVP_PRIVATE_COUNT - 1,
	  .distinct_keys = true },
	{ AVP_RECORD_HTTPS_HOST, AVP_RECORD_PROFILE, PAYLOAD_STRING, .check = check_name },
	{ AVP_RECORD_FALLBACK_FILTER, AVP_RECORD_PROFILE, PAYLOAD_BYTES, .flags = AVP_NOTIFIES,
	  .value_bits = UINT32_MAX, .check = check_filter },
	{ AVP_RECORD_EGRESS, IN_BUNDLE, PAYLOAD_RECORDS, .max_count = 1 },
	{ AVP_RECORD_EGRESS_LIMIT, AVP_RECORD_EGRESS, PAYLOAD_NONE,
	  .max_key = AVP_EGRESS_LIMIT_COUNT - 1, .value_bits = UINT64_MAX,
	  .min_count = AVP_EGRESS_LIMIT_COUNT, .distinct_keys = true },
	{ AVP_RECORD_PROXY, AVP_RECORD_EGRESS, PAYLOAD_RECORDS, .max_key = UINT16_MAX,
	  .max_count = 1 },
	{ AVP_RECORD_GATE, AVP_RECORD_EGRESS, PAYLOAD_RECORDS, .flags = AVP_TLS,
	  .max_key = UINT16_MAX },
	{ AVP_RECORD_RELAY, AVP_RECORD_EGRESS, PAYLOAD_RECORDS, .flags = AVP_ANY_CLIENT,
	  .max_key = UINT16_MAX },
	{ AVP_RECORD_CLIENT, AVP_RECORD_PROXY, PAYLOAD_RECORDS, .flags = AVP_ANY_CLIENT,
	  .value_bits = UINT32_MAX },
	{ AVP_RECORD_CLIENT, AVP_RECORD_GATE, PAYLOAD_RECORDS, .flags = AVP_ANY_CLIENT,
	  .value_bits = UINT32_MAX },
	{ AVP_RECORD_CLIENT, AVP_RECORD_RELAY, PAYLOAD_RECORDS, .flags = AVP_ANY_CLIENT,
	  .value_bits = UINT32_MAX },
	{ AVP_RECORD_HOST_LIST, AVP_RECORD_CLIENT, PAYLOAD_NONE, .value_bits = UINT32_MAX },
	{ AVP_RECORD_HOST, AVP_RECORD_PROXY, PAYLOAD_STRING, .value_bits = UINT32_MAX },
	{ AVP_RECORD_PUBLIC_PORTS, AVP_RECORD_PROXY, PAYLOAD_NONE, .max_key = UINT16_MAX,
	  .value_bits = UINT16_MAX },
	{ AVP_RECORD_ADDRESS_BLOCK, AVP_RECORD_PROXY, PAYLOAD_RECORDS, .flags = AVP_PUBLIC,
	  .max_key = 128 },
	{ AVP_RECORD_ADDRESS, AVP_RECORD_ADDRESS_BLOCK, PAYLOAD_BYTES, .min_count = 1,
	  .max_count = 1, .check = check_address },
	{ AVP_RECORD_UPSTREAM, AVP_RECORD_GATE, PAYLOAD_STRING, .max_key = UINT16_MAX,
	  .min_count = 1, .max_count = 1, .check = check_visible_ascii },
	{ AVP_RECORD_UPSTREAM, AVP_RECORD_RELAY, PAYLOAD_STRING, .max_key = UINT16_MAX,
	  .min_count = 1, .max_count = 1 },
	{ AVP_RECORD_BASE_PATH, AVP_RECORD_GATE, PAYLOAD_STRING, .min_count = 1, .max_count = 1,
	  .check = check_visible_ascii },
	{ AVP_RECORD_GATE_SECRET, AVP_RECORD_GATE, PAYLOAD_STRING,
	  .max_key = AVP_GATE_SECRET_COUNT - 1, .min_count = AVP_GATE_SECRET_COUNT,
	  .distinct_keys = true },
	{ AVP_RECORD_KEY_HEADER, AVP_RECORD_GATE, PAYLOAD_STRING, .max_count = 1,
	  .check = check_visible_ascii },
	{ AVP_RECORD_ROUTE, AVP_RECORD_GATE, PAYLOAD_STRING, .min_count = 1 },
	{ AVP_RECORD_NETGUARD, IN_BUNDLE, PAYLOAD_RECORDS, .max_count = 1 },
	{ AVP_RECORD_ZONE, AVP_RECORD_NETGUARD, PAYLOAD_BYTES, .max_key = UINT16_MAX,
	  .value_bits = UINT8_MAX, .check = check_zone },
	{ AVP_RECORD_GUARDED, AVP_RECORD_NETGUARD, PAYLOAD_RECORDS, .min_count = 1 },
	{ AVP_RECORD_DESTINATION, AVP_RECORD_GUARDED, PAYLOAD_BYTES, .flags = AVP_UDP,
	  .max_key = UINT16_MAX, .value_bits = (uint64_t)UINT16_MAX << 32 | UINT16_MAX,
	  .check = check_destination },
	{ AVP_RECORD_SOURCE_FILE, IN_SOURCE_MAP, PAYLOAD_STRING, .max_count = UINT16_MAX + 1 },
	{ AVP_RECORD_STATEMENT, IN_SOURCE_MAP, PAYLOAD_STRING, .max_key = UINT16_MAX,
	  .value_bits = UINT32_MAX, .check = check_statement },
	{ AVP_RECORD_ORIGINS, IN_SOURCE_MAP, PAYLOAD_BYTES, .check = check_origins },
	/* Only audits look inside these, and check them then. */
	{ AVP_RECORD_OBJECT, IN_SOURCE_MAP, PAYLOAD_BYTES, .max_key = UINT16_MAX },
	{ AVP_RECORD_POOL, IN_SOURCE_MAP, PAYLOAD_BYTES, .max_count = 1 },
	{ AVP_RECORD_ENCLOSED, IN_SOURCE_MAP, .payload = PAYLOAD_BYTES },
};

constexpr size_t SCHEMA_COUNT = sizeof(schemas) / sizeof(schemas[0]);

static const struct schema *find_schema(const struct avp_record *record, unsigned parent)
{
	for (const struct schema *schema = schemas; schema < schemas + SCHEMA_COUNT; schema++)
		if (schema->kind == record->kind &&
		    (schema->parent == parent ||
		     (schema->parent == IN_ANY_NAMED_RECORD && parent < IN_BUNDLE)))
			return schema;
	return nullptr;
}

static bool record_error(const struct validation *validation, const void *location,
			 const char *cause)
{
	size_t offset = (size_t)((const char *)location - (const char *)validation->header);
	*validation->error = (struct avp_bundle_error){ cause, offset };
	return false;
}

static const char *check_framing(const struct avp_record *record, const struct avp_record *end)
{
	size_t available = (size_t)((const char *)end - (const char *)record);
	size_t padding = available < sizeof(*record) ? 0 : -record->size % AVP_RECORD_ALIGNMENT;
	if (available < sizeof(*record) || record->size + padding > available - sizeof(*record))
		return "a record runs past its parent";
	while (padding--)
		if (avp_get_string(record)[record->size + padding])
			return "padding is not zero";
	return nullptr;
}

static const char *check_fields(const struct schema *schema, const struct avp_record *record)
{
	if (record->flags & ~schema->flags)
		return "a flag is unknown";
	if (record->key > schema->max_key || record->value & ~schema->value_bits)
		return "a number is out of range";
	switch (schema->payload) {
	case PAYLOAD_NONE:
		return record->size ? "a record has a payload that it should not" : nullptr;
	case PAYLOAD_STRING:
		return strnlen(avp_get_string(record), record->size) + 1 == record->size
			       ? nullptr
			       : "a string does not end at its first zero byte";
	case PAYLOAD_RECORDS:
		return record->size && *avp_get_string(record) == AVP_RECORD_NAME
			       ? nullptr
			       : "a name is missing";
	case PAYLOAD_BYTES:
		break;
	}
	return nullptr;
}

/* Checks each record on its own, and counts what others may refer to. */
static bool check_schemas(struct validation *validation, struct avp_records records,
			  unsigned parent)
{
	uint32_t counts[SCHEMA_COUNT] = { 0 }, keys[SCHEMA_COUNT] = { 0 };
	AVP_FOR_EACH_RECORD(record, records) {
		const char *cause = check_framing(record, records.end);
		if (cause)
			return record_error(validation, record, cause);
		const struct schema *schema = find_schema(record, parent);
		if (!schema)
			return record_error(validation, record,
					    "a record is unknown or out of place");
		cause = check_fields(schema, record);
		if (cause)
			return record_error(validation, record, cause);

		size_t index = (size_t)(schema - schemas);
		uint32_t key = schema->distinct_keys ? UINT32_C(1) << record->key : 0;
		if ((++counts[index] > schema->max_count && schema->max_count) || keys[index] & key)
			return record_error(validation, record,
					    "there are too many records of one kind");
		keys[index] |= key;

		if (record->kind == AVP_RECORD_PARAMETER)
			validation->parameters[validation->usable_parameters++] = record;
		validation->source_files += record->kind == AVP_RECORD_SOURCE_FILE;
		validation->statements += record->kind == AVP_RECORD_STATEMENT;
	}
	for (size_t index = 0; index < SCHEMA_COUNT; index++)
		if (schemas[index].parent == parent && counts[index] < schemas[index].min_count)
			return record_error(validation, records.first,
					    "a required record is missing");
	return true;
}

/* Recurses no deeper than the table nests its kinds. */
static bool check_records(struct validation *validation, struct avp_records records,
			  unsigned parent)
{
	if (parent == AVP_RECORD_PROFILE)
		validation->usable_parameters = 0;
	if (!check_schemas(validation, records, parent))
		return false;

	size_t all_parameters = validation->usable_parameters, earlier_parameters = 0;
	AVP_FOR_EACH_RECORD(record, records) {
		const struct schema *schema = find_schema(record, parent);
		validation->usable_parameters = all_parameters;
		if (record->kind == AVP_RECORD_PARAMETER) {
			validation->parameter = record;
			validation->usable_parameters = earlier_parameters++;
		}
		const char *cause = schema->check ? schema->check(validation, record) : nullptr;
		if (cause)
			return record_error(validation, record, cause);
		if (schema->payload == PAYLOAD_RECORDS &&
		    !check_records(validation, avp_get_children(record), record->kind))
			return false;
	}
	return true;
}

bool avp_header_validate(const struct avp_header *header, struct avp_bundle_error *ret_error)
{
	const struct validation validation = { .header = header, .error = ret_error };
	if (memcmp(header->magic, AVP_BUNDLE_MAGIC, sizeof(header->magic)) != 0)
		return record_error(&validation, header,
				    "it is not a bundle made by `avpc compile`");
	if (header->version != AVP_BUNDLE_VERSION)
		return record_error(&validation, &header->version, "its version is unknown");
	if (header->size > AVP_BUNDLE_SIZE_LIMIT)
		return record_error(&validation, &header->size, "it is larger than 64 MiB");
	if (header->map_offset < sizeof(*header) || header->map_offset > header->size ||
	    header->map_offset % AVP_RECORD_ALIGNMENT)
		return record_error(&validation, &header->map_offset,
				    "its source map is out of place");
	return true;
}

bool avp_bundle_validate(const void *bytes, size_t size, struct avp_bundle_error *ret_error)
{
	const struct avp_header *header = bytes;
	struct validation validation = { .header = header, .error = ret_error };
	if (size < sizeof(*header))
		return record_error(&validation, header, "it is too short to be a bundle");
	if (!avp_header_validate(header, ret_error))
		return false;
	if (size != header->size)
		return record_error(&validation, &header->size,
				    size < header->size ? "it is cut short"
							: "bytes follow its end");

	size_t from = offsetof(struct avp_header, version);
	if (avp_crc32c((const char *)bytes + from, size - from) != header->checksum)
		return record_error(&validation, &header->checksum, "its checksum does not match");
	return check_records(&validation, avp_get_enforced_records(header), IN_BUNDLE) &&
	       check_records(&validation, avp_get_source_map(header), IN_SOURCE_MAP);
}

const struct avp_record *avp_find_record(struct avp_records records, enum avp_record_kind kind)
{
	AVP_FOR_EACH_RECORD(record, records)
		if (record->kind == kind)
			return record;
	return nullptr;
}

const struct avp_record *avp_find_named(struct avp_records records, enum avp_record_kind kind,
					const char *name)
{
	AVP_FOR_EACH_RECORD(record, records)
		if (record->kind == kind && strcmp(avp_get_name(record), name) == 0)
			return record;
	return nullptr;
}
