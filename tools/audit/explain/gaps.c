/* Describes what no layer enforces, and to which profiles and containers that applies. */
#include "base/strings.h"
#include "compiler/model/keywords.h"
#include "tools/audit/explain/builder.h"

static const struct columns columns = { { { "topic", "Topic", COLUMN_SUBJECT },
					  { "gap", "Not enforced", COLUMN_SENTENCE },
					  { "applies_to", "Applies to", COLUMN_DETAIL } },
					3 };

static bool is_deployed(struct builder *builder, const struct confinement *confinement)
{
	return find_profile_container(builder->arena, builder->deployment, confinement->profile);
}

static bool opens_ports_everywhere(struct builder *builder, const struct confinement *confinement)
{
	return (confinement->ruleset.network_rights & NETWORK_CONNECT) &&
	       !is_deployed(builder, confinement);
}

static bool lacks_aggregate_limits(struct builder *builder, const struct confinement *confinement)
{
	return !confinement->profile->is_container && !is_deployed(builder, confinement);
}

static bool has_no_time_limit(struct builder *builder, const struct confinement *confinement)
{
	return lacks_aggregate_limits(builder, confinement) &&
	       !profile_find_limit(confinement->profile, AVP_LIMIT_TIME);
}

static bool has_no_output_limit(struct builder *, const struct confinement *confinement)
{
	return !confinement->profile->is_container &&
	       !profile_find_limit(confinement->profile, AVP_LIMIT_OUTPUT);
}

static bool shares_process_limit(struct builder *, const struct confinement *confinement)
{
	return profile_find_limit(confinement->profile, AVP_LIMIT_PROCESSES);
}

static bool waives_a_claim(struct builder *, const struct confinement *confinement)
{
	for (enum claim claim = 0; claim < CLAIM_COUNT; claim++)
		if (is_claim_waived(confinement, claim))
			return true;
	return false;
}

static bool is_unsupervised(struct builder *, const struct confinement *confinement)
{
	return confinement->profile->is_container;
}

static bool can_create_files(struct builder *, const struct confinement *confinement)
{
	FOR_EACH(grant, &confinement->ruleset.grants)
		if (grant->rights & AVP_FS_MAKE_REG)
			return true;
	return false;
}

static bool has_denials(struct builder *builder, const struct confinement *confinement)
{
	return confinement->ruleset.denials.count && lacks_aggregate_limits(builder, confinement);
}

static bool allows_unlisted_ioctls(struct builder *, const struct confinement *confinement)
{
	return confinement->filters->allows_unlisted_ioctls;
}

/*
 * A gap applies if one of its `calls` is permitted and `applies` returns true. Both are optional.
 */
static const struct gap {
	const char *topic, *text, *calls[3];
	bool (*applies)(struct builder *builder, const struct confinement *confinement);
} gaps[] = {
	{ "Facts about files",
	  "It can learn whether any path exists, and its size, owner, times, link target and "
	  "extended attributes.",
	  .calls = { "newfstatat", "statx", "faccessat" } },
	{ "Running what it reads",
	  "The right to run governs only starting a program. An interpreter or the dynamic loader "
	  "runs any file that it can read.",
	  .calls = { "mmap", "execve" } },
	{ "Links in a grant",
	  "A hard link or a mount inside a granted directory is part of it, whatever other name "
	  "the "
	  "file has.",
	  .calls = { "openat" } },
	{ "Denied paths",
	  "If a denied path beneath a grant is replaced from outside, the call is stopped, but "
	  "only a moment later. A link in a denied directory leads to a file with rules of its "
	  "own.",
	  .applies = has_denials },
	{ "Locks", "It can stall others by locking a file that it may open.",
	  .calls = { "flock", "fcntl" } },
	{ "Facts about the host",
	  "It can learn the kernel's version, the load, and which process numbers are in use.",
	  .calls = { "uname", "sysinfo", "getpgid" } },
	{ "Names in other directories",
	  "It can watch any directory that its user may read, and so learn file names there.",
	  .calls = { "inotify_add_watch", "fanotify_mark" } },
	{ "File system ioctls",
	  "It may send ioctl requests that are not known to be harmless. Only a read-only mount "
	  "keeps them from modifying a file or directory that it can read.",
	  .applies = allows_unlisted_ioctls },
	{ "io_uring",
	  "Work queued through io_uring is seen by neither the filter nor the supervisor.",
	  .calls = { "io_uring_setup" } },
	{ "What it leaves behind",
	  "A script, hook or link that it writes acts with the rights of whoever uses it next.",
	  .applies = can_create_files },
	{ "Addresses",
	  "An allowed port is open at every address, this host and private networks included.",
	  .applies = opens_ports_everywhere },
	{ "Totals",
	  "Nothing bounds the memory, disk or number of all its processes together, unless it runs "
	  "in a container or cgroup with limits.",
	  .applies = lacks_aggregate_limits },
	{ "Time", "It may run for ever.", .applies = has_no_time_limit },
	{ "Output", "It may print without end.", .applies = has_no_output_limit },
	{ "Process limit",
	  "The limit on processes is shared with all others of the same user, and root is exempt.",
	  .applies = shares_process_limit },
	{ "File modes",
	  "Only read-only mounts keep it from changing the mode, owner and times of its user's "
	  "files.",
	  { "fchmodat", "utimensat" },
	  is_unsupervised },
	{ "Listening",
	  "It can listen on a port that the kernel picks, without a rule for it.",
	  { "listen" },
	  is_unsupervised },
	{ "Old kernels", "The claims marked as waived do not hold on kernels too old for them.",
	  .applies = waives_a_claim },
	{ "Side channels", "Timing and caches can leak between processes on one host.",
	  .applies = nullptr },
};

static bool gap_applies(struct builder *builder, const struct gap *gap,
			const struct confinement *confinement)
{
	bool has_call = !gap->calls[0];
	for (size_t i = 0; i < ARRAY_LEN(gap->calls) && gap->calls[i] && !has_call; i++)
		has_call = permits_syscall(builder, confinement, gap->calls[i]);
	return has_call && (!gap->applies || gap->applies(builder, confinement));
}

static void add_gap(struct builder *builder, struct section *section, const char *topic,
		    const char *text, const struct strings *names, size_t total,
		    const char *all_label)
{
	struct strings marked = format_literals(builder->arena, names);
	if (names->count)
		add_claim(builder, section, topic, text,
			  names->count == total && total > 1
				  ? all_label
				  : format_short_list(builder->arena, &marked),
			  (struct span){ 0 });
}

static bool has_edges(const struct builder *, const struct container *container)
{
	return container->outgoing_edges.count || container->external_ports.count;
}

static bool lacks_address_rules(const struct builder *builder, const struct container *container)
{
	return container->attachments.count && !builder->deployment->netguard.at.lo;
}

static bool can_query_dns(const struct builder *builder, const struct container *container)
{
	return get_outbound_reach(builder, container).dns_at.lo;
}

static bool has_unpinned_image(const struct builder *, const struct container *container)
{
	return container->image && !strstr(container->image, "@sha256:");
}

static bool has_persistent_mount(const struct builder *, const struct container *container)
{
	FOR_EACH(mount, &container->mounts)
		if (mount->writable && mount->kind != MOUNT_SCRATCH)
			return true;
	return false;
}

static bool lacks_a_limit(const struct builder *builder, const struct container *container)
{
	const struct amount *limits = container->capacities;
	return !limits[CAPACITY_MEMORY].value || !limits[CAPACITY_CPUS].value ||
	       !limits[CAPACITY_PIDS].value ||
	       (deployment_get_target(builder->deployment)->applies_kubernetes_block &&
		(container->unsupported_features & UNSUPPORTED_BIT(UNSUPPORTED_PIDS)));
}

static bool is_pod(const struct builder *builder, const struct container *)
{
	return deployment_get_target(builder->deployment)->runs_pods;
}

static bool has_dns_for_exec(const struct builder *builder, const struct container *container)
{
	return deployment_get_target(builder->deployment)->uses_network_policies &&
	       container_needs_dns(container);
}

static const struct container_gap {
	const char *topic, *text;
	bool (*applies)(const struct builder *builder, const struct container *container);
} container_gaps[] = {
	{ "What is sent",
	  "No layer judges the content of an allowed connection. A holder can pass a secret or "
	  "data "
	  "on to whatever it reaches.",
	  has_edges },
	{ "Processes from outside",
	  "A process that the operator starts in a container has no profile, so it reaches every "
	  "port of the container's neighbours.",
	  lacks_address_rules },
	{ "Processes from outside",
	  "A process from kubectl exec has no profile, so it can use the cluster's DNS.",
	  has_dns_for_exec },
	{ "The node",
	  "A network plugin may leave a pod's own node open: to the ports of its edges, and for "
	  "calling it.",
	  is_pod },
	{ "Name lookups", "A name that it looks up can carry data to any name server.",
	  can_query_dns },
	{ "Images", "The image is named by a tag, which can later mean other content.",
	  has_unpinned_image },
	{ "Lasting storage", "Nothing limits how much it writes to a writable mount.",
	  has_persistent_mount },
	{ "Exhaustion", "It lacks a limit on memory, CPUs or processes.", lacks_a_limit },
};

static void describe_container_gaps(struct builder *builder, struct section *section)
{
	const struct containers *all = &builder->deployment->containers;
	for (size_t i = 0; i < ARRAY_LEN(container_gaps); i++) {
		const struct container_gap *gap = &container_gaps[i];
		struct strings names = { 0 };
		FOR_EACH(container, all)
			if ((!builder->focus || *container == builder->focus) &&
			    gap->applies(builder, *container))
				PUSH(builder->arena, &names, (*container)->name);
		add_gap(builder, section, gap->topic, gap->text, &names, all->count,
			"every container");
	}
}

void describe_gaps(struct builder *builder, struct section *section)
{
	*section = (struct section){
		"not-enforced", "What no layer enforces",
		"These stay possible, within the ordinary permissions of the user.",
		.columns = &columns
	};
	if (builder->deployment)
		describe_container_gaps(builder, section);
	for (const struct gap *gap = gaps; gap < gaps + ARRAY_LEN(gaps); gap++) {
		struct strings names = { 0 };
		FOR_EACH(confinement, &builder->described)
			if (gap_applies(builder, gap, *confinement))
				PUSH(builder->arena, &names, (*confinement)->profile->name);
		add_gap(builder, section, gap->topic, gap->text, &names, builder->described.count,
			"every profile");
	}
}
