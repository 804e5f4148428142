#include "tools/cli/cli.h"
#include "tools/editor/server.h"

static int run(const struct command *command, int argc, char **argv)
{
	/* Many clients always pass --stdio. */
	static const struct option options[] = { { "stdio", no_argument, nullptr, 's' }, { 0 } };
	while (cli_get_next_option(command, argc, argv, ":", options) != -1)
		continue;
	if (optind < argc)
		return cli_fail_usage(command, "lsp takes no argument");
	return lsp_serve(stdin, stdout) ? EXIT_YES : EXIT_NO;
}

const struct command lsp_command = {
	"lsp",
	"[--stdio]",
	"Serve an editor by the Language Server Protocol",
	"Gives diagnostics, completion, hover, go to definition and formatting, over stdin and "
	"stdout.\n",
	run,
};
