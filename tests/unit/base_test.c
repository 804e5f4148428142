#include "base/buffer.h"
#include "base/map.h"
#include "runtime/launch/bundle/checksum.h"
#include "tests/support/test.h"

static void map_keeps_every_key_as_it_grows(void **)
{
	struct map map = { 0 };
	static char values[5000];
	for (size_t i = 0; i < ARRAY_LEN(values); i++)
		*map_get_string_slot(get_test_arena(), &map, FORMAT("key %zu", i)) = &values[i];
	for (size_t i = 0; i < ARRAY_LEN(values); i++)
		assert_ptr_equal(map_find_string(&map, FORMAT("key %zu", i)), &values[i]);
	assert_null(map_find_string(&map, "key"));
	assert_null(map_find_string(&map, ""));
}

static void list_keeps_its_order_as_it_grows(void **)
{
	LIST(int) list = { 0 };
	for (int i = 0; i < 10000; i++)
		PUSH(get_test_arena(), &list, i);
	int expected = 0;
	FOR_EACH(item, &list)
		assert_int_equal(*item, expected++);
	assert_int_equal(expected, 10000);
}

static void buffer_joins_text(void **)
{
	struct buffer buffer = { .arena = get_test_arena() };
	assert_string_equal(buffer_get_string(&buffer), "");
	buffer_join(&buffer, ", ", "read");
	buffer_join(&buffer, ", ", "write");
	buffer_format(&buffer, " on %d", 3);
	assert_string_equal(buffer_get_string(&buffer), "read, write on 3");
}

static void checksum_gives_the_standard_check_value(void **)
{
	assert_int_equal(avp_crc32c("123456789", 9), 0xe3069283);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(map_keeps_every_key_as_it_grows),
		cmocka_unit_test(list_keeps_its_order_as_it_grows),
		cmocka_unit_test(buffer_joins_text),
		cmocka_unit_test(checksum_gives_the_standard_check_value),
	};
	return cmocka_run_group_tests(tests, nullptr, nullptr);
}
