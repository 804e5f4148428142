#include "runtime/servers/sandbox/fields.h"

#include "base/strings.h"
#include "runtime/launch/bundle/reader.h"
#include "runtime/servers/sandbox/core.h"

static const struct {
	const char *schema_type, *expected;
} field_types[] = {
	[FIELD_STRING] = { "string", "a string with no zero byte" },
	[FIELD_BYTES] = { "string", "a string" },
	[FIELD_STRINGS] = { "array", "an array of strings with no zero byte" },
	[FIELD_COUNT] = { "integer", "an integer from 1 up to 2^63 - 1" },
	[FIELD_INTEGER] = { "integer", "an integer from -2^63 to 2^63 - 1" },
	[FIELD_FLAG] = { "boolean", "true or false" },
};

const struct fields default_fields = { {
	{ "arguments", FIELD_STRINGS, "They follow the tool's command, as they are.", false },
	{ "stdin", FIELD_BYTES, "The tool's standard input.", false },
} };

struct fields read_tool_fields(const struct avp_record *tool)
{
	static const enum field_type types[] = { [AVP_INPUT_TEXT] = FIELD_STRING,
						 [AVP_INPUT_TEXTS] = FIELD_STRINGS,
						 [AVP_INPUT_INTEGER] = FIELD_INTEGER,
						 [AVP_INPUT_FLAG] = FIELD_FLAG };
	struct fields fields = { 0 };
	size_t count = 0;
	AVP_FOR_EACH_RECORD(input, avp_get_children(tool))
		if (input->kind == AVP_RECORD_INPUT)
			fields.items[count++] = (struct field){
				avp_get_name(input),
				input->flags & AVP_INPUT_STDIN ? FIELD_BYTES : types[input->key],
				avp_get_string(avp_find_record(avp_get_children(input),
							       AVP_RECORD_DESCRIPTION)),
				!(input->flags & AVP_INPUT_OPTIONAL) && input->key != AVP_INPUT_FLAG
			};
	return count ? fields : default_fields;
}

json_t *build_input_schema(const struct field *fields)
{
	json_t *properties = json_object(), *required = json_array();
	for (const struct field *field = fields; field->name; field++) {
		json_t *property =
			json_pack("{ss ss}", "type", field_types[field->type].schema_type,
				  "description", field->description);
		if (field->type == FIELD_STRINGS)
			json_object_set_new(property, "items", json_pack("{ss}", "type", "string"));
		if (field->type == FIELD_COUNT)
			json_object_set_new(property, "minimum", json_integer(1));
		json_object_set_new(properties, field->name, property);
		if (field->required)
			json_array_append_new(required, json_string(field->name));
	}
	return json_pack("{ss so so sb}", "type", "object", "properties", properties, "required",
			 required, "additionalProperties", false);
}

static bool is_c_string(const json_t *value)
{
	return json_is_string(value) &&
	       strlen(json_string_value(value)) == json_string_length(value);
}

static bool has_type(const json_t *value, enum field_type type)
{
	switch (type) {
	case FIELD_STRING:
		return is_c_string(value);
	case FIELD_BYTES:
		return json_is_string(value);
	case FIELD_COUNT:
		return json_integer_value(value) >= 1;
	case FIELD_INTEGER:
		return json_is_integer(value);
	case FIELD_FLAG:
		return json_is_boolean(value);
	case FIELD_STRINGS:
		break;
	}
	for (size_t i = 0; i < json_array_size(value); i++)
		if (!is_c_string(json_array_get(value, i)))
			return false;
	return json_is_array(value);
}

bool check_input(const struct call_request *request, const struct field *fields,
		 struct request_error *request_error)
{
	if (is_present(request->input) && !json_is_object(request->input))
		return FAIL_REQUEST(request_error, REQUEST_ERROR_BAD_REQUEST,
				    "`input` must be an object");
	const char *name;
	json_t *value;
	json_object_foreach(request->input, name, value) {
		const struct field *field = fields;
		while (field->name && !strings_equal(field->name, name))
			field++;
		if (!field->name)
			return FAIL_REQUEST(request_error, REQUEST_ERROR_BAD_REQUEST,
					    "`%s` takes no `%.100s`", request->tool, name);
		if (is_present(value) && !has_type(value, field->type))
			return FAIL_REQUEST(request_error, REQUEST_ERROR_BAD_REQUEST,
					    "`%s` must be %s", name,
					    field_types[field->type].expected);
	}
	for (const struct field *field = fields; field->name; field++)
		if (field->required && !is_present(json_object_get(request->input, field->name)))
			return FAIL_REQUEST(request_error, REQUEST_ERROR_BAD_REQUEST,
					    "`%s` needs `%s`", request->tool, field->name);
	return true;
}
