#include <signal.h>
#include <unistd.h>

#include "tools/cli/cli.h"
#include "tools/deploy/cluster.h"

static int print_secrets(struct project *project, const char *path,
			 const struct strings *excluded_names)
{
	struct buffer yaml = { 0 };
	/* Exceeding RLIMIT_FSIZE then fails with EFBIG, and partial output is removed. */
	signal(SIGXFSZ, SIG_IGN);
	int result = cluster_write_secrets(project, excluded_names, &yaml);
	project_end(project);
	int status = cli_report(project->compilation, path);
	if (result < 0)
		return cli_fail("%s", project->error.message);
	fputs(buffer_get_string(&yaml), stdout);
	return status;
}

static int run(const struct command *command, int argc, char **argv)
{
	static const struct option options[] = { { "key", required_argument, nullptr, 'k' },
						 { "signed", required_argument, nullptr, 's' },
						 { "except", required_argument, nullptr, 'e' },
						 { 0 } };
	struct arena arena = { 0 };
	struct strings excluded_names = { 0 };
	const char *private_key = nullptr, *signed_directory = nullptr;
	for (int option; (option = cli_get_next_option(command, argc, argv, ":", options)) != -1;)
		if (option == 'e')
			PUSH(&arena, &excluded_names, optarg);
		else
			*(option == 'k' ? &private_key : &signed_directory) = optarg;
	if (argc - optind != 1)
		exit(cli_fail_usage(command, "name one policy file"));
	if (isatty(STDOUT_FILENO))
		exit(cli_fail(
			"this prints secrets, so pipe it to `kubectl apply --server-side -f -`"));

	struct project project;
	int status = cli_open_project(argv[optind], TARGET_KUBERNETES, &project);
	project.private_key = private_key;
	project.signed_directory = signed_directory;
	if (status == EXIT_YES)
		status = print_secrets(&project, argv[optind], &excluded_names);
	compilation_free(project.compilation);
	arena_free(&arena);
	return status;
}

const struct command secrets_command = {
	"secrets",
	"FILE [--except SECRET]... [--key PRIVATE_KEY | --signed DIR]",
	"Print the Kubernetes Secrets that a deployment's manifests refer to",
	"They hold the policy's secrets and tokens, and the files that it mounts from this host.\n"
	"Pipe them to `kubectl apply --server-side -f -`.\n\n"
	"  --except SECRET    leave out one that you supply yourself, and its tokens\n"
	"  --key PRIVATE_KEY  sign the bundles, for a deployment that says `signed by`\n"
	"  --signed DIR       take their signatures from a directory that `avpc sign` signed\n\n"
	"Generated secrets are kept in " GENERATED_DIRECTORY "/ beside FILE.\n",
	run,
};
