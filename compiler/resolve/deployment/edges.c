/* Resolves edges: `allow a -> b`. */
#include "base/strings.h"
#include "compiler/resolve/deployment/builder.h"

bool read_target(const struct deferred_statement *deferred, struct deployment_builder *builder,
		 const struct node *name, const struct container **ret_container,
		 const struct endpoint **ret_endpoint)
{
	const char *dot = name->kind == NODE_WORD ? strchr(name->text, '.') : nullptr;
	struct node first = *name;
	if (dot)
		first.text = arena_copy_substring(builder->arena, name->text,
						  (size_t)(dot - name->text));
	struct containers found = {};
	if (!read_containers(deferred, builder, arena_copy(builder->arena, &first, sizeof(first)),
			     &found) ||
	    found.count != 1)
		return false;
	*ret_container = found.items[0];
	*ret_endpoint = nullptr;
	FOR_EACH(endpoint, &(*ret_container)->endpoints)
		if (dot && strings_equal(endpoint->name, dot + 1))
			*ret_endpoint = endpoint;
	if (!dot || *ret_endpoint ||
	    (builder->deployment && get_container_builder(*ret_container)->is_incomplete))
		return !dot || *ret_endpoint;

	struct diagnostic *error = ERROR(builder->resolver, "unknown-name", name->at,
					 "`%s` has no `%s`", first.text, dot + 1);
	FOR_EACH(endpoint, &(*ret_container)->endpoints)
		if (endpoint->name)
			diagnostic_suggest_name(
				error, name->text,
				arena_format(builder->arena, "%s.%s", first.text, endpoint->name));
	return false;
}

static void assign_pair_network(struct deployment_builder *builder, const struct container *a,
				const struct container *b, struct span at)
{
	if (strcmp(a->name, b->name) > 0) {
		assign_pair_network(builder, b, a, at);
		return;
	}
	const char *name = arena_format(builder->arena, "%s--%s", a->name, b->name);
	void **slot = map_get_string_slot(builder->arena, &builder->pair_networks, name);
	if (!*slot) {
		*slot = add_network(builder, NETWORK_PAIR, name, at);
		join_network(builder, *slot, a);
		join_network(builder, *slot, b);
	}
	builder->edges.items[builder->edges.count - 1]->network = *slot;
}

void add_edge(struct container_builder *from, const struct container *to,
	      const struct endpoint *endpoint, struct span at)
{
	struct deployment_builder *builder = from->deployment_builder;
	uintptr_t key[] = { (uintptr_t)from, (uintptr_t)to, endpoint->port };
	void **slot = map_get_slot(builder->arena, &builder->known_edges, key, sizeof(key));
	if (*slot || !resolver_charge_expansion(builder->resolver, 32, at))
		return;
	struct edge *edge =
		NEW(builder->arena, struct edge, &from->container, to, endpoint, .at = at);
	*slot = edge;
	PUSH(builder->arena, &builder->edges, edge);
	PUSH(builder->arena, &from->container.outgoing_edges, edge);
	PUSH(builder->arena, &get_container_builder(to)->container.incoming_edges, edge);
	assign_pair_network(builder, &from->container, to, at);
}

struct port_selection {
	struct port_range *items;
	size_t count, capacity;
};

static bool is_endpoint_selected(const struct port_selection *ports,
				 const struct endpoint *endpoint)
{
	FOR_EACH(range, ports)
		if (endpoint->port >= range->first && endpoint->port <= range->last)
			return true;
	/* An endpoint declared `on` a network is excluded unless the edge names its port. */
	return !ports->count && !endpoint->network;
}

static void report_no_port(struct deployment_builder *builder, const struct node *name,
			   const struct container *to)
{
	struct diagnostic *error =
		ERROR(builder->resolver, "not-listening", name->at,
		      "`%s` listens on no port that this edge could lead to", to->name);
	FOR_EACH(endpoint, &to->endpoints)
		diagnostic_add_note(
			error, endpoint->at, "it listens on %u%s", endpoint->port,
			endpoint->network
				? ", for a network and for edges that name the port with `on`"
				: "");
	if (!to->endpoints.count)
		diagnostic_set_help(error, "add `listen PORT` to `%s`", to->name);
}

static void add_edges_to_target(struct deployment_builder *builder,
				const struct deferred_statement *deferred,
				const struct containers *callers, const struct node *name,
				const struct port_selection *ports, struct containers *reached)
{
	const struct container *to;
	const struct endpoint *named_endpoint;
	if (!read_target(deferred, builder, name, &to, &named_endpoint))
		return;
	bool has_matching_endpoint = false;
	FOR_EACH(endpoint, &to->endpoints) {
		if ((named_endpoint && endpoint != named_endpoint) ||
		    !is_endpoint_selected(ports, endpoint))
			continue;
		has_matching_endpoint = true;
		FOR_EACH(from, callers) {
			if (*from == to)
				diagnostic_set_help(
					ERROR(builder->resolver, "misplaced", name->at,
					      "an edge joins two containers"),
					"to reach its own port, give `%s` the rule `allow "
					"connect tcp %u`",
					to->name, endpoint->port);
			else if (resolver_charge_expansion(builder->resolver, 1, name->at))
				add_edge(get_container_builder(*from), to, endpoint,
					 deferred->statement->at);
			else
				return;
		}
	}
	if (has_matching_endpoint)
		PUSH(builder->arena, reached, to);
	else if (!get_container_builder(to)->is_incomplete)
		report_no_port(builder, name, to);
}

static bool listens_within(const struct container *container, const struct port_range *range)
{
	FOR_EACH(endpoint, &container->endpoints)
		if (endpoint->port >= range->first && endpoint->port <= range->last)
			return true;
	return false;
}

/* Each port after `on` must match an endpoint, or a typo would go unreported. */
static void check_ports_are_served(struct deployment_builder *builder,
				   const struct containers *targets,
				   const struct port_selection *ports)
{
	FOR_EACH(range, ports) {
		bool is_served = false;
		FOR_EACH(to, targets)
			is_served = is_served || get_container_builder(*to)->is_incomplete ||
				    !resolver_charge_expansion(builder->resolver,
							       1 + (*to)->endpoints.count /
									       COMPARISONS_PER_COST,
							       range->at) ||
				    listens_within(*to, range);
		if (!is_served)
			ERROR(builder->resolver, "not-listening", range->at,
			      "no target of this edge listens on port %u", range->first);
	}
}

void resolve_edge(struct deployment_builder *builder, const struct deferred_statement *deferred)
{
	const struct statement *statement = deferred->statement;
	if (statement->deny) {
		diagnostic_set_help(
			ERROR(builder->resolver, "misplaced", statement->at,
			      "an edge cannot be denied"),
			"nothing connects without `allow`; `assert a cannot reach b` keeps it so");
		return;
	}
	struct containers callers = {}, reached = {};
	struct nodes targets = {}, values = {};
	struct port_selection ports = {};
	read_containers(deferred, builder, statement->subjects, &callers);
	expand_values(deferred->scope, statement->value, &targets);
	if (statement->qualifier && !expand_values(deferred->scope, statement->qualifier, &values))
		return;
	FOR_EACH(value, &values) {
		struct port_range range = { .at = statement->at };
		if (!read_ports(deferred->scope, *value, &range.first, &range.last))
			return;
		PUSH(builder->arena, &ports, range);
	}
	FOR_EACH(from, &callers)
		if ((*from)->role == ROLE_RELAY)
			ERROR(builder->resolver, "misplaced", statement->at,
			      "`%s` is an external service, so no edge can start at it",
			      (*from)->name);

	FOR_EACH(target, &targets) {
		if (!is_word(*target, "internet"))
			add_edges_to_target(builder, deferred, &callers, *target, &ports, &reached);
		else if (!ports.count)
			diagnostic_set_help(ERROR(builder->resolver, "syntax", (*target)->at,
						  "an edge to the internet names its ports"),
					    "add `on 443`");
		else if (resolver_charge_expansion(builder->resolver, callers.count * ports.count,
						   statement->at))
			FOR_EACH(from, &callers) {
				PUSH_ALL(builder->arena,
					 &get_container_builder(*from)->container.external_ports,
					 &ports);
				get_container_builder(*from)->internet_edge_at = statement->at;
			}
	}
	if (reached.count && reached.count == targets.count)
		check_ports_are_served(builder, &reached, &ports);
}
