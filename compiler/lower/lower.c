#include "compiler/lower/landlock/ruleset.h"
#include "compiler/lower/private.h"
#include "compiler/lower/syscalls.h"
#include "compiler/model/keywords.h"

void find_required_claims(struct confinement *confinement)
{
	const struct filters *filters = confinement->filters;
	for (enum claim claim = 0; claim <= CLAIM_SCOPES; claim++)
		confinement->required_claims[claim] = true;
	confinement->required_claims[CLAIM_SOCKET_FILES] =
		filters->allows_local_sockets && !filters->fallback[0].count;
	confinement->required_claims[CLAIM_UDP_PORTS] =
		filters->allows_udp_sockets &&
		(get_restricted_network_rights(confinement) & NETWORK_UDP);
}

static void compute_minimum_abi(struct confinement *confinement)
{
	confinement->minimum_abi = 1;
	for (enum claim claim = 0; claim < CLAIM_COUNT; claim++)
		if (confinement->required_claims[claim] && !confinement->profile->waivers[claim].lo)
			confinement->minimum_abi = (int)claim_keywords.items[claim].value;
}

const struct confinement *lower_profile(struct lowering *lowering, const struct profile *profile)
{
	struct diagnostics *diagnostics = lowering->diagnostics;
	size_t initial_error_count = diagnostics->error_count;
	struct confinement *confinement = NEW(diagnostics->arena, struct confinement,
					      .policy = lowering->policy, .profile = profile);
	struct ruleset *ruleset = &confinement->ruleset;
	RULE_STEP(RULE_KIND_FILE, ruleset_add_paths(diagnostics, profile, ruleset));
	RULE_STEP(RULE_KIND_PORT, ruleset_add_ports(diagnostics->arena, profile, ruleset));
	RULE_STEP(RULE_KIND_SCOPE, ruleset_add_scopes(profile, ruleset));
	RULE_STEP_NONE(RULE_KIND_HOST, "the proxy enforces the patterns as written");
	check_private_conflicts(diagnostics, confinement);
	RULE_STEP(RULE_KIND_SYSCALL, confinement->filters = lower_filters(lowering, confinement));
	REQUIRE_ALL_RULE_STEPS();
	if (!confinement->filters || diagnostics->error_count > initial_error_count)
		return nullptr;
	find_required_claims(confinement);
	compute_minimum_abi(confinement);
	return confinement;
}
