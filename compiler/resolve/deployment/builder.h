/* Internal interface of the deployment resolver: the state of a deployment under construction. A
 * function that returns false or nullptr has reported an error, unless its comment says otherwise.
 * All memory is in the resolver's arena. */
#pragma once

#include "compiler/model/deployment.h"
#include "compiler/resolve/resolver.h"

constexpr int DNS_PORT = 53;
constexpr int CONTAINER_LIMIT = 5000;
/* The expansion that deriving one container's profiles may use before it counts against
 * POLICY_EXPANSION_LIMIT: enough for a sandbox with a few tools. */
constexpr int CONTAINER_EXPANSION_BUDGET = 2500;

/* All kinds share one namespace, so a name in an edge or an assertion is unambiguous. */
enum entity_kind {
	ENTITY_CONTAINER,
	ENTITY_SECRET,
	ENTITY_NETWORK,
	ENTITY_VOLUME,
	ENTITY_TEMPLATE
};

struct entity {
	enum entity_kind kind;
	const char *name;
	struct span at;
	void *value;
};

/* A statement that is resolved after all containers are read. */
struct deferred_statement {
	struct scope *scope;
	const struct statement *statement;
	struct container_builder *owner; /* nullptr in the deployment's own body */
};

struct deployment_builder {
	struct resolver *resolver;
	struct arena *arena;
	struct scope *scope;
	struct scope *library; /* std/container's */
	struct deployment *deployment; /* nullptr for a query, whose containers have no builders */

	struct map entities;
	LIST(struct entity *) declared;
	LIST(struct container_builder *) containers; /* in the order of the source */
	LIST(struct network *) networks;
	struct map pair_networks, known_edges, host_ports;
	LIST(struct edge *) edges;
	LIST(struct deferred_statement) deferred;
	struct mount key; /* `source` is nullptr if the deployment is unsigned */
	struct kubernetes *kubernetes;
	uint32_t pool;
	unsigned pool_prefix;
	struct span pool_at;
};

struct tool_builder {
	struct tool tool;
	struct scope *scope;
	const struct node *profile; /* a name or a call; nullptr for the default */
	const struct statements *body;
};

struct container_builder {
	struct container container;
	struct deployment_builder *deployment_builder;
	const struct match *header; /* nullptr for a relay */
	bool is_incomplete; /* after an error; missing statements are then not reported */
	enum resolution_state start_order;
	/* The rules of the template and then of the block: each layer is the parent of the next. */
	struct profile *rules;
	struct profile *call_settings; /* of a sandbox, for all its tools; in layers too */
	struct map assigned_keys; /* the span of each single-valued setting in the current layer */

	const struct secret *master;
	struct span master_at;
	struct endpoint server; /* of a sandbox or a proxy */
	LIST(struct tool_builder) tools;
	struct tool_builder files;
	LIST(struct relay) published;
	struct mount ca_bundle;
	uint16_t ready_port;
	struct span ready_at;
	struct span internet_edge_at; /* the last `allow NAME -> internet`, if any */
	LIST(struct secret_binding)
	declared_bindings; /* from `holds`; the container also has tokens */
	LIST(struct span) container_statements; /* those that `avpc mcp` cannot apply */
};

static inline bool port_rule_covers(const struct port_rule *rule, unsigned port)
{
	return rule->first <= port && port <= rule->last;
}

/* forms.c */

constexpr int FORM_PART_LIMIT = 12;

/* A statement, matched against a form. */
struct match {
	struct scope *scope;
	const struct statement *statement;
	size_t count;
	struct {
		const char *name;
		size_t length;
		const struct node *term;
	} parts[FORM_PART_LIMIT];
};

/* A form is a statement's syntax as the manual writes it: "mount SOURCE at TARGET [writable]". An
 * uppercase word matches any term. Bracketed parts are optional, start with a keyword and may come
 * in any order. "[{}]" allows a block. */
bool form_match(struct scope *scope, const struct statement *statement, const char *form,
		struct match *ret_match);
/* Returns the term that matched the form's word `name`, or nullptr if its part was omitted. */
const struct node *match_get_term(const struct match *match, const char *name);
void report_form_mismatch(const struct match *match, const char *form);
/* Suggests the form's first word as a correction for `typed`. */
void suggest_form(struct diagnostic *error, const char *typed, const char *form);

/* Each expands and converts `term`, which must not be nullptr. */
const char *read_one_string(struct scope *scope, const struct node *term);
bool read_all_strings(struct scope *scope, const struct node *term, struct strings *strings);
const char *read_container_path(struct scope *scope, const struct node *term);
const char *read_host_path(struct scope *scope, const struct node *term);
const char *read_image(struct scope *scope, const struct node *term);
bool read_port(struct scope *scope, const struct node *term, uint16_t *ret_port);

/* The syntax and handler of a statement in a container's block. */
struct setting_form {
	const char *form;
	unsigned roles; /* a mask of ROLE_BIT() */
	bool once;
	/* Runs after every container is known. */
	bool is_deferred;
	/* Also applies to a sandbox that `avpc mcp` serves. */
	bool applies_on_host;
	void (*apply)(struct container_builder *builder, const struct match *match);
};

#define ROLE_BIT(role) (1U << (role))
#define ANY_ROLE (ROLE_BIT(ROLE_SERVICE) | ROLE_BIT(ROLE_SANDBOX) | ROLE_BIT(ROLE_EGRESS))

/* The syntax and handler of a statement in the deployment's own block. */
struct declaration {
	const char *form;
	void (*declare)(struct deployment_builder *builder, const struct match *match);
};

/* Each table ends with an empty row. */
extern const struct declaration declarations[], kubernetes_declarations[];
extern const struct setting_form container_forms[], sandbox_forms[], egress_forms[];

static inline bool form_starts_with(const char *form, const char *keyword)
{
	return strcspn(form, " ") == strlen(keyword) &&
	       strncmp(form, keyword, strlen(keyword)) == 0;
}

/* deployment.c. `block_name` is for error messages. */

void apply_declaration(struct deployment_builder *builder, const struct declaration *table,
		       const char *block_name, const struct statement *statement);

/* entities.c */

bool declare_entity(struct deployment_builder *builder, enum entity_kind kind, const char *name,
		    struct span at, void *value);
void *find_entity(struct deployment_builder *builder, enum entity_kind kind,
		  const struct node *name);
/* Resolves container names. `self` is `deferred->owner`. */
bool read_containers(const struct deferred_statement *deferred, struct deployment_builder *builder,
		     const struct node *term, struct containers *containers);
const char *read_name(struct scope *scope, const struct node *term);

/* Returns the builder that embeds `container`. */
static inline struct container_builder *get_container_builder(const struct container *container)
{
	return (struct container_builder *)container;
}

/* containers.c */

struct container_builder *add_container(struct deployment_builder *builder, enum role role,
					const char *name, struct span at);
void read_container(struct container_builder *builder, const struct match *header);
void apply_setting(struct container_builder *builder, struct scope *scope,
		   const struct statement *statement, bool may_defer);
/* Reports an error and returns false if the current layer has already set `key`. */
bool mark_assigned(struct container_builder *builder, const char *key, struct span at);
void require_statement(struct container_builder *builder, bool is_present, const char *keyword);
void add_endpoint(struct container_builder *builder, struct endpoint endpoint);
void add_mount(struct container_builder *builder, struct mount mount);
/* Call after the container's own statements are read, and before any edge is added. */
void complete_container(struct container_builder *builder);

/* templates.c */

void declare_template(struct deployment_builder *builder, const struct match *match);
/* Returns a scope that binds the template's parameters to the arguments of `call`. */
struct scope *bind_template(struct scope *outer, const struct statement *template,
			    const struct node *call);

/* capacities.c */

/* Returns false, without an error, if `limit` names a profile limit and not a container limit. */
bool read_capacity(struct container_builder *builder, struct scope *scope,
		   const struct node *limit);
void complete_capacities(struct container_builder *builder);

/* secrets.c */

extern const char secret_form[];
void declare_secret(struct deployment_builder *builder, const struct match *match);
/* Adds a token, derived from the container's master secret if it has one, and binds it to the
 * container. */
const struct secret *add_token(struct container_builder *builder, const char *name,
			       const char *label);
void bind_secret_as_file(struct container_builder *builder, const struct secret *secret,
			 struct span at);
void apply_holds(struct container_builder *builder, const struct match *match);
void complete_secret_bindings(struct container_builder *builder);

/* sandbox.c, egress.c and relays.c */

void complete_sandbox(struct container_builder *builder);
void read_public_ports(struct container_builder *builder, struct scope *scope,
		       const struct statement *statement);
void complete_egress(struct container_builder *builder);
void declare_service(struct deployment_builder *builder, const struct match *match);
void apply_publish(struct container_builder *builder, const struct match *match);
void add_publisher(struct container_builder *builder);
/* A relay has no block for `waive`, so it takes the waivers of the containers that it serves. */
void inherit_relay_waivers(const struct container *container, struct profile *profile);

/* edges.c */

/* Resolves `name` to a container, or to one of its endpoints, as in `gate.proxy`. */
bool read_target(const struct deferred_statement *deferred, struct deployment_builder *builder,
		 const struct node *name, const struct container **ret_container,
		 const struct endpoint **ret_endpoint);
void add_edge(struct container_builder *from, const struct container *to,
	      const struct endpoint *endpoint, struct span at);
void resolve_edge(struct deployment_builder *builder, const struct deferred_statement *deferred);

/* networks.c */

void read_subnets(struct deployment_builder *builder, const struct match *match);
struct network *add_network(struct deployment_builder *builder, enum network_kind kind,
			    const char *name, struct span at);
void join_network(struct deployment_builder *builder, struct network *network,
		  const struct container *container);
void assign_addresses(struct deployment_builder *builder);

/* netguard.c */

void declare_netguard(struct deployment_builder *builder, const struct match *match);
void declare_host(struct deployment_builder *builder, const struct match *match);
/* Call after the deployment's container list is complete. */
void check_known_hosts(struct deployment_builder *builder);

/* kubernetes.c and unsupported_features.c. The last two need the containers' profiles. */

void declare_kubernetes(struct deployment_builder *builder, const struct match *match);
void check_claims(struct deployment_builder *builder);
void find_unsupported_features(struct deployment_builder *builder);

/* profiles.c */

struct profile *create_profile(struct arena *arena, const char *name, struct span at,
			       const struct profile *parent);
void add_file_rule(struct arena *arena, struct profile *profile, uint64_t rights, const char *path,
		   struct span at);
const struct profile *find_library_profile(struct deployment_builder *builder, const char *name);
void derive_profiles(struct container_builder *builder);
/* The container's first edge to a proxy, or nullptr. */
const struct edge *find_proxy_edge(const struct container *container);
/* Adds HTTPS_PROXY and the related variables if the container has an edge to a proxy, except for
 * those that `declared` sets. */
void add_proxy_variables(struct container_builder *builder, const struct profile *declared,
			 struct profile *profile);
/* Whether add_proxy_variables() would set `name` for this container. */
bool is_proxy_variable(struct container_builder *builder, const char *name);

/* effects.c */

/* Needs the profiles of all containers. */
void check_effects(struct container_builder *builder);
/* False if `at` is empty or is in a standard module. */
bool is_user_statement(const struct resolver *resolver, struct span at);

/* inputs.c */

extern const char input_form[];
void read_input(const struct match *match, struct tool *tool);

/* on_host.c */

static inline bool is_on_host(const struct container_builder *builder)
{
	const char *name = builder->deployment_builder->resolver->host_sandbox.name;
	return name && strcmp(name, builder->container.name) == 0;
}

/* The path at which a tool finds the container's `path`; it differs only on the host. */
const char *translate_tool_path(struct container_builder *builder, const char *path);
/* The host has no container profile, so its denials and `cannot` assertions go to each tool. */
void add_sandbox_restrictions(struct container_builder *builder, struct profile *tool);
/* Reports the sandbox's statements that apply only in a container. */
void check_host_sandbox(struct container_builder *builder);
void translate_tool_to_host(struct container_builder *builder, struct tool *tool,
			    struct profile *profile);

/* tools.c */

void derive_tool_profiles(struct container_builder *builder);
/* Adds the tools' grants to the sandbox's own `profile`. */
void include_tools(struct container_builder *builder, struct profile *profile);

/* assertions.c */

void resolve_deployment_assertion(struct deployment_builder *builder,
				  const struct deferred_statement *deferred);
