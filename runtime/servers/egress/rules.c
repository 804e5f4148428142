#include "runtime/servers/egress/rules.h"

#include <string.h>

#include "runtime/launch/bundle/hosts.h"
#include "runtime/servers/egress/memory.h"

struct record_list list_records(struct avp_records records, enum avp_record_kind kind)
{
	size_t count = 0;
	AVP_FOR_EACH_RECORD(record, records)
		count += record->kind == kind;
	struct record_list list = { .items = ALLOCATE(const struct avp_record *, count) };
	AVP_FOR_EACH_RECORD(record, records)
		if (record->kind == kind)
			/* NOLINTNEXTLINE(clang-analyzer-security.ArrayBound): counted above */
			list.items[list.count++] = record;
	return list;
}

static int compare_patterns(const void *left, const void *right)
{
	const struct host_pattern *a = left, *b = right;
	return a->list != b->list ? (a->list > b->list) - (a->list < b->list)
				  : strcmp(a->text, b->text);
}

static void read_hosts(struct listener *listener)
{
	struct record_list hosts =
		list_records(avp_get_children(listener->record), AVP_RECORD_HOST);
	listener->hosts = ALLOCATE(struct host_pattern, hosts.count);
	listener->host_count = hosts.count;
	for (size_t i = 0; i < hosts.count; i++)
		listener->hosts[i] = (struct host_pattern){ avp_get_string(hosts.items[i]),
							    hosts.items[i]->value };
	qsort(listener->hosts, listener->host_count, sizeof(*listener->hosts), compare_patterns);
	free(hosts.items);
}

static void read_clients(struct listener *listener)
{
	struct record_list clients =
		list_records(avp_get_children(listener->record), AVP_RECORD_CLIENT);
	listener->clients = ALLOCATE(struct client, clients.count);
	listener->client_count = clients.count;
	for (size_t i = 0; i < clients.count; i++)
		listener->clients[i] = (struct client){
			clients.items[i],
			.address = address_from_ipv4((uint32_t)clients.items[i]->value)
		};
	free(clients.items);
}

static void read_listeners(struct rules *rules, const struct avp_record *egress,
			   enum avp_record_kind record_kind, enum listener_kind kind)
{
	AVP_FOR_EACH_RECORD(record, avp_get_children(egress)) {
		if (record->kind != record_kind)
			continue;
		struct listener *listener = &rules->listeners[rules->listener_count++];
		/* NOLINTNEXTLINE(clang-analyzer-security.ArrayBound): sized by rules_read() */
		*listener = (struct listener){
			kind,
			record,
			.ports = list_records(avp_get_children(record), AVP_RECORD_PUBLIC_PORTS),
			.blocks = list_records(avp_get_children(record), AVP_RECORD_ADDRESS_BLOCK),
			.upstream = avp_find_record(avp_get_children(record), AVP_RECORD_UPSTREAM),
		};
		read_clients(listener);
		read_hosts(listener);
	}
}

bool rules_read(const struct avp_header *bundle, struct rules *ret_rules)
{
	const struct avp_record *egress =
		avp_find_record(avp_get_enforced_records(bundle), AVP_RECORD_EGRESS);
	if (!egress)
		return false;
	size_t max_listener_count = 0;
	*ret_rules = (struct rules){ .name = avp_get_name(egress) };
	AVP_FOR_EACH_RECORD(record, avp_get_children(egress)) {
		if (record->kind == AVP_RECORD_EGRESS_LIMIT)
			ret_rules->limits[record->key] = record;
		else
			max_listener_count++;
	}
	ret_rules->listeners = ALLOCATE(struct listener, max_listener_count);
	read_listeners(ret_rules, egress, AVP_RECORD_PROXY, LISTENER_PROXY);
	read_listeners(ret_rules, egress, AVP_RECORD_GATE, LISTENER_GATE);
	read_listeners(ret_rules, egress, AVP_RECORD_RELAY, LISTENER_RELAY);
	return true;
}

void rules_free(struct rules *rules)
{
	for (size_t i = 0; i < rules->listener_count; i++) {
		struct listener *listener = &rules->listeners[i];
		free(listener->clients);
		free(listener->ports.items);
		free(listener->blocks.items);
		free(listener->hosts);
	}
	free(rules->listeners);
}

struct client *listener_find_client(struct listener *listener, const struct in6_addr *address)
{
	for (size_t i = 0; i < listener->client_count; i++)
		if ((listener->clients[i].record->flags & AVP_ANY_CLIENT) ||
		    IN6_ARE_ADDR_EQUAL(&listener->clients[i].address, address))
			return &listener->clients[i];
	return &listener->unknown_client;
}

bool listener_admits_client(const struct listener *listener, const struct client *client)
{
	return client->record ||
	       (listener->kind == LISTENER_RELAY && listener->record->flags & AVP_ANY_CLIENT);
}

const struct avp_record *find_port_rule(const struct listener *proxy, uint16_t port)
{
	for (size_t i = 0; i < proxy->ports.count; i++)
		if (port >= proxy->ports.items[i]->key && port <= proxy->ports.items[i]->value)
			return proxy->ports.items[i];
	return nullptr;
}

static bool list_contains(const struct listener *proxy, uint64_t list, const char *pattern)
{
	return bsearch(&(struct host_pattern){ pattern, list }, proxy->hosts, proxy->host_count,
		       sizeof(*proxy->hosts), compare_patterns);
}

static bool list_covers(const struct listener *proxy, uint64_t list, const char *host)
{
	struct in6_addr address;
	char pattern[HOST_LIMIT + 2] = "*";
	if (list_contains(proxy, list, host))
		return true;
	/* Nothing is beneath an address. */
	if (address_parse(host, &address))
		return false;
	AVP_FOR_EACH_WILDCARD_SUFFIX(suffix, host) {
		memcpy(pattern + 1, suffix, strlen(suffix) + 1);
		if (list_contains(proxy, list, pattern))
			return true;
	}
	return false;
}

const struct avp_record *client_get_host_list(const struct client *client)
{
	return avp_find_record(avp_get_children(client->record), AVP_RECORD_HOST_LIST);
}

const struct avp_record *find_host_rule(const struct listener *proxy, const struct client *client,
					const char *host)
{
	AVP_FOR_EACH_RECORD(record, avp_get_children(client->record))
		if (record->kind == AVP_RECORD_HOST_LIST && list_covers(proxy, record->value, host))
			return record;
	return nullptr;
}

const struct avp_record *find_route_rule(const struct listener *gate, const char *method,
					 const char *path, size_t path_size)
{
	size_t start = strlen(method) + 1;
	AVP_FOR_EACH_RECORD(record, avp_get_children(gate->record)) {
		const char *route = avp_get_string(record);
		if (record->kind == AVP_RECORD_ROUTE && record->size == start + path_size + 1 &&
		    memcmp(route, method, start - 1) == 0 && route[start - 1] == ' ' &&
		    memcmp(route + start, path, path_size) == 0)
			return record;
	}
	return nullptr;
}

const char *find_special_block(const struct listener *proxy, const struct in6_addr *address)
{
	for (size_t i = 0; i < proxy->blocks.count; i++) {
		const struct avp_record *block = proxy->blocks.items[i];
		const struct avp_record *first =
			avp_find_record(avp_get_children(block), AVP_RECORD_ADDRESS);
		if (address_has_prefix(address, avp_get_payload(first), block->key))
			return block->flags & AVP_PUBLIC ? nullptr : avp_get_name(block);
	}
	return "unlisted";
}
