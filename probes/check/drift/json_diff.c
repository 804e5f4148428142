/* Compares two JSON values in both directions, so that no member of either is ignored. */
#include "base/strings.h"
#include "probes/check/drift/drift.h"

struct json_diff {
	struct comparison_result *result;
	json_member_filter *is_equivalent;
	struct arena scratch;
};

json_t *get_json_path(const json_t *value, const char *path)
{
	size_t length = strcspn(path, ".");
	json_t *member = json_object_getn(value, path, length);
	return path[length] ? get_json_path(member, path + length + 1) : member;
}

/* Strings are not escaped, so that a secret in one can still be found and redacted. */
static void format_value(struct buffer *out, const char *key, json_t *value, bool is_environment)
{
	const char *member_key, *separator = "";
	json_t *item;
	size_t index;
	is_environment |= strings_equal(key, "env");
	if (!value) {
		buffer_format(out, ABSENT);
	} else if (is_environment && strings_equal(key, "value")) {
		buffer_format(out, "(not shown)");
	} else if (json_is_string(value)) {
		buffer_format(out, "\"%s\"", json_string_value(value));
	} else if (json_is_array(value)) {
		buffer_format(out, "[");
		json_array_foreach(value, index, item) {
			buffer_format(out, "%s", index ? ", " : "");
			format_value(out, key, item, is_environment);
		}
		buffer_format(out, "]");
	} else if (json_is_object(value)) {
		buffer_format(out, "{");
		json_object_foreach(value, member_key, item) {
			buffer_format(out, "%s%s: ", separator, member_key);
			format_value(out, member_key, item, is_environment);
			separator = ", ";
		}
		buffer_format(out, "}");
	} else {
		char scalar[32] = {};
		json_dumpb(value, scalar, sizeof(scalar) - 1, JSON_ENCODE_ANY);
		buffer_format(out, "%s", scalar);
	}
}

static void diff_values(struct json_diff *diff, const char *path, const char *key, json_t *expected,
			json_t *actual);

static void diff_member(struct json_diff *diff, const char *path, struct json_member member)
{
	if (!json_equal(member.expected, member.actual) && !diff->is_equivalent(&member))
		diff_values(
			diff,
			arena_format(&diff->scratch, "%s%s%s", path, *path ? "." : "", member.key),
			member.key, member.expected, member.actual);
}

static void diff_objects(struct json_diff *diff, const char *path, const char *parent_key,
			 json_t *expected, json_t *actual)
{
	const char *key;
	json_t *value;
	json_object_foreach(expected, key, value)
		diff_member(diff, path,
			    (struct json_member){ parent_key, key, value,
						  json_object_get(actual, key), actual });
	json_object_foreach(actual, key, value)
		if (!json_object_get(expected, key))
			diff_member(
				diff, path,
				(struct json_member){ parent_key, key, nullptr, value, actual });
}

/* An argument list of another length is clearer as a whole than as shifted elements. */
static bool are_comparable_by_index(const json_t *expected, const json_t *actual)
{
	return json_is_array(expected) && json_is_array(actual) &&
	       (json_array_size(expected) == json_array_size(actual) ||
		json_is_object(json_array_get(expected, 0)));
}

static void diff_values(struct json_diff *diff, const char *path, const char *key, json_t *expected,
			json_t *actual)
{
	if (json_is_object(expected) && json_is_object(actual)) {
		diff_objects(diff, path, key, expected, actual);
	} else if (are_comparable_by_index(expected, actual)) {
		for (size_t i = 0; i < json_array_size(expected) || i < json_array_size(actual);
		     i++)
			diff_values(diff, arena_format(&diff->scratch, "%s[%zu]", path, i), key,
				    json_array_get(expected, i), json_array_get(actual, i));
	} else if (!json_equal(expected, actual)) {
		struct buffer expected_string = { .arena = &diff->scratch },
			      actual_string = expected_string;
		bool is_environment = strstr(path, ".env[");
		format_value(&expected_string, key, expected, is_environment);
		format_value(&actual_string, key, actual, is_environment);
		add_difference(diff->result, path, expected_string.bytes, actual_string.bytes);
	}
}

void diff_json(struct comparison_result *result, json_t *expected, json_t *actual,
	       json_member_filter *is_equivalent)
{
	struct json_diff diff = { result, .is_equivalent = is_equivalent };
	diff_values(&diff, "", "", expected, actual);
	arena_free(&diff.scratch);
}
