#include "tests/bench/growth.h"

#include <math.h>
#include <stdio.h>

#include "tests/bench/bench.h"

enum {
	ROUNDS = 3
};

/* Long enough for the kernel's count of a server's children, which goes in hundredths. */
static const double round_seconds = 0.25;

struct cost measure_cost(void (*run)(void *context), void *context,
			 double (*processor_seconds)(void))
{
	struct cost cost = { INFINITY, INFINITY };
	for (int round = 0; round < ROUNDS; round++) {
		double used = processor_seconds(), end = bench_get_time() + round_seconds;
		unsigned runs = 0;
		do {
			double start = bench_get_time();
			run(context);
			cost.wall_seconds = fmin(cost.wall_seconds, bench_get_time() - start);
			runs++;
		} while (bench_get_time() < end);
		cost.cpu_seconds = fmin(cost.cpu_seconds, (processor_seconds() - used) / runs);
	}
	return cost;
}

void print_growth_header(const char *title)
{
	setlinebuf(stdout);
	printf("%s\n  %-36s %19s %19s %7s\n", title, "ms: small, ten times", "on a processor",
	       "waited", "growth");
}

void print_growth_row(const char *name, struct cost small, struct cost large)
{
	double growth = large.cpu_seconds / small.cpu_seconds;
	printf("  %-36s %9.3f %9.3f %9.3f %9.3f %7.1f%s\n", name, small.cpu_seconds * 1e3,
	       large.cpu_seconds * 1e3, small.wall_seconds * 1e3, large.wall_seconds * 1e3, growth,
	       growth > 1.2 * LARGE / SMALL ? "  MISSED" : "");
}
