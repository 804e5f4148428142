#include "tools/cli/cli.h"

#include <unistd.h>

#include "base/strings.h"
#include "compiler/model/keywords.h"
#include "tools/audit/diagnostic_formats.h"
#include "tools/deploy/project.h"

[[gnu::format(printf, 1, 0)]] static void print_error(const char *format, va_list arguments)
{
	struct arena arena = { 0 };
	fprintf(stderr, "avpc: %s\n",
		string_escape_unprintable(&arena, arena_vformat(&arena, format, arguments)));
	arena_free(&arena);
}

int cli_fail(const char *format, ...)
{
	va_list arguments;
	va_start(arguments, format);
	print_error(format, arguments);
	va_end(arguments);
	return EXIT_ERROR;
}

static void print_usage(FILE *out, const struct command *command)
{
	fprintf(out, "usage: avpc %s%s%s\n", command->name, *command->arguments ? " " : "",
		command->arguments);
}

int cli_fail_usage(const struct command *command, const char *format, ...)
{
	va_list arguments;
	va_start(arguments, format);
	print_error(format, arguments);
	va_end(arguments);
	print_usage(stderr, command);
	return EXIT_ERROR;
}

int cli_print_help(const struct command *command)
{
	print_usage(stdout, command);
	printf("\n%s.\n\n%s", command->summary, command->details);
	return EXIT_YES;
}

int cli_get_next_option(const struct command *command, int argc, char **argv,
			const char *short_options, const struct option *long_options)
{
	int option = getopt_long(argc, argv, short_options, long_options, nullptr);
	if (option != '?' && option != ':')
		return option;
	const char *argument =
		option == '?' && optopt ? (char[]){ '-', (char)optopt, 0 } : argv[optind - 1];
	if (strings_equal(argument, "--help") || strings_equal(argument, "-h"))
		exit(cli_print_help(command));
	exit(cli_fail_usage(command, option == ':' ? "%s needs a value" : "unknown option %s",
			    argument));
}

enum format cli_parse_format(const struct command *command, const char *name,
			     unsigned supported_formats)
{
	static const char *const names[FORMAT_COUNT] = { "text", "json",  "markdown",
							 "html", "sarif", "junit" };
	for (enum format format = 0; format < FORMAT_COUNT; format++)
		if ((supported_formats & FORMAT_BIT(format)) && strings_equal(name, names[format]))
			return format;
	exit(cli_fail_usage(command, "%s has no format `%s`", command->name, name));
}

enum target cli_parse_target(const struct command *command, const char *name)
{
	const struct keyword *keyword = find_keyword(&target_keywords, name);
	if (!keyword)
		exit(cli_fail_usage(command, "no target is named `%s`", name));
	return (enum target)keyword->value;
}

int cli_print_diagnostics(struct diagnostics *diagnostics)
{
	diagnostics_print(diagnostics, stderr, isatty(STDERR_FILENO) && !getenv("NO_COLOR"));
	return diagnostics->error_count ? EXIT_NO : EXIT_YES;
}

int cli_report(struct compilation *compilation, const char *path)
{
	if (compilation->read_error)
		return cli_fail("cannot read %s: %s", path, strerror(-compilation->read_error));
	return cli_print_diagnostics(&compilation->diagnostics);
}

int cli_open_project(const char *path, enum target target, struct project *ret_project)
{
	struct compilation *compilation = compile_policy(
		(struct policy_input){ .path = path, .target = target }, WITH_EXPORTS);
	*ret_project = (struct project){ .compilation = compilation };
	if (!compilation_succeeded(compilation))
		return cli_report(compilation, path);
	if (!compilation->policy.deployment)
		return cli_fail("%s has no deployment", path);
	if (project_begin(ret_project, compilation, path) < 0)
		return cli_fail("%s", ret_project->error.message);
	return EXIT_YES;
}

int cli_report_as(struct compilation *compilation, const char *path, enum format format)
{
	if (format == FORMAT_TEXT || compilation->read_error)
		return cli_report(compilation, path);
	struct diagnostics *diagnostics = &compilation->diagnostics;
	json_t *value = format == FORMAT_SARIF ? diagnostics_render_sarif(diagnostics)
					       : diagnostics_render_json(diagnostics);
	fputs(json_serialize_file(&compilation->arena, value).bytes, stdout);
	return diagnostics->error_count ? EXIT_NO : EXIT_YES;
}
