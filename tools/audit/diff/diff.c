/* Walks the profiles, containers and tools of one side, and compares each with its counterpart. */
#include "compiler/lower/proof/proof.h"
#include "tools/audit/diff/comparison.h"

/* Reports a subject that has no counterpart. Returns false if it needs no further comparison. */
static bool begin_subject(struct comparison *comparison, bool has_counterpart, struct span at,
			  const char *example)
{
	comparison->is_new = false;
	if (!has_counterpart)
		GAIN("existence",
		     comparison->is_ceiling   ? "has no counterpart in the ceiling"
		     : comparison->is_swapped ? "is gone"
					      : "is new",
		     example, .at = at);
	comparison->is_new = !has_counterpart;
	return has_counterpart || !comparison->is_swapped;
}

static void visit_profile(struct comparison pass, const struct confinement *confinement)
{
	struct comparison *comparison = &pass;
	const struct profile *profile = confinement->profile;
	struct side after = { confinement, nullptr },
		    before = find_profile_counterpart(comparison, after, nullptr);
	comparison->kind = "profile";
	comparison->subject = profile->name;
	if (begin_subject(comparison, before.confinement, profile->at, "run a command"))
		compare_profiles(comparison, before, after);
}

static struct side make_after_side(const struct comparison *comparison,
				   const struct container *container, const struct profile *profile)
{
	return (struct side){ find_confinement(&comparison->after->index, profile), container };
}

static const struct tool *find_tool_by_confinement(const struct container *container,
						   const struct confinement *confinement)
{
	if (container && confinement)
		FOR_EACH(tool, &container->sandbox.tools)
			if (tool->profile == confinement->profile)
				return tool;
	return nullptr;
}

/* A tool's inputs decide which command lines a caller can make. */
static const char *format_inputs(const struct comparison *comparison, const struct tool *tool)
{
	struct buffer text = { .arena = comparison->arena };
	FOR_EACH(input, &tool->inputs)
		buffer_join(&text, ", ",
			    TEXT("%s %s%s%s%s", input->name,
				 input_type_keywords.items[input->type].name,
				 input->is_stdin ? " as stdin"
				 : input->option ? " as "
						 : "",
				 input->option ? QUOTED(input->option) : "",
				 input->optional ? " optional" : ""));
	return text.size ? TEXT("the inputs %s", text.bytes) : "any arguments";
}

static void compare_tools(const struct comparison *comparison, const struct tool *before,
			  const struct tool *after)
{
	compare_command(comparison, "command", before ? &before->command : nullptr, &after->command,
			after->at);
	const char *old = before ? format_inputs(comparison, before) : nullptr,
		   *new = format_inputs(comparison, after);
	if (comparison->is_new || (before && before->inputs.count && !strings_equal(old, new)))
		GAIN("inputs", new, TEXT("call it with %s", new), old, after->at,
		     before ? before->at : (struct span){ 0 }, .replaces = after->inputs.count > 0);
	if (before && !strings_equal(before->description, after->description))
		add_neutral(
			comparison,
			(struct finding){ "description",
					  TEXT("description %s", QUOTED(after->description ?: "")),
					  .replaced_text = QUOTED(before->description ?: ""),
					  .at = after->at });
}

/* A tool, the built-in ones, or the readiness check. */
static void visit_launched_profile(struct comparison pass, const struct container *old_container,
				   struct side after)
{
	struct comparison *comparison = &pass;
	const struct profile *profile = after.confinement->profile;
	struct side before = find_profile_counterpart(comparison, after, old_container);
	const struct tool *tool = find_tool_by_confinement(after.container, after.confinement);
	comparison->kind = profile->is_container ? "container" : "tool";
	comparison->subject = profile->name;
	/* For a new container, only its declared tools are reported separately. */
	if ((tool || !comparison->is_new) &&
	    !begin_subject(comparison, before.confinement, profile->at,
			   profile->is_container ? "run at each check" : "be called"))
		return;
	if (tool)
		compare_tools(comparison,
			      find_tool_by_confinement(before.container, before.confinement), tool);
	compare_profiles(comparison, before, after);
}

static void visit_container(struct comparison pass, const struct container *container)
{
	static const struct container empty_container;
	struct comparison *comparison = &pass;
	const struct container *before = find_container_counterpart(comparison, container);
	struct side after_side = make_after_side(comparison, container, container->profile),
		    before_side = find_profile_counterpart(comparison, after_side, before);
	comparison->kind = "container";
	comparison->subject = container->name;
	comparison->container_at =
		container->role == ROLE_RELAY ? (struct span){ 0 } : container->at;
	if (!begin_subject(comparison, before_side.confinement, container->at,
			   TEXT("start as %s", role_nouns[container->role])))
		return;
	if (before || comparison->is_new)
		compare_containers(comparison, before ?: &empty_container, container);
	compare_profiles(comparison, before_side, after_side);
	struct profiles profiles = container_list_profiles(comparison->arena, container);
	for (size_t i = 1; i < profiles.count; i++)
		visit_launched_profile(pass, before,
				       make_after_side(comparison, container, profiles.items[i]));
}

static void visit_deployment(struct comparison pass, const struct deployment *after)
{
	struct comparison *comparison = &pass;
	const struct deployment *before = comparison->before->policy.deployment;
	comparison->kind = "deployment";
	comparison->subject = after->name;
	if (before && !comparison->is_ceiling && !strings_equal(before->name, after->name))
		GAIN("name", TEXT("the name %s", after->name),
		     "take over the volumes and secrets of that name", before->name, after->at,
		     .replaces = true);
	size_t widenings = comparison->state->widenings.count;
	compare_netguards(comparison, before ? &before->netguard : nullptr, &after->netguard);
	compare_targets(comparison, before, after);
	compare_secrets(comparison);
	FOR_EACH(container, &after->containers) {
		visit_container(pass, *container);
		arena_free(comparison->arena);
	}
	/* An approval given with new address rules must not be valid without them. */
	if (after->netguard.at.lo && !(before && before->netguard.at.lo) &&
	    comparison->state->widenings.count > widenings)
		add_widening(comparison, "netguard");
	compare_deployment_assertions(comparison, before, after);
}

static void compare_other_records(struct comparison pass)
{
	const struct buffer *before = &pass.before->other_records,
			    *after = &pass.after->other_records;
	if (pass.is_swapped ||
	    (before->size == after->size &&
	     memcmp(buffer_get_string(before), buffer_get_string(after), after->size) == 0))
		return;
	pass.kind = "bundle";
	pass.subject = "records";
	add_change(
		&pass, CHANGE_UNKNOWN,
		(struct finding){ "bundle",
				  .text = "those for a server or for secrets differ, and only the "
					  "policy.avpb of the whole deployment explains them" });
}

static void run_pass(struct diff_state *state, const struct compilation *before,
		     const struct compilation *after, bool is_swapped)
{
	struct arena scratch = { 0 };
	struct map profiles = { 0 }, secrets = { 0 };
	FOR_EACH(confinement, &before->confinements)
		*map_get_string_slot(state->arena, &profiles, (*confinement)->profile->name) =
			(void *)*confinement;
	if (before->policy.deployment)
		FOR_EACH(secret, &before->policy.deployment->secrets)
			*map_get_string_slot(state->arena, &secrets, (*secret)->name) =
				(void *)*secret;
	struct comparison pass = { state,      &scratch,
				   before,     after,
				   is_swapped, state->diff->mode == DIFF_CEILING,
				   &profiles,  .before_secrets = &secrets };

	FOR_EACH(confinement, &after->confinements) {
		visit_profile(pass, *confinement);
		arena_free(&scratch);
	}
	if (after->policy.deployment)
		visit_deployment(pass, after->policy.deployment);
	compare_other_records(pass);
	arena_free(&scratch);
}

struct diff diff_policies(struct arena *arena, const struct compilation *old,
			  const struct compilation *new, enum diff_mode mode)
{
	struct diff diff = { .mode = mode };
	struct diagnostics ignored = { arena, .sources = &old->sources };
	struct diff_state state = { arena, &diff,
				    .lowering = { &ignored, &old->policy, .skip_exported = true } };
	run_pass(&state, old, new, false);
	if (mode == DIFF_VERSIONS)
		run_pass(&state, new, old, true);
	else if (new->policy.deployment && !old->policy.deployment)
		PUSH(arena, &diff.remarks,
		     "The ceiling has no deployment, so it holds only profiles: not images, "
		     "mounts, edges or secrets.");
	const struct deployment *deployment = new->policy.deployment;
	if (deployment && deployment->kubernetes &&
	    !deployment_get_target(deployment)->applies_kubernetes_block)
		PUSH(arena, &diff.remarks,
		     "This compares what holds under Compose, and the `kubernetes` blocks. For "
		     "what holds on Kubernetes, use --target kubernetes on the sources.");
	if (state.has_unknown_assertions)
		PUSH(arena, &diff.remarks,
		     "A bundle does not record the assertions of its profiles, so it is compared "
		     "as if they had none. Compare the sources, or compile it again.");
	proof_release();
	const char *widenings = join_sorted_unique(arena, state.widenings, "\n");
	if (*widenings)
		diff.digest = compute_digest(widenings, strlen(widenings));
	return diff;
}
