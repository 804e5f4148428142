/* Compares ports, scopes, claims and limits, and runs all comparisons of a profile in order. */
#include <sys/param.h>

#include "tools/audit/diff/comparison.h"

static int compare_ranges(const void *left, const void *right)
{
	return COMPARE(((const struct port_range *)left)->first,
		       ((const struct port_range *)right)->first);
}

static void add_range(struct arena *arena, struct port_ranges *ranges, unsigned first,
		      unsigned last, struct span at)
{
	struct port_range *previous = ranges->count ? &ranges->items[ranges->count - 1] : nullptr;
	if (previous && previous->last + 1U == first)
		previous->last = (uint16_t)last;
	else
		PUSH(arena, ranges, { (uint16_t)first, (uint16_t)last, at });
}

struct port_ranges subtract_port_ranges(struct arena *arena, struct port_ranges before,
					struct port_ranges after)
{
	SORT(&before, compare_ranges);
	SORT(&after, compare_ranges);
	struct port_ranges gained = { 0 };
	size_t next = 0;
	unsigned port = 0; /* all lower ports have been processed */
	FOR_EACH(range, &after) {
		for (port = MAX(port, range->first); port <= range->last;) {
			if (next < before.count && before.items[next].first <= port) {
				port = MAX(port, before.items[next].last + 1U);
				next++;
				continue;
			}
			unsigned last = next < before.count
						? MIN(range->last, before.items[next].first - 1U)
						: range->last;
			add_range(arena, &gained, port, last, range->at);
			port = last + 1;
		}
	}
	return gained;
}

static struct port_ranges list_allowed_ports(struct arena *arena, const struct ruleset *ruleset,
					     unsigned right)
{
	struct port_ranges ranges = { 0 };
	if (right & ~ruleset->handled.network)
		PUSH(arena, &ranges, { .last = PORT_COUNT - 1 });
	FOR_EACH(range, &ruleset->ports)
		if (range->rights & right)
			PUSH(arena, &ranges, { range->first, .last = range->last });
	return ranges;
}

static struct span find_port_rule_span(const struct profile *profile, bool deny, unsigned right,
				       unsigned port)
{
	struct span udp_connect_at = { 0 };
	FOR_EACH(each, &profile->port_rules) {
		const struct port_rule *rule = *each;
		if (rule->deny == deny && (rule->rights & right) && rule->first <= port &&
		    port <= rule->last)
			return rule->at;
		if (!deny && !rule->deny && (rule->rights & AVP_NET_CONNECT_UDP))
			udp_connect_at = rule->at;
	}
	return right == AVP_NET_BIND_UDP ? udp_connect_at : (struct span){ 0 };
}

static void compare_ports(const struct comparison *comparison, const struct confinement *before,
			  const struct confinement *after)
{
	struct arena *arena = comparison->arena;
	for (unsigned right = 1; right <= AVP_NET_ALL; right <<= 1) {
		struct port_ranges gained = subtract_port_ranges(
			arena, list_allowed_ports(arena, &before->ruleset, right),
			list_allowed_ports(arena, &after->ruleset, right));
		FOR_EACH(range, &gained) {
			const char *verb =
				TEXT("%s %s", format_keywords(arena, &port_verb_keywords, right),
				     format_keywords(arena, &protocol_keywords, right));
			GAIN("ports",
			     TEXT("%s %s", verb, format_ports(arena, range->first, range->last)),
			     TEXT("%s %u", verb, range->first),
			     .at = find_port_rule_span(after->profile, false, right, range->first),
			     .before_at = find_port_rule_span(before->profile, true, right,
							      range->first));
		}
	}
}

static void compare_scopes(const struct comparison *comparison, const struct confinement *before,
			   const struct confinement *after)
{
	FOR_EACH(scope, &scope_keywords) {
		if (!(scope->value & before->ruleset.handled.scopes &
		      ~after->ruleset.handled.scopes))
			continue;
		struct span at = { 0 };
		FOR_EACH(rule, &after->profile->scope_rules)
			at = (*rule)->scopes & scope->value ? (*rule)->at : at;
		const char *text = TEXT("%s outside", scope->name);
		GAIN("scopes", text, text, .at = at);
	}
}

/* The minimum ABI matters only through the claims that it leaves unenforced. */
static void compare_claims(const struct comparison *comparison, const struct confinement *before,
			   const struct confinement *after)
{
	for (enum claim claim = 0; claim < CLAIM_COUNT; claim++) {
		const struct keyword *keyword = &claim_keywords.items[claim];
		if (is_claim_waived(after, claim) && !is_claim_waived(before, claim))
			GAIN("floor", TEXT("a waiver of %s", keyword->name),
			     TEXT("start on Landlock ABI %d, which does not enforce it",
				  (int)keyword->value - 1),
			     .at = after->profile->waivers[claim]);
	}
}

void compare_limit(const struct comparison *comparison, const struct keyword *keyword,
		   const struct amount *before, const struct amount *after, struct span after_at)
{
	if (comparison->is_new ? !after : !before || (after && after->value <= before->value))
		return;
	struct arena *arena = comparison->arena;
	const char *old = comparison->is_new
				  ? nullptr
				  : format_quantity(arena, keyword->value, before->value),
		   *new = after ? format_quantity(arena, keyword->value, after->value) : "none";
	GAIN("limits", TEXT("limit %s %s", keyword->name, new),
	     TEXT("go %s %s of %s", old ? "past" : "up to", old ?: new, keyword->name), old,
	     after_at, .before_at = old ? before->at : (struct span){ 0 });
}

static const struct amount *get_limit_amount(struct arena *arena, const struct profile *profile,
					     enum avp_limit limit)
{
	const struct setting *setting = profile_find_limit(profile, limit);
	return setting ? NEW(arena, struct amount, setting->amount, setting->at) : nullptr;
}

static void compare_limits(const struct comparison *comparison, const struct profile *before,
			   const struct profile *after)
{
	/* `time` and `output` limit calls, not containers. */
	enum avp_limit first =
		before->is_container && after->is_container ? AVP_LIMIT_OPEN_FILES : 0;
	for (enum avp_limit limit = first; limit < AVP_LIMIT_COUNT; limit++) {
		const struct keyword *keyword = &limit_keywords.items[limit];
		const struct setting *setting =
			profile_find_setting(after, SETTING_LIMIT, keyword->name);
		compare_limit(comparison, keyword,
			      get_limit_amount(comparison->arena, before, limit),
			      get_limit_amount(comparison->arena, after, limit),
			      setting ? setting->at : (struct span){ 0 });
	}
}

static const struct confinement *make_empty_confinement(struct arena *arena,
							const struct confinement *model)
{
	static const struct sock_filter kill = BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS);
	static const struct filters filters = { .lacks_rules = true,
						.enforced = { { &kill, 1 }, { &kill, 1 } } };
	return NEW(arena, struct confinement, model->policy,
		   NEW(arena, struct profile, .is_container = model->profile->is_container),
		   .ruleset.handled = { AVP_FS_ALL, AVP_NET_ALL, AVP_SCOPE_ALL },
		   .filters = &filters);
}

void compare_profiles(const struct comparison *comparison, struct side before, struct side after)
{
	if (!before.confinement)
		before.confinement = make_empty_confinement(comparison->arena, after.confinement);
	const struct confinement *old = before.confinement, *new = after.confinement;
	struct profile_pair pair = { comparison, before, after };
	if (new->profile->is_container && !old->profile->is_container)
		GAIN("environment", "a container's start", "read all of the launcher's environment",
		     .at = new->profile->at);
	size_t widenings = comparison->state->widenings.count;
	compare_parameters(&pair);
	RULE_STEP(RULE_KIND_FILE, compare_paths(&pair));
	RULE_STEP(RULE_KIND_PORT, compare_ports(comparison, old, new));
	RULE_STEP(RULE_KIND_SCOPE, compare_scopes(comparison, old, new));
	RULE_STEP(RULE_KIND_SYSCALL, compare_syscalls(&pair));
	compare_claims(comparison, old, new);
	compare_environments(&pair);
	compare_limits(comparison, old->profile, new->profile);
	compare_private_resources(&pair);
	RULE_STEP(RULE_KIND_HOST, compare_host_rules(&pair));
	REQUIRE_ALL_RULE_STEPS();
	/* An approval given for a private resource must not be valid for the host's. */
	unsigned privates =
		profile_get_private_mask(new->profile) & ~profile_get_private_mask(old->profile);
	if (privates && comparison->state->widenings.count > widenings)
		add_widening(comparison,
			     format_keywords(comparison->arena, &private_keywords, privates));
	compare_profile_assertions(&pair);
}
