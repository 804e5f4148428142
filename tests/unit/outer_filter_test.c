/* The engine's filter, read back from its JSON, lies between the exact one and Docker's default. */
#include "base/strings.h"
#include "compiler/emit/compose/compose.h"
#include "compiler/lower/proof/proof.h"
#include "tests/support/filter_subset.h"
#include "tests/support/filters.h"
#include "tests/support/test.h"
#include "tools/import/import.h"

#define CONTAINER(rules) "container c { image \"i\"; command \"x\"; " rules " }"

static const struct row {
	const char *name, *body;
	const char *beyond_docker; /* a call that the policy adds, and Docker's default refuses */
} rows[] = {
	{ "with nothing said", .body = CONTAINER("") },
	{ "a server with a check and a route out",
	  .body = CONTAINER("listen 80; ready on 80; allow self -> internet on 443") },
	{ "a sandbox",
	  .body = "sandbox c { image \"i\"; tool t runs \"/bin/sh\" as sealed_call }" },
	{ "an egress", .body = "secret k generated; egress c { allow public on 443\n"
			       "forward model to \"https://example.com\" with k }" },
	{ "a relay", .body = "service c at \"example.com:80\"" },
	{ "one that denies what starting needs",
	  .body = CONTAINER("deny syscall seccomp, capset") },
	{ "another call", CONTAINER("allow syscall keyctl where arg0 == 1"), "keyctl" },
	{ "a namespace", CONTAINER("allow syscall clone where flags has CLONE_NEWUSER"), "clone" },
	{ "another family", CONTAINER("allow syscall socket where domain == AF_VSOCK"), "socket" },
};

static LIST(struct compilation *) compilations;

static struct compilation *compile_and_keep(const char *policy)
{
	PUSH(get_test_arena(), &compilations, compile_or_fail("test.avpol", policy));
	return compilations.items[compilations.count - 1];
}

static int free_compilations(void **)
{
	while (compilations.count)
		compilation_free(compilations.items[--compilations.count]);
	return 0;
}

static const struct filter *get_exported_filters(const char *policy)
{
	return compile_and_keep(policy)->confinements.items[0]->filters->exported;
}

static const struct filter *get_outer_filters(struct compilation *compilation)
{
	struct artifacts artifacts = build_artifacts(compilation);
	compose_add_files(compilation, &artifacts);
	struct import_result imported = { .error = "there is no file" };
	FOR_EACH(file, &artifacts.files)
		if (string_starts_with(file->path, "seccomp/container-"))
			imported = import_seccomp(get_test_arena(),
						  &(struct import_request){ file->path, file->bytes,
									    .size = file->size });
	assert_null(imported.error);
	return get_exported_filters(imported.policy);
}

static void expect_subset(const struct filter *inner, const struct filter *outer, enum arch arch)
{
	struct witness witness = { 0 };
	if (prove_filter_subset(&inner[arch], &outer[arch], &witness) != PROOF_HOLDS)
		fail_msg("%s lets call %d through", get_arch_info(arch)->name, witness.call.nr);
}

static struct compilation *compile_row(const struct row *row)
{
	return compile_and_keep(
		FORMAT("avpol 1\nuse \"std/call\"\ndeployment d {\n%s\n}\n", row->body));
}

static void holds_every_exact_filter(void **state)
{
	struct compilation *compilation = compile_row(*state);
	const struct filter *outer = get_outer_filters(compilation);
	struct profiles profiles = container_list_profiles(
		get_test_arena(), deployment_find_container(compilation->policy.deployment, "c"));
	FOR_EACH(profile, &profiles)
		for (enum arch arch = 0; arch < ARCH_COUNT; arch++)
			expect_subset(
				find_confinement(&compilation->index, *profile)->filters->enforced,
				outer, arch);
}

static void fits_in_dockers_default(void **state)
{
	const struct row *row = *state;
	const struct filter *docker = get_exported_filters(import_docker_policy()),
			    *outer = get_outer_filters(compile_row(row));
	for (enum arch arch = 0; arch < ARCH_COUNT; arch++) {
		struct witness witness;
		if (!row->beyond_docker) {
			expect_subset(outer, docker, arch);
			continue;
		}
		assert_int_equal(prove_filter_subset(&outer[arch], &docker[arch], &witness),
				 PROOF_REFUTED);
		assert_int_equal(witness.call.nr,
				 find_syscall_by_name(row->beyond_docker)->number[arch]);
	}
}

int main(void)
{
	ROW_TESTS(above, rows, holds_every_exact_filter);
	ROW_TESTS(below, rows, fits_in_dockers_default);
	return cmocka_run_group_tests(above, nullptr, free_compilations) +
	       cmocka_run_group_tests(below, nullptr, free_compilations);
}
