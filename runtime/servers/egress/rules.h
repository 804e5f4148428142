/* The egress rules of a bundle. Each rule is its record, so it can be traced to its policy line.
 * The structs point into the bundle, which must outlive them. */
#pragma once

#include "runtime/launch/bundle/reader.h"
#include "runtime/servers/egress/address.h"

constexpr int HOST_LIMIT = 253;

enum listener_kind {
	LISTENER_PROXY,
	LISTENER_GATE,
	LISTENER_RELAY
};

struct client {
	const struct avp_record *record; /* nullptr for a client that the bundle does not name */
	struct in6_addr address;
	size_t connections;
};

struct host_pattern {
	const char *text;
	uint64_t list;
};

struct record_list {
	const struct avp_record **items;
	size_t count;
};

/* The caller frees the items. */
struct record_list list_records(struct avp_records records, enum avp_record_kind kind);

/* One listening port. The log and the command line call it a "door". */
struct listener {
	enum listener_kind kind;
	const struct avp_record *record;
	struct client *clients, unknown_client;
	size_t client_count;

	/* Of a proxy. */
	struct record_list ports, blocks;
	struct host_pattern *hosts; /* sorted */
	size_t host_count;

	/* Of a gate or a relay. */
	const struct avp_record *upstream;

	/* Set when the server starts. */
	struct egress *egress;
	struct evconnlistener *acceptor;
	struct gate *gate;
};

struct rules {
	const char *name;
	const struct avp_record *limits[AVP_EGRESS_LIMIT_COUNT];
	struct listener *listeners;
	size_t listener_count;
};

/* False when the bundle is not that of an egress or a relay. */
bool rules_read(const struct avp_header *bundle, struct rules *ret_rules);
void rules_free(struct rules *rules);

struct client *listener_find_client(struct listener *listener, const struct in6_addr *address);
bool listener_admits_client(const struct listener *listener, const struct client *client);

/* Each returns the rule that allows its arguments, or nullptr. */
const struct avp_record *find_port_rule(const struct listener *proxy, uint16_t port);
const struct avp_record *find_host_rule(const struct listener *proxy, const struct client *client,
					const char *host);
const struct avp_record *find_route_rule(const struct listener *gate, const char *method,
					 const char *path, size_t path_size);

/* The first of the client's host lists; nullptr when it may reach any host. */
const struct avp_record *client_get_host_list(const struct client *client);
/* The name of the block that a special address is in; nullptr for a public one. */
const char *find_special_block(const struct listener *proxy, const struct in6_addr *address);
