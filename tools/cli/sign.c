#include <errno.h>
#include <sys/stat.h>

#include "base/files.h"
#include "base/strings.h"
#include "compiler/emit/archive.h"
#include "tools/cli/cli.h"
#include "tools/deploy/signing/output_directory.h"
#include "tools/deploy/signing/sign.h"

static int read_output(struct arena *arena, const char *directory, struct output_files *files,
		       struct avp_error *error)
{
	const char *failed_path;
	int result = directory_read(arena, directory, files, &failed_path);
	return result < 0 ? avp_fail(error, -result,
				     "cannot read %s, which `avpc compile` writes: %m", failed_path)
			  : 0;
}

static int sign_directory(struct arena *arena, const char *directory, const char *key_path,
			  struct avp_error *error)
{
	EVP_PKEY *key = nullptr;
	struct output_files files = { 0 };
	int result = key_read(key_path, true, &key, error);
	if (result == 0)
		result = read_output(arena, directory, &files, error);
	if (result == 0)
		result = sign_output(arena, &files, key, error);
	EVP_PKEY_free(key);
	const char *failed_path;
	if (result == 0 && (result = directory_replace(arena, directory, &files, &failed_path)) < 0)
		avp_fail(error, -result, "cannot write %s: %m", failed_path);
	return result;
}

static int run_sign(const struct command *command, int argc, char **argv)
{
	static const struct option options[] = { { "key", required_argument, nullptr, 'k' },
						 { "new-key", required_argument, nullptr, 'n' },
						 { 0 } };
	const char *key = nullptr, *new_key = nullptr;
	for (int option; (option = cli_get_next_option(command, argc, argv, ":", options)) != -1;)
		*(option == 'k' ? &key : &new_key) = optarg;
	if (!key == !new_key || argc - optind != (key != nullptr))
		return cli_fail_usage(command, "name a directory and --key, or only --new-key");

	struct arena arena = { 0 };
	struct avp_error error;
	int result = key ? sign_directory(&arena, argv[optind], key, &error)
			 : key_create(&arena, new_key, &error);
	arena_free(&arena);
	return result < 0 ? cli_fail("%s", error.message) : EXIT_YES;
}

const struct command sign_command = {
	"sign",
	"DIR --key PRIVATE_KEY | --new-key FILE",
	"Sign a compiled directory: the bundles and every generated file",
	"  --key PRIVATE_KEY  an Ed25519 key in PEM\n"
	"  --new-key FILE     only make a key: FILE is private, and FILE.pub public\n",
	run_sign,
};

static int verify_archive(struct arena *arena, const char *path, EVP_PKEY *key,
			  struct avp_error *error)
{
	struct buffer archive = { .arena = arena };
	struct output_files files = { 0 };
	int result = file_read(path, SIGNED_FILE_SIZE_LIMIT, &archive);
	if (result < 0)
		return avp_fail(error, -result, "cannot read %s: %m", path);
	result = archive_unpack(&archive, &files, error);
	return result < 0 ? result : verify_files(arena, &files, "", key, error);
}

static int run_verify(const struct command *command, int argc, char **argv)
{
	static const struct option options[] = { { "key", required_argument, nullptr, 'k' },
						 { 0 } };
	const char *key_path = nullptr;
	while (cli_get_next_option(command, argc, argv, ":", options) != -1)
		key_path = optarg;
	if (!key_path || argc - optind != 1)
		return cli_fail_usage(command,
				      "name a directory or an archive, and the public key");

	const char *path = argv[optind], *policy_directory = nullptr;
	struct arena arena = { 0 };
	struct avp_error error;
	struct stat status;
	EVP_PKEY *key = nullptr;
	int result = key_read(key_path, false, &key, &error);
	if (result == 0)
		result = stat(path, &status) == 0 && S_ISDIR(status.st_mode)
				 ? verify_output_directory(&arena, path, key, &policy_directory,
							   &error)
				 : verify_archive(&arena, path, key, &error);
	if (result == 0)
		printf("%s is as it was signed\n", string_escape_unprintable(&arena, path));
	else if (result == -EBADMSG)
		printf("%s is NOT as it was signed: %s\n", string_escape_unprintable(&arena, path),
		       error.message);
	if (result == 0 && policy_directory)
		printf("the policy's relative mounts and secrets come from %s\n",
		       string_escape_unprintable(&arena, policy_directory));
	EVP_PKEY_free(key);
	arena_free(&arena);
	return result == 0	    ? EXIT_YES
	       : result == -EBADMSG ? EXIT_NO
				    : cli_fail("%s", error.message);
}

const struct command verify_command = {
	"verify",
	"DIR|ARCHIVE --key PUBLIC_KEY",
	"Check a signed directory, or an archive of evidence",
	"Needs no network. Exits 1 if anything is unsigned, altered or signed with another key.\n"
	"That includes any file in DIR that Compose, kubectl or a container would load.\n",
	run_verify,
};
