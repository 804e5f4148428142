/* Describes the differences on Kubernetes. Included for every target, so no waiver is missed. */
#include "compiler/model/keywords.h"
#include "tools/audit/explain/builder.h"

static const struct columns columns = { { { "topic", "Topic", COLUMN_SUBJECT },
					  { "claim", "On Kubernetes", COLUMN_SENTENCE },
					  { "applies_to", "Applies to", COLUMN_DETAIL } },
					3 };

static void describe_waiver(struct builder *builder, struct section *section,
			    const struct waiver *waiver)
{
	const struct feature_description *description =
		&unsupported_feature_descriptions[waiver->feature];
	struct strings names = { 0 };
	FOR_EACH(container, &builder->deployment->containers)
		if ((!builder->focus || *container == builder->focus) &&
		    ((*container)->unsupported_features & UNSUPPORTED_BIT(waiver->feature)))
			PUSH(builder->arena, &names,
			     format_literal(builder->arena, (*container)->name));
	if (names.count || !builder->focus)
		add_claim(builder, section,
			  TEXT(builder, "Waived: %s",
			       unsupported_feature_keywords.items[waiver->feature].name),
			  TEXT(builder, "Kubernetes %s. So it can %s.", description->limitation,
			       description->effect),
			  names.count ? format_short_list(builder->arena, &names) : "no container",
			  waiver->at);
}

static void describe_replicas(struct builder *builder, struct section *section)
{
	FOR_EACH(container, &builder->deployment->containers)
		if ((*container)->replicas > 1 && (!builder->focus || *container == builder->focus))
			add_claim(builder, section, "Replicas",
				  TEXT(builder,
				       "%u run. Each has the limits to itself, and none reaches "
				       "another.",
				       (*container)->replicas),
				  format_literal(builder->arena, (*container)->name),
				  (*container)->replicas_at);
}

static void describe_peer(struct builder *builder, struct section *section,
			  const struct cluster_peer *peer)
{
	const char *destination =
		format_code(builder->arena, cluster_peer_describe(builder->arena, peer));
	add_claim(builder, section, peer->host ? "In the cluster" : "Name lookups",
		  peer->host ? TEXT(builder, "%s leads only to %s.",
				    format_literal(builder->arena, peer->host), destination)
			     : TEXT(builder,
				    "A pod may ask %s. Without a route out, its profile keeps the "
				    "command from doing so.",
				    destination),
		  peer->host ? "the gates and services that name it"
			     : "pods that need a name looked up",
		  peer->at);
}

void describe_kubernetes(struct builder *builder)
{
	const struct kubernetes *kubernetes = builder->deployment->kubernetes;
	struct arena *arena = builder->arena;
	if (!kubernetes)
		return;
	struct section *section = add_section(
		builder, &builder->report->root,
		(struct section){
			"kubernetes", "On Kubernetes",
			deployment_get_target(builder->deployment)->applies_kubernetes_block
				? "This report is for that target. Every claim about connections "
				  "needs a cluster that enforces NetworkPolicy."
				: "The rest of this report is for Compose. On Kubernetes, these "
				  "take the place of what it says.",
			.columns = &columns });
	FOR_EACH(waiver, &kubernetes->waivers)
		describe_waiver(builder, section, waiver);
	describe_replicas(builder, section);
	if (kubernetes->runtime_image)
		add_claim(builder, section, "Runtime",
			  TEXT(builder,
			       "avpol's programs come from the image %s, which is trusted.",
			       format_literal(arena, kubernetes->runtime_image)),
			  "every container", kubernetes->runtime_at);
	FOR_EACH(claim, &kubernetes->claims)
		add_claim(builder, section, "Storage",
			  TEXT(builder, "The claim %s stands for %s%s.",
			       format_literal(arena, claim->name),
			       claim->is_for_volume ? "the volume " : "the host's ",
			       format_literal(arena, claim->source)),
			  "the containers that mount it", claim->at);
	FOR_EACH(peer, &kubernetes->hosts)
		describe_peer(builder, section, peer);
	describe_peer(builder, section, &kubernetes->dns);
}
