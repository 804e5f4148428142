/* An oracle that compares two seccomp filters for all inputs, built on the compiler's prover. */
#pragma once

#include "compiler/lower/proof/proof.h"

/* Proves that `outer` (right) permits every call that `inner` (left) permits. The allow, log, trace
 * and notify actions all permit a call. */
enum proof_result prove_filter_subset(const struct filter *inner, const struct filter *outer,
				      struct witness *ret_witness);
