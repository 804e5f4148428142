#include "tools/audit/diff/diff.h"

#include "base/strings.h"
#include "compiler/bundle/reader/load.h"
#include "tools/cli/cli.h"

enum {
	EXIT_UNDECIDED = 3
};

struct request {
	const char *old, *new;
	enum diff_mode mode;
	enum format format;
	enum target target;
	bool has_target;
	struct strings approvals;
};

static int get_exit_status(const struct diff *diff)
{
	if (diff->verdict == CHANGE_WIDER && !diff->is_approved)
		return EXIT_NO;
	return diff->counts[CHANGE_UNKNOWN] ? EXIT_UNDECIDED : EXIT_YES;
}

static enum target get_target(const struct compilation *compilation)
{
	const struct deployment *deployment = compilation->policy.deployment;
	return deployment ? deployment->target : DEFAULT_TARGET;
}

/*
 * A bundle records its target. Without --target, a policy compared with a bundle uses that target.
 */
static int compare_policies(struct arena *arena, const struct request *request)
{
	struct policy_input old_input = { request->old, .target = request->target },
			    new_input = { request->new, .target = request->target };
	struct compilation *old, *new;
	if (!request->has_target && !is_bundle_path(request->old) && is_bundle_path(request->new)) {
		new = load_policy(new_input);
		old_input.target = get_target(new);
		old = load_policy(old_input);
	} else {
		old = load_policy(old_input);
		new_input.target = request->has_target ? request->target : get_target(old);
		new = load_policy(new_input);
	}
	int old_status = cli_report(old, request->old), new_status = cli_report(new, request->new);
	/* Not EXIT_NO, which means "wider". */
	int status = EXIT_ERROR;
	bool both_loaded = old_status == EXIT_YES && new_status == EXIT_YES;
	if (both_loaded && request->has_target && get_target(old) != request->target &&
	    get_target(new) != request->target && new->policy.deployment) {
		cli_fail("%s was compiled for another target", request->new);
	} else if (both_loaded) {
		struct diff diff = diff_policies(arena, old, new, request->mode);
		FOR_EACH(approval, &request->approvals)
			diff.is_approved |= strings_equal(*approval, diff.digest.hex);
		if (request->approvals.count && *diff.digest.hex && !diff.is_approved)
			PUSH(arena, &diff.remarks,
			     "The approved digest does not match these widenings.");
		fputs(request->format == FORMAT_JSON	   ? diff_render_json(arena, &diff)
		      : request->format == FORMAT_MARKDOWN ? diff_render_markdown(arena, &diff)
							   : diff_render_text(arena, &diff),
		      stdout);
		status = get_exit_status(&diff);
	}
	compilation_free(old);
	compilation_free(new);
	return status;
}

static bool is_digest(const char *string)
{
	size_t length = sizeof(struct bundle_digest) - 1;
	return strlen(string) == length && strspn(string, "0123456789abcdef") == length;
}

static int parse_request(const struct command *command, int argc, char **argv, struct arena *arena,
			 struct request *request)
{
	static const struct option options[] = { { "format", required_argument, nullptr, 'f' },
						 { "approve", required_argument, nullptr, 'a' },
						 { "ceiling", no_argument, nullptr, 'c' },
						 { "target", required_argument, nullptr, 't' },
						 { 0 } };
	for (int option; (option = cli_get_next_option(command, argc, argv, ":", options)) != -1;) {
		request->has_target |= option == 't';
		if (option == 't')
			request->target = cli_parse_target(command, optarg);
		else if (option == 'c')
			request->mode = DIFF_CEILING;
		else if (option == 'f')
			request->format = cli_parse_format(command, optarg,
							   FORMAT_BIT(FORMAT_TEXT) |
								   FORMAT_BIT(FORMAT_MARKDOWN) |
								   FORMAT_BIT(FORMAT_JSON));
		else if (is_digest(optarg))
			PUSH(arena, &request->approvals, optarg);
		else
			return cli_fail_usage(
				command,
				"--approve takes the whole digest that `avpc diff` printed");
	}
	if (argc - optind != 2)
		return cli_fail_usage(command, "name two policies");
	request->old = argv[optind];
	request->new = argv[optind + 1];
	return EXIT_YES;
}

static int run(const struct command *command, int argc, char **argv)
{
	struct arena arena = { 0 };
	struct request request = { .format = FORMAT_TEXT };
	int status = parse_request(command, argc, argv, &arena, &request);
	if (status == EXIT_YES)
		status = compare_policies(&arena, &request);
	arena_free(&arena);
	return status;
}

const struct command diff_command = {
	"diff",
	"[--ceiling] OLD NEW [--approve DIGEST]... [--format text|markdown|json] [--target TARGET]",
	"Say whether a policy allows the same as another, less, or more",
	"Each side is a policy file, a standard module, a bundle or a compiled directory.\n\n"
	"  --ceiling         OLD is a ceiling: list only what exceeds it\n"
	"  --approve DIGEST  accept exactly the widenings that have this digest\n"
	"  --target TARGET   compose or kubernetes, for a policy file; by default that of the\n"
	"                    other side's bundle, or else compose\n"
	"  --format FORMAT   text, markdown (for a pull request) or json\n\n"
	"The exit status is 0 for equal, narrower or approved, 1 for wider, 2 for an invalid "
	"policy,\n"
	"and 3 if the comparison is undecided.\n",
	run,
};
