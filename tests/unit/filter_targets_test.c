/* What is promised of whole filters: their size, their paths, and the kernel's cache. */
#include "compiler/lower/proof/proof.h"
#include "compiler/lower/seccomp/generate.h"
#include "compiler/lower/syscalls.h"
#include "tests/bench/peer_filters.h"
#include "tests/support/filters.h"
#include "tests/support/random_rules.h"
#include "tests/support/test.h"

/* Exactly the calls that are allowed whatever their arguments must be cached. Returns their count.
 */
static size_t check_cache(const struct syscall_rules *rules, const struct filter *filter)
{
	/* The prover counts a call that goes to the supervisor as let through; the cache does not.
	 */
	struct syscall_rule *items =
		arena_copy(get_test_arena(), rules->items, rules->count * sizeof(*items));
	for (size_t i = 0; i < rules->count; i++)
		if (items[i].action == SECCOMP_RET_USER_NOTIF)
			items[i].action = SECCOMP_RET_TRAP;
	struct syscall_rules strict = { rules->arch, rules->default_action, items, rules->count };

	size_t cached = 0;
	for (uint32_t number = 0; number < SYSCALL_NUMBER_LIMIT; number++) {
		enum proof_result always_allowed = prove_never(
			&strict, number, nullptr, VERDICT_DENIES, &(struct witness){ 0 });
		assert_int_not_equal(always_allowed, PROOF_TOO_LARGE);
		assert_int_equal(is_cached_by_kernel(filter, rules->arch, number),
				 always_allowed == PROOF_HOLDS);
		cached += always_allowed == PROOF_HOLDS;
	}
	return cached;
}

static size_t check_caches(const struct compilation *compilation)
{
	size_t cached = 0;
	FOR_EACH(confinement, &compilation->confinements) {
		for (enum arch arch = 0; arch < ARCH_COUNT; arch++) {
			struct syscall_rules rules =
				get_enforced_rules(get_test_arena(), *confinement, arch);
			cached += check_cache(&rules, &(*confinement)->filters->enforced[arch]);
		}
	}
	return cached;
}

static void dockers_profile_is_small_and_cached(void **)
{
	struct compilation *compilation = compile_or_fail("docker.avpol", import_docker_policy());
	const struct confinement *docker = compilation->confinements.items[0];
	const struct filter *filter = &docker->filters->exported[ARCH_X86_64];
	struct filter_path_lengths paths =
		measure_filter_paths(filter, ARCH_X86_64, SYSCALL_NUMBER_LIMIT);
	assert_in_range(filter->count, 1, 72);
	assert_true(paths.mean <= 9.5);
	assert_in_range(paths.longest, 1, 16);

	struct syscall_rules rules = gather_rules(get_test_arena(), docker, ARCH_X86_64, 0);
	assert_true(check_cache(&rules, filter) > 290);
	assert_true(check_caches(compilation) > 500);
	compilation_free(compilation);
}

static void standard_profiles_are_cached(void **)
{
	size_t cached = 0;
	for (const struct standard_module *module = standard_modules; module->name; module++) {
		struct compilation *compilation = compile_or_fail(module->name, nullptr);
		cached += check_caches(compilation);
		compilation_free(compilation);
	}
	assert_true(cached > 500);
}

static struct filter generate_filter(const struct syscall_rules *rules)
{
	struct filter filter;
	assert_true(
		seccomp_generate(get_test_arena(), rules, &filter, &(struct filter_overflow){ 0 }));
	return filter;
}

static void random_rules_are_cached(void **)
{
	size_t cached = 0;
	for (uint64_t seed = 0; seed < 100; seed++) {
		struct syscall_rules rules = generate_random_rules(
			get_test_arena(), &(struct random){ seed }, seed % ARCH_COUNT, 100);
		struct filter filter = generate_filter(&rules);
		cached += check_cache(&rules, &filter);
	}
	assert_true(cached > 1000);
}

/* With the plain policy libseccomp saves the four instructions that give ENOSYS, and spends one
 * more than we do on x32. */
static void no_filter_is_larger_than_libseccomps(void **)
{
	if (get_host_arch() != ARCH_X86_64)
		SKIP("libseccomp takes unknown numbers only for its own architecture");
	size_t compared = 0;
	for (uint64_t seed = 0; seed < 30; seed++) {
		struct syscall_rules rules = generate_random_profile(
			get_test_arena(), &(struct random){ seed }, ARCH_X86_64);
		size_t same =
			compile_with_libseccomp(get_test_arena(), &rules, PEER_SAME_VERDICTS).count;
		if (!same)
			continue;
		size_t plain =
			compile_with_libseccomp(get_test_arena(), &rules, PEER_PLAIN_POLICY).count;
		assert_in_range(generate_filter(&rules).count, 1,
				same < plain + 3 ? same : plain + 3);
		compared++;
	}
	assert_true(compared >= 20);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(dockers_profile_is_small_and_cached),
		cmocka_unit_test(standard_profiles_are_cached),
		cmocka_unit_test(random_rules_are_cached),
		cmocka_unit_test(no_filter_is_larger_than_libseccomps),
	};
	return cmocka_run_group_tests(tests, nullptr, nullptr);
}
