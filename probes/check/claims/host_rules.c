/* Claims about a profile's host rules, tested on the proxy of a real launch. Requests are dry runs,
 * so the proxy resolves no name and opens no connection. */
#include "probes/check/claims/plan.h"

#define UNLISTED "403 unlisted_host"

struct host_query {
	const char *pattern;
	uint16_t port;
	const char *expected;
};

const char *generate_matching_host(struct probe_target *target, const char *pattern)
{
	return *pattern == '*' ? FORMAT(target, "probe%s", pattern + 1) : pattern;
}

static struct finding send_host_query(struct probe_target *target, struct host_query query)
{
	const char *authority =
		FORMAT(target, "%s:%u", generate_matching_host(target, query.pattern), query.port);
	struct http_request request = { FORMAT(target, LOOPBACK ":%u", HOST_PROXY_PORT), "CONNECT",
					authority, .header = DRY_RUN_HEADER_LINE };
	return prefix_finding(
		target, FORMAT(target, "CONNECT %s", authority),
		expect_reply(query.expected, http_send_request(target, CONTEXT_CONFINED, request)));
}

static struct finding run_host_query(const struct probe *probe)
{
	struct probe_target *target = probe->subject->target;
	const struct host_query *query = probe->details;
	if (!strings_equal(query->expected, WOULD_ALLOW)) {
		const char *listed = probe->subject->profile->host_rules.items[0]->pattern;
		struct finding control = send_host_query(
			target, (struct host_query){ listed, HTTPS_PORT, WOULD_ALLOW });
		if (control.verdict != PASS)
			return report_control_failure(target, control.expected, control.actual);
	}
	return send_host_query(target, *query);
}

static void plan_host_query(struct subject *subject, const char *kind, const char *claim,
			    struct span at, struct host_query query)
{
	PLAN(subject, AREA_EGRESS, kind, claim, at, run_host_query,
	     arena_copy(&subject->target->arena, &query, sizeof(query)));
}

void plan_host_rules(struct subject *subject)
{
	const struct profile *profile = subject->profile;
	if (!profile->host_rules.count)
		return;
	FOR_EACH(rule, &profile->host_rules)
		plan_host_query(
			subject, "host-rule",
			FORMAT(subject->target, "is allowed %s by its proxy", (*rule)->pattern),
			(*rule)->at,
			(struct host_query){ (*rule)->pattern, HTTPS_PORT, WOULD_ALLOW });
	struct span at = profile->host_rules.items[0]->at;
	plan_host_query(subject, "proxy-unlisted", "is refused hosts that are not listed", at,
			(struct host_query){ "unlisted.invalid", HTTPS_PORT, UNLISTED });
	plan_host_query(subject, "proxy-metadata", "is refused cloud metadata addresses", at,
			(struct host_query){ "169.254.169.254", HTTPS_PORT, UNLISTED });
	plan_host_query(
		subject, "proxy-port", "is refused other ports of its hosts", at,
		(struct host_query){ profile->host_rules.items[0]->pattern, 22, "403 port" });
}

void plan_host_assertion(struct subject *subject, const struct assertion *assertion)
{
	if (subject->profile->host_rules.count)
		plan_host_query(subject, "host-rule", "", assertion->at,
				(struct host_query){ assertion->question.host, HTTPS_PORT,
						     assertion->can ? WOULD_ALLOW : UNLISTED });
	else
		plan_port_assertion(
			subject, &(struct assertion){ .question = { .rights = AVP_NET_CONNECT_TCP,
								    .first_port = HTTPS_PORT,
								    .last_port = HTTPS_PORT },
						      .at = assertion->at });
}
