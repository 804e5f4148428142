/* Compiling a policy with avpc and running programs under it with avp-run. */
#pragma once

#include "tests/support/test.h"

struct confined {
	const char *source, *bundle, *profile;
	const char *workspace; /* if not nullptr, it is set as the parameter of that name */
	const char *setting; /* one more NAME=VALUE, or nullptr */
	struct run_options options; /* unprivileged, unless changed */
};

/* Fails the test if the policy does not compile. */
struct confined compile_confinement(const char *policy, const char *profile);

/* Returns a policy whose profile `test` has `rules`, extends `parents` from std/tools, and may run
 * avp-probe. `rules` begins on line 4. */
const char *build_test_policy(const char *parents, const char *rules);
/* Compiles that profile with the parent sealed_call, and creates a workspace for it. */
struct confined compile_sealed_call(const char *rules);

/* `ret_outcome` gets what avp-run wrote to --status-fd. With nullptr that option is not given. */
struct run_result run_confined(const struct confined *confinement, const char *const *argv,
			       const char **ret_outcome);
#define RUN_CONFINED(confinement, ...) run_confined(confinement, ARGUMENTS(__VA_ARGS__), nullptr)

/* Returns avp-probe's output line for a `command` such as "read /etc/passwd", or "status N" if
 * there is none. A null `confinement` runs the control: the same user, unconfined. */
const char *run_avp_probe(const struct confined *confinement, const char *command);

/* Returns the exit status of `avpc explain --can QUESTION`: 0 for yes and 1 for no. */
int explain_can(const struct confined *confinement, const char *question);

/* Asserts that the launch failed: status 126, empty stdout, and `cause` in stderr. */
#define assert_not_confined(result, cause) \
	do { \
		struct run_result refused_ = (result); \
		assert_status(refused_, 126); \
		assert_string_equal(refused_.out, ""); \
		assert_contains(refused_.err, cause); \
	} while (0)
