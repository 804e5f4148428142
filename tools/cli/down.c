#include "tools/cli/cli.h"
#include "tools/deploy/project.h"

static int run(const struct command *command, int argc, char **argv)
{
	cli_get_next_option(command, argc, argv, ":", (struct option[]){ { 0 } });
	if (argc - optind != 1)
		return cli_fail_usage(command, "name one policy file");
	struct project project = { 0 };
	int status = cli_open_project(argv[optind], TARGET_COMPOSE, &project);
	if (status == EXIT_YES && project_stop(&project) < 0)
		status = cli_fail("%s", project.error.message);
	if (status == EXIT_YES)
		printf("%s is down\n", project.deployment->name);
	compilation_free(project.compilation);
	return status;
}

const struct command down_command = {
	"down",
	"FILE",
	"Stop a deployment and remove its containers and networks",
	"Volumes and secrets are kept.\n",
	run,
};
