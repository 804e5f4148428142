/* Lowers multiway decisions to the two-way tests of BPF. The graph's arena owns the tests. */
#pragma once

#include "compiler/lower/seccomp/layout.h"
#include "compiler/lower/seccomp/segments.h"

/* `number_weights` says how likely each branch on the syscall number is. */
struct test *build_dispatch_tree(struct decision_graph *graph, struct decision *root,
				 const uint32_t *number_weights, struct tradeoff tradeoff);
