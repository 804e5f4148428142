/* What a piece of work costs on a small input and on ten times as much, as a row of a table. */
#pragma once

enum {
	SMALL = 1,
	LARGE = 10
};

/* Seconds for one run. Other work on the machine only ever adds, so each is the least seen. */
struct cost {
	double cpu_seconds, wall_seconds;
};

/* `processor_seconds` gives the time that whoever does the work has used so far. */
struct cost measure_cost(void (*run)(void *context), void *context,
			 double (*processor_seconds)(void));

void print_growth_header(const char *title);
/* The target is processor time that grows no faster than the input, with a fifth to spare. */
void print_growth_row(const char *name, struct cost small, struct cost large);
