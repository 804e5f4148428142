#include <netinet/in.h>

#include "compiler/bundle/writer/egress.h"

#include "tools/proxy/proxy.h"

struct buffer host_proxy_build_bundle(struct arena *arena, const struct compilation *compilation,
				      const struct profile *profile, enum proxy_mode mode)
{
	struct span at = profile->host_rules.items[0]->at;
	struct container call = { profile->name, .at = at },
			 proxy = { "proxy", ROLE_EGRESS, .at = at };
	for (enum capacity capacity = 0; capacity < CAPACITY_COUNT; capacity++)
		proxy.capacities[capacity].value = get_default_capacity(ROLE_EGRESS, capacity);
	/* Fits the usual limit of 1,024 open files. */
	proxy.capacities[CAPACITY_CONNECTIONS].value = 256;

	proxy.egress.proxy_port = HOST_PROXY_PORT;
	PUSH(arena, &proxy.egress.public_ports, { HTTPS_PORT, HTTPS_PORT, at });
	struct host_list hosts = { .at = at };
	FOR_EACH(rule, &profile->host_rules)
		PUSH(arena, &hosts.hosts, (*rule)->pattern);
	if (mode != PROXY_LEARNS)
		PUSH(arena, &proxy.egress.host_lists, hosts);
	struct endpoint endpoint = { "proxy", HOST_PROXY_PORT, .at = at };
	struct edge edge = { &call, &proxy, &endpoint, .from_address = INADDR_LOOPBACK, .at = at };
	PUSH(arena, &proxy.incoming_edges, &edge);

	struct bundle_writer writer = writer_begin(arena, &compilation->sources);
	writer_add_egress(&writer, &proxy);
	return writer_finish(&writer);
}
