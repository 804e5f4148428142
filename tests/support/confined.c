#include "tests/support/confined.h"

#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

typedef LIST(const char *) word_list;

static void append_arguments(word_list *list, const char *const *arguments)
{
	for (; *arguments; arguments++)
		PUSH(get_test_arena(), list, *arguments);
}

struct confined compile_confinement(const char *policy, const char *profile)
{
	const char *directory = create_scratch_directory();
	struct confined confinement = {
		.source = write_file(directory, "test.avpol", policy),
		.bundle = FORMAT("%s/out/policy.avpb", directory),
		.profile = profile,
		.options.unprivileged = true,
	};
	assert_status(RUN_WITH(confinement.options, get_program_path("avpc"), "compile",
			       confinement.source, "-o", FORMAT("%s/out", directory)),
		      0);
	return confinement;
}

const char *build_test_policy(const char *parents, const char *rules)
{
	return FORMAT("avpol 1\nuse \"std/tools\"\nprofile test extends %s {\n%s\n"
		      "allow read, execute on \"%s\"\n}\n",
		      parents, rules, get_program_path("avp-probe"));
}

struct confined compile_sealed_call(const char *rules)
{
	struct confined confinement =
		compile_confinement(build_test_policy("sealed_call", rules), "test");
	confinement.workspace = create_scratch_directory();
	return confinement;
}

struct run_result run_confined(const struct confined *confinement, const char *const *argv,
			       const char **ret_outcome)
{
	word_list arguments = { 0 };
	append_arguments(&arguments, ARGUMENTS(get_program_path("avp-run"), confinement->bundle,
					       confinement->profile));
	if (confinement->workspace)
		append_arguments(&arguments, ARGUMENTS("--set", FORMAT("workspace=%s",
								       confinement->workspace)));
	if (confinement->setting)
		append_arguments(&arguments, ARGUMENTS("--set", confinement->setting));
	int outcome = -1;
	if (ret_outcome) {
		outcome = memfd_create("outcome", 0);
		assert_true(outcome >= 0);
		append_arguments(&arguments, ARGUMENTS("--status-fd", FORMAT("%d", outcome)));
	}
	append_arguments(&arguments, ARGUMENTS("--"));
	append_arguments(&arguments, argv);
	PUSH(get_test_arena(), &arguments, nullptr);

	struct run_result result = run_argv(confinement->options, arguments.items);
	if (ret_outcome) {
		*ret_outcome = read_file(FORMAT("/proc/self/fd/%d", outcome), nullptr);
		close(outcome);
	}
	return result;
}

const char *run_avp_probe(const struct confined *confinement, const char *command)
{
	word_list arguments = { 0 };
	PUSH(get_test_arena(), &arguments, get_program_path("avp-probe"));
	for (char *rest = FORMAT("%s", command); rest;)
		PUSH(get_test_arena(), &arguments, strsep(&rest, " "));
	PUSH(get_test_arena(), &arguments, nullptr);

	struct run_result result =
		confinement
			? run_confined(confinement, arguments.items, nullptr)
			: run_argv((struct run_options){ .unprivileged = true }, arguments.items);
	if (*result.out)
		return arena_copy_substring(get_test_arena(), result.out,
					    strcspn(result.out, "\n"));
	fputs(result.err, stderr);
	return FORMAT("status %d", result.status);
}

int explain_can(const struct confined *confinement, const char *query)
{
	return RUN_WITH(confinement->options, get_program_path("avpc"), "explain",
			confinement->source, confinement->profile, "--can", query)
		.status;
}
