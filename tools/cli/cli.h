/*
 * Option parsing and error output shared by avpc's commands. Each command defines one struct
 * command and owns the compilations that it creates.
 */
#pragma once

#include <getopt.h>

#include "compiler/compile.h"

enum exit_status {
	EXIT_YES = 0,
	EXIT_NO = 1,
	EXIT_ERROR = 2
};

struct command {
	const char *name;
	const char *arguments; /* as the usage line shows them */
	const char *summary;
	const char *details; /* the rest of its --help */
	/* argv[0] is the command's name. */
	int (*run)(const struct command *command, int argc, char **argv);
};

extern const struct command compile_command;
extern const struct command run_command;
extern const struct command learn_command;
extern const struct command explain_command;
extern const struct command lint_command;
extern const struct command diff_command;
extern const struct command up_command;
extern const struct command check_command;
extern const struct command down_command;
extern const struct command secrets_command;
extern const struct command sign_command;
extern const struct command verify_command;
extern const struct command evidence_command;
extern const struct command import_command;
extern const struct command mcp_command;
extern const struct command fmt_command;
extern const struct command lsp_command;
extern const struct command doctor_command;

/* Prints "avpc: ..." to stderr and returns EXIT_ERROR. */
[[gnu::format(printf, 1, 2)]] int cli_fail(const char *format, ...);
/* Like cli_fail(), and also prints the command's usage line. */
[[gnu::format(printf, 2, 3)]] int cli_fail_usage(const struct command *command, const char *format,
						 ...);
/* Prints the command's help and returns EXIT_YES. */
int cli_print_help(const struct command *command);

/*
 * Wraps getopt_long(). For --help or an invalid option, prints the help or error and exits.
 * `short_options` must start with ":".
 */
int cli_get_next_option(const struct command *command, int argc, char **argv,
			const char *short_options, const struct option *long_options);

enum format {
	FORMAT_TEXT,
	FORMAT_JSON,
	FORMAT_MARKDOWN,
	FORMAT_HTML,
	FORMAT_SARIF,
	FORMAT_JUNIT,
	FORMAT_COUNT
};

#define FORMAT_BIT(format) (1U << (format))
#define DIAGNOSTIC_FORMATS \
	(FORMAT_BIT(FORMAT_TEXT) | FORMAT_BIT(FORMAT_JSON) | FORMAT_BIT(FORMAT_SARIF))

/*
 * Parses the value of --format. Exits with a usage error unless its bit is in `supported_formats`.
 */
enum format cli_parse_format(const struct command *command, const char *name,
			     unsigned supported_formats);

/* Parses the value of --target. Exits with a usage error if `name` is unknown. */
enum target cli_parse_target(const struct command *command, const char *name);

/* These print diagnostics to stderr and return the corresponding exit status. */
int cli_print_diagnostics(struct diagnostics *diagnostics);
int cli_report(struct compilation *compilation, const char *path);

/*
 * Compiles a policy that must have a deployment, and returns an exit status. After EXIT_YES no
 * diagnostic has been printed yet. The caller always frees the project's compilation.
 */
struct project;
int cli_open_project(const char *path, enum target target, struct project *ret_project);
/*
 * Like cli_report(), in one of DIAGNOSTIC_FORMATS. JSON and SARIF go to stdout, even when there are
 * no diagnostics.
 */
int cli_report_as(struct compilation *compilation, const char *path, enum format format);
