/* A deployment whose directory and mounts have spaces, signs and other scripts in their names. */
#include "tests/deploy/deployment_fixture.h"

#define NAME "My données 資料, a:b=c #1 $HOME it's"

static void comes_up_and_passes_its_probes(void **)
{
	make_image("tools", "busybox", nullptr);
	const char *directory = FORMAT("%s/" NAME, create_scratch_directory());
	struct deployment_fixture deployed = { "named", directory,
					       .policy = FORMAT("%s/deployment.avpol", directory) };
	assert_status(RUN("mkdir", "-p", FORMAT("%s/" NAME, directory)), 0);
	write_file(directory, NAME "/file", "data");
	write_file(directory, NAME ".key", "a-secret-word-0123456789\n");
	rewrite_deployment(
		&deployed,
		"secret word from file \"./" NAME ".key\"; volume store\n"
		"container app { image \"tools\"; command \"sleep\", \"1000\"; holds word\n"
		"mount \"./" NAME "\" at \"/in/" NAME "\"\n"
		"mount store at \"/out/" NAME "\" writable }\n"
		"sandbox box { image \"tools\"; mount \"./" NAME "\" at \"/" NAME "\"\n"
		"tool sh runs \"/bin/sh\", \"-c\" as sealed_call }; allow app -> box");
	start_deployment(&deployed);
	assert_string_equal(run_shell_in_container(
				    &deployed, "app",
				    "cd /out/*; cp /in/*/file .; pwd; cat file /run/secrets/word"),
			    "/out/" NAME "\ndataa-secret-word-0123456789");
	assert_status(AVPC(&deployed, "check", "--only", "files,secrets,workspaces"), 0);
	stop_deployment(&deployed);
}

int main(int argc, char **argv)
{
	(void)argc;
	enter_private_engine(argv);
	const struct CMUnitTest tests[] = { cmocka_unit_test(comes_up_and_passes_its_probes) };
	return cmocka_run_group_tests(tests, nullptr, nullptr);
}
