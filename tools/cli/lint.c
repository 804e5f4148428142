#include "tools/audit/lint/lint.h"
#include "base/strings.h"
#include "tools/cli/cli.h"

static int lint_file(struct compilation *compilation, const char *path, enum format format)
{
	if (compilation->sources.count &&
	    string_starts_with(compilation->sources.items[0]->text, AVP_BUNDLE_MAGIC))
		return cli_fail("%s is a bundle, which omits ineffective rules; lint its source",
				path);
	if (compilation_succeeded(compilation))
		lint_policy(compilation);
	int status = cli_report_as(compilation, path, format);
	return status == EXIT_YES && compilation->diagnostics.count ? EXIT_NO : status;
}

static int run(const struct command *command, int argc, char **argv)
{
	static const struct option options[] = { { "format", required_argument, nullptr, 'f' },
						 { "target", required_argument, nullptr, 't' },
						 { 0 } };
	enum format format = FORMAT_TEXT;
	enum target target = DEFAULT_TARGET;
	for (int option; (option = cli_get_next_option(command, argc, argv, ":", options)) != -1;)
		if (option == 't')
			target = cli_parse_target(command, optarg);
		else
			format = cli_parse_format(command, optarg, DIAGNOSTIC_FORMATS);
	if (argc - optind != 1)
		return cli_fail_usage(command, "name one policy file");

	struct compilation *compilation = compile_policy(
		(struct policy_input){ .path = argv[optind], .target = target }, WITHOUT_EXPORTS);
	int status = lint_file(compilation, argv[optind], format);
	compilation_free(compilation);
	return status;
}

const struct command lint_command = {
	"lint",
	"FILE [--format text|json|sarif] [--target compose|kubernetes]",
	"Find rules that do nothing, undo others or give too much",
	"  --format FORMAT  json and sarif go to stdout\n\n"
	"The status is 1 after any finding. To accept one, write the comment\n"
	"`# lint: allow CODE` on its line or on the line above.\n",
	run,
};
