/*
 * The eBPF programs. They are attached once, to a deployment's cgroup, and identify each container
 * by the child cgroup that it is in. Anything that no rule allows fails with EPERM.
 */
#include <linux/bpf.h>
#include <linux/in.h>
#include <stdbool.h>

#include <bpf/bpf_endian.h>
#include <bpf/bpf_helpers.h>

#include "runtime/helpers/netguard/maps.h"

/* The kernel's headers for programs leave out the socket types. */
enum {
	STREAM = 1,
	DATAGRAM = 2,
	DEEPEST_CGROUP = 32
};

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(max_entries, 1);
	__type(key, __u32);
	__type(value, struct settings);
} settings SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_LPM_TRIE);
	__uint(map_flags, BPF_F_NO_PREALLOC);
	__type(key, struct zone_key);
	__type(value, __u32);
} zones SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_LPM_TRIE);
	__uint(map_flags, BPF_F_NO_PREALLOC);
	__type(key, struct rule_key);
	__type(value, __u32);
} rules SEC(".maps");

/* 0 for a process that is in no container. The loader cannot supply the depth of the deployment's
 * cgroup, because a cgroup namespace hides that. */
static __always_inline __u64 get_container_cgroup(void)
{
	__u32 first = 0;
	const struct settings *current = bpf_map_lookup_elem(&settings, &first);
	for (int level = 1; current && level < DEEPEST_CGROUP; level++)
		if (bpf_get_current_ancestor_cgroup_id(level) == current->deployment_cgroup)
			return bpf_get_current_ancestor_cgroup_id(level + 1);
	return 0;
}

static __always_inline bool allows_address(const struct bpf_sock_addr *call, struct address address)
{
	struct rule_key rule = { RULE_KEY_BITS, .cgroup = get_container_cgroup(),
				 .address = address, .socket_type = call->type,
				 .port = (__be16)call->user_port };
	if (bpf_map_lookup_elem(&rules, &rule))
		return true;

	struct zone_key zone_key = { ZONE_KEY_BITS, address };
	const __u32 *zone = bpf_map_lookup_elem(&zones, &zone_key);
	if (!zone || !*zone)
		return false;
	rule.zone = *zone;
	rule.address = (struct address){ 0 };
	return bpf_map_lookup_elem(&rules, &rule);
}

static __always_inline bool allows_ipv4(const struct bpf_sock_addr *call)
{
	return allows_address(call,
			      (struct address){ { 0, 0, bpf_htonl(0xffff), call->user_ip4 } });
}

static __always_inline bool allows_ipv6(const struct bpf_sock_addr *call)
{
	return allows_address(call, (struct address){ { call->user_ip6[0], call->user_ip6[1],
							call->user_ip6[2], call->user_ip6[3] } });
}

/* A send with control data comes here even from a connected socket, with an empty address. Its peer
 * was checked by connect, and the kernel has already refused an address whose port is 0. */
static __always_inline bool sends_to_its_peer(const struct bpf_sock_addr *call)
{
	return call->user_port == 0;
}

SEC("cgroup/connect4") int avp_connect4(struct bpf_sock_addr *call)
{
	return allows_ipv4(call);
}

SEC("cgroup/connect6") int avp_connect6(struct bpf_sock_addr *call)
{
	return allows_ipv6(call);
}

SEC("cgroup/sendmsg4") int avp_sendmsg4(struct bpf_sock_addr *call)
{
	return sends_to_its_peer(call) || allows_ipv4(call);
}

SEC("cgroup/sendmsg6") int avp_sendmsg6(struct bpf_sock_addr *call)
{
	return sends_to_its_peer(call) || allows_ipv6(call);
}

/* Raw and ping sockets, SCTP and the rest would not pass through the hooks above. */
SEC("cgroup/sock_create") int avp_socket(struct bpf_sock *socket)
{
	if (socket->type == STREAM)
		return socket->protocol == IPPROTO_TCP || socket->protocol == IPPROTO_MPTCP;
	return socket->type == DATAGRAM && socket->protocol == IPPROTO_UDP;
}
