/* Adds opt-ins and rules to sealed_call until the model allows every recorded operation. */
#include <sys/param.h>

#include "base/strings.h"
#include "compiler/model/keywords.h"
#include "tools/learn/learn.h"

/* A learned limit is this multiple of the measured usage. */
constexpr int LIMIT_MULTIPLIER = 4;

struct profile_builder {
	struct learn_state *state;
	struct suggestion_context *suggester;
	struct arena *arena;
	struct profiles opt_ins;
	struct strings rules, gaps;
	struct grants grants;
};

static bool is_allowed(const struct profile_builder *builder, const struct operation *operation)
{
	struct arena arena = { 0 };
	bool is_permitted =
		suggestion_check_operation(builder->suggester, &arena, operation).is_allowed;
	arena_free(&arena);
	return is_permitted;
}

static bool has_port_operation(const struct learn_state *state, unsigned rights, uint16_t port)
{
	FOR_EACH(other, &state->operations)
		if (other->kind == OPERATION_PORT && other->rights & rights &&
		    other->port == port && (other->is_loopback || rights == NETWORK_BIND))
			return true;
	return false;
}

/* Sets `is_own` for each port that the command both binds and connects to. */
static void mark_own_ports(struct learn_state *state)
{
	FOR_EACH(operation, &state->operations) {
		if (operation->kind != OPERATION_PORT || !(operation->rights & NETWORK_CONNECT) ||
		    !operation->is_loopback)
			continue;
		bool is_fixed = has_port_operation(state, NETWORK_BIND, operation->port);
		operation->is_own = is_fixed || map_find(&state->bound_ports, &operation->port,
							 sizeof(operation->port));
		/* An ephemeral port differs on each run. */
		operation->port = operation->is_own && !is_fixed ? 0 : operation->port;
	}
	FOR_EACH(operation, &state->operations)
		if (operation->kind == OPERATION_PORT && operation->rights & NETWORK_BIND)
			operation->is_own =
				has_port_operation(state, NETWORK_CONNECT, operation->port) ||
				(!operation->port && !state->has_accepted);
}

static bool descends_from(const struct profile *profile, const struct profile *ancestor)
{
	FOR_EACH(parent, &profile->parents)
		if (*parent == ancestor || descends_from(*parent, ancestor))
			return true;
	return false;
}

static bool add_opt_in(struct profile_builder *builder, const struct operation *operation)
{
	const struct profile *opt_in = suggest_opt_in(builder->suggester, operation);
	if (!opt_in)
		return false;
	struct profiles kept = { 0 };
	FOR_EACH(other, &builder->opt_ins)
		if (!descends_from(opt_in, *other))
			PUSH(builder->arena, &kept, *other);
	PUSH(builder->arena, &kept, opt_in);
	builder->opt_ins = kept;
	suggestion_apply(builder->suggester, suggestion_try_opt_in(builder->suggester, opt_in));
	return true;
}

static void add_gap(struct profile_builder *builder, const char *description, const char *reason)
{
	const char *gap = arena_format(builder->arena, "%s, as %s", description, reason);
	if (!builder->gaps.count ||
	    !strings_equal(gap, builder->gaps.items[builder->gaps.count - 1]))
		PUSH(builder->arena, &builder->gaps, gap);
}

static void add_rule(struct profile_builder *builder, const struct operation *operation)
{
	const char *rule = suggest_rule(builder->suggester, operation);
	if (!rule) {
		add_gap(builder, operation_format(builder->arena, operation),
			"no rule can allow it");
		return;
	}
	PUSH(builder->arena, &builder->rules, rule);
	suggestion_apply(builder->suggester, suggestion_try_rules(builder->suggester, rule));
}

static void add_grant(struct profile_builder *builder, const struct operation *operation)
{
	const char *path = select_path_to_grant(builder->arena, operation);
	/* The next run will find the files that this run created, and read them. */
	bool reads =
		operation->rights == AVP_FS_EXECUTE || strings_equal(path, operation->created_path);
	if (path)
		PUSH(builder->arena, &builder->grants,
		     { path, operation->rights | (reads ? RIGHT_READ : 0) });
	else
		add_gap(builder, operation_format(builder->arena, operation),
			"a rule for it would open the whole home directory");
}

/*
 * Host access is handled first, because it excludes the opt-ins that would hide the host. Syscalls
 * are last, because other rules implicitly allow some.
 */
enum phase {
	PHASE_HOST_NETWORK,
	PHASE_HOST_FILES,
	PHASE_PRIVATE,
	PHASE_SYSCALLS,
	PHASE_COUNT
};

static enum phase get_phase(const struct profile_builder *builder,
			    const struct operation *operation)
{
	if (operation->kind == OPERATION_SYSCALL)
		return PHASE_SYSCALLS;
	if (operation->kind != OPERATION_FILE)
		return operation->is_own || operation->created_path ? PHASE_PRIVATE
								    : PHASE_HOST_NETWORK;
	bool may_be_private = avp_find_private_mount(AVP_PRIVATE_NAMESPACES, operation->target) !=
				      AVP_PRIVATE_COUNT &&
			      !needs_host_temporary_file(builder->arena, operation);
	return may_be_private || avp_strip_path_prefix(operation->target, builder->state->workspace)
		       ? PHASE_PRIVATE
		       : PHASE_HOST_FILES;
}

/* Converts the pending grants to rules. */
static void flush_grants(struct profile_builder *builder)
{
	struct buffer statements = { .arena = builder->arena };
	struct grants grants = grants_generalize(builder->arena, builder->grants);
	FOR_EACH(grant, &grants) {
		PUSH(builder->arena, &builder->rules,
		     suggest_file_rule(builder->suggester, grant->rights, grant->path));
		buffer_join(&statements, "\n", builder->rules.items[builder->rules.count - 1]);
	}
	/* If they do not compile, compiling the finished policy reports the error. */
	const struct confinement *confinement =
		grants.count ? suggestion_try_rules(builder->suggester, statements.bytes) : nullptr;
	if (confinement)
		suggestion_apply(builder->suggester, confinement);
	builder->grants.count = 0;
}

static void allow_operation(struct profile_builder *builder, struct operation operation,
			    enum phase phase)
{
	/* Binding an abstract socket needs the same syscalls as binding a socket file. */
	if (operation.kind == OPERATION_SCOPE && operation.created_path)
		operation = (struct operation){ OPERATION_FILE, AVP_FS_MAKE_SOCK,
						.target = builder->state->workspace };
	if (is_allowed(builder, &operation) ||
	    (phase != PHASE_HOST_FILES && add_opt_in(builder, &operation)))
		return;
	if (operation.kind == OPERATION_FILE)
		add_grant(builder, &operation);
	else
		add_rule(builder, &operation);
}

static void add_limit(struct profile_builder *builder, enum avp_limit limit, uint64_t used,
		      uint64_t unit)
{
	const struct setting *setting = profile_find_limit(
		builder->suggester->compilation->policy.profiles.items[0], limit);
	const struct keyword *keyword = &limit_keywords.items[limit];
	if (setting && used > setting->amount / 2)
		PUSH(builder->arena, &builder->rules,
		     arena_format(builder->arena, "limit %s %s", keyword->name,
				  format_quantity(builder->arena, keyword->value,
						  roundup(LIMIT_MULTIPLIER * used, unit))));
}

static int compare_names(const void *left, const void *right)
{
	return strcmp((*(const struct profile *const *)left)->name,
		      (*(const struct profile *const *)right)->name);
}

static void add_statements(struct buffer *text, const struct strings *statements,
			   const char *prefix, const char *suffix)
{
	if (statements->count && text->size)
		buffer_add(text, "\n", 1);
	FOR_EACH(statement, statements)
		buffer_format(text, "    %s%s%s\n", prefix, *statement, suffix);
}

static const char *format_learned_policy(struct profile_builder *builder)
{
	struct buffer text = { .arena = builder->arena }, body = { .arena = builder->arena };
	struct strings variables = learn_list_used_variables(builder->state);
	FOR_EACH(rule, &builder->rules)
		if (!body.size && strstr(*rule, " on $home"))
			buffer_format(&body, "    param home path from env \"HOME\"\n");
	add_statements(&body, &builder->rules, "", "");
	add_statements(&body, &builder->state->hosts, "allow connect https ", "");
	add_statements(&body, &variables, "env ", " inherit");
	add_statements(&body, &builder->gaps, "# Left out: ", ".");

	/* Only argv[0] is quoted, because the arguments may contain secrets. */
	buffer_format(&text,
		      "avpol 1\nuse \"std/tools\"\n\n# Learned from one run of %s.\n"
		      "profile learned extends sealed_call",
		      string_quote(builder->arena, builder->state->command[0]));
	SORT(&builder->opt_ins, compare_names);
	FOR_EACH(opt_in, &builder->opt_ins)
		buffer_format(&text, ", %s", (*opt_in)->name);
	buffer_format(&text, body.size ? " {\n%s}\n" : " { %s}\n", buffer_get_string(&body));
	return text.bytes;
}

static bool is_proxy_connection(const struct learn_state *state, const struct operation *operation)
{
	return state->uses_proxy && operation->kind == OPERATION_PORT && operation->is_loopback &&
	       operation->port == HOST_PROXY_PORT;
}

const char *learn_build_policy(struct learn_state *state, struct strings *ret_gaps)
{
	struct profile_builder builder = { state, state->suggester,
					   .arena = state->suggester->arena };
	mark_own_ports(state);
	for (enum phase phase = 0; phase < PHASE_COUNT; phase++) {
		FOR_EACH(operation, &state->operations)
			if (get_phase(&builder, operation) == phase &&
			    !is_proxy_connection(state, operation))
				allow_operation(&builder, *operation, phase);
		flush_grants(&builder);
	}
	add_limit(&builder, AVP_LIMIT_TIME, state->duration_ms, 60000);
	add_limit(&builder, AVP_LIMIT_OUTPUT, state->output_bytes, 1 << 20);
	add_limit(&builder, AVP_LIMIT_FILE_SIZE, state->max_file_size, 1 << 20);
	*ret_gaps = builder.gaps;
	return format_learned_policy(&builder);
}
