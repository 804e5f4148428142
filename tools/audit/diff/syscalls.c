/* Compares filters through the proof engine, and finds the lines behind each difference. */
#include "compiler/lower/syscalls.h"
#include "compiler/lower/proof/proof.h"
#include "compiler/lower/seccomp/generate.h"
#include "tools/audit/diff/comparison.h"

constexpr int NO_RULE = -1;
constexpr unsigned TCP_GUARDS = IMPLIED_BIT(IMPLIED_TCP_GUARD) |
				IMPLIED_BIT(IMPLIED_CONNECT_GUARD) |
				IMPLIED_BIT(IMPLIED_LISTEN_GUARD);

enum {
	OLD,
	NEW,
	SIDE_COUNT
};

struct named_call {
	const char *name;
	const struct syscall *call; /* nullptr for those outside the table */
	unsigned arches; /* one bit per enum arch */
	bool is_partial;
};

/* The calls that change in the same way because of the same lines. */
struct group {
	enum change_direction direction;
	enum arch arch; /* of the witness and the rules */
	struct witness witness;
	ptrdiff_t rules[SIDE_COUNT];
	struct span at[SIDE_COUNT];
	LIST(struct named_call) calls;
	struct finding finding;
};

/* The differences between two sets of filters, cached for all profile pairs that have them. */
struct filter_diff {
	unsigned implied[SIDE_COUNT];
	LIST(struct group *) groups;
	const char *identity; /* of the widenings; nullptr without any */
	bool exceeded_proof_limit;
};

struct diff_context {
	struct arena *arena, *scratch;
	const struct confinement *sides[SIDE_COUNT];
	struct filter_diff *filter_diff;
	struct buffer widened;
};

/* A faked success can mislead a program that drops privileges, so it always counts as wider. */
static enum change_direction get_direction(const struct disagreement *disagreement)
{
	if (disagreement->left == disagreement->right)
		return CHANGE_NEUTRAL;
	return disagreement->right > disagreement->left || disagreement->right == OUTCOME_FAKED
		       ? CHANGE_WIDER
		       : CHANGE_NARROWER;
}

static ptrdiff_t find_deciding_rule(struct arena *arena, const struct syscall_rules *rules,
				    const struct seccomp_data *call, uint32_t verdict)
{
	FOR_EACH(rule, rules)
		if (rule->number == (uint32_t)call->nr && rule->action == verdict &&
		    (!rule->when ||
		     conditions_may_overlap(rule->when, build_exact_condition(arena, call))))
			return rule - rules->items;
	return NO_RULE;
}

static struct span get_rule_span(const struct confinement *confinement,
				 const struct syscall_rules *rules, ptrdiff_t rule)
{
	const struct setting *default_setting =
		profile_find_setting(confinement->profile, SETTING_DEFAULT, "");
	return rule != NO_RULE && rules->items ? rules->items[rule].at
	       : default_setting	       ? default_setting->at
					       : (struct span){ 0 };
}

static struct group *intern_group(struct diff_context *context, const struct group *key)
{
	FOR_EACH(each, &context->filter_diff->groups) {
		struct group *group = *each;
		if (group->witness.left == key->witness.left &&
		    group->witness.right == key->witness.right &&
		    group->at[OLD].lo == key->at[OLD].lo && group->at[NEW].lo == key->at[NEW].lo)
			return group;
	}
	struct group *group = arena_copy(context->arena, key, sizeof(*key));
	PUSH(context->arena, &context->filter_diff->groups, group);
	return group;
}

static void add_call(struct diff_context *context, struct group *group, enum arch arch,
		     const struct disagreement *disagreement)
{
	const struct seccomp_data *data = &disagreement->witness.call;
	bool is_native = data->arch == get_arch_info(arch)->audit_value;
	const struct syscall *call =
		is_native ? find_syscall_by_number(arch, (uint32_t)data->nr) : nullptr;
	const char *name = call	       ? call->name
			   : is_native ? "numbers outside the table"
				       : "calls from other architectures";
	struct named_call *named = nullptr;
	FOR_EACH(each, &group->calls)
		named = each->name == name ? each : named;
	if (!named) {
		PUSH(context->arena, &group->calls, { name, .call = call });
		named = &group->calls.items[group->calls.count - 1];
	}
	named->arches |= 1U << arch;
	named->is_partial |= call && !disagreement->is_unconditional;
}

static void add_disagreement(struct diff_context *context,
			     const struct syscall_rules rules[SIDE_COUNT],
			     const struct disagreement *disagreement)
{
	const struct witness *witness = &disagreement->witness;
	struct group key = { get_direction(disagreement), rules->arch, .witness = *witness };
	for (int side = OLD; side < SIDE_COUNT; side++) {
		key.rules[side] = find_deciding_rule(context->scratch, &rules[side], &witness->call,
						     side == OLD ? witness->left : witness->right);
		key.at[side] = get_rule_span(context->sides[side], &rules[side], key.rules[side]);
	}
	add_call(context, intern_group(context, &key), rules->arch, disagreement);
	if (key.direction == CHANGE_WIDER)
		buffer_format(&context->widened, "%d %d %d %s\n", rules->arch, disagreement->left,
			      disagreement->right, disagreement->calls);
}

/* A profile that cannot create TCP sockets omits the TCP guards, which does not make it wider.
 * So it is compared as if it had the other side's guards. */
static unsigned get_comparable_implied(const struct filters *filters, const struct filters *other)
{
	bool adds_tcp_guards = !filters->allows_tcp_sockets && !filters->lacks_rules;
	return filters->implied | (adds_tcp_guards ? other->implied & TCP_GUARDS : 0);
}

static struct filter get_comparable_filter(struct diff_context *context, int side,
					   const struct syscall_rules *rules)
{
	const struct filters *filters = context->sides[side]->filters;
	struct filter guarded;
	if (context->filter_diff->implied[side] != filters->implied &&
	    seccomp_generate(context->scratch, rules, &guarded, &(struct filter_overflow){ 0 }) &&
	    prove_filter_matches(rules, &guarded, &(struct witness){ 0 }) == PROOF_HOLDS)
		return guarded;
	return filters->enforced[rules->arch];
}

static bool filters_equal(const struct filter *a, const struct filter *b)
{
	return a->count == b->count &&
	       memcmp(a->items, b->items, a->count * sizeof(*a->items)) == 0;
}

static void compare_arch_filters(struct diff_context *context, enum arch arch)
{
	if (filters_equal(&context->sides[OLD]->filters->enforced[arch],
			  &context->sides[NEW]->filters->enforced[arch]))
		return;
	struct syscall_rules rules[SIDE_COUNT];
	struct filter filters[SIDE_COUNT];
	for (int side = OLD; side < SIDE_COUNT; side++) {
		rules[side] = gather_rules(context->scratch, context->sides[side], arch,
					   context->filter_diff->implied[side]);
		filters[side] = get_comparable_filter(context, side, &rules[side]);
	}
	struct disagreements disagreements = { 0 };
	context->filter_diff->exceeded_proof_limit |=
		prove_filters_agree(context->scratch, &filters[OLD], &filters[NEW],
				    &disagreements) == PROOF_TOO_LARGE;
	FOR_EACH(disagreement, &disagreements)
		add_disagreement(context, rules, disagreement);
}

static const char *get_sole_arch_name(const struct named_call *named)
{
	for (enum arch arch = 0; arch < ARCH_COUNT; arch++)
		if (!(named->arches >> arch & 1) &&
		    (!named->call || named->call->number[arch] != SYSCALL_ABSENT))
			return get_arch_info(__builtin_ctz(named->arches))->name;
	return nullptr;
}

static struct finding describe_group(struct diff_context *context, const struct group *group)
{
	struct arena *arena = context->arena;
	struct buffer names = { .arena = context->scratch };
	FOR_EACH(named, &group->calls) {
		buffer_join(&names, ", ", named->name);
		if (named->is_partial)
			buffer_format(&names, " with some arguments");
		if (get_sole_arch_name(named))
			buffer_format(&names, " on %s", get_sole_arch_name(named));
	}
	bool is_lost = group->direction == CHANGE_NARROWER;
	uint32_t verdict = is_lost ? group->witness.left : group->witness.right;
	const char *action_suffix =
		verdict == SECCOMP_RET_ALLOW
			? ""
			: arena_format(arena, ": %s", format_action(arena, verdict));
	const char *example = format_syscall(arena, group->arch, &group->witness.call);
	return (struct finding){
		"syscalls", arena_format(arena, "syscall %s%s", names.bytes, action_suffix),
		arena_format(arena, "%s on %s", example, get_arch_info(group->arch)->name),
		.replaced_text =
			format_action(arena, is_lost ? group->witness.right : group->witness.left)
	};
}

static const struct filter_diff *get_filter_diff(const struct profile_pair *pair)
{
	struct diff_state *state = pair->comparison->state;
	const struct filters *key[SIDE_COUNT] = { pair->before.confinement->filters,
						  pair->after.confinement->filters };
	void **slot = map_get_slot(state->arena, &state->filter_pairs, key, sizeof(key));
	if (*slot)
		return *slot;
	struct filter_diff *filter_diff = *slot =
		NEW(state->arena, struct filter_diff,
		    .implied = { get_comparable_implied(key[OLD], key[NEW]),
				 get_comparable_implied(key[NEW], key[OLD]) });
	struct diff_context context = { state->arena,
					pair->comparison->arena,
					{ pair->before.confinement, pair->after.confinement },
					filter_diff,
					{ .arena = pair->comparison->arena } };
	for (enum arch arch = 0; arch < ARCH_COUNT; arch++)
		compare_arch_filters(&context, arch);
	FOR_EACH(group, &filter_diff->groups)
		(*group)->finding = describe_group(&context, *group);
	if (context.widened.size)
		filter_diff->identity = compute_digest_string(state->arena, &context.widened);
	return filter_diff;
}

/* One proof shows both directions, so the swapped pass has nothing to add. */
void compare_syscalls(const struct profile_pair *pair)
{
	const struct comparison *comparison = pair->comparison;
	if (comparison->is_swapped)
		return;
	const struct filter_diff *filter_diff = get_filter_diff(pair);
	const struct confinement *sides[SIDE_COUNT] = { pair->before.confinement,
							pair->after.confinement };
	struct syscall_rules rules[SIDE_COUNT][ARCH_COUNT] = { 0 };
	FOR_EACH(each, &filter_diff->groups) {
		const struct group *group = *each;
		struct finding finding = group->finding;
		/* Profiles that share filters may have them from different lines. */
		for (int side = OLD; side < SIDE_COUNT; side++) {
			struct syscall_rules *side_rules = &rules[side][group->arch];
			if (!side_rules->items)
				*side_rules = gather_rules(comparison->arena, sides[side],
							   group->arch, filter_diff->implied[side]);
			*(side == OLD ? &finding.before_at : &finding.at) =
				get_rule_span(sides[side], side_rules, group->rules[side]);
		}
		finding.replaced_text = comparison->is_new ? nullptr : finding.replaced_text;
		add_change(comparison, group->direction, finding);
	}
	if (filter_diff->identity)
		add_widening(comparison, filter_diff->identity);
	if (filter_diff->exceeded_proof_limit)
		add_change(comparison, CHANGE_UNKNOWN,
			   (struct finding){ "syscalls", "its filters are too complex to compare",
					     .at = sides[NEW]->profile->at });
}
