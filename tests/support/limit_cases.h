/* Inputs just below each of avpc's limits, and past it. A test runs them, and a benchmark times
 * them.
 */
#pragma once

#include "tests/support/test.h"

struct limit_case {
	const char *name;
	/* The input is `head`, then `count` times `item`, then `tail`. Each item is a printf
	 * format, whose arguments are its number and the next. */
	const char *head, *item;
	size_t count;
	const char *tail;
	const char
		*expected_error; /* a part of the message; nullptr for an input that is accepted */
	enum limit_reader {
		AS_POLICY,
		AS_LINTED,
		AS_FORMATTED,
		AS_BUNDLE, /* compiled first */
		AS_IMPORT,
		AS_QUESTION,
		AS_CLAIM,
		AS_MESSAGE, /* to the language server */
		AS_DOCUMENT, /* opened there, and formatted */
	} reader;
	/* If set, generates the input files from `count`. */
	void (*write)(const char *directory, unsigned count);
};

/* Terminated by a row with a null `name`. */
extern const struct limit_case limit_cases[];

/* Writes the input of `row`, and returns the directory that contains it. */
const char *limit_case_prepare(const struct limit_case *row);
/* Runs avpc in 256 MiB of address space, unless it is sanitized. The CPU time limit is several
 * times what any case takes, and far below what a quadratic algorithm would take. */
struct run_result limit_case_run(const struct limit_case *row, const char *directory);
