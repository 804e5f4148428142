/* Describes one profile. Reads only the confinement, so it also works for a bundle. */
#include "base/strings.h"
#include "compiler/model/keywords.h"
#include "tools/audit/explain/builder.h"

/* In bytes, for a variable's value. */
constexpr int MAX_VALUE_LENGTH = 200;

struct describer {
	struct builder *builder;
	struct arena *arena;
	const struct confinement *confinement;
	const struct profile *profile;
	const struct container *container;
	struct section section;
	struct buffer omitted_values; /* values too long to show; they still distinguish profiles */
};

static struct row *add_topic_claim(struct describer *describer, const char *topic, const char *text,
				   const char *mechanism, struct span at)
{
	return add_claim(describer->builder, &describer->section, topic, text, mechanism, at);
}

static const char *describe_path(struct describer *describer, struct path_expression expression)
{
	if (describer->container && strings_equal(expression.parameter, "server") &&
	    describer->profile == describer->container->sandbox.files)
		return "the server's own program";
	const char *path =
		describer->container
			? resolve_container_path(describer->arena, describer->profile, expression)
		: expression.parameter ? nullptr
				       : expression.path;
	if (strings_equal(path, "/"))
		return TEXT(describer, "every file%s (%s)",
			    describer->container ? " in the container" : "",
			    format_literal(describer->arena, path));
	if (path)
		return format_literal_template(describer->builder, describer->container, path);
	return format_code(describer->arena, path_expression_format(describer->arena, expression));
}

static const char *describe_rights(struct arena *arena, uint64_t rights)
{
	struct strings verbs = { 0 };
	if (rights & RIGHT_READ)
		PUSH(arena, &verbs, rights & AVP_FS_READ_FILE ? "read" : "list");
	if (rights & AVP_FS_EXECUTE)
		PUSH(arena, &verbs, "run");
	if (rights & RIGHT_WRITE)
		PUSH(arena, &verbs, "change");
	if (rights & AVP_FS_IOCTL_DEV)
		PUSH(arena, &verbs, "control devices at");
	if (rights & (AVP_FS_MAKE_SOCK | AVP_FS_RESOLVE_UNIX))
		PUSH(arena, &verbs,
		     !(rights & AVP_FS_MAKE_SOCK)   ? "connect to socket files in"
		     : rights & AVP_FS_RESOLVE_UNIX ? "make or use socket files in"
						    : "make socket files in");
	return format_list(arena, &verbs);
}

/* Adds one claim for all entries that have the same rights as `first`. */
static void describe_equal_entries(struct describer *describer, const struct path_entry *first,
				   const struct path_entry *end, bool *is_described,
				   const char *prefix)
{
	struct strings paths = { 0 };
	struct spans origins = { 0 };
	for (const struct path_entry *entry = first; entry < end; entry++) {
		if (entry->rights != first->rights || entry->optional != first->optional)
			continue;
		is_described[entry - first] = true;
		PUSH(describer->arena, &paths, describe_path(describer, entry->location));
		FOR_EACH(rule, &entry->rules)
			add_citation(describer->builder, &origins, (*rule)->at);
	}
	bool is_mediated =
		(first->rights & AVP_ACCESS_METADATA) && !describer->profile->is_container;
	add_topic_claim(describer, "Files",
			TEXT(describer, "%s %s %s%s.", prefix,
			     describe_rights(describer->arena, first->rights),
			     format_list(describer->arena, &paths),
			     first->optional ? ", where present" : ""),
			is_mediated ? BY_LANDLOCK ", " BY_SUPERVISOR : BY_LANDLOCK,
			(struct span){ 0 })
		->origins = origins;
}

static void describe_paths(struct describer *describer, const struct path_entries *entries,
			   const char *prefix)
{
	bool *is_described = NEW_ARRAY(describer->arena, bool, entries->count);
	for (size_t i = 0; i < entries->count; i++)
		if (!is_described[i])
			describe_equal_entries(describer, &entries->items[i],
					       entries->items + entries->count, &is_described[i],
					       prefix);
}

static void describe_carve_outs(struct describer *describer)
{
	FOR_EACH(denial, &describer->confinement->ruleset.denials) {
		bool is_hidden = denial->carved == AVP_LOST_WHEN_HIDDEN;
		if (denial->carved)
			add_topic_claim(
				describer, "Files",
				TEXT(describer,
				     "%s is %s, and the directories above it cannot be moved.",
				     describe_path(describer, denial->location),
				     is_hidden ? "hidden, which takes every right"
					       : "mounted without the denied rights"),
				BY_NAMESPACES, denial->rules.items[0]->at);
	}
}

static void describe_private(struct describer *describer, enum avp_private kind, const char *topic)
{
	if (describer->profile->privates[kind].lo)
		add_topic_claim(describer, topic,
				TEXT(describer, "Has %s.", private_descriptions[kind]),
				kind == AVP_PRIVATE_TERMINAL ? BY_SUPERVISOR : BY_NAMESPACES,
				describer->profile->privates[kind]);
}

static void describe_files(struct describer *describer)
{
	const struct ruleset *ruleset = &describer->confinement->ruleset;
	describe_paths(describer, &ruleset->grants, "May");
	describe_paths(describer, &ruleset->denials, "May never");
	describe_carve_outs(describer);
	for (enum avp_private kind = AVP_PRIVATE_SHM; kind <= AVP_PRIVATE_TMP; kind++)
		describe_private(describer, kind, "Files");
	add_topic_claim(describer, "Files",
			ruleset->grants.count
				? "Each path includes all beneath it. Every other use of a "
				  "file is refused."
				: "Every use of a file is refused.",
			BY_LANDLOCK, (struct span){ 0 });
}

static void describe_port_right(struct describer *describer, unsigned right, const char *verb,
				const char *protocol)
{
	const struct ruleset *ruleset = &describer->confinement->ruleset;
	struct strings ranges = { 0 };
	for (size_t i = 0; i < ruleset->ports.count; i++) {
		const struct port_entry *first = &ruleset->ports.items[i], *last = first;
		if (!(first->rights & right))
			continue;
		for (; i + 1 < ruleset->ports.count && (last[1].rights & right) &&
		       last[1].first == last->last + 1;
		     i++)
			last++;
		PUSH(describer->arena, &ranges,
		     format_port_range(describer->arena, first->first, last->last));
	}
	const char *ports =
		!(ruleset->handled.network & right) ? TEXT(describer, "every %s port", protocol)
		: ranges.count == 1 && strings_equal(ranges.items[0], "0") && (right & NETWORK_BIND)
			? TEXT(describer, "a %s port that the kernel picks", protocol)
			: TEXT(describer, "%s %s", protocol,
			       format_port_list(describer->arena, &ranges));
	struct row *row =
		add_topic_claim(describer, "Network", TEXT(describer, "May %s %s.", verb, ports),
				BY_LANDLOCK, (struct span){ 0 });
	FOR_EACH(rule, &describer->profile->port_rules)
		if ((*rule)->rights & (right == AVP_NET_BIND_UDP ? NETWORK_UDP : right))
			add_citation(describer->builder, &row->origins, (*rule)->at);
}

static void describe_hosts(struct describer *describer)
{
	FOR_EACH(rule, &describer->profile->host_rules)
		add_topic_claim(
			describer, "Network",
			arena_format(
				describer->builder->arena,
				"Through a proxy, can connect to %s on port 443, if its address "
				"is public.",
				(*rule)->pattern),
			BY_EGRESS, (*rule)->at);
}

static void describe_ports(struct describer *describer)
{
	static const struct {
		unsigned right;
		const char *verb, *protocol;
	} uses[] = { { AVP_NET_CONNECT_TCP, "connect to", "TCP" },
		     { AVP_NET_BIND_TCP, "listen on", "TCP" },
		     { AVP_NET_CONNECT_UDP, "send to", "UDP" },
		     { AVP_NET_BIND_UDP, "receive on", "UDP" } };
	if (describer->profile->privates[AVP_PRIVATE_NETWORK].lo)
		return;
	const struct filters *filters = describer->confinement->filters;
	unsigned rights = describer->confinement->ruleset.network_rights &
			  ((filters->allows_tcp_sockets ? NETWORK_TCP : 0) |
			   (filters->allows_udp_sockets ? NETWORK_UDP : 0));
	for (size_t i = 0; i < ARRAY_LEN(uses); i++)
		if (rights & uses[i].right)
			describe_port_right(describer, uses[i].right, uses[i].verb,
					    uses[i].protocol);
	bool has_sockets = filters->allows_tcp_sockets || filters->allows_udp_sockets;
	add_topic_claim(describer, "Network",
			rights	      ? "Every other TCP and UDP port is refused."
			: has_sockets ? "Every TCP and UDP port is refused."
				      : "Cannot make a TCP or UDP socket.",
			has_sockets ? BY_LANDLOCK ", " BY_SECCOMP : BY_SECCOMP, (struct span){ 0 });
}

static void describe_scopes(struct describer *describer)
{
	static const char *const claims[] = {
		[0] = "May signal other processes of its user, and connect to their abstract "
		      "sockets.",
		[AVP_SCOPE_ABSTRACT_SOCKET] = "May signal other processes of its user, but not "
					      "connect to their abstract sockets.",
		[AVP_SCOPE_SIGNAL] = "May connect to other processes' abstract sockets, but "
				     "signals only its own processes.",
		[AVP_SCOPE_ALL] = "Its signals and abstract sockets reach only its own processes.",
	};
	struct row *row = add_topic_claim(
		describer, "Processes",
		claims[describer->confinement->ruleset.handled.scopes & AVP_SCOPE_ALL], BY_LANDLOCK,
		(struct span){ 0 });
	FOR_EACH(rule, &describer->profile->scope_rules)
		add_citation(describer->builder, &row->origins, (*rule)->at);
	describe_private(describer, AVP_PRIVATE_PROC, "Processes");
	describe_private(describer, AVP_PRIVATE_TERMINAL, "Processes");
	add_topic_claim(describer, "Processes",
			"Has no special privilege, and no program can give it one.", BY_LAUNCHER,
			(struct span){ 0 });
}

static const char *describe_value(struct describer *describer, struct path_expression value)
{
	if (value.parameter)
		return format_code(describer->arena,
				   path_expression_format(describer->arena, value));
	if (strlen(value.path) <= MAX_VALUE_LENGTH)
		return format_literal_template(describer->builder, describer->container,
					       value.path);
	buffer_join(&describer->omitted_values, "\n", value.path);
	return TEXT(describer, "a text of %zu bytes", strlen(value.path));
}

static void describe_parameter(struct describer *describer, const struct parameter *parameter)
{
	struct buffer text = { .arena = describer->arena };
	const char *name = format_code(describer->arena, TEXT(describer, "$%s", parameter->name));
	if (describer->container && !strings_equal(parameter->name, "workspace"))
		return;
	if (describer->container)
		append_sentence(&text,
				"%s is the directory of the current turn, which the server makes.",
				name);
	else
		append_sentence(&text, "%s is a %s that the launcher chooses.", name,
				parameter->type == AVP_PARAMETER_PATH ? "path" : "text");
	if (parameter->variable)
		append_sentence(&text, "It may come from the variable %s.",
				format_literal(describer->arena, parameter->variable));
	if (parameter->default_value.path && !describer->container)
		append_sentence(&text, "Its default is %s.",
				describe_value(describer, parameter->default_value));
	if (parameter->bound.path)
		append_sentence(&text, "It must lie within %s.",
				describe_path(describer, parameter->bound));
	add_topic_claim(describer, "Parameters", text.bytes,
			describer->container ? BY_SANDBOX : BY_LAUNCHER, parameter->at);
}

static const char *describe_variable(struct describer *describer, const struct setting *setting)
{
	const char *name = format_literal(describer->arena, setting->name);
	struct path_expression value = setting->value;
	if (setting->inherit)
		return TEXT(describer, "%s (the launcher's)", name);
	const char *resolved =
		describer->container && value.parameter
			? resolve_container_path(describer->arena, describer->profile, value)
			: nullptr;
	return TEXT(
		describer, "%s (%s)", name,
		describe_value(describer,
			       resolved ? (struct path_expression){ nullptr, resolved } : value));
}

static void describe_environment(struct describer *describer)
{
	struct strings variables = { 0 };
	struct spans origins = { 0 };
	FOR_EACH(setting, &describer->profile->settings) {
		if ((*setting)->kind != SETTING_VARIABLE || (*setting)->none)
			continue;
		PUSH(describer->arena, &variables, describe_variable(describer, *setting));
		add_citation(describer->builder, &origins, (*setting)->at);
	}
	const char *list = format_list(describer->arena, &variables);
	const char *text =
		!describer->profile->is_container
			? *list ? TEXT(describer, "Gets only the variables %s.", list)
				: "Gets no variables."
		: *list ? TEXT(describer, "Gets the variables of its image, and %s.", list)
			: "Gets the variables of its image.";
	add_topic_claim(describer, "Environment", text, BY_LAUNCHER, (struct span){ 0 })->origins =
		origins;

	const struct setting *workdir =
		profile_find_setting(describer->profile, SETTING_WORKDIR, "");
	if (workdir)
		add_topic_claim(
			describer, "Environment",
			TEXT(describer, "Starts in %s.", describe_value(describer, workdir->value)),
			BY_LAUNCHER, workdir->at);
}

static void describe_limits(struct describer *describer, enum avp_limit first, enum avp_limit last,
			    const char *prefix, const char *mechanism)
{
	static const char *const units[AVP_LIMIT_COUNT] = {
		[AVP_LIMIT_TIME] = "",
		[AVP_LIMIT_OUTPUT] = " of output",
		[AVP_LIMIT_OPEN_FILES] = " open files",
		[AVP_LIMIT_FILE_SIZE] = " in one file",
		[AVP_LIMIT_MEMORY] = " of address space",
		[AVP_LIMIT_STACK] = " of stack",
		[AVP_LIMIT_CORE_SIZE] = " of core dump",
		[AVP_LIMIT_CPU_TIME] = " of processor time",
		[AVP_LIMIT_PROCESSES] = " processes",
	};
	struct strings amounts = { 0 };
	struct spans origins = { 0 };
	for (enum avp_limit limit = first; limit <= last; limit++) {
		const struct setting *setting = profile_find_limit(describer->profile, limit);
		if (!setting)
			continue;
		PUSH(describer->arena, &amounts,
		     TEXT(describer, "%s%s",
			  format_amount(describer->arena, limit_keywords.items[limit].value,
					setting->amount),
			  units[limit]));
		add_citation(describer->builder, &origins, setting->at);
	}
	if (amounts.count)
		add_topic_claim(
			describer, "Limits",
			TEXT(describer, "%s %s.", prefix, format_list(describer->arena, &amounts)),
			mechanism, (struct span){ 0 })
			->origins = origins;
}

static void describe_kernel_requirements(struct describer *describer)
{
	static const char *const losses[CLAIM_COUNT] = {
		[CLAIM_RENAME] = "it cannot move files between directories at all",
		[CLAIM_TRUNCATE] = "it can empty any file that its user may write",
		[CLAIM_TCP_PORTS] = "the TCP port rules do not hold",
		[CLAIM_DEVICE_IOCTL] = "it can control any device that it may open",
		[CLAIM_SCOPES] = "its signals and abstract sockets reach other processes",
		[CLAIM_SOCKET_FILES] = "it can connect to any socket file that its user may",
		[CLAIM_UDP_PORTS] = "the UDP port rules do not hold",
	};
	const struct confinement *confinement = describer->confinement;
	add_topic_claim(describer, "Kernel",
			TEXT(describer, "Refuses to start below Landlock ABI %d (Linux %s).",
			     confinement->minimum_abi,
			     get_landlock_linux_version(confinement->minimum_abi)),
			BY_LAUNCHER, (struct span){ 0 });
	if (needs_user_namespace(confinement))
		add_topic_claim(describer, "Kernel",
				"Refuses to start on a host without user namespaces.", BY_LAUNCHER,
				(struct span){ 0 });
	if (confinement->filters->fallback[0].count)
		add_topic_claim(describer, "Kernel",
				"Below ABI 9 it can connect only to socket files in its private "
				"directories, "
				"and "
				"cannot make local datagram sockets.",
				BY_SUPERVISOR ", " BY_SECCOMP,
				describer->profile->privates[AVP_PRIVATE_NETWORK]);
	for (enum claim lost = 0; lost < CLAIM_COUNT; lost++) {
		int abi = (int)claim_keywords.items[lost].value;
		if (is_claim_waived(confinement, lost))
			add_topic_claim(describer, "Kernel",
					TEXT(describer, "Waived: below ABI %d (Linux %s), %s.", abi,
					     get_landlock_linux_version(abi), losses[lost]),
					"nothing", describer->profile->waivers[lost]);
	}
}

static void describe_assertions(struct describer *describer)
{
	struct spans origins = { 0 };
	FOR_EACH(assertion, &describer->profile->assertions)
		add_citation(describer->builder, &origins, (*assertion)->at);
	FOR_EACH(at, &origins)
		add_topic_claim(
			describer, "Assertions",
			TEXT(describer, "%s holds.",
			     format_code(describer->arena,
					 source_format_statement(
						 describer->arena,
						 describer->builder->subject->sources, *at))),
			BY_COMPILER, *at);
}

static const char *describe_purpose(const struct builder *builder, const struct profile *profile,
				    const struct container *container)
{
	if (builder->deployment && !container)
		return "Confines one command, if it is launched outside the deployment.";
	if (container && profile == container->ready_profile)
		return "Confines a container's readiness check.";
	if (profile->is_container)
		return "Confines a container's command and all that it starts.";
	return container ? "Confines each call of a tool, inside its container's own profile."
			 : "Confines one command and all that it starts.";
}

const struct section *describe_profile(struct builder *builder,
				       const struct confinement *confinement,
				       const struct container *container,
				       const struct section *base)
{
	const struct profile *profile = confinement->profile;
	struct describer describer = {
		builder,
		builder->arena,
		confinement,
		profile,
		container,
		{ .text = describe_purpose(builder, profile, container),
		  .columns = &claim_columns },
		{ .arena = builder->arena },
	};
	FOR_EACH(parameter, &profile->parameters)
		describe_parameter(&describer, parameter);
	RULE_STEP(RULE_KIND_FILE, describe_files(&describer));
	describe_private(&describer, AVP_PRIVATE_NETWORK, "Network");
	RULE_STEP(RULE_KIND_HOST, describe_hosts(&describer));
	RULE_STEP(RULE_KIND_PORT, describe_ports(&describer));
	RULE_STEP(RULE_KIND_SCOPE, describe_scopes(&describer));
	RULE_STEP(RULE_KIND_SYSCALL, describe_syscalls(builder, &describer.section, confinement));
	REQUIRE_ALL_RULE_STEPS();
	describe_environment(&describer);
	describe_limits(&describer, AVP_LIMIT_TIME, AVP_LIMIT_OUTPUT, "The whole call is held to",
			BY_SUPERVISOR);
	describe_limits(&describer, AVP_LIMIT_OPEN_FILES, AVP_LIMIT_CPU_TIME,
			"Each process is held to", BY_RLIMIT);
	describe_limits(
		&describer, AVP_LIMIT_PROCESSES, AVP_LIMIT_PROCESSES,
		"Under a limit that is shared with all processes of the same user, and from "
		"which root is exempt, it cannot go past",
		BY_RLIMIT);
	describe_kernel_requirements(&describer);
	describe_assertions(&describer);
	if (base)
		remove_shared_rows(&describer.section, base);
	else
		PUSH(builder->arena, &builder->described, confinement);
	return merge_section(builder, builder->profiles, describer.section,
			     buffer_get_string(&describer.omitted_values), profile->name);
}
