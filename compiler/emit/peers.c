#include "compiler/emit/peers.h"

#include "compiler/emit/json.h"

constexpr int PEERS_VERSION = 1;

static json_t *build_token_entry(const struct container *caller, const struct secret *token)
{
	const struct secret_binding *master = container_find_secret_binding(caller, token->master);
	const struct secret_binding *binding =
		master ? master : container_find_secret_binding(caller, token);
	return json_pack("{ss* ss* ss*}", "file", binding->path, "variable", binding->variable,
			 "hmac_of", master ? token->origin : nullptr);
}

/* A turn's state is in one replica, so its caller must be able to address that replica. */
static json_t *build_replica_hosts(struct arena *arena, const struct deployment *deployment,
				   const struct container *to)
{
	unsigned count = container_get_replica_count(deployment, to);
	json_t *hosts = count > 1 && to->role == ROLE_SANDBOX ? json_array() : nullptr;
	for (unsigned i = 0; hosts && i < count; i++)
		json_array_append_new(hosts, json_string(format_replica_host(arena, to, i)));
	return hosts;
}

static json_t *build_peer_entry(struct arena *arena, const struct deployment *deployment,
				const struct edge *edge, const struct map *digests)
{
	static const char *const kinds[ROLE_COUNT] = { "container", "sandbox", "egress",
						       "service" };
	const struct container *to = edge->to;
	const struct endpoint *endpoint = edge->endpoint;
	return json_pack(
		"{ss ss ss si ss ss* so* so*}", "name",
		endpoint->name ? arena_format(arena, "%s.%s", to->name, endpoint->name) : to->name,
		"kind", kinds[to->role], "host", to->name, "port", endpoint->port, "url",
		arena_format(arena, "http://%s:%u", to->name, endpoint->port), "digest",
		to->role == ROLE_SANDBOX ? map_find_string(digests, to->name) : nullptr, "token",
		endpoint->token ? build_token_entry(edge->from, endpoint->token) : nullptr,
		"replicas", build_replica_hosts(arena, deployment, to));
}

struct buffer build_peers_file(struct arena *arena, const struct deployment *deployment,
			       const struct container *container, const struct map *digests)
{
	json_t *peers = json_array();
	FOR_EACH(edge, &container->outgoing_edges)
		json_array_append_new(peers, build_peer_entry(arena, deployment, *edge, digests));
	return json_serialize_file(arena,
				   json_pack("{si so}", "version", PEERS_VERSION, "peers", peers));
}
