#include "compiler/lower/proof/region.h"

constexpr int REGIONS_PER_TARGET = SYSCALL_NUMBER_LIMIT + 2;

static struct range get_number_range(const struct arch_info *target, uint32_t index)
{
	/* With no foreign numbers, any split of the rest will do. */
	uint32_t split = target->first_foreign_number ? target->first_foreign_number : UINT32_MAX;
	if (index < SYSCALL_NUMBER_LIMIT)
		return (struct range){ index, index };
	if (index == SYSCALL_NUMBER_LIMIT)
		return (struct range){ SYSCALL_NUMBER_LIMIT, split - 1 };
	return (struct range){ split, UINT32_MAX };
}

/* Returns the range from `low` up to the next target's audit value. No two audit values are
 * adjacent, and none is 0 or UINT32_MAX. */
static struct range get_foreign_arch_range(uint32_t low)
{
	struct range arches = { low, UINT32_MAX };
	for (enum arch arch = 0; arch < ARCH_COUNT; arch++) {
		uint32_t value = get_arch_info(arch)->audit_value;
		if (value > low && value <= arches.high)
			arches.high = value - 1;
	}
	return arches;
}

bool region_get(size_t index, struct region *ret_region)
{
	if (index / REGIONS_PER_TARGET < ARCH_COUNT) {
		const struct arch_info *target = get_arch_info(index / REGIONS_PER_TARGET);
		*ret_region =
			(struct region){ { target->audit_value, target->audit_value },
					 get_number_range(target, index % REGIONS_PER_TARGET) };
		return true;
	}
	size_t gap = index - (size_t)ARCH_COUNT * REGIONS_PER_TARGET;
	if (gap > ARCH_COUNT)
		return false;
	uint32_t low = gap == 0 ? 0 : get_arch_info(gap - 1)->audit_value + 1;
	*ret_region = (struct region){ get_foreign_arch_range(low), { 0, UINT32_MAX } };
	return true;
}

static BDD build_range_set(const struct proof_context *context, uint32_t offset, struct range range)
{
	struct operand field = { offset, UINT32_MAX, false };
	return bdd_and(set_build_comparison(context, field, EQUAL | ABOVE, range.low),
		       set_build_comparison(context, field, BELOW | EQUAL, range.high));
}

BDD region_build_set(const struct proof_context *context, const struct region *region)
{
	return bdd_and(build_range_set(context, offsetof(struct seccomp_data, arch), region->arch),
		       build_range_set(context, offsetof(struct seccomp_data, nr), region->number));
}

bool region_find_witness(const struct proof_context *context, const struct region *region,
			 BDD calls, BDD left, BDD right, struct witness *ret_witness)
{
	if (calls == bddfalse)
		return false;
	calls = bdd_and(calls, region_build_set(context, region));
	if (calls == bddfalse)
		return false;
	ret_witness->call = set_get_first_call(context, calls);
	ret_witness->left = decision_get_verdict(context, left, &ret_witness->call);
	ret_witness->right = decision_get_verdict(context, right, &ret_witness->call);
	return true;
}
