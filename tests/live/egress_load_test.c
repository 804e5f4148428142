/* avp-egress leaks no memory or descriptors. `make bench` does the same with 100,000 requests. */
#include "tests/support/egress.h"
#include "tests/support/mixed_requests.h"

constexpr int WARMUP_REQUEST_COUNT = 2000;
constexpr int MEASURED_REQUEST_COUNT = 6000;
constexpr int RESIDENT_LIMIT_KIB = 8 << 10;
/* Less than one minimal heap block (32 bytes) for each measured request. */
constexpr int GROWTH_LIMIT_KIB = 128;

/* Returns the resident size in KiB once all of the requests' connections are closed. */
static size_t measure_resident_size_after(size_t request_count, size_t idle_descriptor_count)
{
	send_mixed_requests(request_count);
	wait_for_descriptor_count(idle_descriptor_count);
	return get_resident_kib(get_egress_pid());
}

static void mixed_requests_leak_nothing(void **state)
{
	start_mixed_egress();
	size_t descriptors = count_egress_descriptors();
	size_t baseline_kib = measure_resident_size_after(WARMUP_REQUEST_COUNT, descriptors);
	size_t final_kib = measure_resident_size_after(MEASURED_REQUEST_COUNT, descriptors);
	print_message("resident: %zu KiB after the warm-up, %zu KiB at the end\n", baseline_kib,
		      final_kib);
	/* ASan quarantines freed memory, and reports leaks at exit instead. */
	if (!IS_SANITIZED) {
		assert_in_range(final_kib, 0, RESIDENT_LIMIT_KIB);
		assert_in_range(final_kib, 0, baseline_kib + GROWTH_LIMIT_KIB);
	}
	egress_stops_cleanly(state);
}

int main(void)
{
	const struct CMUnitTest tests[] = { cmocka_unit_test(mixed_requests_leak_nothing) };
	return cmocka_run_group_tests(tests, nullptr, nullptr);
}
