/* Serializes an egress or a relay. */
#include "compiler/bundle/writer/egress.h"

#include "compiler/bundle/writer/container.h"
#include "compiler/model/tables/addresses.h"

#define RECORD(...) ((struct avp_record){ .kind = __VA_ARGS__ })

static void add_limits(struct bundle_writer *writer, const struct container *container)
{
	static const enum capacity capacities[AVP_EGRESS_LIMIT_COUNT] = {
		[AVP_EGRESS_CONNECTIONS] = CAPACITY_CONNECTIONS,
		[AVP_EGRESS_CONNECT_TIME] = CAPACITY_CONNECT_TIME,
		[AVP_EGRESS_IDLE_TIME] = CAPACITY_IDLE_TIME,
		[AVP_EGRESS_HEAD_SIZE] = CAPACITY_HEAD_SIZE,
		[AVP_EGRESS_BODY_SIZE] = CAPACITY_BODY_SIZE,
	};
	writer_add_limits(writer, AVP_RECORD_EGRESS_LIMIT, container, capacities,
			  ARRAY_LEN(capacities));
}

static void add_client_host_lists(struct bundle_writer *writer, const struct egress *egress,
				  const struct container *client)
{
	FOR_EACH(list, &egress->host_lists) {
		struct avp_record record = RECORD(
			AVP_RECORD_HOST_LIST, .value = (uint64_t)(list - egress->host_lists.items));
		if (host_list_applies_to(list, client))
			writer_add_origin(writer, record_add(&writer->bytes, record, nullptr, 0),
					  list->at);
	}
}

/* Clients without a fixed address are filtered by the cluster, and share one wildcard record. */
static void add_clients(struct bundle_writer *writer, const struct container *container,
			uint16_t port)
{
	FOR_EACH(each, &container->incoming_edges) {
		const struct edge *edge = *each;
		if (edge->endpoint->port != port)
			continue;
		bool is_any_client = !edge->from_address;
		size_t client = writer_open_named(writer,
						  RECORD(AVP_RECORD_CLIENT,
							 is_any_client ? AVP_ANY_CLIENT : 0,
							 .value = edge->from_address),
						  is_any_client ? "*" : edge->from->name, edge->at);
		if (port == container->egress.proxy_port)
			add_client_host_lists(writer, &container->egress, edge->from);
		record_close(&writer->bytes, client);
		if (is_any_client)
			break;
	}
}

static void add_address_block(struct bundle_writer *writer, struct address_block block)
{
	size_t offset =
		writer_open_named(writer,
				  RECORD(AVP_RECORD_ADDRESS_BLOCK, block.name ? 0 : AVP_PUBLIC,
					 .key = (uint16_t)block.prefix),
				  block.name ? block.name : "public", (struct span){ 0 });
	record_add(&writer->bytes, RECORD(AVP_RECORD_ADDRESS), block.first, sizeof(block.first));
	record_close(&writer->bytes, offset);
}

static void add_address_blocks(struct bundle_writer *writer, const struct container *container)
{
	/* `subnets` may be public addresses, and the proxy must not connect to another
	 * container. */
	FOR_EACH(attachment, &container->attachments)
		if (attachment->address)
			add_address_block(writer, make_ipv4_block(attachment->network->subnet,
								  attachment->network->prefix,
								  "deployment"));
	struct address_blocks blocks = list_address_blocks(writer->bytes.arena);
	FOR_EACH(block, &blocks)
		add_address_block(writer, *block);
}

static void add_proxy(struct bundle_writer *writer, const struct container *container)
{
	const struct egress *egress = &container->egress;
	struct buffer *bytes = &writer->bytes;
	size_t proxy =
		writer_open_named(writer, RECORD(AVP_RECORD_PROXY, .key = egress->proxy_port),
				  "proxy", egress->public_ports.items[0].at);
	FOR_EACH(ports, &egress->public_ports) {
		struct avp_record record =
			RECORD(AVP_RECORD_PUBLIC_PORTS, .key = ports->first, .value = ports->last);
		writer_add_origin(writer, record_add(bytes, record, nullptr, 0), ports->at);
	}
	add_address_blocks(writer, container);
	FOR_EACH(list, &egress->host_lists)
		FOR_EACH(host, &list->hosts)
			record_add_string(
				bytes,
				RECORD(AVP_RECORD_HOST,
				       .value = (uint64_t)(list - egress->host_lists.items)),
				*host);
	add_clients(writer, container, egress->proxy_port);
	record_close(bytes, proxy);
}

static void add_gate(struct bundle_writer *writer, const struct container *container,
		     const struct gate *gate)
{
	struct buffer *bytes = &writer->bytes;
	size_t offset = writer_open_named(
		writer, RECORD(AVP_RECORD_GATE, gate->uses_tls ? AVP_TLS : 0, .key = gate->port),
		gate->name, gate->at);
	record_add_string(bytes, RECORD(AVP_RECORD_UPSTREAM, .key = gate->upstream_port),
			  gate->host);
	record_add_string(bytes, RECORD(AVP_RECORD_BASE_PATH), gate->base_path);
	record_add_string(bytes, RECORD(AVP_RECORD_GATE_SECRET, .key = AVP_GATE_TOKEN),
			  gate->token->name);
	record_add_string(bytes, RECORD(AVP_RECORD_GATE_SECRET, .key = AVP_GATE_KEY),
			  gate->key->name);
	if (gate->header)
		record_add_string(bytes, RECORD(AVP_RECORD_KEY_HEADER), gate->header);
	FOR_EACH(route, &gate->routes) {
		const char *request_line =
			arena_format(bytes->arena, "%s %s", route->method, route->path);
		writer_add_origin(writer,
				  record_add_string(bytes, RECORD(AVP_RECORD_ROUTE), request_line),
				  route->at.lo ? route->at : gate->at);
	}
	add_clients(writer, container, gate->port);
	record_close(bytes, offset);
}

static void add_relay(struct bundle_writer *writer, const struct container *container,
		      const struct relay *relay)
{
	/* A port that is published at several host addresses needs only one record. */
	for (const struct relay *earlier = container->relays.items; earlier < relay; earlier++)
		if (earlier->port == relay->port)
			return;
	size_t offset = writer_open_named(
		writer,
		RECORD(AVP_RECORD_RELAY, relay->published_address ? AVP_ANY_CLIENT : 0,
		       .key = relay->port),
		arena_format(writer->bytes.arena, "%u", relay->port), relay->at);
	record_add_string(&writer->bytes, RECORD(AVP_RECORD_UPSTREAM, .key = relay->to_port),
			  relay->to_host);
	add_clients(writer, container, relay->port);
	record_close(&writer->bytes, offset);
}

void writer_add_egress(struct bundle_writer *writer, const struct container *container)
{
	size_t offset = writer_open_named(writer, RECORD(AVP_RECORD_EGRESS), container->name,
					  container->at);
	add_limits(writer, container);
	if (container->egress.proxy_port)
		add_proxy(writer, container);
	FOR_EACH(gate, &container->egress.gates)
		add_gate(writer, container, gate);
	FOR_EACH(relay, &container->relays)
		add_relay(writer, container, relay);
	record_close(&writer->bytes, offset);
}
