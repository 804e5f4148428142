/* Decides which parts of policies/implied.avpol a profile gets. */
#include "compiler/lower/ioctls.h"
#include "compiler/lower/syscalls.h"
#include "compiler/model/keywords.h"

/* A socket profile is added when the policy grants one of the rights listed here. A guard lists
 * none. */
static const struct {
	unsigned network, scopes;
	uint64_t files;
	const char *reason;
} implied_triggers[IMPLIED_ANY_TCP_SOCKET] = {
	[IMPLIED_TCP_CLIENT] = { .network = AVP_NET_CONNECT_TCP,
				 .reason = "needed to connect over TCP" },
	[IMPLIED_TCP_SERVER] = { .network = AVP_NET_BIND_TCP,
				 .reason = "needed to serve over TCP" },
	[IMPLIED_UDP_CLIENT] = { .network = AVP_NET_CONNECT_UDP,
				 .reason = "needed to send over UDP" },
	[IMPLIED_UDP_SERVER] = { .network = AVP_NET_BIND_UDP,
				 .reason = "needed to bind a UDP socket" },
	[IMPLIED_LOCAL_CLIENT] = { .files = AVP_FS_RESOLVE_UNIX,
				   .scopes = AVP_SCOPE_ABSTRACT_SOCKET,
				   .reason = "needed to connect to a local socket" },
	[IMPLIED_LOCAL_SERVER] = { .files = AVP_FS_MAKE_SOCK,
				   .reason = "needed to serve on a socket file" },
	[IMPLIED_TCP_GUARD] = { .reason = "would get round the TCP port rules" },
	[IMPLIED_CONNECT_GUARD] = { .reason = "Fast Open would get round the TCP port rules" },
	[IMPLIED_LISTEN_GUARD] = { .reason = "only a socket bound to an allowed port may listen" },
	[IMPLIED_METADATA_GUARD] = { .reason = "metadata changes only inside write grants" },
	[IMPLIED_LOCAL_GUARD] = { .reason =
					  "only socket files in private directories are reached" },
	[IMPLIED_IOCTL_GUARD] = { .reason = "the request could modify a read-only file, so a rule "
					    "must name it" },
};

static bool is_guard(enum implied implied)
{
	return implied >= IMPLIED_TCP_GUARD;
}

unsigned get_implied_socket_profiles(const struct ruleset *ruleset)
{
	uint64_t files = 0;
	FOR_EACH(grant, &ruleset->grants)
		files |= grant->rights;
	unsigned socket_profiles = 0;
	for (enum implied implied = 0; !is_guard(implied); implied++)
		if ((implied_triggers[implied].network & ruleset->network_rights) ||
		    (implied_triggers[implied].files & files) ||
		    (implied_triggers[implied].scopes & ~ruleset->handled.scopes))
			socket_profiles |= IMPLIED_BIT(implied);
	return socket_profiles;
}

static bool may_bind_ephemeral_port(const struct ruleset *ruleset)
{
	const struct port_entry *lowest = ruleset->ports.count ? ruleset->ports.items : nullptr;
	return !(ruleset->handled.network & AVP_NET_BIND_TCP) ||
	       (lowest && lowest->first == 0 && (lowest->rights & AVP_NET_BIND_TCP));
}

unsigned get_enforced_guards(const struct confinement *confinement, bool makes_tcp_sockets)
{
	unsigned restricted =
		makes_tcp_sockets ? get_restricted_network_rights(confinement) & NETWORK_TCP : 0;
	bool is_supervised = !confinement->profile->is_container;
	unsigned guards = 0;
	if (restricted)
		guards |= IMPLIED_BIT(IMPLIED_TCP_GUARD);
	if (restricted & AVP_NET_CONNECT_TCP)
		guards |= IMPLIED_BIT(IMPLIED_CONNECT_GUARD);
	if (is_supervised && restricted && !may_bind_ephemeral_port(&confinement->ruleset))
		guards |= IMPLIED_BIT(IMPLIED_LISTEN_GUARD);
	if (is_supervised)
		guards |= IMPLIED_BIT(IMPLIED_METADATA_GUARD);
	return guards;
}

bool can_use_fallback_filter(const struct confinement *confinement)
{
	const struct profile *profile = confinement->profile;
	FOR_EACH(grant, &confinement->ruleset.grants)
		if (grant->rights & AVP_FS_RESOLVE_UNIX)
			return false;
	return profile->privates[AVP_PRIVATE_NETWORK].lo &&
	       !profile->waivers[CLAIM_SOCKET_FILES].lo;
}

unsigned get_exported_guards(const struct confinement *confinement, unsigned enforced)
{
	if (!(confinement->ruleset.network_rights & NETWORK_TCP))
		return 0;
	return enforced & (IMPLIED_BIT(IMPLIED_TCP_GUARD) | IMPLIED_BIT(IMPLIED_CONNECT_GUARD));
}

/* Returns the span of the policy rule that caused `implied` to be added. */
static struct span find_triggering_rule(const struct profile *profile, enum implied implied)
{
	unsigned network = implied_triggers[implied].network;
	if (implied == IMPLIED_UDP_SERVER)
		network |= AVP_NET_CONNECT_UDP;
	FOR_EACH(rule, &profile->port_rules)
		if (!(*rule)->deny && ((*rule)->rights & network))
			return (*rule)->at;
	FOR_EACH(rule, &profile->file_rules)
		if (!(*rule)->deny && ((*rule)->rights & implied_triggers[implied].files))
			return (*rule)->at;
	FOR_EACH(rule, &profile->scope_rules)
		if (!(*rule)->deny && ((*rule)->scopes & implied_triggers[implied].scopes))
			return (*rule)->at;
	return (struct span){ 0 };
}

static size_t count_rules(const struct profile *profile, enum arch arch)
{
	size_t count = 0;
	FOR_EACH(statement, &profile->syscall_statements)
		count += (*statement)->rules[arch].count;
	return count;
}

static size_t copy_rules(const struct profile *profile, enum arch arch, struct syscall_rule *out)
{
	size_t count = 0;
	FOR_EACH(statement, &profile->syscall_statements)
		FOR_EACH(rule, &(*statement)->rules[arch])
			out[count++] = *rule;
	return count;
}

static void mark_implied(const struct profile *profile, enum implied implied,
			 struct syscall_rule *rules, size_t count)
{
	struct span cause = find_triggering_rule(profile, implied);
	for (struct syscall_rule *rule = rules; rule < rules + count; rule++) {
		rule->reason = implied_triggers[implied].reason;
		if (!is_guard(implied)) {
			rule->at = cause;
			continue;
		}
		if (rule->effect == SYSCALL_ALLOW)
			rule->action = SECCOMP_RET_USER_NOTIF;
		rule->effect = SYSCALL_GUARD;
	}
}

struct syscall_rules gather_rules(struct arena *arena, const struct confinement *confinement,
				  enum arch arch, unsigned implied)
{
	const struct profile *profile = confinement->profile, *const *parts =
								      confinement->policy->implied;
	size_t count = count_rules(profile, arch);
	for (enum implied part = 0; part < ARRAY_LEN(implied_triggers); part++)
		count += implied & IMPLIED_BIT(part) ? count_rules(parts[part], arch) : 0;

	struct syscall_rule *rules = NEW_ARRAY(arena, struct syscall_rule, count);
	count = copy_rules(profile, arch, rules);
	const struct syscall_rules own_rules = { arch, .items = rules, .count = count };
	for (enum implied part = 0; part < ARRAY_LEN(implied_triggers); part++) {
		if (!(implied & IMPLIED_BIT(part)))
			continue;
		size_t added = copy_rules(parts[part], arch, rules + count);
		mark_implied(profile, part, rules + count, added);
		if (part == IMPLIED_IOCTL_GUARD)
			rules[count].when =
				build_ioctl_guard_condition(arena, confinement->policy, &own_rules);
		count += added;
	}
	return (struct syscall_rules){ arch, profile_get_default_action(profile), rules, count };
}

struct syscall_rules get_enforced_rules(struct arena *arena, const struct confinement *confinement,
					enum arch arch)
{
	return gather_rules(arena, confinement, arch, confinement->filters->implied);
}
