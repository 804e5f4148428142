/* Containers that name a key, and the evidence of a running deployment. */
#include <stdlib.h>

#include "tests/deploy/deployment_fixture.h"

static struct deployment_fixture deployed;
static const char *private_key, *public_key;

static void a_signed_deployment_starts(void **)
{
	make_image("tools", "busybox", nullptr);
	deployed = write_deployment(
		"signed",
		"signed by \"key.pub\"; secret word from env \"WORD\"\n"
		"container app { image \"tools\"; command \"sleep\", \"1000\"; holds word }\n"
		"sandbox box { image \"tools\" }; egress door { allow public on 443 }\n"
		"allow app -> box, door");
	private_key = FORMAT("%s/key", deployed.directory);
	public_key = FORMAT("%s.pub", private_key);
	setenv("WORD", "a-secret-word-0123456789", true);
	assert_status(RUN(get_program_path("avpc"), "sign", "--new-key", private_key), 0);
	assert_status(AVPC(&deployed, "up", "--key", private_key), 0);
	assert_contains(inspect_container(&deployed, "door", "{{.Path}}"), "avp-verify");
	assert_string_equal(inspect_container(&deployed, "box", "{{.State.Health.Status}}"),
			    "healthy");
	assert_contains(inspect_container(&deployed, "box", "{{.Config.Healthcheck.Test}}"),
			"avp-verify");
}

static const char *read_archive_member(const char *archive, const char *name)
{
	return get_output(RUN("tar", "-xOf", archive, FORMAT("evidence/%s", name)));
}

static void evidence_is_whole_signed_and_holds_no_secret(void **)
{
	const char *archive = FORMAT("%s/evidence.tar", deployed.directory);
	assert_status(AVPC(&deployed, "evidence", "-o", archive, "--key", private_key), 0);
	assert_status(RUN(get_program_path("avpc"), "verify", archive, "--key", public_key), 0);
	assert_contains(read_archive_member(archive, "images.json"),
			inspect_container(&deployed, "app", "{{.Image}}"));
	assert_contains(read_archive_member(archive, "host.json"), get_output(RUN("uname", "-r")));
	assert_contains(read_archive_member(archive, "probes.json"), "\"app\"");
	assert_contains(read_archive_member(archive, "report.md"), "door");
	assert_contains(get_output(RUN("tar", "-tf", archive)),
			"evidence/output/containers/box/policy.avpb");
	assert_status(
		RUN("grep", "-e", getenv("WORD"), "-e", "612d7365637265742d776f7264", archive), 1);

	assert_status(RUN("sed", "-i", "s/landlock_abi/landlock_ABI/", archive), 0);
	assert_status(RUN(get_program_path("avpc"), "verify", archive, "--key", public_key), 1);
}

static void assert_refuses_to_start(const char *cause)
{
	DOCKER("update", "--restart=no", get_engine_name(&deployed, "app"));
	DOCKER("restart", "--time=0", get_engine_name(&deployed, "app"));
	assert_string_equal(DOCKER("wait", get_engine_name(&deployed, "app")), "126");
	assert_contains(get_container_logs(&deployed, "app"), cause);
}

static void a_container_refuses_an_altered_or_unsigned_bundle(void **)
{
	const char *directory = FORMAT("%s/.compiled/signed/containers/app", deployed.directory),
		   *other = create_scratch_directory();
	assert_status(
		RUN("sed", "-i", "s/holds word/&; allow syscall personality/", deployed.policy), 0);
	assert_status(AVPC(&deployed, "compile", "-o", other), 0);
	assert_status(RUN("cp", FORMAT("%s/containers/app/policy.avpb", other), directory), 0);
	assert_refuses_to_start("policy.avpb has changed since it was signed");
	assert_status(RUN("rm", FORMAT("%s/signature", directory)), 0);
	assert_refuses_to_start("is not signed");
	stop_deployment(&deployed);
}

int main(int argc, char **argv)
{
	(void)argc;
	enter_private_engine(argv);
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_signed_deployment_starts),
		cmocka_unit_test(evidence_is_whole_signed_and_holds_no_secret),
		cmocka_unit_test(a_container_refuses_an_altered_or_unsigned_bundle),
	};
	return cmocka_run_group_tests(tests, nullptr, nullptr);
}
