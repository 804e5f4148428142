#include <signal.h>

#include "tools/cli/cli.h"
#include "tools/deploy/target.h"

static int write_deployment(struct compilation *compilation, struct output_files files,
			    const char *path, const char *directory)
{
	struct system_error error = { .arena = &compilation->arena };
	struct target_install install = { compilation, path, directory, .error = &error };
	if (install_target_output(&install, files) < 0)
		return cli_fail("%s", error.message);
	if (install.notice)
		fprintf(stderr, "avpc: %s\n", install.notice);
	return EXIT_YES;
}

static int write_output(struct compilation *compilation, const char *path, const char *directory,
			enum format format)
{
	struct artifacts artifacts = { 0 };
	if (compilation_succeeded(compilation) && !compilation->confinements.count &&
	    !compilation->policy.deployment)
		report_warning(&compilation->diagnostics, "no-profile", (struct span){ 0 },
			       "%s defines no profile, so its bundle is empty", path);
	if (compilation_succeeded(compilation))
		artifacts = build_target_output(compilation);
	int status = cli_report_as(compilation, path, format);
	if (status != EXIT_YES)
		return status;

	/* Exceeding RLIMIT_FSIZE then fails with EFBIG, and partial output is removed. */
	signal(SIGXFSZ, SIG_IGN);
	if (compilation->policy.deployment)
		return write_deployment(compilation, artifacts.files, path, directory);
	const char *failed_path;
	int result =
		directory_replace(&compilation->arena, directory, &artifacts.files, &failed_path);
	return result < 0 ? cli_fail("cannot write %s: %s", failed_path, strerror(-result))
			  : EXIT_YES;
}

static int run(const struct command *command, int argc, char **argv)
{
	static const struct option options[] = { { "output", required_argument, nullptr, 'o' },
						 { "format", required_argument, nullptr, 'f' },
						 { "target", required_argument, nullptr, 't' },
						 { 0 } };
	const char *directory = nullptr;
	enum format format = FORMAT_TEXT;
	enum target target = DEFAULT_TARGET;
	for (int option; (option = cli_get_next_option(command, argc, argv, ":o:", options)) != -1;)
		if (option == 'o')
			directory = optarg;
		else if (option == 'f')
			format = cli_parse_format(command, optarg, DIAGNOSTIC_FORMATS);
		else
			target = cli_parse_target(command, optarg);
	if (argc - optind != 1)
		return cli_fail_usage(command, "name one policy file");
	if (!directory || !*directory)
		return cli_fail_usage(command, "name the output directory with -o");

	struct compilation *compilation = compile_policy(
		(struct policy_input){ .path = argv[optind], .target = target }, WITH_EXPORTS);
	int status = write_output(compilation, argv[optind], directory, format);
	compilation_free(compilation);
	return status;
}

const struct command compile_command = {
	"compile",
	"FILE -o DIR [--target compose|kubernetes] [--format text|json|sarif]",
	"Compile a policy and prove its filters",
	"  DIR/policy.avpb               the bundle, for avp-run and libavp\n"
	"  DIR/seccomp/PROFILE.ARCH.bpf  raw filters for other tools\n"
	"  DIR/compose.yml               if FILE has a deployment, with the files that it names\n"
	"  DIR/kubernetes.yml            in its place, with --target kubernetes\n"
	"  DIR/netguard.avpb             if that says `netguard`, for avp-netguard\n\n"
	"After an error nothing is written. With --format json or sarif, the errors go to "
	"stdout.\n",
	run,
};
