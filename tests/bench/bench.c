#include "tests/bench/bench.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <time.h>

#include "tests/support/random.h"
#include "tests/support/test.h"

static double read_clock_seconds(clockid_t clock)
{
	struct timespec now;
	assert_int_equal(clock_gettime(clock, &now), 0);
	return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

double bench_get_time(void)
{
	return read_clock_seconds(CLOCK_MONOTONIC);
}

double bench_get_cpu_seconds(pid_t process)
{
	clockid_t clock;
	assert_int_equal(clock_getcpuclockid(process, &clock), 0);
	return read_clock_seconds(clock);
}

double bench_get_children_cpu_seconds(void)
{
	struct rusage usage;
	assert_int_equal(getrusage(RUSAGE_CHILDREN, &usage), 0);
	return (double)(usage.ru_utime.tv_sec + usage.ru_stime.tv_sec) +
	       (double)(usage.ru_utime.tv_usec + usage.ru_stime.tv_usec) / 1e6;
}

static int compare_seconds(const void *left, const void *right)
{
	double a = *(const double *)left, b = *(const double *)right;
	return (a > b) - (a < b);
}

void bench_run_interleaved(struct benchmark_case *cases, size_t count, size_t rounds)
{
	double *samples = NEW_ARRAY(get_test_arena(), double, count *rounds);
	size_t *order = NEW_ARRAY(get_test_arena(), size_t, count);
	struct random random = { 1 };
	for (size_t i = 0; i < count; i++) {
		order[i] = i;
		cases[i].run(cases[i].context);
	}
	for (size_t round = 0; round < rounds; round++) {
		for (size_t turn = 0; turn < count; turn++) {
			/* Shuffled, so that no case always runs after the same other one. */
			size_t pick = turn + random_below(&random, count - turn), i = order[pick];
			order[pick] = order[turn];
			order[turn] = i;
			double start = bench_get_time();
			cases[i].run(cases[i].context);
			samples[i * rounds + round] = bench_get_time() - start;
		}
	}
	for (size_t i = 0; i < count; i++) {
		qsort(samples + i * rounds, rounds, sizeof(*samples), compare_seconds);
		cases[i].median_seconds = samples[i * rounds + rounds / 2];
	}
}

static void report_figure(const char *measure, double figure, const char *bound, double target,
			  bool met)
{
	printf("  %-62s %9.4g  (target %s %.4g: %s)\n", measure, figure, bound, target,
	       met ? "met" : "MISSED");
}

void bench_report_maximum(const char *measure, double figure, double target)
{
	report_figure(measure, figure, "<=", target, figure <= target);
}

void bench_report_minimum(const char *measure, double figure, double target)
{
	report_figure(measure, figure, ">=", target, figure >= target);
}
