/* The servers' JSON writer, against jansson's. */
#include "base/buffer.h"
#include "runtime/servers/common/json_writer.h"
#include "runtime/servers/common/lossy_string.h"
#include "tests/support/test.h"

static int add_to_buffer(const char *bytes, size_t size, void *buffer)
{
	buffer_add(buffer, bytes, size);
	return 0;
}

static void every_byte_at_every_boundary_is_written_as_jansson_does(void **)
{
	static char bytes[20000];
	for (size_t i = 0; i < sizeof(bytes); i++)
		bytes[i] = (char)(i < 10000 ? i : 1);
	for (size_t start = 0; start < 600; start++) {
		json_t *value = json_pack(
			"{so s[ifnb{}[]s] s{ss}}", "text",
			json_create_lossy_string(bytes + start, sizeof(bytes) - 2 * start), "list",
			-7, 0.25, true, "", "a \"key\"\n", "Zoë", "名/");
		struct buffer written = { .arena = get_test_arena() };
		assert_int_equal(json_write(value, add_to_buffer, &written), 0);
		char *expected = json_dumps(value, JSON_COMPACT);
		assert_string_equal(written.bytes, expected);
		free(expected);
		json_decref(value);
	}
}

static int fail_after(const char *bytes, size_t size, void *writes_left)
{
	(void)bytes, (void)size;
	return (*(int *)writes_left)-- == 0 ? -1 : 0;
}

static void any_failed_write_fails_the_whole(void **)
{
	json_t *value = json_pack("{s[ss] si}", "a", FORMAT("%9000s", ""), "", "b", 1);
	for (int failing = 0, left = -1; left < 0; failing++) {
		left = failing;
		int result = json_write(value, fail_after, &left);
		assert_int_equal(result, left < 0 ? -1 : 0);
	}
	json_decref(value);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(every_byte_at_every_boundary_is_written_as_jansson_does),
		cmocka_unit_test(any_failed_write_fails_the_whole),
	};
	return cmocka_run_group_tests(tests, nullptr, nullptr);
}
