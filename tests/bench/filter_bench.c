/* Filters beside libseccomp's and kafel's: their size, their paths, and the time to make them. */
#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

#include "compiler/lower/seccomp/generate.h"
#include "compiler/lower/syscalls.h"
#include "tests/bench/bench.h"
#include "tests/bench/peer_filters.h"
#include "tests/support/filters.h"
#include "tests/support/test.h"

enum {
	RANDOM_PROFILES = 200,
	/* Published figures for Docker's profile count the calls up to this number. */
	LAST_COUNTED_NUMBER = 450,
};

static const struct peer {
	const char *name;
	struct filter (*build)(struct arena *, const struct syscall_rules *, enum peer_task);
	enum peer_task task;
} peers[] = {
	{ "libseccomp, same verdicts", compile_with_libseccomp, PEER_SAME_VERDICTS },
	{ "libseccomp, plain policy", compile_with_libseccomp, PEER_PLAIN_POLICY },
	{ "kafel, same verdicts", compile_with_kafel, PEER_SAME_VERDICTS },
	{ "kafel, plain policy", compile_with_kafel, PEER_PLAIN_POLICY },
};

static size_t count_installed_peers(void)
{
	return kafel_is_present() ? ARRAY_LEN(peers) : 2;
}

/* Sums over many profiles. The last entry of each array is ours. */
struct totals {
	size_t profiles;
	double instructions[ARRAY_LEN(peers) + 1], paths[ARRAY_LEN(peers) + 1];
	size_t losses[ARRAY_LEN(peers)], worst_loss[ARRAY_LEN(peers)];
};

/* False, and nothing is counted, if a peer does not finish. */
static bool count_profile(struct totals *totals, const struct syscall_rules *rules)
{
	struct arena arena = { 0 };
	struct filter filters[ARRAY_LEN(peers) + 1] = { 0 }, *ours = &filters[ARRAY_LEN(peers)];
	assert_true(seccomp_generate(&arena, rules, ours, &(struct filter_overflow){ 0 }));
	bool finished = true;
	for (size_t i = 0; i < count_installed_peers() && finished; i++) {
		filters[i] = peers[i].build(&arena, rules, peers[i].task);
		finished = filters[i].count > 0;
	}
	for (size_t i = 0; i < ARRAY_LEN(filters) && finished; i++) {
		totals->instructions[i] += (double)filters[i].count;
		totals->paths[i] +=
			measure_filter_paths(&filters[i], rules->arch, SYSCALL_NUMBER_LIMIT).mean;
		if (i >= count_installed_peers() || ours->count <= filters[i].count)
			continue;
		totals->losses[i]++;
		if (ours->count - filters[i].count > totals->worst_loss[i])
			totals->worst_loss[i] = ours->count - filters[i].count;
	}
	totals->profiles += finished;
	arena_free(&arena);
	return finished;
}

static void print_totals(const struct totals *totals)
{
	double profiles = (double)totals->profiles;
	printf("  %-28s %12s %10s  ours is larger\n", "mean of each", "instructions", "path");
	printf("  %-28s %12.1f %10.1f\n", "avpc", totals->instructions[ARRAY_LEN(peers)] / profiles,
	       totals->paths[ARRAY_LEN(peers)] / profiles);
	for (size_t i = 0; i < count_installed_peers(); i++)
		printf("  %-28s %12.1f %10.1f  %zu times, by at most %zu\n", peers[i].name,
		       totals->instructions[i] / profiles, totals->paths[i] / profiles,
		       totals->losses[i], totals->worst_loss[i]);
	for (size_t i = 0; i < count_installed_peers(); i++)
		bench_report_maximum(FORMAT("filters larger than those of %s", peers[i].name),
				     (double)totals->losses[i], 0);
}

static void compare_random_profiles(void)
{
	struct totals totals = { 0 };
	size_t unfinished = 0;
	for (uint64_t seed = 0; totals.profiles < RANDOM_PROFILES; seed++) {
		struct syscall_rules rules = generate_random_profile(
			get_test_arena(), &(struct random){ seed }, get_host_arch());
		unfinished += !count_profile(&totals, &rules);
	}
	printf("%d random profiles (and %zu that libseccomp never finished)\n", RANDOM_PROFILES,
	       unfinished);
	print_totals(&totals);
}

/* The others are parts, to be extended. */
static bool is_runnable(const struct syscall_rules *rules)
{
	FOR_EACH(rule, rules)
		if (rule->effect == SYSCALL_ALLOW &&
		    find_syscall_by_number(rules->arch, rule->number) ==
			    find_syscall_by_name("execve"))
			return true;
	return false;
}

static void compare_standard_profiles(void)
{
	struct totals totals = { 0 };
	size_t unfinished = 0;
	for (const struct standard_module *module = standard_modules; module->name; module++) {
		struct compilation *compilation = compile_or_fail(module->name, nullptr);
		FOR_EACH(confinement, &compilation->confinements) {
			struct syscall_rules rules =
				get_enforced_rules(get_test_arena(), *confinement, get_host_arch());
			if (is_runnable(&rules))
				unfinished += !count_profile(&totals, &rules);
		}
		compilation_free(compilation);
	}
	printf("%zu standard profiles that can run a program (and %zu that libseccomp never "
	       "finished)\n",
	       totals.profiles, unfinished);
	print_totals(&totals);
}

static struct filter_path_lengths print_filter(const char *name, struct filter filter)
{
	struct filter_path_lengths paths =
		measure_filter_paths(&filter, ARCH_X86_64, LAST_COUNTED_NUMBER);
	printf("  %-28s %12zu %10.2f %8zu\n", name, filter.count, paths.mean, paths.longest);
	return paths;
}

static void compare_docker_filters(const struct confinement *docker)
{
	struct syscall_rules rules = gather_rules(get_test_arena(), docker, ARCH_X86_64, 0);
	struct filter ours = docker->filters->exported[ARCH_X86_64];
	printf("Docker's default profile, x86_64\n");
	printf("  %-28s %12s %10s %8s\n", "", "instructions", "mean path", "longest");
	struct filter_path_lengths paths = print_filter("avpc", ours);
	print_filter("avpc, with avp-run's guards", docker->filters->enforced[ARCH_X86_64]);
	if (get_host_arch() == ARCH_X86_64) {
		for (size_t i = 0; i < count_installed_peers(); i++)
			print_filter(peers[i].name,
				     peers[i].build(get_test_arena(), &rules, peers[i].task));
		struct libseccomp_job *job =
			libseccomp_prepare(get_test_arena(), &rules, PEER_PLAIN_POLICY);
		print_filter("libseccomp, plain, as a tree",
			     libseccomp_export(get_test_arena(), job, true));
	}
	bench_report_maximum("instructions", (double)ours.count, 72);
	bench_report_maximum("mean path", paths.mean, 9.5);
	bench_report_maximum("longest path", (double)paths.longest, 16);
}

static void compile_text(void *text)
{
	compilation_free(compile_or_fail("docker.avpol", text));
}

struct libseccomp_case {
	struct libseccomp_job *jobs[ARCH_COUNT];
	int sink;
};

static void build_with_libseccomp(void *context)
{
	const struct libseccomp_case *race = context;
	for (enum arch arch = 0; arch < ARCH_COUNT; arch++)
		libseccomp_run(race->jobs[arch], false, race->sink);
}

static void time_docker_compile(const char *text, const struct confinement *docker)
{
	struct libseccomp_case race = { .sink = open("/dev/null", O_WRONLY | O_CLOEXEC) };
	for (enum arch arch = 0; arch < ARCH_COUNT; arch++) {
		struct syscall_rules rules = gather_rules(get_test_arena(), docker, arch, 0);
		race.jobs[arch] = libseccomp_prepare(get_test_arena(), &rules, PEER_PLAIN_POLICY);
	}
	struct benchmark_case cases[] = {
		{ "avpc: parse, generate and prove", compile_text, .context = (void *)text },
		{ "libseccomp: build and export", build_with_libseccomp, .context = &race },
	};
	bench_run_interleaved(cases, ARRAY_LEN(cases), 300);
	close(race.sink);

	printf("Docker's default profile, compiled in process for x86_64 and aarch64\n");
	for (size_t i = 0; i < ARRAY_LEN(cases); i++)
		printf("  %-40s %7.3f ms\n", cases[i].name, cases[i].median_seconds * 1e3);
	bench_report_maximum("time, as a share of libseccomp's",
			     cases[0].median_seconds / cases[1].median_seconds, 0.5);
}

int main(void)
{
	if (!kafel_is_present())
		printf("kafel is left out: the loader finds no libkafel.so\n");
	if (access(get_source_path("../shared/corpus"), F_OK) == 0) {
		const char *text = import_docker_policy();
		struct compilation *compilation = compile_or_fail("docker.avpol", text);
		compare_docker_filters(compilation->confinements.items[0]);
		time_docker_compile(text, compilation->confinements.items[0]);
		compilation_free(compilation);
	} else {
		printf("Docker's default profile is left out: there is no reference directory\n");
	}
	compare_standard_profiles();
	compare_random_profiles();
	return 0;
}
