/* Builds a report's sections in order, including its introduction and glossary. */
#include "base/strings.h"
#include "compiler/query/deployment_query.h"
#include "tools/audit/explain/builder.h"

/* Up to this many sections are printed without deduplication. */
constexpr int MAX_FULL_SECTIONS = 12;

static const char *summarize_deployment(struct builder *builder)
{
	static const char *const nouns[ROLE_COUNT] = { "program", "sandbox", "egress", "relay" };
	size_t counts[ROLE_COUNT] = { 0 };
	FOR_EACH(container, &builder->deployment->containers)
		counts[(*container)->role]++;
	struct strings parts = { 0 };
	for (enum role role = 0; role < ROLE_COUNT; role++)
		if (counts[role])
			PUSH(builder->arena, &parts,
			     format_count(builder->arena, counts[role], nouns[role]));
	LIST(const struct container_group *) routed = { 0 };
	FOR_EACH(group, &builder->groups)
		if (has_route_out(builder, (*group)->first))
			PUSH(builder->arena, &routed, *group);
	return TEXT(
		builder, "It runs %s: %s. %s",
		format_count(builder->arena, builder->deployment->containers.count, "container"),
		format_list(builder->arena, &parts),
		routed.count ? TEXT(builder, "A route to the outside is given only to %s.",
				    format_group_labels(builder, routed.items, routed.count))
			     : "None has a route to the outside.");
}

static void add_introduction(struct builder *builder)
{
	struct arena *arena = builder->arena;
	const struct report_subject *subject = builder->subject;
	struct section *root = &builder->report->root;
	struct buffer text = { .arena = arena };
	const char *file = format_literal(arena, subject->name);
	if (builder->focus) {
		root->title = TEXT(builder, "The container %s",
				   format_literal(arena, builder->focus->name));
		append_sentence(&text, "It is part of the deployment %s in %s.",
				format_literal(arena, builder->deployment->name), file);
	} else if (builder->deployment) {
		root->title = TEXT(builder, "The deployment %s",
				   format_literal(arena, builder->deployment->name));
		append_sentence(&text, "This is what %s allows. %s", file,
				summarize_deployment(builder));
	} else {
		root->title = TEXT(builder, "The policy %s", file);
		append_sentence(&text, "This is what %s of it allow%s.",
				format_count(arena, subject->confinements->count, "profile"),
				subject->confinements->count == 1 ? "s" : "");
	}
	if (!builder->deployment && subject->confinements->items[0]->profile->is_container)
		append_sentence(&text, "A container's mounts, networks and gateways are not "
				       "described here: explain the "
				       "whole compiled directory for those.");
	append_sentence(
		&text,
		"Each claim names what enforces it, and the lines of the policy that it comes "
		"from. One with no line is a default.");
	root->text = text.bytes;
}

static void record_violation(void *is_broken, const struct fact *fact, bool expected)
{
	*(bool *)is_broken |= fact->holds != expected;
}

/* Assertions are evaluated again, because loading a bundle does not check them. */
static void describe_assertions(struct builder *builder)
{
	static const struct columns columns = { { { "result", "Result", COLUMN_SUBJECT },
						  { "assertion", "Assertion", COLUMN_SENTENCE } },
						2 };
	struct spans origins = { 0 };
	struct map broken = { 0 };
	FOR_EACH(assertion, &builder->deployment->assertions) {
		bool is_broken = false;
		visit_facts(builder->deployment, builder->subject->index, assertion,
			    record_violation, &is_broken);
		if (is_broken)
			map_add(builder->arena, &broken, &assertion->at, sizeof(struct span));
		add_citation(builder, &origins, assertion->at);
	}
	if (!origins.count)
		return;
	struct section *section =
		add_section(builder, &builder->report->root,
			    (struct section){ "assertions", "What the author asserts",
					      "The compiler checks these, and refuses a policy "
					      "that breaks one.",
					      .columns = &columns });
	FOR_EACH(at, &origins)
		add_claim(builder, section,
			  map_find(&broken, at, sizeof(*at)) ? "IS BROKEN" : "Holds",
			  format_code(builder->arena,
				      source_format_statement(builder->arena,
							      builder->subject->sources, *at)),
			  nullptr, *at);
}

static const char *get_term_meaning(const struct builder *builder, const char *term,
				    const char *default_meaning)
{
	if (deployment_get_target(builder->deployment)->runs_pods && strings_equal(term, BY_ENGINE))
		return "Kubernetes, and the container runtime of its nodes.";
	if (deployment_get_target(builder->deployment)->uses_network_policies &&
	    strings_equal(term, BY_NETWORKS))
		return "NetworkPolicies, which the cluster's network plugin must enforce.";
	return default_meaning;
}

static void add_glossary(struct builder *builder)
{
	static const struct columns columns = {
		{ { "term", "Term", COLUMN_SUBJECT }, { "meaning", "Meaning", COLUMN_SENTENCE } }, 2
	};
	static const struct {
		const char *term, *meaning;
		bool is_of_deployments;
	} terms[] = {
		{ BY_LANDLOCK,
		  "The kernel's check on each use of a file, a port or a signal. Its ABI is its "
		  "version.",
		  false },
		{ BY_SECCOMP, "The kernel's filter on each system call and its arguments.", false },
		{ BY_RLIMIT, "A bound that the kernel keeps for each process.", false },
		{ BY_NAMESPACES,
		  "The kernel's separate view of mounts, processes or the network for one call.",
		  false },
		{ BY_LAUNCHER,
		  "avp-run or libavp. It applies a profile before the command starts, and runs "
		  "nothing if it cannot.",
		  false },
		{ BY_SUPERVISOR,
		  "A process beside each call. It enforces time and output, ends stray processes, "
		  "and changes file modes and times on the call's behalf.",
		  false },
		{ BY_COMPILER, "avpc, which refuses a policy that breaks its own assertions.",
		  false },
		{ BY_ENGINE, "The container engine, such as Docker.", true },
		{ BY_NETWORKS,
		  "The engine's networks. Each pair that may talk has its own, with no route "
		  "anywhere else.",
		  true },
		{ BY_SANDBOX, "The server in a sandbox. It checks tokens and confines each call.",
		  true },
		{ BY_EGRESS, "The program in an egress or a relay. It checks each destination.",
		  true },
		{ BY_NETGUARD, "Rules in the host's kernel that check each destination address.",
		  true },
		{ "turn",
		  "One piece of an agent's work. Its tool calls share a workspace directory.",
		  true },
	};
	struct section *section =
		add_section(builder, &builder->report->root,
			    (struct section){ "terms", "Terms", .columns = &columns });
	for (size_t i = 0; i < ARRAY_LEN(terms); i++)
		if (builder->deployment || !terms[i].is_of_deployments)
			add_row(builder, section,
				(struct row){ .cells = { terms[i].term,
							 get_term_meaning(builder, terms[i].term,
									  terms[i].meaning) } });
}

static void finish_section(struct builder *builder, struct section *section, const char *noun,
			   size_t max_full_sections)
{
	if (section->sections.count > max_full_sections)
		deduplicate_sections(section);
	name_merged_sections(builder, section, noun);
}

static void describe_all(struct builder *builder)
{
	struct section *root = &builder->report->root;
	if (builder->deployment)
		builder->containers =
			add_section(builder, root,
				    (struct section){ "containers", "Containers",
						      .text = "Containers that differ only by name "
							      "are described once." });
	builder->profiles = add_section(
		builder, root,
		(struct section){ "profiles", "Profiles",
				  .text = "A profile is the set of rules that a process runs "
					  "under. What it does not allow is refused." });
	builder->filters = add_section(
		builder, root,
		(struct section){ "system-calls", "System calls",
				  .text = "Every request to the kernel is a system call. These "
					  "tables are read off the compiled filters." });
	if (builder->deployment) {
		FOR_EACH(container, &builder->deployment->containers)
			if (!builder->focus || *container == builder->focus)
				describe_container(builder, *container);
		finish_section(builder, builder->containers, "The setup of", MAX_FULL_SECTIONS);
	}
	FOR_EACH(confinement, builder->subject->confinements)
		if (!builder->focus)
			describe_profile(builder, *confinement, nullptr, nullptr);
	finish_section(builder, builder->profiles, "The profile of", (size_t)2 * MAX_FULL_SECTIONS);
	finish_section(builder, builder->filters, "The system calls of", 1);
}

struct report *report_build(struct arena *arena, const struct report_subject *subject)
{
	struct builder builder = { arena, subject, subject->deployment,
				   .report = NEW(arena, struct report, .root.id = "report") };
	if (subject->only) {
		builder.focus = find_profile_container(arena, subject->deployment, subject->only);
		builder.deployment = builder.focus ? subject->deployment : nullptr;
	}
	bool is_whole = builder.deployment && !builder.focus;
	if (builder.deployment) {
		group_containers(&builder);
		describe_reachability(&builder);
	}
	if (is_whole) {
		draw_topology(&builder);
		describe_secrets(&builder);
		describe_assertions(&builder);
		describe_trust(&builder);
	}
	if (builder.deployment)
		describe_compromise_impact(&builder);
	else
		describe_all(&builder);

	if (builder.deployment)
		describe_kubernetes(&builder);
	/* A deployment's gaps go before its long tables. */
	struct section *gaps = add_section(&builder, &builder.report->root, (struct section){ 0 });
	if (builder.deployment)
		describe_all(&builder);
	else
		describe_trust(&builder);
	describe_gaps(&builder, gaps);
	add_glossary(&builder);
	add_introduction(&builder);
	resolve_citations(&builder);
	return builder.report;
}
