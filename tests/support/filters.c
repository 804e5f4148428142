#include "tests/support/filters.h"

#include "compiler/lower/seccomp/evaluate.h"
#include "tests/support/test.h"

struct compilation *compile_or_fail(const char *path, const char *text)
{
	struct compilation *compilation =
		compile_policy((struct policy_input){ .path = path, .text = text }, WITH_EXPORTS);
	if (!compilation_succeeded(compilation)) {
		diagnostics_print(&compilation->diagnostics, stderr, false);
		fail_msg("%s does not compile:\n%s", path, text ? text : "");
	}
	return compilation;
}

const char *import_docker_policy(void)
{
	struct run_result result = RUN(get_program_path("avpc"), "import", "seccomp",
				       get_reference_path("corpus/docker-default.json"));
	assert_status(result, 0);
	return result.out;
}

struct filter_path_lengths measure_filter_paths(const struct filter *filter, enum arch arch,
						uint32_t last_number)
{
	size_t calls = 0, total = 0, longest = 0;
	for (uint32_t number = 0; number <= last_number; number++) {
		if (!find_syscall_by_number(arch, number))
			continue;
		struct seccomp_data call = { .nr = (int)number,
					     .arch = get_arch_info(arch)->audit_value };
		size_t steps;
		filter_evaluate(filter, &call, &steps);
		calls++;
		total += steps;
		longest = steps > longest ? steps : longest;
	}
	return (struct filter_path_lengths){ (double)total / (double)calls, longest };
}

/* The kernel emulates the filter with only the syscall number and the architecture, and stops at
 * any other load or at any instruction not listed here. */
bool is_cached_by_kernel(const struct filter *filter, enum arch arch, uint32_t number)
{
	uint32_t accumulator = 0;
	for (size_t at = 0; at < filter->count; at++) {
		const struct sock_filter *instruction = &filter->items[at];
		size_t distance = filter_get_jump_distance(instruction, accumulator);
		bool loads = instruction->code == (BPF_LD | BPF_W | BPF_ABS);
		if (distance != SIZE_MAX)
			at += distance;
		else if (loads && instruction->k == offsetof(struct seccomp_data, nr))
			accumulator = number;
		else if (loads && instruction->k == offsetof(struct seccomp_data, arch))
			accumulator = get_arch_info(arch)->audit_value;
		else if (instruction->code == (BPF_ALU | BPF_AND | BPF_K))
			accumulator &= instruction->k;
		else
			return instruction->code == (BPF_RET | BPF_K) &&
			       instruction->k == SECCOMP_RET_ALLOW;
	}
	return false;
}
