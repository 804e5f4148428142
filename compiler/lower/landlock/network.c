#include "compiler/lower/landlock/ruleset.h"

constexpr int NETWORK_RIGHT_COUNT = 4;

/* A port at which a rule starts (`step` is 1) or stops (-1) applying. */
struct boundary {
	uint32_t port;
	int step;
	bool deny;
	unsigned rights;
};

static int compare_boundaries(const void *left, const void *right)
{
	return COMPARE(((const struct boundary *)left)->port,
		       ((const struct boundary *)right)->port);
}

static void add_range(struct arena *arena, struct ruleset *ruleset, struct port_entry range)
{
	size_t count = ruleset->ports.count;
	if (count && ruleset->ports.items[count - 1].rights == range.rights &&
	    ruleset->ports.items[count - 1].last + 1 == range.first)
		ruleset->ports.items[count - 1].last = range.last;
	else if (range.rights)
		PUSH(arena, &ruleset->ports, range);
}

/* Fills `ruleset->ports` with the rights of each port range. Returns the rights that all ports
 * have. */
static unsigned sweep_port_ranges(struct arena *arena, const struct profile *profile,
				  struct ruleset *ruleset)
{
	LIST(struct boundary) boundaries = { 0 };
	FOR_EACH(each, &profile->port_rules) {
		const struct port_rule *rule = *each;
		PUSH(arena, &boundaries, { rule->first, 1, rule->deny, rule->rights });
		PUSH(arena, &boundaries, { rule->last + 1U, -1, rule->deny, rule->rights });
		/* Sending implicitly binds to an ephemeral port, which Landlock checks as port
		 * 0. */
		if (!rule->deny && (rule->rights & AVP_NET_CONNECT_UDP)) {
			PUSH(arena, &boundaries, { 0, 1, false, AVP_NET_BIND_UDP });
			PUSH(arena, &boundaries, { 1, -1, false, AVP_NET_BIND_UDP });
		}
	}
	PUSH(arena, &boundaries, { .port = PORT_COUNT });
	SORT(&boundaries, compare_boundaries);

	int allow_counts[NETWORK_RIGHT_COUNT] = { 0 }, deny_counts[NETWORK_RIGHT_COUNT] = { 0 };
	unsigned common_rights = AVP_NET_ALL, rights = 0;
	uint32_t first = 0;
	FOR_EACH(boundary, &boundaries) {
		if (boundary->port > first) {
			add_range(
				arena, ruleset,
				(struct port_entry){ first, boundary->port - 1, .rights = rights });
			common_rights &= rights;
			first = boundary->port;
		}
		rights = 0;
		for (int bit = 0; bit < NETWORK_RIGHT_COUNT; bit++) {
			if (boundary->rights & 1U << bit)
				(boundary->deny ? deny_counts : allow_counts)[bit] +=
					boundary->step;
			rights |= (unsigned)(allow_counts[bit] > 0 && deny_counts[bit] <= 0) << bit;
		}
	}
	return common_rights;
}

static int compare_with_range(const void *port, const void *entry)
{
	const struct port_entry *range = entry;
	uint16_t port_number = *(const uint16_t *)port;
	return port_number < range->first ? -1 : port_number > range->last;
}

void ruleset_add_ports(struct arena *arena, const struct profile *profile, struct ruleset *ruleset)
{
	struct ruleset swept = { 0 };
	ruleset->handled.network = AVP_NET_ALL & ~sweep_port_ranges(arena, profile, &swept);
	FOR_EACH(range, &swept.ports) {
		ruleset->network_rights |= range->rights;
		range->rights &= ruleset->handled.network;
		add_range(arena, ruleset, *range);
	}
	FOR_EACH(rule, &profile->port_rules) {
		if ((*rule)->deny || !ruleset->ports.count)
			continue;
		struct port_entry *range =
			bsearch(&(*rule)->first, ruleset->ports.items, ruleset->ports.count,
				sizeof(*range), compare_with_range);
		if (range && (range->rights & (*rule)->rights))
			PUSH(arena, &range->origins, (*rule)->at);
	}
}

void ruleset_add_scopes(const struct profile *profile, struct ruleset *ruleset)
{
	unsigned allowed = 0, denied = 0;
	FOR_EACH(rule, &profile->scope_rules)
		*((*rule)->deny ? &denied : &allowed) |= (*rule)->scopes;
	ruleset->handled.scopes = AVP_SCOPE_ALL & ~(allowed & ~denied);
}
