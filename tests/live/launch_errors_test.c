/* When confinement cannot be applied: status 126, the cause named, and nothing run. */
#include <fcntl.h>
#include <unistd.h>

#include "tests/live/probe_fixture.h"

static void expect_launch(const struct confined *call)
{
	struct run_result result = RUN_CONFINED(call, "echo", "ran");
	assert_status(result, 0);
	assert_string_equal(result.out, "ran\n");
}

static void expect_refusal(const struct confined *call, const char *cause)
{
	const char *outcome;
	assert_not_confined(run_confined(call, ARGUMENTS("echo", "ran"), &outcome), cause);
	assert_contains(outcome, "\"not_confined\"");
}

static struct confined compile_valid_call(const char *rules)
{
	require_landlock_abi(6);
	struct confined call = compile_sealed_call(rules);
	expect_launch(&call);
	return call;
}

static void a_corrupt_bundle(void **)
{
	struct confined call = compile_valid_call("");
	size_t size;
	const char *bytes = read_file(call.bundle, &size);
	int fd = open(call.bundle, O_WRONLY | O_CLOEXEC);
	for (size_t at = 0; at < size; at += size / 23) {
		assert_int_equal(pwrite(fd, &(char){ (char)(bytes[at] ^ 1) }, 1, (off_t)at), 1);
		expect_refusal(&call, call.bundle);
		assert_int_equal(pwrite(fd, &bytes[at], 1, (off_t)at), 1);
	}
	expect_launch(&call);
	const size_t shorter[] = { size - 1, size / 2, 3, 0 };
	for (size_t i = 0; i < ARRAY_LEN(shorter); i++) {
		assert_int_equal(ftruncate(fd, (off_t)shorter[i]), 0);
		expect_refusal(&call, call.bundle);
	}
	close(fd);
	assert_int_equal(unlink(call.bundle), 0);
	expect_refusal(&call, "No such file");
}

static void an_invalid_profile_or_parameter(void **)
{
	struct confined call = compile_valid_call(""), wrong = call;
	wrong.profile = "nobody";
	expect_refusal(&wrong, "nobody");
	wrong = call;
	wrong.workspace = nullptr;
	expect_refusal(&wrong, "workspace");
	wrong = call;
	wrong.setting = "colour=red";
	expect_refusal(&wrong, "colour");
	wrong = call;
	wrong.workspace = FORMAT("%s/missing", call.workspace);
	expect_refusal(&wrong, wrong.workspace);
}

static void a_missing_path(void **)
{
	const char *data = create_scratch_directory();
	struct confined call = compile_valid_call(FORMAT("allow read on \"%s\"", data));
	assert_int_equal(rmdir(data), 0);
	expect_refusal(&call, data);
}

static void a_symlink_created_by_an_earlier_call(void **)
{
	struct confined call = compile_valid_call("allow write on $workspace / \"out\" optional");
	assert_string_equal(
		run_avp_probe(&call, FORMAT("symlink %s out", create_scratch_directory())), "ok");
	expect_refusal(&call, FORMAT("%s/out", call.workspace));
}

static void a_parameter_beyond_its_bound(void **)
{
	require_landlock_abi(6);
	struct probe_fixture fixture = probe_fixture_create();
	struct confined call = compile_sealed_call(probe_fixture_expand(
		&fixture, "param data path under \"%inside\"; allow read on $data"));
	call.setting = probe_fixture_expand(&fixture, "data=%inside/directory");
	expect_launch(&call);
	const char *const beyond[] = { "data=%outside", "data=%inside/..", "data=%inside/way_out" };
	for (size_t i = 0; i < ARRAY_LEN(beyond); i++) {
		call.setting = probe_fixture_expand(&fixture, beyond[i]);
		expect_refusal(&call, fixture.inside);
	}
}

static void a_grant_that_a_parameter_puts_beneath_a_denial(void **)
{
	struct probe_fixture fixture = probe_fixture_create();
	struct confined call =
		compile_valid_call(probe_fixture_expand(&fixture, "deny write on \"%inside\""));
	call.workspace = probe_fixture_expand(&fixture, "%inside/directory");
	expect_refusal(&call, probe_fixture_expand(&fixture, "overlaps the denial on '%inside'"));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_corrupt_bundle),
		cmocka_unit_test(an_invalid_profile_or_parameter),
		cmocka_unit_test(a_missing_path),
		cmocka_unit_test(a_symlink_created_by_an_earlier_call),
		cmocka_unit_test(a_parameter_beyond_its_bound),
		cmocka_unit_test(a_grant_that_a_parameter_puts_beneath_a_denial),
	};
	return cmocka_run_group_tests(tests, nullptr, nullptr);
}
