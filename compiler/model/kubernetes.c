#include "compiler/model/kubernetes.h"

#include "base/strings.h"

const struct feature_description unsupported_feature_descriptions[UNSUPPORTED_FEATURE_COUNT] = {
	[UNSUPPORTED_PIDS] = { "has no process limit for one pod",
			       "make as many processes as its memory and the node allow" },
	[UNSUPPORTED_NOEXEC] = { "cannot mount scratch noexec",
				 "run or map a program that it wrote to scratch, as far as its "
				 "profile allows" },
	[UNSUPPORTED_INODES] = { "cannot limit the number of files in scratch",
				 "make empty files until its memory is used up" },
	[UNSUPPORTED_LOGS] = { "has no log limit for one pod", "log as much as the node keeps" },
	[UNSUPPORTED_DNS] = { "gives the cluster's DNS to a whole pod, and this profile can use it",
			      "send data to any name server, in the names that it looks up" },
	[UNSUPPORTED_CALLER_HOSTS] = { "gives callers no fixed address, so a proxy cannot tell "
				       "them "
				       "apart",
				       "let each caller reach the hosts of every other" },
	[UNSUPPORTED_PUBLISHED_ADDRESS] = { "cannot publish a port on one address of a host",
					    "be reached from anywhere in the cluster" },
	[UNSUPPORTED_START_ORDER] = { "cannot wait for a container that runs to its end",
				      "start before the container that it comes after" },
	[UNSUPPORTED_SYSCALLS] = { "adds its runtime's default filter, which is narrower here",
				   "be refused a system call that the policy allows" },
};

struct span kubernetes_find_waiver(const struct kubernetes *kubernetes,
				   enum unsupported_feature feature)
{
	if (kubernetes)
		FOR_EACH(waiver, &kubernetes->waivers)
			if (waiver->feature == feature)
				return waiver->at;
	return (struct span){ 0 };
}

const struct cluster_peer *kubernetes_find_host(const struct kubernetes *kubernetes,
						const char *name)
{
	if (kubernetes && name)
		FOR_EACH(peer, &kubernetes->hosts)
			if (strings_equal(peer->host, name))
				return peer;
	return nullptr;
}

const struct volume_claim *kubernetes_find_claim(const struct kubernetes *kubernetes,
						 const char *source, bool is_volume)
{
	if (kubernetes)
		FOR_EACH(claim, &kubernetes->claims)
			if (claim->is_for_volume == is_volume &&
			    strings_equal(claim->source, source))
				return claim;
	return nullptr;
}

const char *cluster_peer_describe(struct arena *arena, const struct cluster_peer *peer)
{
	const char *port = peer->port ? arena_format(arena, ", on port %u", peer->port) : "";
	return peer->address ? arena_format(arena, "%s%s", peer->address, port)
			     : arena_format(arena, "the pods with %s=%s in %s%s", peer->label,
					    peer->value, peer->namespace_name, port);
}
