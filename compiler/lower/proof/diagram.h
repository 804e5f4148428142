/* The encoding of calls and verdicts as BDDs. A *set* is a diagram over the bits of a call. A
 * *decision* has 32 more variables below those, and is true for each (call, verdict) pair. Two
 * decisions agree on every call exactly when they are the same node. Diagrams are valid for one
 * attempt. */
#pragma once

#include "compiler/lower/proof/engine.h"

/* The bits of `mask`, in the field of struct seccomp_data at byte `offset`. */
struct operand {
	uint32_t offset;
	uint64_t mask;
	bool is_signed; /* the mask's top bit is a sign */
};

/* Outcomes of a comparison, to be joined with |. */
enum {
	BELOW = 1,
	EQUAL = 2,
	ABOVE = 4,
};

/* The calls whose operand compares to `value` in one of the `accepted` ways. */
BDD set_build_comparison(const struct proof_context *context, struct operand operand,
			 unsigned accepted, uint64_t value);
/* The calls whose operand is one of the values. */
BDD set_build_membership(struct proof_context *context, struct operand operand,
			 const uint64_t *values, size_t count);
/* Returns the lowest call of a non-empty `set`: each bit in turn is 0 if possible. */
struct seccomp_data set_get_first_call(const struct proof_context *context, BDD set);
/* Serializes `set`. For one variable order, two strings are equal exactly when the sets are. */
const char *set_format(struct proof_context *context, BDD set);

BDD decision_build_constant(const struct proof_context *context, uint32_t verdict);
/* The calls that get a verdict of this kind. */
BDD decision_select_calls(const struct proof_context *context, BDD decision,
			  enum verdict_kind kind);
BDD decision_select_outcome(const struct proof_context *context, BDD decision,
			    enum outcome outcome);
/* The calls that get different verdicts. */
BDD decisions_differ(const struct proof_context *context, BDD left, BDD right);
uint32_t decision_get_verdict(const struct proof_context *context, BDD decision,
			      const struct seccomp_data *call);
