/* Compares the target and the `kubernetes` block. The block is compared even if both sides
 * target Compose, so that a review without --target still shows a new waiver. */
#include "tools/audit/diff/comparison.h"

/* Returns nullptr if `side` has no block, or targets Compose while `other` does not. */
static const struct kubernetes *get_effective_block(const struct compilation *side,
						    const struct compilation *other)
{
	const struct deployment *deployment = side->policy.deployment,
				*other_deployment = other->policy.deployment;
	bool is_inactive = deployment && other_deployment &&
			   !deployment_get_target(deployment)->applies_kubernetes_block &&
			   other_deployment->target != deployment->target;
	return deployment && !is_inactive ? deployment->kubernetes : nullptr;
}

static bool is_unenforced(const struct kubernetes *kubernetes, const struct container *container,
			  enum unsupported_feature feature)
{
	return kubernetes_find_waiver(kubernetes, feature).lo &&
	       (container->unsupported_features & UNSUPPORTED_BIT(feature));
}

void compare_pods(const struct comparison *comparison, const struct container *before,
		  const struct container *after)
{
	const struct kubernetes *old = get_effective_block(comparison->before, comparison->after),
				*new = get_effective_block(comparison->after, comparison->before);
	for (enum unsupported_feature feature = 0; feature < UNSUPPORTED_FEATURE_COUNT; feature++) {
		/* A ceiling's waiver applies to every container. */
		bool was_unenforced = comparison->is_ceiling
					      ? kubernetes_find_waiver(old, feature).lo
					      : is_unenforced(old, before, feature);
		if (is_unenforced(new, after, feature) && !was_unenforced)
			GAIN("kubernetes",
			     TEXT("a waiver of %s on Kubernetes",
				  unsupported_feature_keywords.items[feature].name),
			     unsupported_feature_descriptions[feature].effect,
			     .at = kubernetes_find_waiver(new, feature));
	}
	unsigned old_replicas = old && before->replicas ? before->replicas : 1;
	if (new && after->replicas > old_replicas)
		GAIN("kubernetes", TEXT("replicas %u", after->replicas),
		     TEXT("use its limits %u times over", after->replicas),
		     comparison->is_new ? nullptr : TEXT("%u", old_replicas), after->replicas_at,
		     before->replicas_at);
}

static void compare_peers(const struct comparison *comparison, const char *name,
			  const struct cluster_peer *before, const struct cluster_peer *after)
{
	const char *old = before ? cluster_peer_describe(comparison->arena, before) : nullptr,
		   *new = after ? cluster_peer_describe(comparison->arena, after) : nullptr;
	if (!strings_equal(old, new))
		GAIN("kubernetes", TEXT("%s at %s", name, new ?: "addresses outside the cluster"),
		     "connect there", old, after ? after->at : (struct span){ 0 },
		     before ? before->at : (struct span){ 0 }, .replaces = true);
}

static void compare_volume_claims(const struct comparison *comparison,
				  const struct volume_claim *before,
				  const struct volume_claim *after)
{
	const struct volume_claim *either = after ?: before;
	if (!before || !after || !strings_equal(before->name, after->name))
		GAIN("kubernetes",
		     TEXT("%s for %s",
			  after ? TEXT("the claim %s", QUOTED(after->name)) : "no claim",
			  QUOTED(either->source)),
		     "use other files", before ? QUOTED(before->name) : nullptr,
		     after ? after->at : (struct span){ 0 },
		     before ? before->at : (struct span){ 0 }, .replaces = true);
}

static void compare_blocks(const struct comparison *comparison, const struct kubernetes *before,
			   const struct kubernetes *after)
{
	const char *old = before ? before->runtime_image : nullptr;
	if (after->runtime_image && !strings_equal(old, after->runtime_image) &&
	    !(old && comparison->is_ceiling && image_is_within(after->runtime_image, old)))
		GAIN("kubernetes", TEXT("runtime %s", QUOTED(after->runtime_image)),
		     "be confined, or not, by other programs", old ? QUOTED(old) : nullptr,
		     after->runtime_at, .replaces = old);
	if (before || after->dns.at.lo)
		compare_peers(comparison, "DNS", before ? &before->dns : nullptr, &after->dns);
	FOR_EACH(peer, &after->hosts)
		compare_peers(comparison, TEXT("host %s", QUOTED(peer->host)),
			      kubernetes_find_host(before, peer->host), peer);
	FOR_EACH(claim, &after->claims)
		compare_volume_claims(
			comparison,
			kubernetes_find_claim(before, claim->source, claim->is_for_volume), claim);
	if (!before)
		return;
	const struct deployment *deployment = comparison->after->policy.deployment;
	FOR_EACH(peer, &before->hosts)
		if (!kubernetes_find_host(after, peer->host) &&
		    deployment_has_upstream(deployment, peer->host))
			compare_peers(comparison, TEXT("host %s", QUOTED(peer->host)), peer,
				      nullptr);
	FOR_EACH(claim, &before->claims)
		if (!kubernetes_find_claim(after, claim->source, claim->is_for_volume) &&
		    deployment_mounts_claim(deployment, claim))
			compare_volume_claims(comparison, claim, nullptr);
}

void compare_targets(const struct comparison *comparison, const struct deployment *before,
		     const struct deployment *after)
{
	const struct kubernetes *new = get_effective_block(comparison->after, comparison->before);
	if (before && before->target != after->target)
		add_neutral(comparison,
			    (struct finding){
				    "target",
				    TEXT("target %s", target_keywords.items[after->target].name),
				    .replaced_text = target_keywords.items[before->target].name,
				    .at = after->at });
	if (new && (before || !comparison->is_ceiling))
		compare_blocks(comparison,
			       get_effective_block(comparison->before, comparison->after), new);
}
