#include <signal.h>

#include "tools/cli/check.h"
#include "tools/deploy/project.h"

static int deploy_project(struct project *project, const char *path, bool should_start)
{
	int result = project_prepare(project);
	if (result == 0 && should_start && compilation_succeeded(project->compilation))
		result = project_start(project);
	project_end(project);
	int status = cli_report(project->compilation, path);
	if (result < 0)
		return cli_fail("%s", project->error.message);
	if (status == EXIT_YES)
		printf("%s is %s\n", project->deployment->name, should_start ? "up" : "prepared");
	return status;
}

static int run(const struct command *command, int argc, char **argv)
{
	static const struct option options[] = { { "with", required_argument, nullptr, 'w' },
						 { "no-start", no_argument, nullptr, 'n' },
						 { "key", required_argument, nullptr, 'k' },
						 { "signed", required_argument, nullptr, 's' },
						 { "no-check", no_argument, nullptr, 'u' },
						 CONTACT_OPTIONS,
						 { 0 } };
	struct arena arena = { 0 };
	struct strings merged_files = { 0 };
	const char *private_key = nullptr, *signed_directory = nullptr;
	struct check_options contacts = { .resolves_services = true };
	bool should_start = true, should_check = true;
	for (int option; (option = cli_get_next_option(command, argc, argv, ":", options)) != -1;)
		if (option == 'w')
			PUSH(&arena, &merged_files, optarg);
		else if (option == 'k')
			private_key = optarg;
		else if (option == 's')
			signed_directory = optarg;
		else if (option == 'u')
			should_check = false;
		else if (!cli_parse_contact_option(command, &arena, option, &contacts))
			should_start = false;

	struct project project = { 0 };
	int status = argc - optind == 1 ? cli_open_project(argv[optind], TARGET_COMPOSE, &project)
					: cli_fail_usage(command, "name one policy file");
	/* Exceeding RLIMIT_FSIZE then fails with EFBIG, and partial output is removed. */
	signal(SIGXFSZ, SIG_IGN);
	project.merged_files = merged_files;
	project.private_key = private_key;
	project.signed_directory = signed_directory;
	if (status == EXIT_YES)
		status = deploy_project(&project, argv[optind], should_start);
	if (status == EXIT_YES && should_start && should_check && fflush(stdout) == 0)
		status = cli_check_and_print(&project, contacts, FORMAT_TEXT, false);
	if (project.compilation)
		compilation_free(project.compilation);
	arena_free(&arena);
	return status;
}

const struct command up_command = {
	"up",
	"FILE [--with COMPOSE_FILE]... [--key PRIVATE_KEY | --signed DIR] [--no-start] "
	"[--no-check] [--site HOST[:PORT]] [--contact NAME]...",
	"Start or update a deployment, wait until it is ready, and probe it",
	"  --with COMPOSE_FILE  merge a file of your own, unless it weakens the policy\n"
	"  --key PRIVATE_KEY    sign the bundles, for a deployment that says `signed by`\n"
	"  --signed DIR         take their signatures from a directory that `avpc sign` signed\n"
	"  --no-start           check and write everything, but start nothing\n"
	"  --no-check           do not run `avpc check` afterwards\n" CONTACT_HELP "\n"
	"Secrets are kept in " GENERATED_DIRECTORY
	"/ beside FILE, and the output in " COMPILED_DIRECTORY
	"/.\nOnly containers whose policy or secrets have changed are recreated.\n",
	run,
};
