/* Proves properties of rules and filters for all inputs, with binary decision diagrams (BDDs). It
 * shares only the model's types and tables with the code generator. The BDD library has global
 * state, so only one thread may call these functions. */
#pragma once

#include "base/arena.h"
#include "compiler/model/syscalls.h"

enum proof_result {
	PROOF_HOLDS,
	PROOF_REFUTED, /* the witness is a counterexample */
	PROOF_MALFORMED, /* a filter is invalid, or uses an instruction that we never emit */
	PROOF_TOO_LARGE, /* the node limit or the step limit was reached */
};

/* A concrete call, with the lowest values that the diagram allows, and each side's verdict on
 * it. */
struct witness {
	struct seccomp_data call;
	uint32_t left, right;
};

/* Proves that `filter` (right) gives the verdict of `rules` (left) for every input. */
enum proof_result prove_filter_matches(const struct syscall_rules *rules,
				       const struct filter *filter, struct witness *ret_witness);

/* Proves that two rule sets for one architecture agree on every call of syscall `number`. */
enum proof_result prove_rules_agree(const struct syscall_rules *left,
				    const struct syscall_rules *right, uint32_t number,
				    struct witness *ret_witness);

/* Proves that no arguments satisfy both conditions; nullptr is "always". Only the witness's
 * arguments are set. */
enum proof_result prove_disjoint(const struct condition *first, const struct condition *second,
				 struct witness *ret_witness);

/* Returns false only if the conditions are proved disjoint. */
bool conditions_may_overlap(const struct condition *first, const struct condition *second);
/* Returns a condition that matches exactly the arguments of `call`. */
const struct condition *build_exact_condition(struct arena *arena, const struct seccomp_data *call);

/* The allow, log, trace and notify actions permit a call; all others deny it. */
enum verdict_kind {
	VERDICT_PERMITS,
	VERDICT_DENIES
};

/* Proves that `rules` give no verdict of `kind` to a call of syscall `number` that satisfies
 * `when`. A witness has the verdict in `left`. */
enum proof_result prove_never(const struct syscall_rules *rules, uint32_t number,
			      const struct condition *when, enum verdict_kind kind,
			      struct witness *ret_witness);

/* Like prove_never(), for a valid `filter` for `arch`. */
enum proof_result prove_filter_never(const struct filter *filter, enum arch arch, uint32_t number,
				     const struct condition *when, enum verdict_kind kind,
				     struct witness *ret_witness);

/* The effect of a verdict on the calling process. */
enum outcome {
	OUTCOME_KILLED,
	OUTCOME_TRAPPED,
	OUTCOME_FAILED,
	OUTCOME_FAKED, /* errno 0: the call does nothing and reports success */
	OUTCOME_SUPERVISED,
	OUTCOME_ALLOWED,
};

constexpr int OUTCOME_COUNT = OUTCOME_ALLOWED + 1;

/* The calls of one syscall that have outcome `left` under one filter, and another verdict, with
 * outcome `right`, under the other. */
struct disagreement {
	enum outcome left, right;
	struct witness witness;
	bool is_unconditional; /* whatever the arguments */
	/* A serialization of the set of calls. Different sets give different strings. Equal sets
	 * give equal strings unless the engine had to change the variable order. */
	const char *calls;
};

struct disagreements {
	struct disagreement *items;
	size_t count, capacity;
};

/* Lists every difference between two valid filters. After PROOF_TOO_LARGE the list is
 * incomplete. */
enum proof_result prove_filters_agree(struct arena *arena, const struct filter *left,
				      const struct filter *right,
				      struct disagreements *ret_disagreements);

/* Frees the node table that is cached between queries. */
void proof_release(void);

/* Returns the total steps of all queries so far, so that a caller can bound their sum. One query
 * stops after PROOF_STEP_LIMIT steps. */
size_t proof_get_step_count(void);

constexpr int PROOF_STEP_LIMIT = 5 * 1000 * 1000;
