/* A denied path changes from outside at each step of a launch, and stays denied. */
#include <stdio.h>
#include <sys/syscall.h>

#include "tests/support/confined.h"
#include "tests/support/tracer.h"

static const struct race {
	const char *name, *before, *change;
} races[] = {
	{ "a file is replaced", "mkdir in; : >in/kept", ": >new; mv new in/kept" },
	{ "a file is saved beside a backup", "mkdir in; : >in/kept",
	  "mv in/kept in/old; : >in/kept" },
	{ "a file is removed", "mkdir in; : >in/kept", "rm in/kept" },
	{ "a parent directory is removed", "mkdir in", "rmdir in" },
	{ "a parent directory is moved", "mkdir in; : >in/kept", "mv in old; mkdir in" },
};

struct injection {
	const struct race *race;
	const char *workspace;
	long calls_left;
	bool has_supervisor;
};

static void run_in_directory(const char *directory, const char *script)
{
	RUN_WITH(((struct run_options){ .directory = directory, .unprivileged = true }), "sh", "-c",
		 script);
}

static struct tracer_action inject_change(void *context, const struct traced_call *call)
{
	struct injection *injection = context;
	injection->has_supervisor |= call->number == SYS_clone;
	if (injection->has_supervisor)
		return (struct tracer_action){ .kind = TRACER_DETACH };
	/* Each of these resolves a descriptor to a path, or begins a step that uses a path. */
	bool is_step = strncmp(get_call_name(call->number), "readlink", 8) == 0 ||
		       (is_thorough() && strncmp(get_call_name(call->number), "open", 4) == 0);
	if (is_step && injection->calls_left-- == 0)
		run_in_directory(injection->workspace, injection->race->change);
	return (struct tracer_action){ TRACER_CONTINUE };
}

static void the_denial_holds(void **state)
{
	require_landlock_abi(6);
	require_user_namespaces();
	const char *bundle = compile_sealed_call("deny write on $workspace / \"in/kept\"").bundle;
	size_t started = 0;
	struct injection injection = { .calls_left = -1 };
	for (long step = 0; injection.calls_left < 0; step++) {
		injection = (struct injection){ *state, create_scratch_directory(),
						.calls_left = step };
		run_in_directory(injection.workspace, injection.race->before);
		const char *script = "exec 2>&1; mkdir -p in; : >in/other && echo control;"
				     "if test -d in/kept; then : >in/kept/f; else : >in/kept; fi";
		struct run_result result =
			run_traced((struct run_options){ .unprivileged = true },
				   ARGUMENTS(get_program_path("avp-run"), bundle, "test", "--set",
					     FORMAT("workspace=%s", injection.workspace), "--",
					     "sh", "-c", script),
				   inject_change, &injection);
		if (result.status == 126)
			continue;
		assert_contains(result.out, "control\n");
		assert_contains(result.out, "Read-only file system");
		started++;
	}
	assert_true(started > 2);
}

int main(void)
{
	ROW_TESTS(tests, races, the_denial_holds);
	return cmocka_run_group_tests(tests, nullptr, nullptr);
}
