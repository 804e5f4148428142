/* Compares the results of `avpc explain --can` with the kernel's behaviour. */
#include "tests/live/probe_fixture.h"

#define NESTED "allow read on \"%outside\"; allow write on \"%outside/directory\""

static const struct query {
	const char *name, *rules, *query, *command, *result;
} queries[] = {
	{ "a narrower grant keeps the wider one's right", NESTED, "read %outside/directory/file",
	  "read %outside/directory/file", "ok" },
	{ "and adds its own", NESTED, "write %outside/directory/file",
	  "write %outside/directory/file", "ok" },
	{ "only beneath itself", NESTED, "write %outside/file", "write %outside/file",
	  "EACCES open" },
	{ "a name is no prefix", "allow read on \"%outside/fold\" optional",
	  "read %outside/directory/file", "read %outside/directory/file", "EACCES open" },
	{ "a link's target is not granted", "allow read on \"%inside\"", "read %inside/way_out",
	  "read %inside/way_out", "EACCES open" },
	{ "a link to a granted file", "allow read on \"%outside\"", "read %inside/way_out",
	  "read %inside/way_out", "ok" },
	{ "an allowed port", "allow connect tcp %tcp", "connect tcp %tcp",
	  "connect tcp 127.0.0.1:%tcp", "ok" },
	{ "another port", "allow connect tcp %tcp", "connect tcp %other_tcp",
	  "connect tcp 127.0.0.1:%other_tcp", "EACCES connect" },
	{ "a syscall", "allow syscall shmget, shmctl", "syscall shmget", "shared-memory", "ok" },
	{ "a refused syscall", "", "syscall shmget", "shared-memory", "EPERM shmget" },
};

/* The profile has no parameter, so that no result depends on one. */
static struct confined compile_with_rules(const struct probe_fixture *fixture, const char *rules)
{
	require_landlock_abi(6);
	return compile_confinement(build_test_policy("basic_syscalls, system_files",
						     probe_fixture_expand(fixture, rules)),
				   "test");
}

static void explain_and_kernel_agree(void **state)
{
	const struct query *row = *state;
	struct probe_fixture fixture = probe_fixture_create();
	write_file(fixture.outside, "directory/file", "");
	struct confined call = compile_with_rules(&fixture, row->rules);
	assert_string_equal(run_avp_probe(nullptr, probe_fixture_expand(&fixture, row->command)),
			    "ok");
	assert_string_equal(run_avp_probe(&call, probe_fixture_expand(&fixture, row->command)),
			    row->result);
	assert_int_equal(explain_can(&call, probe_fixture_expand(&fixture, row->query)),
			 strcmp(row->result, "ok") == 0 ? 0 : 1);
}

int main(void)
{
	ROW_TESTS(tests, queries, explain_and_kernel_agree);
	return cmocka_run_group_tests(tests, nullptr, nullptr);
}
