/* The statements of an egress. */
#include <ctype.h>

#include "base/strings.h"
#include "compiler/resolve/deployment/builder.h"

constexpr int DEFAULT_PROXY_PORT = 3128;
constexpr int DEFAULT_GATE_PORT = 8080;
constexpr int HTTP_PORT = 80;

#define LETTERS_AND_DIGITS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789"

void read_public_ports(struct container_builder *builder, struct scope *scope,
		       const struct statement *statement)
{
	if (statement->deny || statement->optional || statement->subjects->parts.count > 1) {
		ERROR(scope->resolver, "syntax", statement->at,
		      "the form is `allow public on PORTS`");
		return;
	}
	struct nodes values = {};
	struct port_range ports = { .at = statement->at };
	expand_values(scope, statement->value, &values);
	FOR_EACH(value, &values)
		if (read_ports(scope, *value, &ports.first, &ports.last))
			PUSH(builder->deployment_builder->arena,
			     &builder->container.egress.public_ports, ports);
}

static void apply_hosts(struct container_builder *builder, const struct match *match)
{
	struct arena *arena = builder->deployment_builder->arena;
	struct host_list list = { .at = match->statement->at };
	struct nodes hosts = {};
	expand_values(match->scope, match_get_term(match, "HOSTS"), &hosts);
	FOR_EACH(host, &hosts) {
		const char *pattern = read_public_host_pattern(match->scope, *host);
		if (pattern)
			PUSH(arena, &list.hosts, pattern);
	}
	if (match_get_term(match, "CONTAINERS"))
		read_containers(
			&(struct deferred_statement){ match->scope, match->statement, nullptr },
			builder->deployment_builder, match_get_term(match, "CONTAINERS"),
			&list.clients);
	if (!builder->container.egress.proxy_port)
		diagnostic_set_help(ERROR(match->scope->resolver, "misplaced", list.at,
					  "`%s` has no proxy", builder->container.name),
				    "add `allow public on 443`");
	PUSH(arena, &builder->container.egress.host_lists, list);
}

static bool is_url_path(const char *path)
{
	return path[0] == '/' && !path[strspn(path, LETTERS_AND_DIGITS "/-._~:@!$&'()*+,;=")] &&
	       !strstr(path, "//") && !strstr(path, "/..");
}

static bool read_url(struct scope *scope, const struct node *term, struct gate *gate)
{
	struct arena *arena = scope->resolver->arena;
	gate->url = read_one_string(scope, term);
	if (!gate->url)
		return false;
	gate->uses_tls = string_starts_with(gate->url, "https://");
	gate->upstream_port = gate->uses_tls ? HTTPS_PORT : HTTP_PORT;
	if (gate->uses_tls || string_starts_with(gate->url, "http://")) {
		const char *authority = strstr(gate->url, "//") + 2,
			   *path = strchrnul(authority, '/');
		size_t length = strlen(path);
		gate->base_path = arena_copy_substring(
			arena, path, length - (length && path[length - 1] == '/'));
		if ((!*path || is_url_path(path)) &&
		    split_host_and_port(
			    arena,
			    arena_copy_substring(arena, authority, (size_t)(path - authority)),
			    &gate->host, &gate->upstream_port))
			return true;
	}
	diagnostic_set_help(ERROR(scope->resolver, "bad-address", term->at,
				  "this is not a valid upstream URL for a gate"),
			    "write https://HOST[:PORT][/PATH], with no user, query or fragment");
	return false;
}

static void read_route(const struct match *match, struct gate *gate)
{
	static const struct keyword names[] = {
		{ "GET", 0 }, { "POST", 0 }, { "PUT", 0 }, { "PATCH", 0 }, { "DELETE", 0 }
	};
	const struct keyword *method =
		read_keyword(match->scope, match_get_term(match, "METHOD"),
			     &(struct keyword_table){ "method", names, ARRAY_LEN(names) });
	struct strings paths;
	read_all_strings(match->scope, match_get_term(match, "PATHS"), &paths);
	FOR_EACH(path, &paths) {
		if (!is_url_path(*path))
			ERROR(match->scope->resolver, "bad-path",
			      match_get_term(match, "PATHS")->at,
			      "a route is a plain path such as \"/v1/models\"");
		else if (strchr(*path, '*') || strstr(*path, "/:"))
			report_no_effect(match->scope->resolver, match_get_term(match, "PATHS")->at,
					 "a route is compared literally, so `*` and `:name` are "
					 "not patterns",
					 "list each path in full");
		else if (method)
			PUSH(match->scope->resolver->arena, &gate->routes,
			     { method->name, *path, match->statement->at });
	}
}

static void read_header(const struct match *match, struct gate *gate)
{
	const char *name = read_one_string(match->scope, match_get_term(match, "NAME"));
	if (gate->header)
		ERROR(match->scope->resolver, "set-twice", match->statement->at,
		      "`header` is set twice");
	else if (name && name[strspn(name, LETTERS_AND_DIGITS "-_")])
		ERROR(match->scope->resolver, "bad-name", match_get_term(match, "NAME")->at,
		      "this is not a valid header name");
	gate->header = name;
}

static void read_gate_block(struct scope *scope, const struct statements *body, struct gate *gate)
{
	struct match match;
	FOR_EACH(each, body) {
		const char *keyword = (*each)->kind == STATEMENT_SETTING ? (*each)->name->text : "";
		if (strings_equal(keyword, "route")) {
			if (form_match(scope, *each, "route METHOD PATHS", &match))
				read_route(&match, gate);
		} else if (strings_equal(keyword, "header")) {
			if (form_match(scope, *each, "header NAME", &match))
				read_header(&match, gate);
		} else {
			ERROR(scope->resolver, "misplaced", (*each)->at,
			      "a gate takes `route` and `header`");
		}
	}
	if (!gate->routes.count) {
		PUSH(scope->resolver->arena, &gate->routes,
		     { "POST", .path = "/v1/chat/completions" });
		PUSH(scope->resolver->arena, &gate->routes, { "POST", .path = "/v1/responses" });
		PUSH(scope->resolver->arena, &gate->routes, { "GET", .path = "/v1/models" });
	}
}

static void apply_forward(struct container_builder *builder, const struct match *match)
{
	struct scope *scope = match->scope;
	const struct node *key = expand_one(scope, match_get_term(match, "SECRET")),
			  *port = match_get_term(match, "PORT");
	struct gate gate = {
		read_name(scope, match_get_term(match, "GATE")), .port = DEFAULT_GATE_PORT,
		.key = key ? find_entity(builder->deployment_builder, ENTITY_SECRET, key) : nullptr,
		.at = match->statement->at
	};
	read_gate_block(scope, &match->statement->body, &gate);
	if (strings_equal(gate.name, "proxy"))
		ERROR(scope->resolver, "bad-name", match_get_term(match, "GATE")->at,
		      "`proxy` is reserved");
	if (read_url(scope, match_get_term(match, "URL"), &gate) &&
	    (!port || read_port(scope, port, &gate.port)) && gate.name && gate.key)
		PUSH(builder->deployment_builder->arena, &builder->container.egress.gates, gate);
	else
		builder->is_incomplete = true;
}

static void apply_trust(struct container_builder *builder, const struct match *match)
{
	builder->ca_bundle = (struct mount){ .source = read_host_path(
						     match->scope, match_get_term(match, "PATH")),
					     .at = match->statement->at };
}

#define EGRESS ROLE_BIT(ROLE_EGRESS)

const struct setting_form egress_forms[] = {
	{ "hosts HOSTS [for CONTAINERS]", EGRESS, .is_deferred = true, .apply = apply_hosts },
	{ "forward GATE to URL with SECRET [on PORT] [{}]", EGRESS, .apply = apply_forward },
	{ "trust PATH", EGRESS, .once = true, .apply = apply_trust },
	{},
};

static void complete_gate(struct container_builder *builder, struct gate *gate)
{
	struct container *container = &builder->container;
	struct arena *arena = builder->deployment_builder->arena;
	gate->token =
		add_token(builder, arena_format(arena, "%s.%s.token", container->name, gate->name),
			  arena_format(arena, "egress:%s", gate->name));
	bind_secret_as_file(builder, gate->key, gate->at);
	add_endpoint(builder, (struct endpoint){ gate->name, gate->port, .token = gate->token,
						 .at = gate->at });
	PUSH(arena, &container->external_ports,
	     { gate->upstream_port, gate->upstream_port, gate->at });
	if (gate->uses_tls && !builder->ca_bundle.source)
		builder->ca_bundle = (struct mount){ .source = "/etc/ssl/certs/ca-certificates.crt",
						     .at = gate->at };
}

void complete_egress(struct container_builder *builder)
{
	struct container *container = &builder->container;
	struct egress *egress = &container->egress;
	if (egress->public_ports.count) {
		egress->proxy_port =
			builder->server.port ? builder->server.port : DEFAULT_PROXY_PORT;
		add_endpoint(builder,
			     (struct endpoint){ "proxy", egress->proxy_port,
						.at = builder->server.port
							      ? builder->server.at
							      : egress->public_ports.items[0].at });
		PUSH_ALL(builder->deployment_builder->arena, &container->external_ports,
			 &egress->public_ports);
	}
	FOR_EACH(gate, &egress->gates)
		complete_gate(builder, gate);
	builder->ca_bundle.target = CA_BUNDLE_PATH;
	if (builder->ca_bundle.source)
		PUSH(builder->deployment_builder->arena, &container->mounts, builder->ca_bundle);
	require_statement(builder, container->endpoints.count, "allow public` or `forward");
}
