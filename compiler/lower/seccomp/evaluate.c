#include "compiler/lower/seccomp/evaluate.h"

#include <string.h>

size_t filter_get_jump_distance(const struct sock_filter *instruction, uint32_t value)
{
	switch (instruction->code) {
	case BPF_JMP | BPF_JA:
		return instruction->k;
	case BPF_JMP | BPF_JEQ | BPF_K:
		return value == instruction->k ? instruction->jt : instruction->jf;
	case BPF_JMP | BPF_JGT | BPF_K:
		return value > instruction->k ? instruction->jt : instruction->jf;
	case BPF_JMP | BPF_JGE | BPF_K:
		return value >= instruction->k ? instruction->jt : instruction->jf;
	case BPF_JMP | BPF_JSET | BPF_K:
		return value & instruction->k ? instruction->jt : instruction->jf;
	default:
		return SIZE_MAX;
	}
}

static uint32_t run_filter(const struct filter *filter, const struct seccomp_data *call,
			   size_t *steps)
{
	uint32_t accumulator = 0;
	for (size_t index = 0; index < filter->count; index++) {
		const struct sock_filter *instruction = &filter->items[index];
		uint32_t k = instruction->k;
		++*steps;
		if (instruction->code == (BPF_RET | BPF_K))
			return k;
		if (instruction->code == (BPF_LD | BPF_W | BPF_ABS)) {
			if (k >= sizeof(*call) || k % sizeof(accumulator))
				break;
			memcpy(&accumulator, (const char *)call + k, sizeof(accumulator));
		} else if (instruction->code == (BPF_ALU | BPF_AND | BPF_K)) {
			accumulator &= k;
		} else {
			size_t distance = filter_get_jump_distance(instruction, accumulator);
			if (distance >= filter->count)
				break;
			index += distance;
		}
	}
	return SECCOMP_RET_KILL_PROCESS;
}

uint32_t filter_evaluate(const struct filter *filter, const struct seccomp_data *call,
			 size_t *ret_steps)
{
	size_t steps = 0;
	uint32_t verdict = run_filter(filter, call, &steps);
	if (ret_steps)
		*ret_steps = steps;
	return verdict;
}
