/* `avpc sign`, `avpc verify` and avp-verify. */
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "compiler/emit/archive.h"
#include "tests/support/test.h"
#include "tools/deploy/signing/sign.h"

#define AVPC(directory_, ...) \
	RUN_WITH((struct run_options){ .directory = (directory_) }, get_program_path("avpc"), \
		 __VA_ARGS__)
#define SHELL(directory_, script) \
	RUN_WITH((struct run_options){ .directory = (directory_) }, "sh", "-ec", script)

/* Returns a directory with p.avpol, its signed output in out/, and the key pairs `key` and `other`.
 */
static const char *create_signed_directory(void)
{
	static const char *const programs[] = { "avp-run", "avp-ready", "avp-probe", "avp-verify" };
	for (size_t i = 0; i < ARRAY_LEN(programs); i++)
		get_program_path(programs[i]);
	const char *directory = create_scratch_directory();
	write_file(directory, "p.avpol",
		   "avpol 1\nuse \"std/call\"\nprofile p extends sealed_call { }\n"
		   "deployment d { signed by \"key.pub\"; container c { image \"i\"; command \"c\" "
		   "} }\n");
	assert_status(AVPC(directory, "sign", "--new-key", "key"), 0);
	assert_status(AVPC(directory, "sign", "--new-key", "other"), 0);
	assert_status(AVPC(directory, "compile", "p.avpol", "-o", "out"), 0);
	assert_status(AVPC(directory, "sign", "out", "--key", "key"), 0);
	return directory;
}

static void assert_refused(struct run_result result, int status, const char *cause)
{
	assert_status(result, status);
	assert_contains(FORMAT("%s%s", result.out, result.err), cause);
}

static void every_generated_file_is_covered(void **)
{
	const char *directory = create_signed_directory();
	assert_status(AVPC(directory, "verify", "out", "--key", "key.pub"), 0);
	assert_refused(AVPC(directory, "verify", "out", "--key", "other.pub"), 1, "another key");

	char *paths = read_file(FORMAT("%s/out/.avpc-files", directory), nullptr);
	size_t count = 0;
	for (char *path; *(path = strsep(&paths, "\n"));) {
		if (strcmp(path, ".env") == 0)
			continue;
		assert_status(
			SHELL(directory, FORMAT("cp -p out/%s kept; echo x >>out/%s", path, path)),
			0);
		assert_status(AVPC(directory, "verify", "out", "--key", "key.pub"), 1);
		assert_status(SHELL(directory, FORMAT("rm out/%s", path)), 0);
		assert_status(AVPC(directory, "verify", "out", "--key", "key.pub"), 1);
		assert_status(SHELL(directory, FORMAT("mv kept out/%s", path)), 0);
		count++;
	}
	assert_true(count >= 10);
	assert_status(AVPC(directory, "verify", "out", "--key", "key.pub"), 0);

	assert_status(AVPC(directory, "compile", "p.avpol", "-o", "out"), 0);
	assert_refused(AVPC(directory, "verify", "out", "--key", "key.pub"), 1, "is not signed");
}

static void openssl_and_sha256sum_agree(void **)
{
	require_program("/usr/bin/openssl");
	const char *directory = create_signed_directory();
	assert_status(SHELL(directory,
			    "openssl genpkey -algorithm ed25519 -out own; openssl pkey -in "
			    "own -pubout -out own.pub"),
		      0);
	assert_status(AVPC(directory, "sign", "out", "--key", "own"), 0);
	assert_status(SHELL(directory,
			    "cd out; sha256sum --quiet --strict --check signature\n"
			    "head -n 1 signature | cut -d ' ' -f 5 | tr a-f A-F | basenc "
			    "-d --base16 >../raw\n"
			    "sed '1s/.*/avpol signature 1/' signature >../message; cd ..\n"
			    "openssl pkeyutl -verify -pubin -inkey own.pub -rawin -in "
			    "message -sigfile raw"),
		      0);
}

static void keys_are_private_and_never_replaced(void **)
{
	const char *directory = create_signed_directory(),
		   *key = read_file(FORMAT("%s/key", directory), nullptr);
	assert_string_equal(SHELL(directory, "stat -c %a key").out, "600\n");
	assert_refused(AVPC(directory, "sign", "--new-key", "key"), 2, "File exists");
	assert_string_equal(read_file(FORMAT("%s/key", directory), nullptr), key);
	assert_refused(AVPC(directory, "sign", "out", "--key", "key.pub"), 2,
		       "not a private Ed25519 key");
	write_file(directory, "empty", "");
	assert_refused(AVPC(directory, "sign", "out", "--key", "empty"), 2,
		       "key file empty is empty");
	assert_refused(AVPC(directory, "sign", ".", "--key", "key"), 2,
		       "which `avpc compile` writes");
}

static struct run_result launch_verified(const char *directory, const char *key, const char *bundle)
{
	return RUN_WITH((struct run_options){ .directory = directory },
			get_program_path("avp-verify"), key, bundle, "c", "--", "/bin/echo", "ran");
}

static void only_a_signed_bundle_launches(void **)
{
	const char *directory = create_signed_directory(), *bundle = "out/containers/c/policy.avpb";
	assert_string_equal(launch_verified(directory, "key.pub", bundle).out, "ran\n");
	assert_refused(launch_verified(directory, "other.pub", bundle), 126, "another key");
	assert_refused(launch_verified(directory, "missing.pub", bundle), 126,
		       "cannot read the key");

	/* A valid bundle that allows more. */
	assert_status(SHELL(directory, "sed -i 's/command/allow syscall personality; &/' p.avpol"),
		      0);
	assert_status(AVPC(directory, "compile", "p.avpol", "-o", "wider"), 0);
	assert_refused(launch_verified(directory, "key.pub", "wider/containers/c/policy.avpb"), 126,
		       "is not signed");
	assert_status(
		SHELL(directory, "cp wider/containers/c/policy.avpb out/containers/c/beside.avpb"),
		0);
	assert_refused(launch_verified(directory, "key.pub", "out/containers/c/beside.avpb"), 126,
		       "beside.avpb is not signed");
	assert_status(SHELL(directory, "cp wider/containers/c/policy.avpb out/containers/c/"), 0);
	struct run_result altered = launch_verified(directory, "key.pub", bundle);
	assert_refused(altered, 126, "has changed since it was signed");
	assert_string_equal(altered.out, "");
}

/* Copies avp-verify to `directory`/bin, with `script` as the avp-run beside it. */
static void install_mock_launcher(const char *directory, const char *script)
{
	assert_status(
		SHELL(directory, FORMAT("mkdir -p bin; cp %s bin", get_program_path("avp-verify"))),
		0);
	const char *path = write_file(directory, "bin/avp-run", FORMAT("#!/bin/sh\n%s\n", script));
	assert_int_equal(chmod(path, 0755), 0);
}

#define LAUNCH_ARGUMENTS " key.pub out/containers/c/policy.avpb c -- "

static void avp_run_is_not_searched_in_path(void **)
{
	const char *directory = create_signed_directory();
	install_mock_launcher(directory, "echo mock");
	assert_string_equal(SHELL(directory, "bin/avp-verify" LAUNCH_ARGUMENTS "true").out,
			    "mock\n");
	struct run_result result =
		SHELL(directory, FORMAT("rm bin/avp-verify; PATH=$PWD/bin:$(dirname %s)\n"
					"avp-verify" LAUNCH_ARGUMENTS "/bin/echo ran",
					get_program_path("avp-verify")));
	assert_string_equal(result.out, "ran\n");
}

static void avp_run_loads_the_verified_bytes(void **)
{
	const char *directory = create_signed_directory();
	assert_status(SHELL(directory, "sed -i 's/command/env REPLACED = \"yes\"; &/' p.avpol"), 0);
	assert_status(AVPC(directory, "compile", "p.avpol", "-o", "unsigned"), 0);
	install_mock_launcher(directory,
			      FORMAT("cat unsigned/containers/c/policy.avpb >\"$1\"\n"
				     "cp unsigned/containers/c/policy.avpb out/containers/c\n"
				     "exec %s \"$@\"",
				     get_program_path("avp-run")));
	const char *command = "/bin/sh -c 'echo ${REPLACED-no}'";
	struct run_result verified =
		SHELL(directory, FORMAT("bin/avp-verify" LAUNCH_ARGUMENTS "%s", command));
	assert_string_equal(verified.out, "no\n");
	assert_contains(verified.err, "Operation not permitted");
	struct run_result control =
		SHELL(directory, FORMAT("%s out/containers/c/policy.avpb c -- %s",
					get_program_path("avp-run"), command));
	assert_string_equal(control.out, "yes\n");
}

static void servers_refuse_a_bundle_replaced_after_verification(void **)
{
	use_unsanitized("avp-sandbox");
	use_unsanitized("avp-egress");
	for (const char *const *server = ARGUMENTS("avp-sandbox", "avp-egress"); *server;
	     server++) {
		const char *directory = create_signed_directory(),
			   *bundle = "out/containers/c/policy.avpb",
			   *expected_error = "has changed since avp-verify checked it";
		const char *launch_script = FORMAT("bin/avp-verify" LAUNCH_ARGUMENTS "%s %s",
						   get_program_path(*server), bundle);
		/* The control gets further, and then finds no server in this bundle. */
		install_mock_launcher(directory,
				      FORMAT("exec %s \"$@\"", get_program_path("avp-run")));
		struct run_result control = SHELL(directory, launch_script);
		assert_contains(control.err, FORMAT("%s: ", *server));
		assert_null(strstr(control.err, expected_error));

		install_mock_launcher(directory, FORMAT("cp out/policy.avpb %s; exec %s \"$@\"",
							bundle, get_program_path("avp-run")));
		struct run_result replaced = SHELL(directory, launch_script);
		assert_int_not_equal(replaced.status, 0);
		assert_contains(replaced.err, expected_error);
	}
}

static void sealed_copy_is_not_a_descriptor_of_the_command(void **)
{
	const char *directory = create_signed_directory(),
		   *verifier = get_program_path("avp-verify");
	struct run_result descriptors = SHELL(
		directory, FORMAT("%s" LAUNCH_ARGUMENTS "/bin/ls -l /proc/self/fd <&-", verifier));
	assert_contains(descriptors.out, " 1 -> ");
	assert_null(strstr(descriptors.out, "memfd:bundle"));
	assert_refused(SHELL(directory, FORMAT("%s key.pub out/containers/c/policy.avpb c "
					       "--status-fd 3 -- /bin/true 3>&-",
					       verifier)),
		       126, "--status-fd 3 is not a descriptor");
}

#define APPEND_VARIABLE(line) "echo '" line "' >>out/.env"
#define UNSIGNED_FILE(path) { path, "touch out/" path, path " is not signed" }

static const struct modification {
	const char *name, *script;
	const char *expected_error; /* nullptr if the directory must still verify */
} modifications[] = {
	UNSIGNED_FILE("compose.yaml"),
	UNSIGNED_FILE("compose.override.yml"),
	UNSIGNED_FILE("compose.override.yaml"),
	UNSIGNED_FILE("docker-compose.yml"),
	UNSIGNED_FILE("docker-compose.yaml"),
	UNSIGNED_FILE("docker-compose.override.yml"),
	UNSIGNED_FILE("docker-compose.override.yaml"),
	UNSIGNED_FILE("Compose.Override.YML"),
	UNSIGNED_FILE("kustomization.yaml"),
	UNSIGNED_FILE("Kustomization"),
	UNSIGNED_FILE("pod.json"),
	UNSIGNED_FILE(".hidden.yml"),
	UNSIGNED_FILE("avpol-bin/extra"),
	UNSIGNED_FILE("containers/c/.extra"),
	{ "a container's signature in place of the output's",
	  "cp out/containers/c/* out; echo '# edited' >>out/compose.yml",
	  "compose.yml is not signed" },
	{ "an empty signature", ": >out/signature", "the signature file is empty" },
	{ "CR in the signature", "tr '\\n' '\\r' <out/signature >s; mv s out/signature",
	  "CR line endings" },
	{ "a linked file", "mv out/avpol-bin/avp-run .; ln -s ../../avp-run out/avpol-bin",
	  "avpol-bin/avp-run is a symbolic link" },
	{ "a linked directory", "mv out/containers .; ln -s ../containers out",
	  "is a symbolic link, or is beneath one" },
	{ "a dangling .env", "ln -sf /proc/self/cwd/other.env out/.env",
	  ".env is a symbolic link" },
	{ "COMPOSE_FILE", APPEND_VARIABLE("COMPOSE_FILE=other.txt"), ".env:4: Compose would load" },
	{ "export", APPEND_VARIABLE("export COMPOSE_FILE=x"), ".env:4: Compose would load" },
	{ "YAML syntax", APPEND_VARIABLE("COMPOSE_FILE: x"), ".env:4: Compose would load" },
	{ "avpol.env", "echo COMPOSE_FILE=x >out/avpol.env", "avpol.env:1: Compose would load" },
	{ "an assignment after a value",
	  APPEND_VARIABLE("AVPOL_POLICY_FOLDER=\"/a\" COMPOSE_FILE=\"x\""),
	  "literal absolute path" },
	{ "an assignment after a carriage return", "printf '#\\rCOMPOSE_FILE=x' >>out/.env",
	  ".env:4: the line contains a carriage return" },
	{ "an assignment after NUL", "printf '#\\0\\nCOMPOSE_FILE=x' >>out/.env", "NUL byte" },
	{ "interpolation", APPEND_VARIABLE("AVPOL_OUTPUT_FOLDER=\"/$PWD/x\""),
	  "literal absolute path" },
	{ "a parent reference", APPEND_VARIABLE("AVPOL_OUTPUT_FOLDER=/nonexistent/../tmp"),
	  "literal absolute path" },
	{ "a magic link", APPEND_VARIABLE("AVPOL_OUTPUT_FOLDER=/proc/self/cwd/x"),
	  "cannot resolve AVPOL_OUTPUT_FOLDER" },
	{ "a modified original",
	  "cp -a out copy; mv out original; mv copy out\n"
	  "echo x >>original/avpol-bin/avp-run; echo AVPOL_OUTPUT_FOLDER=$PWD/original >out/.env",
	  "original, which holds other files" },
	{ "mounts from the output", "echo AVPOL_POLICY_FOLDER=$PWD/out >>out/.env",
	  "so Compose would load unsigned files" },
	{ "an identical original",
	  "cp -a out original; echo AVPOL_OUTPUT_FOLDER=$PWD/original >out/.env", nullptr },
	{ "a path of another host", APPEND_VARIABLE("AVPOL_OUTPUT_FOLDER=\"/nonexistent/out\""),
	  nullptr },
	{ "no .env", "rm out/.env", nullptr },
	{ "CRLF in .env", "sed -i 's/$/\\r/' out/.env", nullptr },
	{ "a file that nothing loads", "touch out/notes.txt", nullptr },
};

static void check_modification(void **state)
{
	const struct modification *modification = *state;
	const char *directory = create_signed_directory();
	assert_status(SHELL(directory, modification->script), 0);
	struct run_result result = AVPC(directory, "verify", "out", "--key", "key.pub");
	if (modification->expected_error)
		assert_refused(result, 1, modification->expected_error);
	else
		assert_status(result, 0);
}

static void output_path_may_contain_special_characters(void **)
{
	const char *directory = create_signed_directory(), *output = "a \"$b\" \\c\n#é";
	assert_status(AVPC(directory, "compile", "p.avpol", "-o", output), 0);
	assert_status(AVPC(directory, "sign", output, "--key", "key"), 0);
	struct run_result result = AVPC(directory, "verify", output, "--key", "key.pub");
	assert_status(result, 0);
	assert_contains(result.out, FORMAT("come from %s\n", directory));

	/* The variable is decoded, and not taken for a path of another host. */
	assert_status(RUN_WITH((struct run_options){ .directory = directory }, "sh", "-ec",
			       "cp -a \"$0\" copy; touch \"$0/avpol-bin/extra\"", output),
		      0);
	assert_refused(AVPC(directory, "verify", "copy", "--key", "key.pub"), 1,
		       "which holds other files");
}

static void readiness_checks_verify_the_bundle(void **)
{
	const char *directory = create_signed_directory();
	assert_status(SHELL(directory, "sed -i 's/command/ready runs \"true\"; &/; "
				       "s/signed by/kubernetes { runtime \"r\"; "
				       "waive inodes, noexec, logs, pids }; &/' p.avpol"),
		      0);
	assert_status(AVPC(directory, "compile", "p.avpol", "-o", "out"), 0);
	assert_status(AVPC(directory, "compile", "p.avpol", "-o", "k", "--target", "kubernetes"),
		      0);
	for (const char *const *name = ARGUMENTS("out/compose.yml", "k/kubernetes.yml"); *name;
	     name++) {
		const char *manifest = read_file(FORMAT("%s/%s", directory, *name), nullptr);
		assert_contains(manifest, "c.ready");
		assert_null(strstr(manifest, "/avpol/bin/avp-run"));
	}
	assert_status(AVPC(directory, "sign", "k", "--key", "key"), 0);
	assert_status(AVPC(directory, "verify", "k", "--key", "key.pub"), 0);
}

static void up_requires_matching_signatures(void **)
{
	const char *directory = create_signed_directory();
	assert_refused(AVPC(directory, "up", "p.avpol", "--no-start"), 1,
		       "nothing signs the bundles");
	assert_refused(AVPC(directory, "up", "p.avpol", "--no-start", "--key", "other"), 1,
		       "another key");
	assert_int_not_equal(access(FORMAT("%s/.compiled", directory), F_OK), 0);
	assert_status(AVPC(directory, "up", "p.avpol", "--no-start", "--key", "key"), 0);
	assert_status(AVPC(directory, "up", "p.avpol", "--no-start", "--signed", "out"), 0);
	assert_string_equal(
		launch_verified(directory, "key.pub", ".compiled/d/containers/c/policy.avpb").out,
		"ran\n");

	assert_status(SHELL(directory, "sed -i 's/command/allow syscall personality; &/' p.avpol"),
		      0);
	assert_refused(AVPC(directory, "up", "p.avpol", "--no-start", "--signed", "out"), 1,
		       "has changed");
}

static void dropping_the_key_is_a_widening(void **)
{
	const char *directory = create_signed_directory();
	assert_status(SHELL(directory, "sed 's/signed by \"key.pub\";//' p.avpol >plain.avpol"), 0);
	assert_refused(AVPC(directory, "diff", "out", "plain.avpol"), 1, "unsigned bundles");
	assert_status(AVPC(directory, "diff", "plain.avpol", "p.avpol"), 0);
}

static int verify_packed(const struct output_files *files, EVP_PKEY *key, struct avp_error *error)
{
	struct buffer archive = { .arena = get_test_arena() };
	struct output_files unpacked = { 0 };
	assert_int_equal(archive_pack(files, 0, &archive, error), 0);
	assert_int_equal(archive_unpack(&archive, &unpacked, error), 0);
	return verify_files(get_test_arena(), &unpacked, "", key, error);
}

static void an_archive_may_not_gain_lose_or_change_a_file(void **)
{
	EVP_PKEY *key = EVP_PKEY_Q_keygen(nullptr, nullptr, "ED25519");
	struct avp_error error;
	struct output_files files = { 0 };
	PUSH(get_test_arena(), &files, { "a", "one", .size = 3 });
	PUSH(get_test_arena(), &files, { "b/empty", "", .size = 0 });
	assert_int_equal(add_signature(get_test_arena(), &files, "", key, &error), 0);
	assert_int_equal(verify_packed(&files, key, &error), 0);

	static const struct {
		struct output_file added;
		const char *cause;
	} additions[] = { { { "c", "", .size = 0 }, "c is not signed" },
			  { { "a", "one", .size = 3 }, "a is not signed" },
			  { { ".env", "", .size = 0 }, ".env is not signed" } };
	for (size_t i = 0; i < ARRAY_LEN(additions); i++) {
		PUSH(get_test_arena(), &files, additions[i].added);
		assert_true(verify_packed(&files, key, &error) < 0);
		assert_string_equal(error.message, additions[i].cause);
		files.count--;
	}
	assert_true(verify_packed(&(struct output_files){ files.items + 1, .count = 2 }, key,
				  &error) < 0);
	assert_string_equal(error.message, "a is signed, but missing");
	files.items[0].bytes = "two";
	assert_true(verify_packed(&files, key, &error) < 0);
	assert_string_equal(error.message, "a has changed since it was signed");
	EVP_PKEY_free(key);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(every_generated_file_is_covered),
		cmocka_unit_test(openssl_and_sha256sum_agree),
		cmocka_unit_test(keys_are_private_and_never_replaced),
		cmocka_unit_test(only_a_signed_bundle_launches),
		cmocka_unit_test(avp_run_is_not_searched_in_path),
		cmocka_unit_test(avp_run_loads_the_verified_bytes),
		cmocka_unit_test(servers_refuse_a_bundle_replaced_after_verification),
		cmocka_unit_test(sealed_copy_is_not_a_descriptor_of_the_command),
		cmocka_unit_test(output_path_may_contain_special_characters),
		cmocka_unit_test(readiness_checks_verify_the_bundle),
		cmocka_unit_test(up_requires_matching_signatures),
		cmocka_unit_test(dropping_the_key_is_a_widening),
		cmocka_unit_test(an_archive_may_not_gain_lose_or_change_a_file),
	};
	ROW_TESTS(modification_tests, modifications, check_modification);
	return cmocka_run_group_tests(tests, nullptr, nullptr) +
	       cmocka_run_group_tests(modification_tests, nullptr, nullptr);
}
