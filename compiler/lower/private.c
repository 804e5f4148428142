/* Finds the rules that a `private` statement would silently undo. */
#include "compiler/lower/private.h"

#include "compiler/model/keywords.h"

static struct diagnostic *report_private_conflict(struct diagnostics *diagnostics,
						  const struct profile *profile,
						  enum avp_private kind, struct span at,
						  const char *message)
{
	struct diagnostic *error = report_error(diagnostics, "private-conflict", at, "%s", message);
	diagnostic_add_note(error, profile->privates[kind], "`%s` has `private %s`", profile->name,
			    private_keywords.items[kind].name);
	return error;
}

static void check_network(struct diagnostics *diagnostics, const struct profile *profile)
{
	FOR_EACH(rule, &profile->port_rules)
		if (!(*rule)->deny && !diagnostics_are_full(diagnostics))
			diagnostic_set_help(
				report_private_conflict(
					diagnostics, profile, AVP_PRIVATE_NETWORK, (*rule)->at,
					"a port rule is about the host's network, which this call "
					"cannot reach"),
				"every port of its own loopback is open already; for the host's, "
				"extend `online_tools` in place of `dev_tools`, or leave "
				"`loopback` out");
}

static void check_scope(struct diagnostics *diagnostics, const struct profile *profile,
			enum avp_private kind, enum avp_scope scope, const char *message)
{
	FOR_EACH(rule, &profile->scope_rules)
		if (profile->privates[kind].lo && !(*rule)->deny && ((*rule)->scopes & scope))
			report_private_conflict(diagnostics, profile, kind, (*rule)->at, message);
}

void check_private_conflicts(struct diagnostics *diagnostics, const struct confinement *confinement)
{
	const struct profile *profile = confinement->profile;
	if (profile->privates[AVP_PRIVATE_NETWORK].lo)
		check_network(diagnostics, profile);
	check_scope(diagnostics, profile, AVP_PRIVATE_PROC, AVP_SCOPE_SIGNAL,
		    "no process outside can be signalled, because none can be named");
	check_scope(diagnostics, profile, AVP_PRIVATE_NETWORK, AVP_SCOPE_ABSTRACT_SOCKET,
		    "no abstract socket outside can be reached, because they belong to a network");

	FOR_EACH(denial, &confinement->ruleset.denials) {
		enum avp_private kind = profile_find_private_mount(profile, denial->location);
		if (denial->carved && kind != AVP_PRIVATE_COUNT)
			report_private_conflict(diagnostics, profile, kind,
						denial->rules.items[0]->at,
						"nothing can be carved out of a private directory");
	}
}
