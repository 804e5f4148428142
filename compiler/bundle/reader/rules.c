/* A source map is not enforced, so its rules are trusted only if they reproduce the enforced
 * records. Thus no query result cites a statement that contradicts it. */
#include "compiler/bundle/reader/loader.h"
#include "compiler/lower/landlock/ruleset.h"
#include "compiler/lower/lower.h"
#include "compiler/lower/proof/program.h"
#include "compiler/query/outcomes.h"

/* The approximate memory that a proof needs per byte of an encoded statement. */
constexpr int GATHERED_BYTES = 16;

static bool path_entries_equal(const struct path_entries *a, const struct path_entries *b)
{
	for (size_t i = 0; a->count == b->count && i < a->count; i++)
		if (a->items[i].rights != b->items[i].rights ||
		    path_expression_compare(a->items[i].location, b->items[i].location) != 0)
			return false;
	return a->count == b->count;
}

static bool network_rules_equal(const struct ruleset *a, const struct ruleset *b)
{
	for (size_t i = 0; a->ports.count == b->ports.count && i < a->ports.count; i++) {
		const struct port_entry *x = &a->ports.items[i], *y = &b->ports.items[i];
		if (x->first != y->first || x->last != y->last || x->rights != y->rights)
			return false;
	}
	return a->ports.count == b->ports.count && a->handled.network == b->handled.network &&
	       a->handled.scopes == b->handled.scopes;
}

static bool rules_are_well_formed(const struct profile *written, const struct profile *profile)
{
	FOR_EACH(rule, &written->file_rules) {
		struct path_expression location = (*rule)->location;
		if (location.parameter ? !profile_find_parameter(profile, location.parameter)
				       : *location.path != '/')
			return false;
	}
	FOR_EACH(rule, &written->port_rules)
		if ((*rule)->first > (*rule)->last)
			return false;
	return true;
}

/* Restores the file rules of `written` if they reproduce the grants and denials. */
static bool restore_file_rules(struct loader *loader, struct confinement *confinement,
			       const struct profile *written)
{
	struct ruleset *ruleset = &confinement->ruleset, lowered = { 0 };
	struct diagnostics ignored = { loader->arena, .sources = &loader->compilation->sources };
	ruleset_add_paths(&ignored, written, &lowered);
	if (ignored.error_count || !path_entries_equal(&ruleset->grants, &lowered.grants) ||
	    !path_entries_equal(&ruleset->denials, &lowered.denials))
		return false;
	for (size_t i = 0; i < ruleset->grants.count; i++)
		ruleset->grants.items[i].rules = lowered.grants.items[i].rules;
	ruleset->denials = lowered.denials;
	((struct profile *)confinement->profile)->file_rules = written->file_rules;
	return true;
}

/* The rights that mounts remove are derived from rules, so this makes one rule per record. */
static bool synthesize_file_rules(struct loader *loader, struct confinement *confinement)
{
	const struct ruleset *ruleset = &confinement->ruleset;
	struct profile synthesized = { 0 };
	for (int deny = false; deny <= true; deny++)
		FOR_EACH(entry, deny ? &ruleset->denials : &ruleset->grants)
			PUSH(loader->arena, &synthesized.file_rules,
			     NEW(loader->arena, struct file_rule, .deny = deny,
				 .optional = entry->optional, .rights = entry->rights,
				 .location = entry->location));
	return restore_file_rules(loader, confinement, &synthesized) ||
	       loader_fail(loader, "the grants and denials of `%s` contradict each other",
			   confinement->profile->name);
}

static bool restore_network_rules(struct loader *loader, struct confinement *confinement,
				  const struct profile *written)
{
	struct profile *profile = (struct profile *)confinement->profile;
	struct ruleset lowered = { 0 };
	ruleset_add_ports(loader->arena, written, &lowered);
	ruleset_add_scopes(written, &lowered);
	if (!network_rules_equal(&confinement->ruleset, &lowered))
		return false;
	confinement->ruleset.ports = lowered.ports;
	profile->port_rules = written->port_rules;
	profile->scope_rules = written->scope_rules;
	return true;
}

bool load_landlock_rules(struct loader *loader, struct confinement *confinement,
			 const struct written_rules *written)
{
	struct profile *profile = (struct profile *)confinement->profile;
	if (!written)
		return synthesize_file_rules(loader, confinement);
	if (!rules_are_well_formed(&written->profile, profile))
		return loader_fail(loader, "a rule of `%s` is malformed", profile->name);
	memcpy(profile->waivers, written->profile.waivers, sizeof(profile->waivers));
	bool has_file_rules, has_network_rules;
	RULE_STEP(RULE_KIND_FILE,
		  has_file_rules = restore_file_rules(loader, confinement, &written->profile));
	RULE_STEP(RULE_KIND_PORT, has_network_rules = restore_network_rules(loader, confinement,
									    &written->profile));
	RULE_STEP_NONE(RULE_KIND_SCOPE, "restored with the port rules");
	RULE_STEP_NONE(RULE_KIND_HOST, "read from the enforced records");
	RULE_STEP_NONE(RULE_KIND_SYSCALL, "restored by load_filters()");
	REQUIRE_ALL_RULE_STEPS();
	if (!has_file_rules || !has_network_rules)
		loader_drop_rules(loader, profile);
	return has_file_rules || synthesize_file_rules(loader, confinement);
}

static bool is_supported_verdict(uint32_t verdict)
{
	return verdict == SECCOMP_RET_ALLOW || verdict == SECCOMP_RET_USER_NOTIF ||
	       verdict == SECCOMP_RET_KILL_PROCESS || verdict == SECCOMP_RET_TRAP ||
	       (verdict & SECCOMP_RET_ACTION_FULL) == SECCOMP_RET_ERRNO;
}

/* The language cannot express any other filter, so queries about one would be incomplete. */
static bool is_supported_filter(const struct filter *filter, bool has_notify_flag)
{
	bool notifies = false;
	FOR_EACH(instruction, filter) {
		bool returns = BPF_CLASS(instruction->code) == BPF_RET;
		bool reads_address =
			BPF_CLASS(instruction->code) == BPF_LD &&
			instruction->k >= offsetof(struct seccomp_data, instruction_pointer) &&
			instruction->k < offsetof(struct seccomp_data, args);
		if (reads_address || (returns && !is_supported_verdict(instruction->k)))
			return false;
		notifies |= returns && instruction->k == SECCOMP_RET_USER_NOTIF;
	}
	return program_is_valid(filter) && notifies == has_notify_flag;
}

/* Also returns true if a proof exceeds its limit, as during a compile. */
static bool permits_any_call(const struct filters *filters, const struct profile *calls)
{
	struct witness witness;
	for (enum arch arch = 0; arch < ARCH_COUNT; arch++)
		FOR_EACH(statement, &calls->syscall_statements)
			FOR_EACH(call, &(*statement)->rules[arch])
				if (prove_filter_never(&filters->enforced[arch], arch, call->number,
						       call->when, VERDICT_PERMITS,
						       &witness) != PROOF_HOLDS)
					return true;
	return false;
}

static bool rules_match_filters(const struct confinement *confinement)
{
	struct arena scratch = { 0 };
	struct witness witness;
	bool matches = true;
	for (enum arch arch = 0; arch < ARCH_COUNT && matches; arch++) {
		struct syscall_rules rules = get_enforced_rules(&scratch, confinement, arch);
		matches = prove_filter_matches(&rules, &confinement->filters->enforced[arch],
					       &witness) == PROOF_HOLDS;
	}
	arena_free(&scratch);
	return matches;
}

/* A fallback filter must deny or notify for every call that the guard denies, and must allow
 * nothing that the enforced filter does not. */
static bool is_valid_fallback(const struct confinement *confinement, enum arch arch)
{
	const struct filter *fallback = &confinement->filters->fallback[arch];
	const struct syscall *connect = find_syscall_by_name("connect");
	struct arena scratch = { 0 };
	struct disagreements changes = { 0 };
	struct witness witness;
	bool is_valid = is_supported_filter(fallback, true) &&
			!get_filter_outcomes(fallback, arch, connect).allows &&
			prove_filters_agree(&scratch, &confinement->filters->enforced[arch],
					    fallback, &changes) != PROOF_TOO_LARGE;
	FOR_EACH(change, &changes)
		is_valid &=
			change->left == OUTCOME_ALLOWED &&
			(change->right == OUTCOME_FAILED || change->right == OUTCOME_SUPERVISED);
	FOR_EACH(statement, &confinement->policy->implied[IMPLIED_LOCAL_GUARD]->syscall_statements)
		FOR_EACH(rule, &(*statement)->rules[arch])
			is_valid = is_valid &&
				   (rule->effect != SYSCALL_DENY ||
				    prove_filter_never(fallback, arch, rule->number, rule->when,
						       VERDICT_PERMITS, &witness) == PROOF_HOLDS);
	arena_free(&scratch);
	return is_valid;
}

static bool analyze_filters(struct loader *loader, const struct confinement *confinement,
			    struct filters *filters)
{
	bool has_fallback = filters->fallback[0].count || filters->fallback[1].count;
	for (enum arch arch = 0; arch < ARCH_COUNT; arch++)
		if (!is_supported_filter(&filters->enforced[arch], filters->notifies[arch]) ||
		    (has_fallback && !is_valid_fallback(confinement, arch)))
			return loader_fail(loader,
					   "`%s` has no %s filter that avpc could have made",
					   confinement->profile->name, get_arch_info(arch)->name);
	FOR_EACH(statement, &confinement->profile->syscall_statements)
		if (!loader_reserve_memory(
			    loader,
			    ((const struct avp_record *)(*statement)->equivalence_key)->size,
			    GATHERED_BYTES))
			return false;
	const struct profile *const *implied = confinement->policy->implied;
	filters->allows_tcp_sockets = permits_any_call(filters, implied[IMPLIED_ANY_TCP_SOCKET]);
	filters->allows_udp_sockets = permits_any_call(filters, implied[IMPLIED_ANY_UDP_SOCKET]);
	filters->allows_local_sockets =
		permits_any_call(filters, implied[IMPLIED_ANY_LOCAL_SOCKET]);
	filters->allows_unlisted_ioctls = permits_any_call(filters, implied[IMPLIED_IOCTL_GUARD]);
	filters->lacks_rules = !rules_match_filters(confinement);
	if (filters->lacks_rules)
		filters->implied = 0;
	return true;
}

/* Returns the cache slot for filters with these programs and rules. */
static void **get_filter_cache_slot(struct loader *loader, const struct profile *profile,
				    const struct filters *filters)
{
	struct buffer *key = &loader->content;
	uint32_t choices[] = { filters->implied, profile_get_default_action(profile) };
	key->size = 0;
	buffer_add(key, choices, sizeof(choices));
	for (enum arch arch = 0; arch < ARCH_COUNT; arch++) {
		const struct filter *filter = &filters->enforced[arch],
				    *fallback = &filters->fallback[arch];
		size_t shape[] = { filters->notifies[arch], filter->count, fallback->count };
		buffer_add(key, shape, sizeof(shape));
		buffer_add(key, filter->items, filter->count * sizeof(*filter->items));
		if (fallback->count)
			buffer_add(key, fallback->items, fallback->count * sizeof(*filter->items));
	}
	FOR_EACH(statement, &profile->syscall_statements)
		buffer_add(key, &(*statement)->equivalence_key,
			   sizeof((*statement)->equivalence_key));
	return map_get_slot(loader->arena, &loader->filters, key->bytes, key->size);
}

bool load_filters(struct loader *loader, struct confinement *confinement, struct filters filters,
		  const struct written_rules *written)
{
	struct profile *profile = (struct profile *)confinement->profile;
	size_t enforced_settings = profile->settings.count;
	if (written) {
		filters.implied = written->implied;
		profile->syscall_statements = written->profile.syscall_statements;
	}
	if (written && written->default_at.lo)
		PUSH(loader->arena, &profile->settings,
		     NEW(loader->arena, struct setting, SETTING_DEFAULT, "",
			 .amount = written->default_action, .value.path = "",
			 .at = written->default_at));

	void **slot = get_filter_cache_slot(loader, profile, &filters);
	bool is_new = !*slot;
	if (is_new)
		*slot = arena_copy(loader->arena, &filters, sizeof(filters));
	confinement->filters = *slot;
	if (is_new && !analyze_filters(loader, confinement, *slot))
		return false;
	if (confinement->filters->lacks_rules) {
		profile->syscall_statements.count = 0;
		profile->settings.count = enforced_settings;
		if (written)
			loader_drop_rules(loader, profile);
	}
	find_required_claims(confinement);
	return true;
}
