#include "compiler/query/outcomes.h"

#include <stddef.h>
#include <string.h>

#include "compiler/lower/proof/proof.h"
#include "compiler/lower/seccomp/evaluate.h"

enum {
	NOT_REACHED = 0,
	HOLDS_NUMBER,
	HOLDS_ARCH,
	HOLDS_ANYTHING,
};

static void record_verdict(struct outcomes *outcomes, uint32_t action)
{
	if (action == SECCOMP_RET_ALLOW) {
		outcomes->allows = true;
	} else if (action == SECCOMP_RET_USER_NOTIF) {
		outcomes->notifies = true;
	} else {
		outcomes->denies = true;
		outcomes->denial_action = action;
	}
}

static uint8_t get_content_after(const struct sock_filter *instruction)
{
	if (BPF_CLASS(instruction->code) != BPF_LD)
		return HOLDS_ANYTHING;
	return instruction->k == offsetof(struct seccomp_data, nr)     ? HOLDS_NUMBER
	       : instruction->k == offsetof(struct seccomp_data, arch) ? HOLDS_ARCH
								       : HOLDS_ANYTHING;
}

static void merge_state(uint8_t *states, size_t index, uint8_t content)
{
	states[index] = states[index] && states[index] != content ? HOLDS_ANYTHING : content;
}

static struct outcomes explore_all_branches(const struct filter *filter, enum arch arch,
					    const struct syscall *call)
{
	/* What the accumulator holds on arriving at each instruction. Jumps only go forward. */
	uint8_t states[BPF_MAXINSNS];
	memset(states, NOT_REACHED, filter->count);
	states[0] = HOLDS_ANYTHING;
	struct outcomes outcomes = { 0 };
	for (size_t index = 0; index < filter->count; index++) {
		const struct sock_filter *instruction = &filter->items[index];
		uint8_t content = states[index];
		if (content == NOT_REACHED)
			continue;
		if (BPF_CLASS(instruction->code) == BPF_RET) {
			record_verdict(&outcomes, instruction->k);
		} else if (BPF_CLASS(instruction->code) != BPF_JMP) {
			merge_state(states, index + 1, get_content_after(instruction));
		} else if (content != HOLDS_ANYTHING || BPF_OP(instruction->code) == BPF_JA) {
			uint32_t value = content == HOLDS_ARCH ? get_arch_info(arch)->audit_value
							       : (uint32_t)call->number[arch];
			merge_state(states,
				    index + 1 + filter_get_jump_distance(instruction, value),
				    content);
		} else {
			merge_state(states, index + 1 + instruction->jt, content);
			merge_state(states, index + 1 + instruction->jf, content);
		}
	}
	return outcomes;
}

struct outcomes get_filter_outcomes(const struct filter *filter, enum arch arch,
				    const struct syscall *call)
{
	struct outcomes outcomes = explore_all_branches(filter, arch, call);
	if (!outcomes.denies || (!outcomes.allows && !outcomes.notifies))
		return outcomes;
	/* Some of those branches may be infeasible for all arguments. */
	uint32_t number = (uint32_t)call->number[arch];
	struct witness witness;
	if (prove_filter_never(filter, arch, number, nullptr, VERDICT_DENIES, &witness) ==
	    PROOF_HOLDS)
		outcomes.denies = false;
	else if (prove_filter_never(filter, arch, number, nullptr, VERDICT_PERMITS, &witness) ==
		 PROOF_HOLDS)
		outcomes.allows = outcomes.notifies = false;
	return outcomes;
}
