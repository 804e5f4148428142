/* Gives each network a subnet and each member an address. */
#include <arpa/inet.h>
#include <sys/param.h>

#include "compiler/resolve/deployment/builder.h"

constexpr int SMALL_PREFIX = 29; /* the gateway and two members fit */
constexpr int NAMED_PREFIX = 24;
constexpr int MIN_POOL_PREFIX = 8;
constexpr int MAX_POOL_PREFIX = 22;
constexpr int FIRST_MEMBER_OFFSET = 2;
constexpr int NAMED_MEMBER_LIMIT = 128 - FIRST_MEMBER_OFFSET;

void read_subnets(struct deployment_builder *builder, const struct match *match)
{
	const struct node *term = match_get_term(match, "RANGE");
	const char *text = read_one_string(builder->scope, term);
	if (!text)
		return;
	if (builder->pool_at.lo)
		diagnostic_add_note(ERROR(builder->resolver, "set-twice", match->statement->at,
					  "`subnets` is set twice"),
				    builder->pool_at, "the other value");
	const char *slash = strchrnul(text, '/');
	char *number_end;
	unsigned long prefix = strtoul(slash + (*slash != 0), &number_end, 10);
	struct in_addr address;
	if (inet_pton(AF_INET, arena_copy_substring(builder->arena, text, (size_t)(slash - text)),
		      &address) != 1 ||
	    *number_end || prefix < MIN_POOL_PREFIX || prefix > MAX_POOL_PREFIX ||
	    ntohl(address.s_addr) << prefix) {
		ERROR(builder->resolver, "bad-address", term->at,
		      "expected an IPv4 range from /%d to /%d, such as \"10.192.0.0/12\"",
		      MIN_POOL_PREFIX, MAX_POOL_PREFIX);
		return;
	}
	builder->pool = ntohl(address.s_addr);
	builder->pool_prefix = (unsigned)prefix;
	builder->pool_at = match->statement->at;
}

struct network *add_network(struct deployment_builder *builder, enum network_kind kind,
			    const char *name, struct span at)
{
	struct network *network =
		NEW(builder->arena, struct network, name, kind,
		    .prefix = kind == NETWORK_NAMED ? NAMED_PREFIX : SMALL_PREFIX, .at = at);
	PUSH(builder->arena, &builder->networks, network);
	return network;
}

void join_network(struct deployment_builder *builder, struct network *network,
		  const struct container *container)
{
	struct containers *members = &network->members;
	if (members->count && members->items[members->count - 1] == container)
		return;
	if (members->count == NAMED_MEMBER_LIMIT)
		ERROR(builder->resolver, "too-large", network->at,
		      "at most %d containers can be on `%s`", NAMED_MEMBER_LIMIT, network->name);
	else
		PUSH(builder->arena, members, container);
}

/* FNV-1a. Addresses depend on it, so it must never change. */
static uint32_t hash_string(uint32_t hash, const char *text)
{
	do
		hash = (hash ^ (unsigned char)*text) * 16777619;
	while (*text++);
	return hash;
}

/* The sort key for subnet allocation: 0 for a named network, else the source offset of its
 * last-declared member. */
static uint32_t get_allocation_order(const struct network *network)
{
	uint32_t latest = 0;
	if (network->kind == NETWORK_NAMED)
		return 0;
	FOR_EACH(member, &network->members)
		latest = MAX(latest, (*member)->at.lo);
	return latest;
}

static int compare_names(const void *left, const void *right)
{
	return strcmp((*(struct network *const *)left)->name,
		      (*(struct network *const *)right)->name);
}

static int compare_allocation_order(const void *left, const void *right)
{
	int order = COMPARE(get_allocation_order(*(struct network *const *)left),
			    get_allocation_order(*(struct network *const *)right));
	return order ? order : compare_names(left, right);
}

/* `allocated` has one bit for each subnet of SMALL_PREFIX. Named networks are allocated first, so a
 * block is free if its first bit is clear. */
static bool assign_subnet(struct deployment_builder *builder, uint8_t *allocated,
			  struct network *network)
{
	uint32_t block_count = 1U << (network->prefix - builder->pool_prefix),
		 width = 1U << (SMALL_PREFIX - network->prefix);
	uint32_t hash =
		hash_string(hash_string(2166136261U, builder->deployment->name), network->name);
	hash ^= hash >> 15;
	for (uint32_t attempt = 0; attempt < block_count; attempt++) {
		uint32_t first = (hash + attempt) % block_count * width;
		if (allocated[first / 8] & 1U << first % 8)
			continue;
		for (uint32_t slot = first; slot < first + width; slot++)
			allocated[slot / 8] |= 1U << slot % 8;
		network->subnet = builder->pool + (first << (32 - SMALL_PREFIX));
		return true;
	}
	diagnostic_set_help(ERROR(builder->resolver, "too-large",
				  builder->pool_at.lo ? builder->pool_at : builder->deployment->at,
				  "the subnets have no room for %zu networks",
				  builder->networks.count),
			    "give `subnets` a wider range");
	return false;
}

static uint32_t get_member_address(const struct network *network, const struct container *container)
{
	if (!network->subnet)
		return 0;
	uint32_t address = network->subnet + FIRST_MEMBER_OFFSET;
	for (const struct container **member = network->members.items; *member != container;
	     member++)
		address++;
	return address;
}

void assign_addresses(struct deployment_builder *builder)
{
	FOR_EACH(each, &builder->containers) {
		const struct container *container = &(*each)->container;
		if (container->external_ports.count || container->role == ROLE_RELAY)
			join_network(builder,
				     add_network(builder, NETWORK_EXTERNAL,
						 arena_format(builder->arena, "%s--outside",
							      container->name),
						 container->at),
				     container);
	}

	uint8_t *allocated = arena_allocate(builder->arena, 1,
					    (1U << (SMALL_PREFIX - builder->pool_prefix)) / 8);
	SORT(&builder->networks, compare_allocation_order);
	FOR_EACH(network, &builder->networks)
		if (deployment_get_target(builder->deployment)->assigns_subnets &&
		    !assign_subnet(builder, allocated, *network))
			return;

	SORT(&builder->networks, compare_names);
	FOR_EACH(network, &builder->networks) {
		PUSH(builder->arena, &builder->deployment->networks, *network);
		FOR_EACH(member, &(*network)->members)
			PUSH(builder->arena, &get_container_builder(*member)->container.attachments,
			     { *network, get_member_address(*network, *member) });
	}
	FOR_EACH(edge, &builder->edges) {
		(*edge)->from_address = get_member_address((*edge)->network, (*edge)->from);
		(*edge)->to_address = get_member_address((*edge)->network, (*edge)->to);
	}
}
