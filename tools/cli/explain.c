#include <limits.h>

#include "base/files.h"
#include "base/strings.h"
#include "compiler/bundle/reader/load.h"
#include "compiler/lower/lower.h"
#include "tools/audit/explain/filter_listing.h"
#include "tools/audit/explain/report.h"
#include "tools/cli/cli.h"
#include "tools/cli/replies.h"

struct request {
	const char *path, *profile;
	LIST(const char *) questions;
	bool lists_filter, has_query_options;
	enum format format;
	enum target target;
	bool has_target;
	struct query_options query_options;
	LIST(const char *) settings;
};

static int apply_settings(struct arena *arena, const struct profile *profile,
			  struct request *request)
{
	FOR_EACH(setting, &request->settings) {
		const char *equals = strchrnul(*setting, '='), *value = equals + (*equals != 0);
		const char *name =
			arena_copy_substring(arena, *setting, (size_t)(equals - *setting));
		const struct parameter *parameter = profile_find_parameter(profile, name);
		if (!*equals)
			return cli_fail("--set %s: write NAME=VALUE", *setting);
		if (!parameter)
			return cli_fail("--set %s: `%s` has no such parameter", *setting,
					profile->name);
		if (parameter->type != AVP_PARAMETER_PATH)
			continue;
		char real_path[PATH_MAX];
		const char *path = value[0] == '/' ? path_normalize(arena, value) : nullptr;
		if (!path && !realpath(value, real_path))
			return cli_fail("--set %s: %m", *setting);
		PUSH(arena, &request->query_options.values,
		     { name, path ? path : path_normalize(arena, real_path) });
	}
	return EXIT_YES;
}

/* Queries the deployment if `confinement` is nullptr, and otherwise that profile. */
static int answer_questions(struct compilation *compilation, const struct confinement *confinement,
			    struct request *request, struct buffer *out)
{
	bool is_deployed =
		!confinement || find_profile_container(out->arena, compilation->policy.deployment,
						       confinement->profile);
	if (is_deployed && request->settings.count)
		return cli_fail("--set: in a deployment, the policy fills every parameter");
	if (!is_deployed && apply_settings(out->arena, confinement->profile, request) != EXIT_YES)
		return EXIT_ERROR;
	const struct diagnostics *diagnostics = &compilation->diagnostics;
	struct replies replies = { 0 };
	FOR_EACH(question, &request->questions) {
		if (confinement ? run_profile_query(compilation, confinement, *question,
						    &request->query_options, &replies)
				: run_deployment_query(compilation, *question, &replies))
			continue;
		cli_report(compilation, request->path);
		if (!confinement &&
		    strings_equal(diagnostics->items[diagnostics->count - 1]->code, "bad-question"))
			cli_fail("to ask about files, ports or syscalls, name a container, a tool "
				 "or a "
				 "profile after the file");
		return EXIT_ERROR;
	}
	(request->format == FORMAT_JSON ? write_replies_as_json : write_replies_as_text)(
		out, &compilation->sources, &replies);
	return are_all_allowed(&replies) ? EXIT_YES : EXIT_NO;
}

static int list_filter(struct compilation *compilation, const struct confinement *confinement,
		       enum arch arch, struct buffer *out)
{
	const struct filter *filter = &confinement->filters->enforced[arch];
	struct syscall_rules rules = get_enforced_rules(out->arena, confinement, arch);
	buffer_format(out, "%s on %s: %zu instructions\n\n", confinement->profile->name,
		      get_arch_info(arch)->name, filter->count);
	listing_write(out, &compilation->sources, &rules, filter);
	return EXIT_YES;
}

static int write_report(struct compilation *compilation, const struct request *request,
			struct buffer *out)
{
	static void (*const renderers[FORMAT_COUNT])(struct buffer *, const struct report *) = {
		[FORMAT_TEXT] = render_text,
		[FORMAT_JSON] = render_json,
		[FORMAT_MARKDOWN] = render_markdown,
		[FORMAT_HTML] = render_html,
	};
	const struct confinements *confinements = &compilation->confinements;
	if (!confinements->count && !compilation->policy.deployment)
		return cli_fail("%s has no profile and no deployment", request->path);
	struct report_subject subject = {
		request->path,
		&compilation->sources,
		compilation->policy.deployment,
		&compilation->index,
		confinements,
		request->profile ? confinements->items[0]->profile : nullptr,
	};
	renderers[request->format](out, report_build(out->arena, &subject));
	return EXIT_YES;
}

static int write_response(struct compilation *compilation, struct request *request,
			  struct buffer *out)
{
	const struct confinements *confinements = &compilation->confinements;
	if (!request->lists_filter && !request->questions.count)
		return write_report(compilation, request, out);
	if (request->questions.count && !request->profile && compilation->policy.deployment)
		return answer_questions(compilation, nullptr, request, out);
	if (confinements->count != 1) {
		struct buffer names = { .arena = &compilation->arena };
		FOR_EACH(confinement, confinements)
			buffer_join(&names, ", ", (*confinement)->profile->name);
		return cli_fail("%s has %zu profiles; name one%s%.500s", request->path,
				confinements->count, names.size ? " of " : "",
				buffer_get_string(&names));
	}
	if (request->lists_filter)
		return list_filter(compilation, confinements->items[0], request->query_options.arch,
				   out);
	return answer_questions(compilation, confinements->items[0], request, out);
}

/* An error without a source location, such as an unknown PROFILE, is a usage error. */
static bool has_located_error(const struct diagnostics *diagnostics)
{
	FOR_EACH(diagnostic, diagnostics)
		if ((*diagnostic)->severity == SEVERITY_ERROR && (*diagnostic)->at.lo)
			return true;
	return false;
}

static int explain_policy(struct request *request)
{
	struct compilation *compilation = load_policy((struct policy_input){
		request->path, .profile = request->profile, .target = request->target });
	struct buffer out = { .arena = &compilation->arena };
	int status = cli_report(compilation, request->path);
	const struct deployment *deployment = compilation->policy.deployment;
	if (status == EXIT_YES && deployment && request->has_target &&
	    deployment->target != request->target)
		status = cli_fail("%s was compiled for another target", request->path);
	else if (status == EXIT_YES)
		status = write_response(compilation, request, &out);
	else if (!has_located_error(&compilation->diagnostics))
		status = EXIT_ERROR;
	fputs(buffer_get_string(&out), stdout);
	compilation_free(compilation);
	return status;
}

static int validate_request(const struct command *command, const struct request *request)
{
	if (request->lists_filter && (request->questions.count || request->settings.count))
		return cli_fail_usage(command, "--bpf goes with neither --can nor --set");
	if (request->lists_filter && request->format != FORMAT_TEXT)
		return cli_fail_usage(command, "--bpf prints only text");
	if (request->questions.count && request->format > FORMAT_JSON)
		return cli_fail_usage(command, "--can answers in text or json");
	if (!request->lists_filter && !request->questions.count && request->has_query_options)
		return cli_fail_usage(command,
				      "a report holds for every parameter and architecture, so "
				      "--set, --arch and --lexical need --can");
	return EXIT_YES;
}

static int parse_request(const struct command *command, int argc, char **argv, struct arena *arena,
			 struct request *request)
{
	static const struct option options[] = {
		{ "can", required_argument, nullptr, 'c' },
		{ "bpf", no_argument, nullptr, 'b' },
		{ "set", required_argument, nullptr, 's' },
		{ "arch", required_argument, nullptr, 'a' },
		{ "lexical", no_argument, nullptr, 'l' },
		{ "format", required_argument, nullptr, 'f' },
		{ "target", required_argument, nullptr, 't' },
		{ 0 },
	};
	for (int option; (option = cli_get_next_option(command, argc, argv, ":", options)) != -1;) {
		request->has_query_options |= strchr("sal", option) != nullptr;
		request->has_target |= option == 't';
		if (option == 't')
			request->target = cli_parse_target(command, optarg);
		else if (option == 'f')
			request->format = cli_parse_format(
				command, optarg,
				FORMAT_BIT(FORMAT_TEXT) | FORMAT_BIT(FORMAT_JSON) |
					FORMAT_BIT(FORMAT_MARKDOWN) | FORMAT_BIT(FORMAT_HTML));
		else if (option == 'c')
			PUSH(arena, &request->questions, optarg);
		else if (option == 'b')
			request->lists_filter = true;
		else if (option == 's')
			PUSH(arena, &request->settings, optarg);
		else if (option == 'l')
			request->query_options.follow_links = false;
		else if (!find_arch_by_name(optarg, &request->query_options.arch))
			return cli_fail_usage(command, "the architectures are x86_64 and aarch64");
	}
	if (argc - optind < 1 || argc - optind > 2)
		return cli_fail_usage(command,
				      "name a policy or a bundle, and at most one profile");
	request->path = argv[optind];
	request->profile = argv[optind + 1];
	return validate_request(command, request);
}

static int run(const struct command *command, int argc, char **argv)
{
	struct arena arena = { 0 };
	struct request request = { .query_options = { get_host_arch(), .follow_links = true } };
	int status = parse_request(command, argc, argv, &arena, &request);
	if (status == EXIT_YES)
		status = explain_policy(&request);
	arena_free(&arena);
	return status;
}

const struct command explain_command = {
	"explain",
	"FILE|BUNDLE [PROFILE] [--format text|json|markdown|html] [--can QUESTION | --bpf]",
	"Say in plain words what a policy allows, or answer one question",
	"PROFILE may also be a container, or a tool as in `analyst.bash`.\n\n"
	"  --format FORMAT   of the report; an answer comes as text or json\n"
	"  --can QUESTION    about a profile: 'write /etc/passwd', 'connect tcp 443',\n"
	"                    'signal outside', 'syscall socket(AF_INET)'\n"
	"                    about a deployment: 'a reaches b', 'a reaches internet',\n"
	"                    'a reaches \"example.org:443\"', 'a holds key'\n"
	"                    with several, yes means all\n"
	"  --bpf             list the seccomp filter, each instruction with its syscalls and "
	"rules\n"
	"  --target TARGET   compose or kubernetes; a bundle has its own\n"
	"  --set NAME=VALUE  answer for this value of a parameter\n"
	"  --arch ARCH       x86_64 or aarch64; by default this host's\n"
	"  --lexical         judge paths by their text, without following this host's links\n",
	run,
};
