/* A profile lowered to Landlock rules and seccomp filters: what a bundle stores and audits
 * query. All of it is allocated in the compilation's arena. */
#pragma once

#include "base/map.h"
#include "compiler/model/policy.h"

struct spans {
	struct span *items;
	size_t count, capacity;
};

/* The merged `allow` rules, or the merged `deny` rules, for one path. */
struct path_entry {
	struct path_expression location;
	uint64_t rights;
	bool optional;
	struct {
		const struct file_rule *const *items;
		size_t count;
	} rules;
	/* For a denial that is beneath a grant for all parameter values: the rights that its
	 * mount removes, and the statement of one such grant. */
	uint64_t carved;
	struct span carved_from;
};

struct path_entries {
	struct path_entry *items;
	size_t count, capacity;
};

struct port_entry {
	uint16_t first, last;
	unsigned rights;
	struct spans origins;
};

struct ruleset {
	/* The rights that Landlock restricts. Excludes network rights allowed on every port. */
	struct avp_landlock_rights handled;
	/* Sorted by path. A grant excludes the rights of denials at or above its path. */
	struct path_entries grants, denials;
	LIST(struct port_entry) ports; /* sorted and disjoint; handled rights only */
	unsigned network_rights; /* rights allowed on at least one port */
};

/* Returns the lowest port >= `from` that has any of `rights`, or PORT_COUNT. */
unsigned ruleset_find_next_port(const struct ruleset *ruleset, unsigned rights, unsigned from);

/* Shared by all profiles with the same syscall rules. */
struct filters {
	unsigned implied; /* IMPLIED_BIT of each implied profile included */
	bool allows_tcp_sockets, allows_udp_sockets, allows_local_sockets;
	bool allows_unlisted_ioctls; /* a request outside the allow-list of ioctl_guard passes */
	bool notifies[ARCH_COUNT];
	bool lacks_rules; /* loaded from a bundle whose source map does not match */
	struct filter enforced[ARCH_COUNT];
	/* For other tools: omits the guards that depend on our Landlock rules and supervisor. */
	struct filter exported[ARCH_COUNT];
	/* Stricter filters for kernels too old for CLAIM_SOCKET_FILES. They enforce that claim
	 * by notifying the supervisor of connect(). Empty for most profiles. */
	struct filter fallback[ARCH_COUNT];
};

struct confinement {
	const struct policy *policy;
	const struct profile *profile;
	struct ruleset ruleset;
	const struct filters *filters;
	bool required_claims[CLAIM_COUNT];
	int minimum_abi; /* the highest Landlock ABI that an unwaived, required claim needs */
	/* From a bundle's source map. They are not verified, so only the diff reads them. */
	LIST(const struct assertion *) stored_assertions;
	bool lacks_assertions; /* from a bundle that does not record them */
};

/* Returns the filter that a launch loads on a kernel with Landlock ABI `abi`. */
const struct filter *select_filter(const struct confinement *confinement, enum arch arch, int abi);

/* Returns the network rights that Landlock must restrict. That is 0 with a private network: the
 * ruleset's ports are the host's, which are unreachable from it. */
unsigned get_restricted_network_rights(const struct confinement *confinement);

/* Whether `claim` is required, but `minimum_abi` admits kernels that cannot enforce it. */
bool is_claim_waived(const struct confinement *confinement, enum claim claim);

/* Whether a launch needs a user namespace for all parameter values. */
bool needs_user_namespace(const struct confinement *confinement);

struct confinements {
	const struct confinement **items;
	size_t count, capacity;
};

/* Maps profiles to confinements. A zeroed index is empty. */
struct confinement_index {
	struct map by_profile;
};

void confinement_index_add(struct arena *arena, struct confinement_index *index,
			   const struct confinement *confinement);
/* Returns nullptr if `profile` was not lowered. */
const struct confinement *find_confinement(const struct confinement_index *index,
					   const struct profile *profile);
