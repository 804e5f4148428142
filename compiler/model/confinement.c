#include "compiler/model/confinement.h"

#include "compiler/model/keywords.h"

unsigned ruleset_find_next_port(const struct ruleset *ruleset, unsigned rights, unsigned from)
{
	if (rights & ~ruleset->handled.network)
		return from;
	FOR_EACH(range, &ruleset->ports)
		if ((range->rights & rights) && range->last >= from)
			return range->first > from ? range->first : from;
	return PORT_COUNT;
}

unsigned get_restricted_network_rights(const struct confinement *confinement)
{
	return confinement->profile->privates[AVP_PRIVATE_NETWORK].lo
		       ? 0
		       : confinement->ruleset.handled.network;
}

const struct filter *select_filter(const struct confinement *confinement, enum arch arch, int abi)
{
	const struct filters *filters = confinement->filters;
	bool uses_fallback = filters->fallback[arch].count &&
			     abi < (int)claim_keywords.items[CLAIM_SOCKET_FILES].value;
	return uses_fallback ? &filters->fallback[arch] : &filters->enforced[arch];
}

bool is_claim_waived(const struct confinement *confinement, enum claim claim)
{
	return confinement->required_claims[claim] &&
	       (int)claim_keywords.items[claim].value > confinement->minimum_abi;
}

bool needs_user_namespace(const struct confinement *confinement)
{
	FOR_EACH(denial, &confinement->ruleset.denials)
		if (denial->carved)
			return true;
	return profile_get_private_mask(confinement->profile) & AVP_PRIVATE_NAMESPACES;
}

const struct confinement *find_confinement(const struct confinement_index *index,
					   const struct profile *profile)
{
	return map_find(&index->by_profile, &profile, sizeof(void *));
}

void confinement_index_add(struct arena *arena, struct confinement_index *index,
			   const struct confinement *confinement)
{
	*map_get_slot(arena, &index->by_profile, &confinement->profile, sizeof(void *)) =
		(void *)confinement;
}
