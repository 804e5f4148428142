/* The JSON that servers accept from clients, beyond what jansson does. */
#include "runtime/servers/common/json_reader.h"

#include "tests/support/test.h"

static const struct row {
	const char *name, *input;
	const char *expected; /* nullptr if the input is invalid */
} rows[] = {
	/* clang-format off */
	{ "surrogate pair", "[\"\\ud83d\\ude00\"]", "[\"😀\"]" },
	{ "unpaired surrogates", "[\"\\ude00\\ud83d\", \"\\uD83Da\"]", "[\"\uFFFD\uFFFD\",\"\uFFFDa\"]" },
	{ "unpaired before a pair", "[\"\\ud83d\\ud83d\\ude00\"]", "[\"\uFFFD😀\"]" },
	{ "escaped backslash", "[\"\\\\ud800\\\\\", \"\\\"1e999\"]", "[\"\\\\ud800\\\\\",\"\\\"1e999\"]" },
	{ "zero byte", "{\"\\u0000\" : \"\\u0000\"}", "{\"\uFFFD\":\"\\u0000\"}" },
	{ "64-bit limits", "[9223372036854775807,-9223372036854775808]", "[9223372036854775807,-9223372036854775808]" },
	{ "large integers", "[100000000000000000000,-9300000000000000000]", "[1e20,-9.3e18]" },
	{ "large reals", "[2e308,-1.5E+9999,1e-999]", "[1e308,-1e308,0]" },
	{ "integral reals", "{\"a\":[5.0,1e3,-2.5,9007199254740993.0]}", "{\"a\":[5,1000,-2.5,9.007199255e15]}" },
	{ "byte-order mark", "\xef\xbb\xbf[]", "[]" },
	{ "leading zero", "[0100000000000000000000]", nullptr },
	{ "malformed real", "[1e999-1]", nullptr },
	{ "truncated escape", "[\"\\ud80", nullptr },
	{ "trailing backslash", "[\"\\", nullptr },
	/* clang-format on */
};

static void test_parses_row(void **state)
{
	const struct row *row = *state;
	struct json_parse_status status;
	size_t size = strlen(row->input);
	json_t *value = json_parse_in_place(arena_copy(get_test_arena(), row->input, size), size, 0,
					    &status);
	if (!row->expected) {
		assert_null(value);
		return;
	}
	assert_non_null(value);
	char *actual = json_dumps(value, JSON_COMPACT | JSON_REAL_PRECISION(10));
	assert_string_equal(actual, row->expected);
	assert_int_equal(status.has_replacements, strstr(row->expected, "\uFFFD") != nullptr);
	free(actual);
	json_decref(value);
}

int main(void)
{
	ROW_TESTS(tests, rows, test_parses_row);
	return cmocka_run_group_tests(tests, nullptr, nullptr);
}
