#include "compiler/query/profile_query.h"

#include <sys/param.h>

#include "compiler/model/keywords.h"

static void cite_port_rules(struct arena *arena, const struct profile *profile,
			    const struct question *question, struct query_result *result)
{
	FOR_EACH(each, &profile->port_rules) {
		const struct port_rule *rule = *each;
		bool covers = (rule->rights & question->rights) &&
			      rule->first <= question->last_port &&
			      rule->last >= question->first_port;
		bool binds_to_send = question->rights == AVP_NET_BIND_UDP &&
				     question->first_port == 0 && !rule->deny &&
				     (rule->rights & AVP_NET_CONNECT_UDP);
		bool is_cited =
			result->reasons.count &&
			result->reasons.items[result->reasons.count - 1].at.lo == rule->at.lo;
		if ((covers || binds_to_send) && !is_cited)
			PUSH(arena, &result->reasons,
			     { rule->at, rule->deny ? "denied" : "allowed" });
	}
	if (profile->privates[AVP_PRIVATE_NETWORK].lo)
		PUSH(arena, &result->reasons,
		     { profile->privates[AVP_PRIVATE_NETWORK],
		       "it reaches only its own loopback, where no port rule applies" });
	if (!result->reasons.count)
		PUSH(arena, &result->reasons, { .text = "no port rule allows it" });
}

static const struct condition *get_socket_condition(const struct confinement *confinement,
						    enum arch arch, bool is_tcp)
{
	const struct profile *sockets =
		confinement->policy
			->implied[is_tcp ? IMPLIED_ANY_TCP_SOCKET : IMPLIED_ANY_UDP_SOCKET];
	return sockets->syscall_statements.items[0]->rules[arch].items[0].when;
}

static void query_ports(struct arena *arena, const struct confinement *confinement,
			const struct question *question, enum arch arch,
			struct query_result *result)
{
	const struct ruleset *ruleset = &confinement->ruleset;
	unsigned right = (unsigned)question->rights,
		 requested_count = question->last_port - question->first_port + 1U;
	unsigned allowed_count = ruleset->handled.network & right ? 0 : requested_count,
		 lowest = question->first_port;
	FOR_EACH(range, &ruleset->ports) {
		unsigned first = MAX(range->first, question->first_port),
			 last = MIN(range->last, question->last_port);
		if (!(range->rights & right) || first > last)
			continue;
		lowest = allowed_count ? lowest : first;
		allowed_count += last - first + 1;
	}
	cite_port_rules(arena, confinement->profile, question, result);
	if (!allowed_count)
		return;
	if (right == AVP_NET_CONNECT_UDP && !(ruleset->network_rights & AVP_NET_BIND_UDP)) {
		PUSH(arena, &result->reasons,
		     { .text = "sending binds first, and every `bind udp` is denied" });
		return;
	}

	if (right == AVP_NET_CONNECT_UDP &&
	    ruleset_find_next_port(ruleset, AVP_NET_BIND_UDP, 0) != 0)
		PUSH(arena, &result->assumptions,
		     "it first binds an allowed port, because `bind udp 0` is denied");
	result->is_allowed = allowed_count == requested_count;
	result->example =
		arena_format(arena, "%s %s %u", format_keywords(arena, &port_verb_keywords, right),
			     format_keywords(arena, &protocol_keywords, right), lowest);
	require_any_syscall(arena, confinement, arch, (const char *[]){ "socket", nullptr },
			    get_socket_condition(confinement, arch, right & NETWORK_TCP), result);
	const char *const *calls =
		right & NETWORK_BIND ? (const char *[]){ "bind", nullptr }
		: right & NETWORK_TCP
			? (const char *[]){ "connect", nullptr }
			: (const char *[]){ "connect", "sendto", "sendmsg", "sendmmsg", nullptr };
	require_any_syscall(arena, confinement, arch, calls, nullptr, result);
}

static void query_host(struct arena *arena, const struct confinement *confinement,
		       const struct question *question, enum arch arch, struct query_result *result)
{
	/* Without a proxy, the port rules decide, for every host alike. */
	if (!confinement->profile->host_rules.count) {
		query_ports(arena, confinement,
			    &(struct question){ QUESTION_PORT, .rights = AVP_NET_CONNECT_TCP,
						.first_port = HTTPS_PORT, .last_port = HTTPS_PORT },
			    arch, result);
		return;
	}
	FOR_EACH(rule, &confinement->profile->host_rules) {
		bool covers = host_pattern_covers((*rule)->pattern, question->host);
		if (!covers && !host_pattern_covers(question->host, (*rule)->pattern))
			continue;
		result->is_allowed |= covers;
		result->example = arena_format(arena, "connect https \"%s\"",
					       covers ? question->host : (*rule)->pattern);
		PUSH(arena, &result->reasons,
		     { (*rule)->at, covers ? "allowed" : "allowed only in part" });
	}
	if (result->example)
		PUSH(arena, &result->assumptions, "its address is a public one");
	else
		PUSH(arena, &result->reasons,
		     { .text = "no host rule names it, and the proxy is the only way out" });
}

static void query_scope(struct arena *arena, const struct confinement *confinement,
			const struct question *question, struct query_result *result)
{
	result->is_allowed = !(confinement->ruleset.handled.scopes & question->rights);
	result->example = result->is_allowed ? question->text : nullptr;
	FOR_EACH(rule, &confinement->profile->scope_rules)
		if ((*rule)->scopes & question->rights)
			PUSH(arena, &result->reasons,
			     { (*rule)->at, (*rule)->deny ? "denied" : "allowed" });
	if (!result->reasons.count)
		PUSH(arena, &result->reasons, { .text = "no rule opens this scope" });
}

static bool depends_on_claim(const struct question *question, enum claim claim)
{
	static const struct {
		enum question_kind kind;
		uint64_t rights;
	} governed[CLAIM_COUNT] = {
		[CLAIM_TRUNCATE] = { QUESTION_FILE, AVP_FS_TRUNCATE },
		[CLAIM_TCP_PORTS] = { QUESTION_PORT, NETWORK_TCP },
		[CLAIM_DEVICE_IOCTL] = { QUESTION_FILE, AVP_FS_IOCTL_DEV },
		[CLAIM_SCOPES] = { QUESTION_SCOPE, AVP_SCOPE_ALL },
		[CLAIM_SOCKET_FILES] = { QUESTION_FILE, AVP_FS_RESOLVE_UNIX },
		[CLAIM_UDP_PORTS] = { QUESTION_PORT, NETWORK_UDP },
	};
	return governed[claim].kind == question->kind &&
	       (governed[claim].rights & question->rights);
}

static void cite_waivers(struct arena *arena, const struct confinement *confinement,
			 const struct question *question, struct query_result *result)
{
	for (enum claim claim = 0; claim < CLAIM_COUNT; claim++) {
		int abi = (int)claim_keywords.items[claim].value;
		if (is_claim_waived(confinement, claim) && depends_on_claim(question, claim))
			PUSH(arena, &result->reasons,
			     { confinement->profile->waivers[claim],
			       arena_format(arena, "not enforced below Landlock ABI %d", abi) });
	}
}

struct query_result query_profile(struct arena *arena, const struct confinement *confinement,
				  const struct question *question,
				  const struct query_options *options)
{
	struct query_result result = { 0 };
	enum arch arch = options->arch;
	switch (question->kind) {
	case QUESTION_FILE:
		query_file(arena, confinement, question, options, &result);
		break;
	case QUESTION_PORT:
		query_ports(arena, confinement, question, arch, &result);
		break;
	case QUESTION_HOST:
		query_host(arena, confinement, question, arch, &result);
		break;
	case QUESTION_SCOPE:
		query_scope(arena, confinement, question, &result);
		break;
	case QUESTION_SYSCALL:
		query_syscall(arena, confinement, arch, question->syscall, question->when[arch],
			      &result);
		break;
	}
	if (!result.is_allowed)
		cite_waivers(arena, confinement, question, &result);
	return result;
}

static const char *describe_file_question(struct arena *arena, const struct question *question)
{
	const char *verb = question->rights == RIGHT_WRITE	  ? "write to"
			   : question->rights == AVP_FS_IOCTL_DEV ? "control the device"
			   : question->rights == AVP_FS_MAKE_SOCK ? "make the socket file"
			   : question->rights == AVP_FS_RESOLVE_UNIX
				   ? "connect to the socket file"
				   : format_keywords(arena, &file_right_keywords, question->rights);
	return arena_format(arena, "%s %s", verb,
			    path_expression_format(arena, question->location));
}

static const char *describe_port_question(struct arena *arena, const struct question *question)
{
	const char *verb = question->rights & NETWORK_BIND  ? "bind"
			   : question->rights & NETWORK_TCP ? "connect to"
							    : "send to",
		   *protocol = question->rights & NETWORK_TCP ? "TCP" : "UDP";
	unsigned first = question->first_port, last = question->last_port;
	if (first == last)
		return arena_format(arena, "%s %s port %u", verb, protocol, first);
	if (last - first == PORT_COUNT - 1)
		return arena_format(arena, "%s every %s port", verb, protocol);
	return arena_format(arena, "%s every %s port from %u to %u", verb, protocol, first, last);
}

const char *describe_question(struct arena *arena, const struct question *question)
{
	switch (question->kind) {
	case QUESTION_FILE:
		return describe_file_question(arena, question);
	case QUESTION_PORT:
		return describe_port_question(arena, question);
	case QUESTION_HOST:
		return arena_format(arena, "connect to %s over HTTPS", question->host);
	case QUESTION_SCOPE:
		return question->rights == AVP_SCOPE_SIGNAL
			       ? "signal processes other than its own"
			       : "connect to abstract sockets other than its own";
	case QUESTION_SYSCALL:
		break;
	}
	return arena_format(arena, "call%s", strchr(question->text, ' '));
}
