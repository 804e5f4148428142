#include "runtime/launch/core/filter.h"

#include <linux/seccomp.h>

/* If `arguments` is nullptr, returns true as soon as the filter loads one. */
static bool evaluate_filter(const struct avp_record *filter, long number,
			    const uintptr_t arguments[3])
{
	union {
		struct seccomp_data call;
		uint32_t words[sizeof(struct seccomp_data) / sizeof(uint32_t)];
	} input = { .call = { .nr = (int)number, .arch = (uint32_t)filter->value } };
	for (size_t i = 0; arguments && i < 3; i++)
		input.call.args[i] = arguments[i];
	const struct sock_filter *program = avp_get_payload(filter);
	uint32_t accumulator = 0;

	for (size_t next = 0; next < filter->size / sizeof(*program);) {
		struct sock_filter instruction = program[next++];
		switch (instruction.code) {
		case BPF_LD | BPF_W | BPF_ABS:
			if (instruction.k >= sizeof(input))
				return false;
			if (!arguments && instruction.k >= offsetof(struct seccomp_data, args))
				return true;
			accumulator = input.words[instruction.k / sizeof(accumulator)];
			break;
		case BPF_ALU | BPF_AND:
			accumulator &= instruction.k;
			break;
		case BPF_JMP: /* BPF_JA */
			next += instruction.k;
			break;
		case BPF_JMP | BPF_JEQ:
			next += accumulator == instruction.k ? instruction.jt : instruction.jf;
			break;
		case BPF_JMP | BPF_JGE:
			next += accumulator >= instruction.k ? instruction.jt : instruction.jf;
			break;
		case BPF_JMP | BPF_JGT:
			next += accumulator > instruction.k ? instruction.jt : instruction.jf;
			break;
		case BPF_JMP | BPF_JSET:
			next += accumulator & instruction.k ? instruction.jt : instruction.jf;
			break;
		case BPF_RET:
			return instruction.k == SECCOMP_RET_ALLOW ||
			       instruction.k == SECCOMP_RET_LOG;
		default:
			return false;
		}
	}
	return false;
}

bool avp_filter_allows(const struct avp_record *filter, long number, const void *first,
		       const void *second, const void *third)
{
	return evaluate_filter(
		filter, number,
		(uintptr_t[]){ (uintptr_t)first, (uintptr_t)second, (uintptr_t)third });
}

bool avp_filter_may_allow(const struct avp_record *filter, long number)
{
	return evaluate_filter(filter, number, nullptr);
}
