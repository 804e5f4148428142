/* Resolves the statements of a profile's body to its own rules and settings. */
#include "base/strings.h"
#include "compiler/resolve/resolver.h"

/* Paths are literal. A grant with `*` or `$` fails visibly because the path is missing, but a
 * denial would silently match nothing. */
static void warn_about_pattern(struct resolver *resolver, const struct node *path)
{
	if (path->kind == NODE_VARIABLE && path->parts.count)
		path = path->parts.items[0];
	if (path->kind != NODE_STRING)
		return;
	if (strchr(path->text, '$') &&
	    resolver_charge_expansion(resolver, COST_OF_QUESTION, path->at))
		diagnostic_set_help(
			report_warning(resolver->diagnostics, "literal-dollar", path->at,
				       "this denies only a name that has a real `$` in it"),
			"strings are literal; start at a parameter, as in `$home / \".ssh\"`");
	if (strchr(path->text, '*') &&
	    resolver_charge_expansion(resolver, COST_OF_QUESTION, path->at))
		diagnostic_set_help(
			report_warning(resolver->diagnostics, "literal-star", path->at,
				       "this denies only a name that has a real `*` in it"),
			"paths are not patterns; name each one, or a directory above them");
}

static void resolve_file_rule(struct scope *scope, const struct statement *statement,
			      struct profile *profile)
{
	struct resolver *resolver = scope->resolver;
	struct file_rule rule = { .deny = statement->deny,
				  .optional = statement->optional,
				  .at = statement->at };
	read_rights(scope, statement->subjects, &file_right_keywords, &rule.rights);
	if (rule.deny && rule.optional)
		ERROR(resolver, "misplaced", statement->at,
		      "a `deny` needs no `optional`: it holds whether or not its path exists");
	struct nodes paths = {};
	expand_values(scope, statement->value, &paths);
	FOR_EACH(path, &paths)
		if (rule.deny)
			warn_about_pattern(resolver, *path);
	FOR_EACH(path, &paths)
		if (resolver_charge_expansion(resolver, COST_OF_RULE, statement->at) &&
		    read_path_expression(scope, *path, &rule.location))
			PUSH(resolver->arena, &profile->file_rules,
			     arena_copy(resolver->arena, &rule, sizeof(rule)));
}

static void resolve_port_rule(struct scope *scope, const struct statement *statement,
			      struct profile *profile)
{
	struct resolver *resolver = scope->resolver;
	uint64_t verbs, protocol;
	bool known = read_rights(scope, statement->subjects, &port_verb_keywords, &verbs);
	if (!read_rights(scope, statement->qualifier, &protocol_keywords, &protocol) || !known)
		return;
	if (!statement->value) {
		diagnostic_set_help(ERROR(resolver, "syntax", statement->qualifier->at,
					  "this rule names no port"),
				    "add a port such as 443, a range such as 8000..8010, or `any`");
		return;
	}
	struct port_rule rule = { .deny = statement->deny,
				  .rights = verbs & protocol,
				  .at = statement->at };
	struct nodes ports = {};
	expand_values(scope, statement->value, &ports);
	FOR_EACH(port, &ports)
		if (resolver_charge_expansion(resolver, COST_OF_RULE, statement->at) &&
		    read_ports(scope, *port, &rule.first, &rule.last))
			PUSH(resolver->arena, &profile->port_rules,
			     arena_copy(resolver->arena, &rule, sizeof(rule)));
}

/* A profile's first host rule adds the rules and the private network that a proxy client needs. */
static void add_proxy_client(struct resolver *resolver, struct profile *profile, struct span at)
{
	struct name_index *names = resolver->names;
	resolver->names = nullptr;
	const struct profile *client = resolve_profile(
		&module_load_standard(resolver, "std/implied", at)->scope, "proxy_client", at);
	resolver->names = names;
	if (client)
		PUSH(resolver->arena, &profile->parents, client);
	profile->privates[AVP_PRIVATE_NETWORK] = at;
}

static void resolve_host_rule(struct scope *scope, const struct statement *statement,
			      struct profile *profile)
{
	struct resolver *resolver = scope->resolver;
	const struct nodes *verbs = &statement->subjects->parts;
	if (statement->deny || !statement->value || verbs->count > 1 ||
	    !is_word(verbs->items[0], "connect")) {
		diagnostic_set_help(ERROR(resolver, "syntax", statement->at,
					  "a host rule reads `allow connect https \"HOST\", ...`"),
				    "a host that no rule names is refused already");
		return;
	}
	if (!profile->host_rules.count)
		add_proxy_client(resolver, profile, statement->at);
	struct nodes hosts = {};
	expand_values(scope, statement->value, &hosts);
	FOR_EACH(host, &hosts) {
		const char *pattern = read_public_host_pattern(scope, *host);
		if (pattern && resolver_charge_expansion(resolver, COST_OF_RULE, statement->at))
			PUSH(resolver->arena, &profile->host_rules,
			     NEW(resolver->arena, struct host_rule, .pattern = pattern,
				 .at = statement->at));
	}
}

static void resolve_scope_rule(struct scope *scope, const struct statement *statement,
			       struct profile *profile)
{
	static const struct keyword outside[] = { { "outside", 0 } };
	struct resolver *resolver = scope->resolver;
	uint64_t scopes;
	read_rights(scope, statement->subjects, &scope_keywords, &scopes);
	read_keyword(scope, statement->qualifier,
		     &(struct keyword_table){ "reach of a scope", outside, 1 });
	if (statement->value)
		ERROR(resolver, "syntax", statement->value->at, "nothing follows `outside`");
	PUSH(resolver->arena, &profile->scope_rules,
	     NEW(resolver->arena, struct scope_rule, .deny = statement->deny, .scopes = scopes,
		 .at = statement->at));
}

/* A typo in `on` or `syscall` also parses as `allow WORDS WORD ...`, so those are diagnosed here.
 */
static void resolve_reach_rule(struct scope *scope, const struct statement *statement,
			       struct profile *profile)
{
	const struct node *verb = statement->subjects->parts.items[0], *next = statement->qualifier;
	if (find_keyword(&scope_keywords, verb->text) || is_word(next, "outside"))
		resolve_scope_rule(scope, statement, profile);
	else if (is_word(next, "https"))
		resolve_host_rule(scope, statement, profile);
	else if (find_keyword(&port_verb_keywords, verb->text) ||
		 find_keyword(&protocol_keywords, next->text))
		resolve_port_rule(scope, statement, profile);
	else if (find_keyword(&file_right_keywords, verb->text))
		diagnostic_suggest_name(ERROR(scope->resolver, "syntax", next->at,
					      "expected `,` or `on`, found `%s`", next->text),
					next->text, "on");
	else
		diagnostic_suggest_name(ERROR(scope->resolver, "syntax", verb->at,
					      "expected a right or `syscall`, found `%s`",
					      verb->text),
					verb->text, "syscall");
}

static void add_setting(struct resolver *resolver, struct profile *profile, struct setting setting)
{
	PUSH(resolver->arena, &profile->settings,
	     arena_copy(resolver->arena, &setting, sizeof(setting)));
}

static void resolve_environment(struct scope *scope, const struct statement *statement,
				struct profile *profile)
{
	static const struct keyword sources[] = { { "inherit", true }, { "none", false } };
	struct setting setting = { SETTING_VARIABLE, statement->name->text, .value.path = "",
				   .at = statement->at };
	if (statement->qualifier) {
		const struct keyword *source =
			read_keyword(scope, statement->qualifier,
				     &(struct keyword_table){ "source of a variable", sources,
							      ARRAY_LEN(sources) });
		if (!source)
			return;
		setting.inherit = source->value;
		setting.none = !source->value;
	} else {
		const struct node *value = expand_one(scope, statement->value);
		if (!value || !read_text(scope, value, &setting.value))
			return;
	}
	add_setting(scope->resolver, profile, setting);
}

void resolve_limit(struct scope *scope, const struct node *limit, struct profile *profile)
{
	const struct keyword *name = read_keyword(scope, limit, &limit_keywords);
	const struct node *value = expand_one(scope, limit->parts.items[0]);
	if (!name || !value)
		return;
	struct setting setting = { SETTING_LIMIT,
				   name->name,
				   .none = is_word(value, "none"),
				   .limit = name - limit_keywords.items,
				   .value.path = "",
				   .at = limit->at };
	if (!setting.none && !read_quantity(scope, value, name->value, &setting.amount))
		return;
	if (!setting.none && setting.amount == 0 &&
	    (setting.limit == AVP_LIMIT_TIME || setting.limit == AVP_LIMIT_CPU_TIME))
		diagnostic_set_help(ERROR(scope->resolver, "bad-number", value->at,
					  "a time limit must be greater than zero"),
				    "write `none` for no limit");
	add_setting(scope->resolver, profile, setting);
}

static void resolve_workdir(struct scope *scope, const struct statement *statement,
			    struct profile *profile)
{
	struct setting setting = { SETTING_WORKDIR, "", .at = statement->at };
	const struct node *path = expand_one(scope, statement->value);
	if (path && read_path_expression(scope, path, &setting.value))
		add_setting(scope->resolver, profile, setting);
}

static void resolve_default(struct scope *scope, const struct statement *statement,
			    struct profile *profile)
{
	uint32_t action;
	if (read_action(scope, statement->value, &action))
		add_setting(scope->resolver, profile,
			    (struct setting){ SETTING_DEFAULT, "", .amount = action,
					      .value.path = "", .at = statement->at });
}

static void resolve_waiver(struct scope *scope, const struct statement *statement,
			   struct profile *profile)
{
	FOR_EACH(name, &statement->subjects->parts) {
		const struct keyword *claim = read_keyword(scope, *name, &claim_keywords);
		if (claim)
			profile->waivers[claim - claim_keywords.items] = statement->at;
	}
}

static void resolve_private(struct scope *scope, const struct statement *statement,
			    struct profile *profile)
{
	FOR_EACH(name, &statement->subjects->parts) {
		const struct keyword *kind = read_keyword(scope, *name, &private_keywords);
		if (kind)
			profile->privates[kind - private_keywords.items] = statement->at;
	}
}

void resolve_rule(struct scope *scope, const struct statement *statement, struct profile *profile)
{
	switch (statement->kind) {
	case STATEMENT_FILE_RULE:
		resolve_file_rule(scope, statement, profile);
		break;
	case STATEMENT_REACH_RULE:
		resolve_reach_rule(scope, statement, profile);
		break;
	case STATEMENT_SYSCALL_RULE:
		resolve_syscall_rule(scope, statement, profile);
		break;
	case STATEMENT_DEFAULT:
		resolve_default(scope, statement, profile);
		break;
	case STATEMENT_ENVIRONMENT:
		resolve_environment(scope, statement, profile);
		break;
	case STATEMENT_LIMIT:
		FOR_EACH(limit, &statement->subjects->parts)
			resolve_limit(scope, *limit, profile);
		break;
	case STATEMENT_WORKDIR:
		resolve_workdir(scope, statement, profile);
		break;
	case STATEMENT_WAIVE:
		resolve_waiver(scope, statement, profile);
		break;
	case STATEMENT_PRIVATE:
		resolve_private(scope, statement, profile);
		break;
	case STATEMENT_ASSERT:
		resolve_assertion(scope, statement, profile);
		break;
	case STATEMENT_LET:
	case STATEMENT_PARAMETER:
		break;
	case STATEMENT_VERSION:
	case STATEMENT_USE:
	case STATEMENT_PROFILE:
	case STATEMENT_DEPLOYMENT:
	case STATEMENT_EDGE:
	case STATEMENT_SETTING:
		ERROR(scope->resolver, "misplaced", statement->at,
		      "this statement does not belong here");
		break;
	}
}
