/* Derives the profile of each tool of a sandbox. */
#include "base/strings.h"
#include "compiler/resolve/deployment/builder.h"

static bool is_filled_by_server(const struct parameter *parameter, const struct tool_builder *tool)
{
	return strings_equal(parameter->name, "workspace") ||
	       (strings_equal(parameter->name, "server") && !tool->tool.command.count);
}

static void report_unknown_parameter(struct scope *scope, const struct profile *profile,
				     const struct node *argument)
{
	struct diagnostic *error =
		ERROR(scope->resolver, "unknown-argument", argument->at,
		      "expected `NAME = VALUE` for a parameter that the server does not fill");
	FOR_EACH(parameter, &profile->parameters)
		if (argument->kind == NODE_BINDING &&
		    !strings_equal(parameter->name, argument->text))
			diagnostic_suggest_name(error, argument->text, parameter->name);
}

/* The server sets no other parameter, so replacing the default fixes the value. */
static void fill_parameter(const struct tool_builder *tool, struct profile *profile,
			   const struct node *argument)
{
	struct parameter *parameter =
		argument->kind == NODE_BINDING
			? (struct parameter *)profile_find_parameter(profile, argument->text)
			: nullptr;
	if (!parameter || is_filled_by_server(parameter, tool)) {
		report_unknown_parameter(tool->scope, profile, argument);
		return;
	}
	const struct node *value = argument->parts.items[0];
	const char *text = parameter->type == AVP_PARAMETER_PATH
				   ? read_container_path(tool->scope, value)
				   : read_one_string(tool->scope, value);
	parameter->variable = nullptr;
	parameter->default_value = (struct path_expression){ nullptr, text ? text : "/" };
	parameter->at = argument->at;
	if (text)
		check_default_within_bound(tool->scope->resolver, parameter);
}

static void fill_parameters(const struct tool_builder *tool, struct profile *profile)
{
	struct resolver *resolver = tool->scope->resolver;
	struct map filled = {};
	for (size_t i = 0; tool->profile && i < tool->profile->parts.count; i++) {
		const struct node *argument = tool->profile->parts.items[i];
		if (argument->kind == NODE_BINDING &&
		    !map_add_string(resolver->arena, &filled, argument->text))
			ERROR(resolver, "set-twice", argument->at, "`%s` is set twice",
			      argument->text);
		fill_parameter(tool, profile, argument);
	}
	FOR_EACH(parameter, &profile->parameters) {
		/* A parameter is never read from the server's environment. */
		parameter->variable = nullptr;
		if (parameter->default_value.path || is_filled_by_server(parameter, tool))
			continue;
		struct diagnostic *error =
			ERROR(tool->scope->resolver, "missing-argument", tool->tool.at,
			      "nothing fills `$%s` for this tool", parameter->name);
		diagnostic_add_note(error, parameter->at, "declared here");
		diagnostic_set_help(error, "write `as PROFILE(%s = \"...\")`", parameter->name);
	}
}

/* Limits the file size to the turn's disk quota, unless the user's policy sets a limit in `layer`
 * or a lower one in `base`. */
static void limit_file_size(struct container_builder *builder, struct profile *layer,
			    const struct profile *base)
{
	const struct amount *disk = &builder->container.capacities[CAPACITY_TURN_DISK];
	const struct setting *base_limit = profile_find_limit(base, AVP_LIMIT_FILE_SIZE);
	if (profile_find_limit(layer, AVP_LIMIT_FILE_SIZE) ||
	    (base_limit && base_limit->amount <= disk->value &&
	     is_user_statement(builder->deployment_builder->resolver, base_limit->at)))
		return;
	PUSH(builder->deployment_builder->arena, &layer->settings,
	     NEW(builder->deployment_builder->arena, struct setting, SETTING_LIMIT,
		 limit_keywords.items[AVP_LIMIT_FILE_SIZE].name, .limit = AVP_LIMIT_FILE_SIZE,
		 .amount = disk->value, .value.path = "",
		 .at = disk->at.lo ? disk->at : builder->container.at));
}

/* Builds the tool's base profile plus the settings, waivers and mounts that the sandbox gives all
 * its tools. */
static struct profile *build_sandbox_layer(struct container_builder *builder,
					   const struct tool_builder *tool, const char *name)
{
	struct deployment_builder *deployment_builder = builder->deployment_builder;
	const struct node *profile_node = tool->profile;
	if (profile_node && profile_node->kind != NODE_CALL &&
	    !expect_kind(tool->scope, profile_node, NODE_WORD, "a profile's name"))
		return nullptr;
	const struct profile *base =
		profile_node ? resolve_profile(tool->scope, profile_node->text, profile_node->at)
			     : find_library_profile(deployment_builder, "sealed_call");
	if (!base)
		return nullptr;

	struct profile *layer =
		create_profile(deployment_builder->arena, name, tool->tool.at, base);
	if (!tool->tool.command.count)
		PUSH(deployment_builder->arena, &layer->parents,
		     find_library_profile(deployment_builder, "file_tools"));
	PUSH_ALL(deployment_builder->arena, &layer->settings, &builder->call_settings->settings);
	memcpy(layer->waivers, builder->rules->waivers, sizeof(layer->waivers));
	if (is_on_host(builder))
		add_sandbox_restrictions(builder, layer);
	limit_file_size(builder, layer, base);
	FOR_EACH(mount, &builder->container.mounts)
		if (mount->kind != MOUNT_SCRATCH && !strings_equal(mount->target, KEY_PATH))
			add_file_rule(deployment_builder->arena, layer,
				      RIGHT_READ | (mount->writable ? 0 : AVP_FS_EXECUTE),
				      mount->target, mount->at);
	resolve_parameters(scope_create_child(tool->scope), &(struct statements){}, layer);
	merge_parents(deployment_builder->resolver, layer);
	return layer;
}

static void check_tool_parameter(const struct tool_builder *tool, const struct statement *statement)
{
	struct resolver *resolver = tool->scope->resolver;
	if (statement->origin)
		report_no_effect(resolver, statement->at,
				 "a sandbox does not fill parameters from its environment",
				 "replace `from env` with `= \"VALUE\"`");
	else if (statement->value &&
		 is_filled_by_server(&(struct parameter){ .name = statement->name->text }, tool))
		report_no_effect(resolver, statement->at, "the server always fills this parameter",
				 "remove the default");
}

static void read_description(const struct match *match, struct tool *tool)
{
	if (tool->description)
		ERROR(match->scope->resolver, "set-twice", match->statement->at,
		      "`description` is set twice");
	tool->description = read_one_string(match->scope, match_get_term(match, "TEXT"));
}

static struct profile *read_tool_block(struct tool_builder *tool, const struct profile *layer)
{
	struct resolver *resolver = tool->scope->resolver;
	struct profile *profile = create_profile(resolver->arena, layer->name, layer->at, layer);
	struct scope *scope = scope_create_for_body(tool->scope, tool->body);
	resolve_parameters(scope, tool->body, profile);
	FOR_EACH(statement, tool->body) {
		const char *keyword =
			(*statement)->kind == STATEMENT_SETTING ? (*statement)->name->text : "";
		struct match match;
		if (!tool->tool.command.count ||
		    (!strings_equal(keyword, "description") && !strings_equal(keyword, "input")))
			resolve_rule(scope, *statement, profile);
		else if (strings_equal(keyword, "input") &&
			 form_match(scope, *statement, input_form, &match))
			read_input(&match, &tool->tool);
		else if (strings_equal(keyword, "description") &&
			 form_match(scope, *statement, "description TEXT", &match))
			read_description(&match, &tool->tool);
		if ((*statement)->kind == STATEMENT_PARAMETER)
			check_tool_parameter(tool, *statement);
	}
	expand_unused(scope);
	merge_parents(resolver, profile);
	return profile;
}

/* A tool is a client of the sandbox's proxy if its own rules let it connect to that port. */
static void add_tool_proxy_variables(struct container_builder *builder, struct profile *profile)
{
	const struct edge *proxy = find_proxy_edge(&builder->container);
	if (!proxy ||
	    !profile_find_port_rule(profile, false, AVP_NET_CONNECT_TCP, proxy->endpoint->port))
		return;
	struct profile variables = {};
	add_proxy_variables(builder, profile, &variables);
	PUSH_ALL(builder->deployment_builder->arena, &profile->settings, &variables.settings);
	inherit_settings(builder->deployment_builder->resolver, profile);
}

static struct profile *derive_tool_profile(struct container_builder *builder,
					   struct tool_builder *tool)
{
	const char *name = arena_format(builder->deployment_builder->arena, "%s.%s",
					builder->container.name, tool->tool.name);
	struct profile *profile = build_sandbox_layer(builder, tool, name);
	if (profile && tool->body && tool->body->count)
		profile = read_tool_block(tool, profile);
	if (profile)
		fill_parameters(tool, profile);
	if (profile && is_on_host(builder))
		translate_tool_to_host(builder, &tool->tool, profile);
	else if (profile)
		add_tool_proxy_variables(builder, profile);
	return profile;
}

static int compare_tools(const void *left, const void *right)
{
	return strcmp(((const struct tool *)left)->name, ((const struct tool *)right)->name);
}

/* Copies the read denials of `tool` to `files`, or the built-in `read` tool would bypass them. */
static void copy_read_denials(struct arena *arena, const struct profile *tool,
			      struct profile *files)
{
	FOR_EACH(each, &tool->file_rules) {
		struct file_rule rule = **each;
		if (!rule.deny || !(rule.rights &= RIGHT_READ))
			continue;
		const char *path = resolve_container_path(arena, tool, rule.location);
		while (!path && !strings_equal(rule.location.parameter, "workspace") &&
		       profile_find_parameter(tool, rule.location.parameter)->default_value.path)
			rule.location = path_expression_join(
				arena,
				profile_find_parameter(tool, rule.location.parameter)
					->default_value,
				rule.location.path);
		if (path)
			rule.location = (struct path_expression){ nullptr, path };
		if (path || strings_equal(rule.location.parameter, "workspace"))
			PUSH(arena, &files->file_rules, arena_copy(arena, &rule, sizeof(rule)));
	}
}

void derive_tool_profiles(struct container_builder *builder)
{
	struct sandbox *sandbox = &builder->container.sandbox;
	struct arena *arena = builder->deployment_builder->arena;
	bool has_default_files = !builder->files.scope;
	if (has_default_files)
		builder->files =
			(struct tool_builder){ { "files", .at = builder->container.at },
					       .scope = builder->deployment_builder->scope };
	struct profile *files = derive_tool_profile(builder, &builder->files);
	sandbox->files = files;
	FOR_EACH(tool, &builder->tools) {
		tool->tool.profile = derive_tool_profile(builder, tool);
		if (!tool->tool.profile)
			continue;
		PUSH(arena, &sandbox->tools, tool->tool);
		if (files && has_default_files)
			copy_read_denials(arena, tool->tool.profile, files);
	}
	SORT(&sandbox->tools, compare_tools);
}

/* The server reads everything and writes to its mounts, so only other rights are added. */
static void include_file_rule(struct arena *arena, const struct profile *tool,
			      const struct file_rule *rule, struct profile *allowed)
{
	struct file_rule added = *rule;
	added.location.path = resolve_container_path(arena, tool, rule->location);
	added.location.parameter = nullptr;
	added.rights &= ~(RIGHT_READ | AVP_FS_EXECUTE);
	if (!added.location.path)
		added = (struct file_rule){ .rights = added.rights & ~RIGHT_WRITE,
					    .location.path = SCRATCH_DIRECTORY,
					    .at = rule->at };
	if (added.rights)
		PUSH(arena, &allowed->file_rules, arena_copy(arena, &added, sizeof(added)));
}

static bool has_statement(const struct profile *profile, const struct syscall_statement *expected)
{
	FOR_EACH(statement, &profile->syscall_statements)
		if ((*statement)->equivalence_key == expected->equivalence_key)
			return true;
	return false;
}

/* Adds to the sandbox's `profile` what it must allow for one rule of `tool` to take effect. */
static void include_rule(struct container_builder *builder, const struct profile *tool,
			 struct rule_iterator each, struct profile *profile)
{
	struct arena *arena = builder->deployment_builder->arena;
	if (each.rule->deny)
		return;
	switch (each.kind) {
	case RULE_KIND_FILE:
		include_file_rule(arena, tool, (const struct file_rule *)each.rule, profile);
		break;
	case RULE_KIND_PORT:
	case RULE_KIND_SCOPE:
		profile_add_rule(arena, profile, each.kind, each.rule);
		break;
	case RULE_KIND_HOST: /* needs a private network, which no container can create */
		break;
	case RULE_KIND_SYSCALL:
		const struct syscall_statement *statement = (const void *)each.rule;
		if (!has_statement(builder->rules, statement) && !has_statement(profile, statement))
			profile_add_rule(arena, profile, each.kind, each.rule);
		break;
	}
}

static void include_tool(struct container_builder *builder, const struct profile *tool,
			 struct profile *profile)
{
	struct arena *arena = builder->deployment_builder->arena;
	FOR_EACH_RULE(each, tool)
		include_rule(builder, tool, each, profile);
	bool uses_tcp = false;
	FOR_EACH(rule, &tool->port_rules)
		uses_tcp |= !(*rule)->deny && ((*rule)->rights & NETWORK_TCP);
	if (uses_tcp)
		PUSH(arena, &profile->parents,
		     find_library_profile(builder->deployment_builder, "listen_supervisor"));
	for (enum claim claim = CLAIM_SOCKET_FILES; claim < CLAIM_COUNT; claim++)
		if (tool->waivers[claim].lo)
			profile->waivers[claim] = tool->waivers[claim];
}

void include_tools(struct container_builder *builder, struct profile *profile)
{
	const struct sandbox *sandbox = &builder->container.sandbox;
	if (sandbox->files)
		include_tool(builder, sandbox->files, profile);
	FOR_EACH(tool, &sandbox->tools)
		include_tool(builder, tool->profile, profile);
}
