/* Files that released versions wrote, in tests/stored/VERSION. They are never regenerated. */
#include "tests/support/confined.h"

static void a_stored_bundle_confines(void **)
{
	const char *run = get_program_path("avp-run"), *stored = get_source_path("tests/stored/1"),
		   *bundle = FORMAT("%s/profile.avpb", stored),
		   *source = FORMAT("%s/profile.avpol", stored),
		   *workspace = FORMAT("workspace=%s", create_scratch_directory());
	struct run_result allowed = RUN(run, bundle, "stored", "--set", workspace, "--set",
					FORMAT("data=%s", stored), "--", "cat", source);
	assert_status(allowed, 0);
	assert_contains(allowed.out, "profile stored");
	struct run_result denied = RUN(run, bundle, "stored", "--set", workspace, "--set",
				       "data=/usr", "--", "cat", source);
	assert_status(denied, 1);
	assert_contains(denied.err, "Permission denied");
}

static void stored_files_can_be_audited(void **)
{
	const char *avpc = get_program_path("avpc");
	for (const char *const *name = ARGUMENTS("profile.avpb", "profile.avpol"); *name; name++) {
		const char *file = get_source_path(FORMAT("tests/stored/1/%s", *name));
		assert_status(RUN(avpc, "explain", file, "--can", "connect tcp 443"), 0);
		assert_status(RUN(avpc, "explain", file, "--can", "connect tcp 80"), 1);
	}
	struct run_result report =
		RUN(avpc, "explain", get_source_path("tests/stored/1/deployment.avpb"));
	assert_status(report, 0);
	assert_contains(report.out, "vessel on TCP port 8700");
	report = RUN(avpc, "explain", get_source_path("tests/stored/1/kubernetes.avpb"));
	assert_status(report, 0);
	assert_contains(report.out, "vessel on TCP port 8700");
	assert_contains(report.out, "Kubernetes");
}

static void stored_signatures_verify(void **)
{
	const char *avpc = get_program_path("avpc"),
		   *stored = get_source_path("tests/stored/1/signed"),
		   *key = FORMAT("%s/key.pub", stored),
		   *other_key = FORMAT("%s/k", create_scratch_directory());
	assert_status(RUN(avpc, "sign", "--new-key", other_key), 0);
	for (const char *const *name = ARGUMENTS("output", "evidence.tar"); *name; name++) {
		const char *path = FORMAT("%s/%s", stored, *name);
		assert_status(RUN(avpc, "verify", path, "--key", key), 0);
		assert_status(RUN(avpc, "verify", path, "--key", FORMAT("%s.pub", other_key)), 1);
	}
	get_program_path("avp-run");
	struct run_result launch = RUN(get_program_path("avp-verify"), key,
				       FORMAT("%s/output/containers/worker/policy.avpb", stored),
				       "worker", "--", "/bin/echo", "ran");
	assert_status(launch, 0);
	assert_string_equal(launch.out, "ran\n");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_stored_bundle_confines),
		cmocka_unit_test(stored_files_can_be_audited),
		cmocka_unit_test(stored_signatures_verify),
	};
	return cmocka_run_group_tests(tests, nullptr, nullptr);
}
