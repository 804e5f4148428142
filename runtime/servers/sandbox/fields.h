/* The input fields of a tool, their JSON Schema and their validation. Fields borrow their strings
 * from the bundle. */
#pragma once

#include "runtime/launch/bundle/format.h"
#include "runtime/servers/sandbox/sandbox.h"

/* One member of a tool's input. Both the schema and the validation are derived from it. */
struct field {
	const char *name;
	enum field_type {
		FIELD_STRING,
		FIELD_BYTES, /* a string that may contain NUL */
		FIELD_STRINGS,
		FIELD_COUNT,
		FIELD_INTEGER,
		FIELD_FLAG
	} type;
	const char *description;
	bool required;
};

/* Ends with a field that has no name. */
struct fields {
	struct field items[AVP_INPUT_LIMIT + 1];
};

/* For a tool that declares no input. */
extern const struct fields default_fields;

struct fields read_tool_fields(const struct avp_record *tool);
/* Returns a new reference. */
json_t *build_input_schema(const struct field *fields);
bool check_input(const struct call_request *request, const struct field *fields,
		 struct request_error *request_error);

/* Models send null for an omitted value, so null counts as absent. */
static inline bool is_present(const json_t *value)
{
	return value && !json_is_null(value);
}
