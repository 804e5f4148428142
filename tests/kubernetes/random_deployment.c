#include "tests/kubernetes/random_deployment.h"

#include "base/buffer.h"
#include "tests/kubernetes/applied_deployment.h"
#include "tests/support/random.h"

struct node {
	const char *name;
	unsigned ports[2], port_count;
	bool can_call;
};

struct generator {
	struct random random;
	struct buffer body, block;
	struct strings allowed;
	LIST(struct node) nodes;
};

/* Few enough that a rule with the right port and the wrong peer would show. */
static unsigned pick_port(struct generator *generator)
{
	return 7000 + 2 * (unsigned)random_below(&generator->random, 12);
}

static const char *get_workload_name(const char *name)
{
	char *text = FORMAT("r-%s", name);
	for (char *letter = text; (letter = strchr(letter, '_'));)
		*letter = '-';
	return text;
}

static void expect_connection(struct generator *generator, const char *from, const char *to,
			      const char *port)
{
	PUSH(get_test_arena(), &generator->allowed, FORMAT("%s -> %s %s", from, to, port));
}

static void expect_dns(struct generator *generator, const char *name)
{
	expect_connection(generator, get_workload_name(name), "@dns", "TCP 53");
	expect_connection(generator, get_workload_name(name), "@dns", "UDP 53");
}

/* Returns a host for a gate or a service to lead to, and expects what that opens. */
static const char *pick_host(struct generator *generator, const char *name, unsigned port)
{
	const char *host = FORMAT("%s.example.com", get_workload_name(name)),
		   *from = get_workload_name(name), *tcp = FORMAT("TCP %u", port);
	switch (random_below(&generator->random, 4)) {
	case 0:
		expect_connection(generator, from, "@private", tcp);
		return "10.0.0.1";
	case 1:
		buffer_format(&generator->body, "host \"%s\" at \"10.9.9.9\"\n", host);
		expect_connection(generator, from, "known", tcp);
		break;
	case 2:
		buffer_format(&generator->block,
			      "host \"%s\" from \"data\" with \"app=db\" on 9000\n", host);
		expect_connection(generator, from, "database", "TCP 9000");
		break;
	default:
		expect_connection(generator, from, "@public", tcp);
	}
	expect_dns(generator, name);
	return host;
}

static void add_container(struct generator *generator, struct node *node)
{
	struct random *random = &generator->random;
	bool is_on_network = random_one_in(random, 4);
	buffer_format(&generator->body, "container %s { image \"i\"; command \"c\"\n", node->name);
	node->port_count = (unsigned)random_below(random, 3);
	for (unsigned i = 0; i < node->port_count; i++) {
		buffer_format(&generator->body, "listen %u%s\n", node->ports[i],
			      is_on_network ? " on front" : "");
		if (is_on_network)
			expect_connection(generator, "member", get_workload_name(node->name),
					  FORMAT("TCP %u", node->ports[i]));
	}
	if (node->port_count && !is_on_network && random_one_in(random, 3)) {
		const char *relay = FORMAT("%s-published", node->name),
			   *port = FORMAT("TCP %u", node->ports[0]);
		bool is_open = random_one_in(random, 2);
		buffer_format(&generator->body, "publish %u at \"%s:%zu\"\n", node->ports[0],
			      is_open ? "0.0.0.0" : "127.0.0.1", 100 + generator->nodes.count);
		expect_connection(generator, get_workload_name(relay),
				  get_workload_name(node->name), port);
		expect_dns(generator, relay);
		for (const char *const *anyone = ARGUMENTS(
			     "@dns", "@neighbour", "@stranger", "@public", "@private", "@metadata",
			     "member", "database", "database-here", "member-elsewhere", "known");
		     is_open && *anyone; anyone++)
			expect_connection(generator, *anyone, get_workload_name(relay), port);
	}
	if (random_one_in(random, 4)) {
		buffer_format(&generator->body, "allow self -> internet on 443, 8000..8002\n");
		expect_connection(generator, get_workload_name(node->name), "@public", "TCP 443");
		expect_connection(generator, get_workload_name(node->name), "@public",
				  "TCP 8000-8002");
		expect_dns(generator, node->name);
	}
	if (generator->nodes.count && random_one_in(random, 5)) {
		buffer_format(&generator->body, "after %s\n", generator->nodes.items[0].name);
		expect_dns(generator, node->name);
	}
	buffer_format(&generator->body, "replicas %u }\n", 1 + (unsigned)random_below(random, 2));
}

static void add_egress(struct generator *generator, struct node *node)
{
	const char *host = pick_host(generator, node->name, 8443);
	buffer_format(&generator->body,
		      "egress %s { forward m to \"https://%s:8443\" with key on %u\n", node->name,
		      host, node->ports[0]);
	if (random_one_in(&generator->random, 2)) {
		node->port_count = 2;
		buffer_format(&generator->body, "allow public on 443; listen %u\n", node->ports[1]);
		expect_connection(generator, get_workload_name(node->name), "@public", "TCP 443");
		expect_dns(generator, node->name);
	}
	buffer_format(&generator->body, "}\n");
}

static void add_node(struct generator *generator)
{
	unsigned port = pick_port(generator);
	struct node node = {
		FORMAT("n_%zu", generator->nodes.count), { port, port + 100 }, 1, .can_call = true
	};
	switch (random_below(&generator->random, 6)) {
	case 0:
		buffer_format(&generator->body,
			      "sandbox %s { image \"i\"; listen %u; replicas %u }\n", node.name,
			      port, 1 + (unsigned)random_below(&generator->random, 3));
		break;
	case 1:
		add_egress(generator, &node);
		node.can_call = false;
		break;
	case 2: {
		const char *host = pick_host(generator, node.name, port);
		buffer_format(&generator->body, "service %s at \"%s:%u\"\n", node.name, host, port);
		node.can_call = false;
		break;
	}
	default:
		add_container(generator, &node);
	}
	PUSH(get_test_arena(), &generator->nodes, node);
}

static void add_edge(struct generator *generator, const struct node *from, const struct node *to)
{
	for (unsigned i = 0; i < to->port_count; i++) {
		if (!random_one_in(&generator->random, 3))
			continue;
		buffer_format(&generator->body, "allow %s -> %s on %u\n", from->name, to->name,
			      to->ports[i]);
		expect_connection(generator, get_workload_name(from->name),
				  get_workload_name(to->name), FORMAT("TCP %u", to->ports[i]));
		expect_dns(generator, from->name);
	}
}

struct random_deployment generate_random_deployment(uint64_t seed)
{
	struct generator generator = { { seed },
				       { .arena = get_test_arena() },
				       .block.arena = get_test_arena() };
	buffer_format(&generator.body, "network front; secret key generated\n");
	for (uint64_t left = 2 + random_below(&generator.random, 6); left; left--)
		add_node(&generator);
	FOR_EACH(from, &generator.nodes)
		FOR_EACH(to, &generator.nodes)
			if (from != to && from->can_call)
				add_edge(&generator, from, to);
	buffer_format(&generator.body, "kubernetes { " DEFAULT_KUBERNETES_BLOCK "\n%s}",
		      buffer_get_string(&generator.block));
	return (struct random_deployment){ generator.body.bytes, generator.allowed };
}
