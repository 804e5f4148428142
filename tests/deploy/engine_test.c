/* The engine that the other tests use. */
#include <unistd.h>

#include "tests/deploy/engine.h"

static void has_no_uplink(void **)
{
	assert_string_equal(get_output(RUN("ip", "route", "show", "default")), "");
	assert_string_equal(get_output(RUN("sh", "-c", "ip -brief link | cut -d ' ' -f 1")),
			    "lo\ndocker0");
}

static void a_second_engine_is_apart_and_leaves_nothing(void **)
{
	make_image("test/first:1", "busybox", nullptr);
	const char *script =
		FORMAT("docker images --quiet; %s test/second:1 busybox;"
		       "docker run --detach test/second:1 sleep 1000 >/dev/null;"
		       "find /sys/fs/cgroup -name \"${PRIVATE_ENGINE##*/}\" | grep -q . &&"
		       "printf %%s \"$PRIVATE_ENGINE\"; exit 3",
		       get_source_path("scripts/make-image"));
	struct run_result result = RUN(get_source_path("scripts/with-docker"), "sh", "-ec", script);
	assert_status(result, 3);
	assert_ptr_equal(strstr(result.out, "/tmp/avpol-engine."), result.out);
	assert_int_equal(access(result.out, F_OK), -1);
	assert_string_equal(RUN("find", "/sys/fs/cgroup", "-name", basename(result.out)).out, "");
	assert_string_equal(DOCKER("images", "--format", "{{.Repository}}"), "test/first");
}

int main(int argc, char **argv)
{
	(void)argc;
	enter_private_engine(argv);
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(has_no_uplink),
		cmocka_unit_test(a_second_engine_is_apart_and_leaves_nothing),
	};
	return cmocka_run_group_tests(tests, nullptr, nullptr);
}
