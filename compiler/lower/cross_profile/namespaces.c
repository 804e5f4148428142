/* A container's filter denies namespace creation, so no process in it can have private mounts. */
#include "compiler/lower/cross_profile/checks.h"
#include "compiler/model/keywords.h"

static void check_profile(struct check_context *context, const struct container *container,
			  const struct profile *profile)
{
	struct diagnostics *diagnostics = context->diagnostics;
	for (enum avp_private kind = 0; kind < AVP_PRIVATE_COUNT; kind++) {
		bool is_possible = kind == AVP_PRIVATE_TERMINAL && !profile->is_container;
		if (!profile->privates[kind].lo || is_possible)
			continue;
		struct diagnostic *error =
			report_error(diagnostics, "needs-namespace", profile->at,
				     "`%s` cannot have `private %s` in a container", profile->name,
				     private_keywords.items[kind].name);
		diagnostic_add_note(error, profile->privates[kind], "asked for here");
		diagnostic_add_note(error, container->at, "no user namespace can be made in here");
		diagnostic_set_help(
			error,
			kind == AVP_PRIVATE_NETWORK && profile->host_rules.count
				? "replace the host rule with `hosts` in an `egress`, and "
				  "an edge to its proxy"
				: "leave it out, or use its `shared_` variant from std/tools");
	}

	FOR_EACH(denial, &find_confinement(context->confinements, profile)->ruleset.denials) {
		if (!denial->carved || diagnostics_are_full(diagnostics))
			continue;
		struct diagnostic *error = report_error(
			diagnostics, "deny-beneath-grant", denial->rules.items[0]->at,
			"cannot deny %s on %s in a container: it lies beneath a wider grant",
			format_keywords(diagnostics->arena, &file_right_keywords, denial->rights),
			path_expression_format(diagnostics->arena, denial->location));
		diagnostic_add_note(error, container->at, "no user namespace can be made in here");
		diagnostic_add_note(error, denial->carved_from, "granted here");
		diagnostic_set_help(
			error, "grant or mount the directories beside it, not the one above it");
	}
}

void check_namespaces(struct check_context *context, const struct container *container)
{
	if (container->sandbox.files)
		check_profile(context, container, container->sandbox.files);
	FOR_EACH(tool, &container->sandbox.tools)
		check_profile(context, container, tool->profile);
	check_profile(context, container, container->profile);
}
