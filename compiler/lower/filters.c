/* Generates a profile's filters, and rejects any that is not proved equivalent to its rules. */
#include "base/buffer.h"
#include "compiler/lower/ioctls.h"
#include "compiler/lower/proof/proof.h"
#include "compiler/lower/seccomp/generate.h"
#include "compiler/lower/syscalls.h"
#include "compiler/model/keywords.h"

struct filter_builder {
	struct diagnostics *diagnostics;
	const struct confinement *confinement;
	struct arena scratch;
};

static void report_overflow(struct filter_builder *builder, const struct syscall_rules *rules,
			    const struct filter_overflow *overflow)
{
	const struct profile *profile = builder->confinement->profile;
	struct diagnostic *error = report_error(
		builder->diagnostics, "filter-too-large", profile->at,
		"the %s filter of `%s` needs at least %zu instructions, and the kernel takes %d",
		get_arch_info(rules->arch)->name, profile->name, overflow->instructions,
		BPF_MAXINSNS);
	FOR_EACH(rule, rules)
		if (rule->number == overflow->largest_number && rule->when && !error->notes.count)
			diagnostic_add_note(
				error, rule->at, "the conditions on %s need the most instructions",
				find_syscall_by_number(rules->arch, rule->number)->name);
	diagnostic_set_help(error, "use ranges or masks in place of long lists of values");
}

static void report_unproved(struct filter_builder *builder, const struct syscall_rules *rules,
			    enum proof_result result, const struct witness *witness)
{
	struct arena *arena = builder->diagnostics->arena;
	const struct profile *profile = builder->confinement->profile;
	const char *filter = arena_format(arena, "the %s filter of `%s`",
					  get_arch_info(rules->arch)->name, profile->name);
	if (result == PROOF_TOO_LARGE) {
		diagnostic_set_help(report_error(builder->diagnostics, "too-large", profile->at,
						 "%s is too complex to prove", filter),
				    "simplify the conditions that test many masks on one syscall");
		/* Stop compiling: each further proof could take as long. */
		builder->diagnostics->has_reached_limit = true;
		return;
	}
	const char *problem = "it is not a valid program";
	if (result == PROOF_REFUTED)
		problem = arena_format(
			arena, "for %s from architecture %#x the rules give %s, but it gives %s",
			format_syscall(arena, rules->arch, &witness->call), witness->call.arch,
			format_action(arena, witness->left), format_action(arena, witness->right));
	diagnostic_set_help(report_error(builder->diagnostics, "miscompiled", profile->at,
					 "%s is wrong: %s", filter, problem),
			    "this is a bug in avpc, not in the policy; please report it");
}

static bool build_proved_filter(struct filter_builder *builder, const struct syscall_rules *rules,
				struct filter *ret_filter)
{
	struct filter_overflow overflow;
	if (!seccomp_generate(builder->diagnostics->arena, rules, ret_filter, &overflow)) {
		report_overflow(builder, rules, &overflow);
		return false;
	}
	struct witness witness;
	enum proof_result result = prove_filter_matches(rules, ret_filter, &witness);
	if (result != PROOF_HOLDS)
		report_unproved(builder, rules, result, &witness);
	return result == PROOF_HOLDS;
}

/* Returns true if a proof hits its limit. That is safe: it only adds guards and raises the minimum
 * Landlock ABI. */
static bool permits_any_call(const struct syscall_rules *rules, const struct profile *calls)
{
	struct witness witness;
	FOR_EACH(statement, &calls->syscall_statements)
		FOR_EACH(call, &(*statement)->rules[rules->arch])
			if (prove_never(rules, call->number, call->when, VERDICT_PERMITS,
					&witness) != PROOF_HOLDS)
				return true;
	return false;
}

static void detect_socket_types(struct filter_builder *builder, struct filters *filters,
				enum arch arch)
{
	const struct profile *const *implied = builder->confinement->policy->implied;
	struct syscall_rules rules =
		gather_rules(&builder->scratch, builder->confinement, arch, filters->implied);
	filters->allows_tcp_sockets |= permits_any_call(&rules, implied[IMPLIED_ANY_TCP_SOCKET]);
	filters->allows_udp_sockets |= permits_any_call(&rules, implied[IMPLIED_ANY_UDP_SOCKET]);
	filters->allows_local_sockets |=
		permits_any_call(&rules, implied[IMPLIED_ANY_LOCAL_SOCKET]);
}

/* Adds the ioctl guard only if it refuses a call that the other rules allow, and records whether a
 * named request outside the allow-list passes. */
static void add_ioctl_guard(struct filter_builder *builder, struct filters *filters)
{
	const struct policy *policy = builder->confinement->policy;
	unsigned guard = IMPLIED_BIT(IMPLIED_IOCTL_GUARD);
	for (enum arch arch = 0; arch < ARCH_COUNT; arch++) {
		struct syscall_rules rules = gather_rules(&builder->scratch, builder->confinement,
							  arch, filters->implied);
		if (!permits_any_call(&rules, policy->implied[IMPLIED_IOCTL_GUARD]))
			continue;
		if (prove_never(&rules, get_ioctl_number(arch),
				build_ioctl_guard_condition(&builder->scratch, policy, &rules),
				VERDICT_PERMITS, &(struct witness){}) != PROOF_HOLDS)
			filters->implied |= guard;
		rules = gather_rules(&builder->scratch, builder->confinement, arch,
				     filters->implied);
		filters->allows_unlisted_ioctls |=
			permits_any_call(&rules, policy->implied[IMPLIED_IOCTL_GUARD]);
	}
}

static bool has_notify_action(const struct filter *filter)
{
	FOR_EACH(instruction, filter)
		if (instruction->code == (BPF_RET | BPF_K) &&
		    instruction->k == SECCOMP_RET_USER_NOTIF)
			return true;
	return false;
}

static bool build_all_filters(struct filter_builder *builder, struct filters *filters,
			      bool skip_exported)
{
	unsigned socket_profiles = filters->implied;
	for (enum arch arch = 0; arch < ARCH_COUNT; arch++)
		detect_socket_types(builder, filters, arch);
	unsigned guards = get_enforced_guards(builder->confinement, filters->allows_tcp_sockets);
	unsigned exported = socket_profiles | get_exported_guards(builder->confinement, guards);
	filters->implied |= guards;
	add_ioctl_guard(builder, filters);

	size_t initial_error_count = builder->diagnostics->error_count;
	for (enum arch arch = 0;
	     arch < ARCH_COUNT && builder->diagnostics->error_count == initial_error_count;
	     arch++) {
		struct syscall_rules rules = gather_rules(&builder->scratch, builder->confinement,
							  arch, filters->implied);
		if (!build_proved_filter(builder, &rules, &filters->enforced[arch]))
			return false;
		check_errno_conflicts(builder->diagnostics, &rules);
		filters->notifies[arch] = has_notify_action(&filters->enforced[arch]);
		if (filters->allows_local_sockets &&
		    can_use_fallback_filter(builder->confinement)) {
			rules = gather_rules(&builder->scratch, builder->confinement, arch,
					     filters->implied | IMPLIED_BIT(IMPLIED_LOCAL_GUARD));
			build_proved_filter(builder, &rules, &filters->fallback[arch]);
		}
		if (exported == filters->implied) {
			filters->exported[arch] = filters->enforced[arch];
		} else if (!skip_exported) {
			rules = gather_rules(&builder->scratch, builder->confinement, arch,
					     exported);
			build_proved_filter(builder, &rules, &filters->exported[arch]);
		}
	}
	return builder->diagnostics->error_count == initial_error_count;
}

/* Serializes every input that the filters depend on. */
static struct buffer build_cache_key(struct arena *arena, const struct confinement *confinement,
				     unsigned socket_profiles)
{
	unsigned guards = get_enforced_guards(confinement, true);
	uint32_t choices[] = { socket_profiles, guards, get_exported_guards(confinement, guards),
			       can_use_fallback_filter(confinement),
			       profile_get_default_action(confinement->profile) };
	struct buffer cache_key = { .arena = arena };
	buffer_add(&cache_key, choices, sizeof(choices));
	FOR_EACH(statement, &confinement->profile->syscall_statements)
		buffer_add(&cache_key, &(*statement)->equivalence_key,
			   sizeof((*statement)->equivalence_key));
	return cache_key;
}

const struct filters *lower_filters(struct lowering *lowering,
				    const struct confinement *confinement)
{
	struct arena *arena = lowering->diagnostics->arena;
	unsigned socket_profiles = get_implied_socket_profiles(&confinement->ruleset);
	struct buffer cache_key = build_cache_key(arena, confinement, socket_profiles);
	void **cached = map_get_slot(arena, &lowering->filters, cache_key.bytes, cache_key.size);
	if (!*cached) {
		if (!proof_budget_begin(&lowering->budget, lowering->diagnostics,
					confinement->profile->at))
			return nullptr;
		struct filters *filters = NEW(arena, struct filters, .implied = socket_profiles);
		struct filter_builder builder = { lowering->diagnostics, confinement, { 0 } };
		/* A failure is cached too, as filters with no instructions. */
		if (!build_all_filters(&builder, filters, lowering->skip_exported))
			*filters = (struct filters){ 0 };
		arena_free(&builder.scratch);
		proof_budget_end(&lowering->budget, filters);
		*cached = filters;
	}
	const struct filters *filters = *cached;
	return filters->enforced[0].count ? filters : nullptr;
}
