#include "tools/cli/check.h"

#include <ctype.h>
#include <unistd.h>

#include "base/strings.h"
#include "compiler/emit/json.h"
#include "tools/deploy/project.h"

static void parse_site_option(const struct command *command, struct arena *arena,
			      struct check_options *options)
{
	char *host = arena_copy_string(arena, optarg), *colon = strchr(host, ':'), *end = "";
	unsigned long port = colon ? strtoul(colon + 1, &end, 10) : HTTPS_PORT;
	if (colon)
		*colon = '\0';
	for (char *character = host; *character; character++)
		*character = (char)tolower((unsigned char)*character);
	if (*end || !port || port > UINT16_MAX || !*host ||
	    host[strspn(host, "abcdefghijklmnopqrstuvwxyz0123456789.-_")])
		exit(cli_fail_usage(command, "--site takes HOST or HOST:PORT, not `%s`", optarg));
	options->site_host = host;
	options->site_port = (uint16_t)port;
}

bool cli_parse_contact_option(const struct command *command, struct arena *arena, int option,
			      struct check_options *options)
{
	if (option == 'S')
		parse_site_option(command, arena, options);
	if (option == 'C')
		PUSH(arena, &options->contacts, optarg);
	return option == 'S' || option == 'C';
}

static void show_progress(size_t done, size_t total)
{
	if (done == total)
		fputs("\r\033[K", stderr);
	else if (done * 100 / total != (done - 1) * 100 / total)
		fprintf(stderr, "\rprobing: %zu of %zu", done, total);
}

static struct buffer render_check_report(const struct check *check, enum format format,
					 bool is_full)
{
	if (format == FORMAT_JSON)
		return json_serialize_file(&check->compilation->arena, check_render_json(check));
	if (format == FORMAT_JUNIT)
		return check_render_junit(check);
	return check_render_text(check, is_full, isatty(STDOUT_FILENO) && !getenv("NO_COLOR"));
}

int cli_build_check_report(struct project *project, struct check_options options,
			   enum format format, bool is_full, struct buffer *ret_report)
{
	*ret_report = (struct buffer){};
	struct platform platform = { 0 };
	if (project->deployment && create_platform(project, &platform) < 0)
		return cli_fail("%s", project->error.message);
	options.progress = isatty(STDERR_FILENO) ? show_progress : nullptr;
	struct check check = { project->compilation, project->deployment ? &platform : nullptr,
			       .options = options };
	int status = EXIT_ERROR;
	if (check_plan(&check) < 0 || check_run(&check) < 0) {
		cli_fail("%s", check.error.message);
	} else {
		*ret_report = render_check_report(&check, format, is_full);
		status = check_passed(&check) ? EXIT_YES : EXIT_NO;
	}
	check_end(&check);
	return status;
}

int cli_check_and_print(struct project *project, struct check_options options, enum format format,
			bool is_full)
{
	struct buffer report;
	int status = cli_build_check_report(project, options, format, is_full, &report);
	fputs(buffer_get_string(&report), stdout);
	return status;
}

static unsigned parse_area_mask(const struct command *command, char *names)
{
	unsigned bits = 0;
	for (const char *name; (name = strsep(&names, ","));) {
		enum area area = 0;
		while (area < AREA_COUNT && !strings_equal(name, area_names[area]))
			area++;
		if (area == AREA_COUNT)
			exit(cli_fail_usage(command, "there is no area `%s`; --help lists them",
					    name));
		bits |= 1U << area;
	}
	return bits;
}

int cli_begin_check(struct compilation *compilation, const struct check_request *request,
		    struct project *ret_project)
{
	*ret_project = (struct project){ .compilation = compilation };
	int status = cli_report(compilation, request->path);
	if (status == EXIT_YES && compilation->policy.deployment &&
	    project_begin(ret_project, compilation, request->path) < 0)
		status = cli_fail("%s", ret_project->error.message);
	if (status == EXIT_YES && !ret_project->deployment &&
	    request->platform.target != DEFAULT_TARGET)
		status = cli_fail("%s has no deployment", request->path);
	ret_project->kubectl_options = request->platform.kubectl_options;
	return status;
}

static int open_and_check(const struct check_request *request)
{
	struct compilation *compilation = compile_policy(
		(struct policy_input){ .path = request->path, .target = request->platform.target },
		WITHOUT_EXPORTS);
	struct project project;
	int status = cli_begin_check(compilation, request, &project);
	if (status == EXIT_YES)
		status = cli_check_and_print(&project, request->options, request->format, true);
	compilation_free(compilation);
	return status;
}

struct check_request cli_parse_check_request(struct arena *arena, int argc, char **argv)
{
	static const struct option long_options[] = {
		{ "format", required_argument, nullptr, 'f' },
		{ "only", required_argument, nullptr, 'o' },
		{ "target", required_argument, nullptr, 't' },
		{ "namespace", required_argument, nullptr, 'n' },
		{ "context", required_argument, nullptr, 'x' },
		CONTACT_OPTIONS,
		{ 0 }
	};
	const struct command *command = &check_command;
	struct check_request request = { .format = FORMAT_TEXT };
	optind = 0;
	for (int option;
	     (option = cli_get_next_option(command, argc, argv, ":n:", long_options)) != -1;)
		if (option == 'f')
			request.format =
				cli_parse_format(command, optarg,
						 FORMAT_BIT(FORMAT_TEXT) | FORMAT_BIT(FORMAT_JSON) |
							 FORMAT_BIT(FORMAT_JUNIT));
		else if (option == 't')
			request.platform.target = cli_parse_target(command, optarg);
		else if (option == 'n' || option == 'x')
			PUSH(arena, &request.platform.kubectl_options,
			     arena_format(arena, "--%s=%s", option == 'n' ? "namespace" : "context",
					  optarg));
		else if (!cli_parse_contact_option(command, arena, option, &request.options))
			request.options.areas |=
				parse_area_mask(command, arena_copy_string(arena, optarg));
	if (argc - optind != 1)
		exit(cli_fail_usage(command, "name one policy file"));
	if (request.platform.kubectl_options.count &&
	    !get_target_properties(request.platform.target)->runs_pods)
		exit(cli_fail_usage(command,
				    "--namespace and --context go with --target kubernetes"));
	request.path = argv[optind];
	return request;
}

static int run(const struct command *, int argc, char **argv)
{
	struct arena arena = { 0 };
	struct check_request request = cli_parse_check_request(&arena, argc, argv);
	int status = open_and_check(&request);

	arena_free(&arena);
	return status;
}

const struct command check_command = {
	"check",
	"FILE [--only AREA]... [--format text|json|junit] [--site HOST[:PORT]] [--contact NAME]... "
	"[--target kubernetes [--namespace NAME] [--context NAME]]",
	"Test every claim of a running deployment, or of a file's profiles on this host",
	"  --only AREA          process, syscalls, files, network, limits, secrets, workspaces,\n"
	"                       outbox, egress, assertions or drift\n"
	"  --format FORMAT      text, json or junit\n"
	"  --target kubernetes  enter pods with kubectl, in its own or this --namespace and\n"
	"                       --context\n" CONTACT_HELP
	"\nWithout the last two, nothing outside is contacted. The status is 1 if a probe fails or "
	"has an error.\n",
	run,
};
