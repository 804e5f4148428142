/* The statements of a sandbox. */
#include "base/strings.h"
#include "compiler/resolve/deployment/builder.h"

constexpr int DEFAULT_PORT = 8710;
constexpr int TOOL_LIMIT = 256;

static bool is_built_in(const char *name)
{
	static const char *const names[] = { "read", "glob", "list", "grep", "files", "ready" };
	for (size_t i = 0; i < ARRAY_LEN(names); i++)
		if (strings_equal(name, names[i]))
			return true;
	return false;
}

static void apply_tool(struct container_builder *builder, const struct match *match)
{
	struct resolver *resolver = match->scope->resolver;
	const struct node *name = match_get_term(match, "NAME");
	struct tool_builder tool = { { read_name(match->scope, name), .at = match->statement->at },
				     match->scope,
				     match_get_term(match, "PROFILE"),
				     &match->statement->body };
	if (!read_all_strings(match->scope, match_get_term(match, "WORDS"), &tool.tool.command) ||
	    !tool.tool.name ||
	    !mark_assigned(builder, arena_format(resolver->arena, "tool %s", name->text), name->at))
		return;
	if (is_built_in(name->text)) {
		ERROR(resolver, "bad-name", name->at, "`%s` is built in", name->text);
		return;
	}
	FOR_EACH(from_template, &builder->tools) {
		if (strings_equal(from_template->tool.name, name->text)) {
			*from_template = tool;
			return;
		}
	}
	if (builder->tools.count < TOOL_LIMIT)
		PUSH(resolver->arena, &builder->tools, tool);
	else
		ERROR(resolver, "too-large", builder->container.at,
		      "a sandbox may have at most %d tools", TOOL_LIMIT);
}

static void apply_files(struct container_builder *builder, const struct match *match)
{
	builder->files = (struct tool_builder){ { "files", .at = match->statement->at },
						match->scope,
						match_get_term(match, "PROFILE"),
						&match->statement->body };
}

static void apply_outbox(struct container_builder *builder, const struct match *match)
{
	struct sandbox *sandbox = &builder->container.sandbox;
	struct nodes types = {};
	expand_values(match->scope, match_get_term(match, "TYPES"), &types);
	sandbox->outbox_types = 0;
	sandbox->outbox_at = match->statement->at;
	FOR_EACH(type, &types) {
		const struct keyword *keyword =
			is_word(*type, "none")
				? nullptr
				: read_keyword(match->scope, *type, &outbox_keywords);
		sandbox->outbox_types |= keyword ? keyword->value : 0;
	}
}

const struct setting_form sandbox_forms[] = {
	{ "tool NAME runs WORDS as PROFILE [{}]", ROLE_BIT(ROLE_SANDBOX), .applies_on_host = true,
	  .apply = apply_tool },
	{ "files as PROFILE [{}]", ROLE_BIT(ROLE_SANDBOX), .once = true, .applies_on_host = true,
	  .apply = apply_files },
	{ "outbox TYPES", ROLE_BIT(ROLE_SANDBOX), .once = true, .apply = apply_outbox },
	{},
};

void complete_sandbox(struct container_builder *builder)
{
	struct container *container = &builder->container;
	struct arena *arena = builder->deployment_builder->arena;
	container->sandbox.token =
		add_token(builder, arena_format(arena, "%s.token", container->name),
			  arena_format(arena, "sandbox:%s", container->name));
	if (!builder->server.port)
		builder->server = (struct endpoint){ .port = DEFAULT_PORT, .at = container->at };
	builder->server.token = container->sandbox.token;
	add_endpoint(builder, builder->server);
}
