#include <errno.h>

#include "base/files.h"
#include "base/strings.h"
#include "tools/cli/cli.h"
#include "tools/import/import.h"

/* Individually valid rules can together exceed the size limit of a filter. */
static int check_policy(struct arena *arena, const char *path, const char *policy)
{
	const char *name = arena_format(arena, "%s (imported)", path);
	struct compilation *compilation =
		compile_policy((struct policy_input){ .path = name, .text = policy }, WITH_EXPORTS);
	int status = cli_report(compilation, name);
	compilation_free(compilation);
	return status;
}

static int import_file(struct arena *arena, struct import_request request)
{
	struct buffer json = { .arena = arena };
	int error = file_read(request.path, IMPORT_SIZE_LIMIT, &json);
	if (error == -EFBIG)
		return cli_fail("%s is larger than %d MiB", request.path, IMPORT_SIZE_LIMIT >> 20);
	if (error < 0)
		return cli_fail("cannot read %s: %s", request.path, strerror(-error));
	request.json = json.bytes;
	request.size = json.size;

	struct import_result result = import_seccomp(arena, &request);
	if (result.error) {
		fprintf(stderr, "%s\n", result.error);
		return EXIT_NO;
	}
	int status = check_policy(arena, request.path, result.policy);
	if (status != EXIT_YES)
		return status;
	for (size_t i = 0; i < result.note_count; i++)
		fprintf(stderr, "note: %s\n", result.notes[i]);
	fputs(result.policy, stdout);
	return EXIT_YES;
}

static int run_with_arena(struct arena *arena, const struct command *command, int argc, char **argv)
{
	static const struct option options[] = { { "capability", required_argument, nullptr, 'c' },
						 { 0 } };
	LIST(const char *) capabilities = { 0 };
	while (cli_get_next_option(command, argc, argv, ":", options) != -1) {
		if (!find_capability_by_name(optarg))
			return cli_fail_usage(command, "no capability is named `%s`", optarg);
		PUSH(arena, &capabilities, find_capability_by_name(optarg));
	}
	if (argc - optind != 2 || !strings_equal(argv[optind], "seccomp"))
		return cli_fail_usage(command, "name the kind, `seccomp`, and one file");
	return import_file(arena,
			   (struct import_request){ .path = argv[optind + 1],
						    .capabilities = capabilities.items,
						    .capability_count = capabilities.count });
}

static int run(const struct command *command, int argc, char **argv)
{
	struct arena arena = { 0 };
	int status = run_with_arena(&arena, command, argc, argv);
	arena_free(&arena);
	return status;
}

const struct command import_command = {
	"import",
	"seccomp PROFILE.json [--capability CAP_NAME]...",
	"Turn a Docker, Podman or OCI seccomp profile into a policy",
	"  --capability CAP_NAME  take the rules for a container that holds it; the default is "
	"none\n\n"
	"Prints a policy with one profile, `imported`. Whatever differs from the JSON is listed "
	"on\n"
	"stderr, and in the policy's comments.\n",
	run,
};
