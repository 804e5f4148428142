#include "runtime/servers/egress/dial.h"

#include <errno.h>
#include <event2/dns.h>
#include <netinet/tcp.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "runtime/servers/egress/memory.h"
#include "runtime/servers/egress/message.h"

constexpr int ADDRESS_LIMIT = 16;
/* Each address but the last gets the connect timeout divided by this. */
constexpr int ATTEMPT_TIMEOUT_DIVISOR = 6;

/* It outlives its connection while a canceled lookup has yet to call back. */
struct dial {
	struct connection *connection;
	void (*on_connect)(struct connection *);
	struct evdns_getaddrinfo_request *lookup;
	struct in6_addr addresses[ADDRESS_LIMIT];
	size_t count, attempt_count;
	struct event connected;
};

struct evdns_base *dial_resolver_new(const struct egress *egress, const char *resolv_conf,
				     const char *hosts)
{
	struct evdns_base *resolver = check_allocation(evdns_base_new(egress->events, 0));
	/* With search domains, a name that a proxy's client may ask for could mean another host. */
	bool uses_search_domains =
		egress->rules.listener_count && egress->rules.listeners[0].kind != LISTENER_PROXY;
	/* A lookup that hangs must not delay other lookups. */
	evdns_base_set_option(resolver, "max-inflight", "8192");
	/* Some servers drop a query in mixed case. */
	evdns_base_set_option(resolver, "randomize-case", "0");
	evdns_base_resolv_conf_parse(resolver,
				     DNS_OPTION_NAMESERVERS | DNS_OPTION_NAMESERVERS_NO_DEFAULT |
					     DNS_OPTION_MISC |
					     (uses_search_domains ? DNS_OPTION_SEARCH : 0),
				     resolv_conf);
	evdns_base_load_hosts(resolver, hosts);
	return resolver;
}

void dial_end(struct connection *connection)
{
	struct dial *dial = connection->dial;
	if (!dial)
		return;
	connection->dial = nullptr;
	dial->connection = nullptr;
	event_del(&dial->connected);
	if (dial->lookup)
		evdns_getaddrinfo_cancel(dial->lookup);
	else
		free(dial);
}

static void fail_dial(struct connection *connection, enum rule rule, const char *detail)
{
	connection_refuse(connection,
			  (struct decision){ rule, connection->allow_decision.record, detail });
}

static void on_connected(int socket, short what, void *context);

/* Returns 0 if the connect is in progress, or an errno. */
static int begin_attempt(struct dial *dial)
{
	struct connection *connection = dial->connection;
	union socket_address to;
	connection->address = dial->addresses[dial->attempt_count++];
	connection->has_address = true;
	socklen_t size = address_to_socket(&connection->address, connection->port, &to);
	int upstream = socket(to.any.sa_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
	if (upstream < 0)
		return errno;
	setsockopt(upstream, IPPROTO_TCP, TCP_NODELAY, &(int){ 1 }, sizeof(int));
	if (connect(upstream, &to.any, size) < 0 && errno != EINPROGRESS) {
		int error = errno;
		close(upstream);
		return error;
	}
	connection->upstream_socket = upstream;
	struct timeval attempt_timeout =
		convert_to_timeval(egress_get_limit(connection->egress, AVP_EGRESS_CONNECT_TIME) /
				   ATTEMPT_TIMEOUT_DIVISOR);
	event_assign(&dial->connected, connection->egress->events, upstream, EV_WRITE, on_connected,
		     dial);
	event_add(&dial->connected, dial->attempt_count < dial->count ? &attempt_timeout : nullptr);
	return 0;
}

static void try_next_address(struct dial *dial, int error)
{
	while (dial->attempt_count < dial->count) {
		int result = begin_attempt(dial);
		if (!result)
			return;
		/* The first error is the most useful: a later one is often for an address family
		 * with no route. */
		error = error ? error : result;
	}
	fail_dial(dial->connection, RULE_UNREACHABLE, strerror(error));
}

static void on_connected(int socket, short what, void *context)
{
	struct dial *dial = context;
	struct connection *connection = dial->connection;
	int error = ETIMEDOUT;
	if (what & EV_WRITE)
		getsockopt(socket, SOL_SOCKET, SO_ERROR, &error, &(socklen_t){ sizeof(error) });
	if (error) {
		close(socket);
		connection->upstream_socket = -1;
		try_next_address(dial, error);
		return;
	}
	void (*on_connect)(struct connection *) = dial->on_connect;
	dial_end(connection);
	on_connect(connection);
}

/* Returns false if it refused the connection. */
static bool add_address(struct dial *dial, struct in6_addr address)
{
	struct connection *connection = dial->connection;
	const struct listener *listener = connection->listener;
	const char *block =
		listener->kind == LISTENER_PROXY ? find_special_block(listener, &address) : nullptr;
	if (block) {
		connection->address = address;
		connection->has_address = true;
		connection_refuse(connection,
				  (struct decision){ RULE_SPECIAL_ADDRESS,
						     find_port_rule(listener, connection->port),
						     block });
		return false;
	}
	if (dial->count < ADDRESS_LIMIT)
		dial->addresses[dial->count++] = address;
	return true;
}

static bool add_family(struct dial *dial, const struct evutil_addrinfo *entry, int family)
{
	for (; entry; entry = entry->ai_next)
		if (entry->ai_family == family &&
		    !add_address(dial, address_from_socket(entry->ai_addr)))
			return false;
	return true;
}

static void on_resolved(int error, struct evutil_addrinfo *entries, void *context)
{
	struct dial *dial = context;
	dial->lookup = nullptr;
	if (!dial->connection)
		free(dial);
	else if (error || !entries)
		fail_dial(dial->connection, RULE_UNRESOLVED, nullptr);
	/* IPv4 first, because containers seldom have a route for IPv6. */
	else if (add_family(dial, entries, AF_INET) && add_family(dial, entries, AF_INET6))
		try_next_address(dial, 0);
	if (entries)
		evutil_freeaddrinfo(entries);
}

static void on_timeout(int, short, void *connection)
{
	connection_refuse(connection, make_limit_decision(connection, RULE_CONNECT_TIME,
							  AVP_EGRESS_CONNECT_TIME));
}

static void resolve_host(struct dial *dial)
{
	static const struct evutil_addrinfo hints = { .ai_socktype = SOCK_STREAM,
						      .ai_protocol = IPPROTO_TCP };
	struct connection *connection = dial->connection;
	struct evdns_base *resolver = connection->egress->resolver;
	/* nullptr means that it has called back already, from the hosts file. */
	struct evdns_getaddrinfo_request *lookup =
		evdns_getaddrinfo(resolver, connection->host, nullptr, &hints, on_resolved, dial);
	if (!lookup)
		return;
	dial->lookup = lookup;
	if (evdns_base_count_nameservers(resolver) == 0)
		fail_dial(connection, RULE_UNRESOLVED, "there is no name server");
}

void dial_start(struct connection *connection, void (*on_connect)(struct connection *))
{
	struct dial *dial = connection->dial = ALLOCATE(struct dial, 1);
	struct in6_addr address;
	dial->connection = connection;
	dial->on_connect = on_connect;
	event_assign(&dial->connected, connection->egress->events, -1, 0, nullptr, nullptr);
	connection_stop_waiting(connection);
	connection_set_timer(connection, connection->egress->connect_timeout, on_timeout);
	bool is_address = address_parse(connection->host, &address);
	if (is_address && !add_address(dial, address))
		return;
	if (connection->request && message_find_header(connection->request, DRY_RUN_HEADER))
		fail_dial(connection, RULE_DRY_RUN, nullptr);
	else if (is_address)
		try_next_address(dial, 0);
	else
		resolve_host(dial);
}

void dial_upstream(struct connection *connection, void (*on_connect)(struct connection *))
{
	const struct avp_record *upstream = connection->listener->upstream;
	snprintf(connection->host, sizeof(connection->host), "%s", avp_get_string(upstream));
	connection->port = upstream->key;
	dial_start(connection, on_connect);
}
