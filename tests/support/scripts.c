#include "tests/support/scripts.h"

#include <signal.h>
#include <unistd.h>

#include "base/buffer.h"
#include "base/strings.h"

static const char *library = "";

void set_session_library(const char *name)
{
	library = load_script(name);
}

static const char *expand_directory(const char *text, const char *directory)
{
	struct buffer result = { .arena = get_test_arena() };
	for (; *text; text++)
		buffer_add(&result, *text == '@' ? directory : text,
			   *text == '@' ? strlen(directory) : 1);
	return buffer_get_string(&result);
}

/* Whatever started the tests may have ignored signals or left descriptors open. */
static void reset_inherited_state(void)
{
	closefrom(3);
	for (int number = 1; number < NSIG; number++)
		signal(number, SIG_DFL);
}

static const char *build_session_policy(const char *rules)
{
	const char *parents = "sealed_call";
	if (string_starts_with(rules, "extends ")) {
		int length = (int)strcspn(rules, "\n"), skipped = (int)strlen("extends ");
		parents = FORMAT("%.*s", length - skipped, rules + skipped);
		rules += length;
	}
	return build_test_policy(parents, rules);
}

void expect_session(const struct session *session, bool confine)
{
	require_landlock_abi(6);
	const char *directory = create_scratch_directory();
	const char *policy = build_session_policy(expand_directory(session->rules, directory));
	struct confined compiled = compile_confinement(policy, "test");
	struct run_options options = {
		.directory = directory,
		.environment = ARGUMENTS(FORMAT("run=%s", get_program_path("avp-run")),
					 FORMAT("probe=%s", get_program_path("avp-probe")),
					 FORMAT("avpc=%s", get_program_path("avpc")),
					 FORMAT("bundle=%s", compiled.bundle),
					 FORMAT("policy=%s", compiled.source), "PATH=/usr/bin:/bin",
					 "LC_ALL=C"),
		.unprivileged = true,
		.before_exec = reset_inherited_state,
	};
	const char *confined = confine ? "launch --set workspace=ws -- \"$@\"" : "control \"$@\"";
	const char *script =
		FORMAT("scripts=%s\n%sconfined() { %s; }\n%s%s", get_scripts_directory(),
		       load_script("session.sh"), confined, library, session->script);
	struct run_result result =
		RUN_WITH(options, "timeout", "--kill-after=1", "60", "bash", "-c", script);
	assert_string_equal(result.out, expand_directory(session->expected, directory));
}

void check_session(void **state)
{
	expect_session(*state, true);
}

void check_session_in_namespaces(void **state)
{
	require_user_namespaces();
	check_session(state);
}
