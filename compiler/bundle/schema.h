/* Describes the model's structs as static tables, so that one writer and one reader serialize
 * them in a source map. Old bundles must stay readable, so only append types, fields and enum
 * values. A test fails if a struct has a member without a row; such a member also needs a
 * comparison in tools/audit/diff/. */
#pragma once

#include "compiler/model/confinement.h"

/* What the source map adds to the records of one profile. */
struct written_rules {
	struct profile profile;
	uint32_t default_action; /* with `default_at`, the profile's `default deny` */
	struct span default_at;
	unsigned implied; /* as in struct filters */
	bool records_assertions; /* if false, an empty `profile.assertions` means unknown */
};

/* A deployment stores only the names of its profiles, which are in the containers' bundles. This
 * is a prefix of struct profile. */
struct profile_name {
	const char *name;
};

enum object_type {
	TYPE_WRITTEN_RULES,
	TYPE_PROFILE,
	TYPE_PATH_EXPRESSION,
	TYPE_FILE_RULE,
	TYPE_PORT_RULE,
	TYPE_SCOPE_RULE,
	TYPE_SYSCALL_STATEMENT,
	TYPE_SYSCALL_RULES,
	TYPE_SYSCALL_RULE,
	TYPE_DEPLOYMENT,
	TYPE_CONTAINER,
	TYPE_PROFILE_NAME,
	TYPE_AMOUNT,
	TYPE_MOUNT,
	TYPE_SECRET,
	TYPE_SECRET_BINDING,
	TYPE_NETWORK,
	TYPE_ATTACHMENT,
	TYPE_ENDPOINT,
	TYPE_EDGE,
	TYPE_PORT_RANGE,
	TYPE_SANDBOX,
	TYPE_TOOL,
	TYPE_TOOL_INPUT,
	TYPE_EGRESS,
	TYPE_HOST_LIST,
	TYPE_GATE,
	TYPE_ROUTE,
	TYPE_RELAY,
	TYPE_VOLUME,
	TYPE_ASSERTION,
	TYPE_PREDICATE,
	TYPE_NETGUARD,
	TYPE_KNOWN_HOST,
	TYPE_ADDRESS,
	TYPE_KUBERNETES,
	TYPE_WAIVER,
	TYPE_CLUSTER_PEER,
	TYPE_VOLUME_CLAIM,
	TYPE_PROFILE_ASSERTION,
	TYPE_QUESTION,
	TYPE_COUNT
};

enum item_kind {
	ITEM_NUMBER,
	ITEM_SPAN,
	ITEM_STRING,
	ITEM_STRUCT,
	ITEM_OWNED, /* a pointer whose target is written inline */
	ITEM_SHARED, /* a pointer to an object that has a record of its own */
	ITEM_CONDITION,
	ITEM_NOT_STORED, /* derived by the loader, or not needed by audits */
};

enum cardinality {
	CARDINALITY_ONE,
	CARDINALITY_ARRAY,
	CARDINALITY_LIST
};

struct field {
	const char *name;
	size_t offset, size, item_size;
	enum cardinality cardinality;
	enum item_kind kind;
	enum object_type type; /* of a struct, or of a pointer's target */
	bool optional; /* a pointer that may be nullptr */
	uint64_t maximum; /* of a number; 0 for the range of its type */
};

struct layout {
	const char *name;
	size_t size;
	const struct field *items;
	size_t count;
};

extern const struct layout layouts[TYPE_COUNT];

/* The layout of every LIST(). */
struct any_list {
	char *items;
	size_t count, capacity;
};

/* Whether `field` is omitted when the previous item of a list has the same value. */
static inline bool can_field_repeat(const struct field *field)
{
	return field->cardinality == CARDINALITY_ONE &&
	       (field->kind == ITEM_NUMBER || field->kind == ITEM_SPAN);
}

static inline bool condition_has_parts(const struct condition *condition)
{
	return condition->kind >= CONDITION_NOT;
}
