/* avp-sandbox leaks nothing under concurrent clients. The sanitized run checks its memory. */
#include "tests/support/sandbox_load.h"

static void mixed_calls_leak_nothing(void **)
{
	use_sandbox(LOAD_STATEMENTS "\nlimit calls 8");
	struct resource_usage before = measure_sandbox_usage();
	run_sandbox_load(32, 30);
	struct resource_usage after = measure_sandbox_usage();
	assert_int_equal(after.processes, 0);
	assert_int_equal(after.threads, 1);
	assert_int_equal(after.files, 0);
	assert_int_equal(after.descriptors, before.descriptors);
	if (!IS_SANITIZED)
		assert_in_range(after.resident_kib, 1, 8 << 10);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(mixed_calls_leak_nothing),
		cmocka_unit_test(sandbox_stops_cleanly),
	};
	return cmocka_run_group_tests(tests, nullptr, nullptr);
}
