#include <signal.h>

#include "base/files.h"
#include "base/strings.h"
#include "compiler/emit/archive.h"
#include "tools/cli/check.h"
#include "tools/deploy/evidence/evidence.h"
#include "tools/deploy/signing/sign.h"

struct request {
	const char *output;
	EVP_PKEY *key;
	struct check_request check;
};

static int write_archive(struct arena *arena, const struct request *request,
			 struct output_files *files, time_t date)
{
	struct buffer archive = { .arena = arena };
	struct avp_error error;
	if (add_signature(arena, files, "", request->key, &error) < 0 ||
	    archive_pack(files, date, &archive, &error) < 0)
		return cli_fail("%s", error.message);
	/* Exceeding RLIMIT_FSIZE then fails with EFBIG, and partial output is removed. */
	signal(SIGXFSZ, SIG_IGN);
	int result = file_replace(arena, request->output, archive.bytes, archive.size, 0666);
	return result < 0 ? cli_fail("cannot write %s: %s", request->output, strerror(-result))
			  : EXIT_YES;
}

/* Probes the compilation that is archived: the policy file could change before a second read. */
static int add_deployment_state(struct project *project, struct check_options options,
				struct output_files *files)
{
	struct buffer images_before = {}, images = {}, report;
	if (project->deployment && describe_images(project, &images_before) < 0)
		return cli_fail("%s", project->error.message);
	/* Only the drift probes show that the archived policy is the one that runs. */
	if (options.areas)
		options.areas |= 1U << AREA_DRIFT;
	int status = cli_build_check_report(project, options, FORMAT_JSON, true, &report);
	if (status == EXIT_ERROR)
		return status;
	if (project->deployment && describe_images(project, &images) < 0)
		return cli_fail("%s", project->error.message);
	if (!strings_equal(images_before.bytes, images.bytes))
		return cli_fail(
			"the running images changed during the probes; no archive is written");
	if (project->deployment)
		add_evidence_file(files, "images.json", images);
	add_evidence_file(files, "probes.json", report);
	return status;
}

static int collect_evidence(struct project *project, const struct request *request)
{
	struct compilation *compilation = project->compilation;
	struct output_files files = { 0 };
	time_t date = time(nullptr);
	add_policy_evidence(compilation, basename(request->check.path), date, &files);
	int check_status = add_deployment_state(project, request->check.options, &files);
	if (check_status == EXIT_ERROR)
		return check_status;

	int status = write_archive(&compilation->arena, request, &files, date);
	if (status == EXIT_YES && check_status != EXIT_YES)
		fputs("avpc: the archive is written, and records probes that did not pass\n",
		      stderr);
	return status == EXIT_YES ? check_status : status;
}

static int run(const struct command *command, int argc, char **argv)
{
	static const struct option options[] = { { "output", required_argument, nullptr, 'o' },
						 { "key", required_argument, nullptr, 'k' },
						 { 0 } };
	struct request request = { 0 };
	const char *key_path = nullptr;
	for (int option; (option = cli_get_next_option(command, argc, argv, ":o:", options)) != -1;)
		*(option == 'o' ? &request.output : &key_path) = optarg;
	if (optind == argc || !request.output || !key_path)
		return cli_fail_usage(command,
				      "name a policy file, the archive with -o, and --key");
	struct avp_error error;
	if (key_read(key_path, true, &request.key, &error) < 0)
		return cli_fail("%s", error.message);

	struct arena arena = { 0 };
	request.check = cli_parse_check_request(&arena, argc - optind + 1, argv + optind - 1);
	struct compilation *compilation =
		compile_policy((struct policy_input){ .path = request.check.path,
						      .target = request.check.platform.target },
			       WITH_EXPORTS);
	struct project project;
	int status = cli_begin_check(compilation, &request.check, &project);
	if (status == EXIT_YES)
		status = collect_evidence(&project, &request);
	compilation_free(compilation);
	EVP_PKEY_free(request.key);
	arena_free(&arena);
	return status;
}

const struct command evidence_command = {
	"evidence",
	"FILE -o ARCHIVE --key PRIVATE_KEY [-- CHECK_OPTION...]",
	"Probe a policy, and write one signed archive for an auditor",
	"The tar archive holds the sources, the compiled output, the report, the running images' "
	"digests,\n"
	"the kernel and the dated results of `avpc check`. `avpc verify` checks it offline.\n"
	"It is written even if a probe fails; the exit status is then 1.\n",
	run,
};
