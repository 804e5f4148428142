/* Common programs and small projects under the presets of std/tools. */
#include "base/map.h"
#include "tests/support/confined.h"
#include "tests/support/jobs.h"

static struct run_result run_with_parents(const char *parents, const char *script)
{
	/* Compiled once for each list of parents. */
	static struct map compiled_by_parents;
	struct confined **call = (struct confined **)map_get_string_slot(
		get_test_arena(), &compiled_by_parents, parents);
	if (!*call) {
		struct confined compiled =
			compile_confinement(build_test_policy(parents, ""), "test");
		*call = arena_copy(get_test_arena(), &compiled, sizeof(compiled));
	}
	(*call)->workspace = create_scratch_directory();
	return RUN_CONFINED(*call, "bash", "-ec", embed_job_files(script));
}

static void expect_success(const char *parents, const char *program, const char *script,
			   const char *out)
{
	require_landlock_abi(6);
	require_program(FORMAT("/usr/bin/%s", program));
	struct run_result result = run_with_parents(parents, script);
	assert_status(result, 0);
	assert_string_equal(result.out, out);
}

static void works_under_dev_tools(void **state)
{
	const struct job *job = *state;
	require_user_namespaces();
	expect_success("dev_tools", job->program, job->script, job->out);
}

static void works_without_namespaces(void **state)
{
	const struct job *job = *state;
	require_landlock_abi(get_required_abi(job));
	expect_success(get_required_abi(job) > 6 ? "shared_dev_tools, local_sockets"
						 : "shared_dev_tools",
		       job->program, job->script, job->out);
}

static void check_under_sealed_call(void **state)
{
	const struct job *job = *state;
	if (!job->expected_error) {
		expect_success("sealed_call", job->program, job->script, job->out);
		return;
	}
	require_landlock_abi(6);
	require_program(FORMAT("/usr/bin/%s", job->program));
	struct run_result result = run_with_parents("sealed_call", job->script);
	assert_int_not_equal(result.status, 0);
	assert_contains(result.err, job->expected_error);
}

static const struct project {
	const char *name, *preset, *program, *script, *out;
} projects[] = {
	{ "a C library with tests", "c_build", "make", ". ./build_c_library.sh",
	  "42\nlibtwice.so\n" },
	{ "a Python package in a virtual environment", "python_build", "pip",
	  ". ./build_wheel.sh; /usr/bin/python3 -m venv --without-pip env;"
	  "/usr/bin/pip --python env/bin/python install -q *.whl;"
	  "env/bin/python -m unittest test_all.py 2>log; grep -o 'Ran 3' log;"
	  "ls -A | grep -c '^\\.' || :",
	  "Ran 3\n0\n" },
	{ "a Node package with a dependency", "node_build", "npm", ". ./test_node_package.sh",
	  "pass 1\n0\n" },
	{ "a server on stdio has no limit on output", "mcp_server", "head",
	  "head -c 3000000 /dev/zero >&2; echo done", "done\n" },
};

static void project_builds_and_passes(void **state)
{
	const struct project *project = *state;
	require_user_namespaces();
	expect_success(project->preset, project->program, project->script, project->out);
}

static void every_preset_requires_abi_6(void **)
{
	const char *const *names =
		ARGUMENTS("dev_tools", "online_tools", "shared_dev_tools", "git_tools", "c_build",
			  "python_build", "node_build", "network_service", "mcp_server");
	for (; *names; names++)
		assert_contains(RUN(get_program_path("avpc"), "explain", "std/tools", *names).out,
				"ABI 6 ");
}

static void bundle_and_source_audit_identically(void **)
{
	struct confined call = compile_confinement(build_test_policy("git_tools", ""), "test");
	const char *avpc = get_program_path("avpc"),
		   *report = RUN(avpc, "explain", call.bundle).out;
	assert_contains(report, "a network of its own");
	assert_contains(report, "Below ABI 9 it can connect only");
	assert_contains(report, "is mounted without the denied rights");
	assert_status(RUN(avpc, "diff", call.source, call.bundle), 0);
	assert_status(RUN(avpc, "diff", call.bundle, call.source), 0);
	assert_int_equal(explain_can(&call, "connect tcp 443"), 1);

	const char *waived = build_test_policy("git_tools", "waive socket_files");
	assert_status(RUN(avpc, "diff", call.bundle, compile_confinement(waived, "test").bundle),
		      1);
}

int main(void)
{
	ROW_TESTS(private_tests, jobs, works_under_dev_tools);
	ROW_TESTS(shared_tests, jobs, works_without_namespaces);
	ROW_TESTS(sealed_tests, jobs, check_under_sealed_call);
	ROW_TESTS(project_tests, projects, project_builds_and_passes);
	const struct CMUnitTest others[] = {
		cmocka_unit_test(every_preset_requires_abi_6),
		cmocka_unit_test(bundle_and_source_audit_identically),
	};
	return cmocka_run_group_tests(private_tests, nullptr, nullptr) +
	       cmocka_run_group_tests(shared_tests, nullptr, nullptr) +
	       cmocka_run_group_tests(sealed_tests, nullptr, nullptr) +
	       cmocka_run_group_tests(project_tests, nullptr, nullptr) +
	       cmocka_run_group_tests(others, nullptr, nullptr);
}
