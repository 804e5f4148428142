#include <errno.h>
#include <stdint.h>

#include "base/strings.h"
#include "tools/cli/cli.h"

/* clang-format off */
static const struct command *const commands[] = {
	&compile_command,
	&run_command,
	&learn_command,
	&explain_command,
	&lint_command,
	&diff_command,
	&up_command,
	&check_command,
	&down_command,
	&secrets_command,
	&mcp_command,
	&sign_command,
	&verify_command,
	&evidence_command,
	&import_command,
	&fmt_command,
	&lsp_command,
	&doctor_command,
};
/* clang-format on */

static void print_overview(FILE *out)
{
	fputs("usage: avpc COMMAND [ARGUMENT]...\n\n"
	      "Compiles, runs and explains .avpol confinement policies.\n\n",
	      out);
	for (size_t i = 0; i < ARRAY_LEN(commands); i++)
		fprintf(out, "  %-9s %s\n", commands[i]->name, commands[i]->summary);
	fputs("\n`avpc COMMAND --help` says more. The exit status is 0 for yes or success, 1 for "
	      "no or a\n"
	      "policy error, and 2 for a usage or system error.\n",
	      out);
}

static int report_unknown_name(const char *name)
{
	for (size_t i = 0; i < ARRAY_LEN(commands); i++)
		if (string_get_edit_distance(name, commands[i]->name) != SIZE_MAX)
			return cli_fail("no command is named `%s`; did you mean `%s`?", name,
					commands[i]->name);
	return cli_fail("no command is named `%s`; `avpc --help` lists them", name);
}

static int dispatch_command(int argc, char **argv)
{
	if (argc < 2) {
		print_overview(stderr);
		return EXIT_ERROR;
	}
	if (strings_equal(argv[1], "--version")) {
		puts("avpc " AVPOL_VERSION);
		return EXIT_YES;
	}
	bool is_help_request = strings_equal(argv[1], "--help") || strings_equal(argv[1], "-h") ||
			       strings_equal(argv[1], "help");
	if (is_help_request && argc == 2) {
		print_overview(stdout);
		return EXIT_YES;
	}
	const char *name = argv[1 + is_help_request];
	for (size_t i = 0; i < ARRAY_LEN(commands); i++)
		if (strings_equal(name, commands[i]->name))
			return is_help_request ? cli_print_help(commands[i])
					       : commands[i]->run(commands[i], argc - 1, argv + 1);
	return report_unknown_name(name);
}

int main(int argc, char **argv)
{
	int status = dispatch_command(argc, argv);
	if (fflush(stdout) != 0 || ferror(stdout))
		return cli_fail("cannot write the output: %s", strerror(errno));
	return status;
}
