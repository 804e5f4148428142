/* The maps that avp-netguard fills and its kernel programs read. */
#pragma once

#include <linux/types.h>

/* In network order. IPv4 is in its mapped form, ::ffff:a.b.c.d. */
struct address {
	__u32 words[4];
};

/* `zones` gives an address its zone, by the longest prefix. */
struct zone_key {
	__u32 prefix_length;
	struct address address;
};

/* `rules` is a set. All but the port match exactly, and a range of ports is a few prefixes. */
struct rule_key {
	__u32 prefix_length;
	__u32 zone; /* 0: the rule is for `address`, which is otherwise zero */
	__u64 cgroup;
	struct address address;
	__u32 socket_type;
	__u16 padding;
	__be16 port;
};

enum {
	ZONE_KEY_BITS = 8 * (sizeof(struct zone_key) - sizeof(__u32)),
	RULE_KEY_BITS = 8 * (sizeof(struct rule_key) - sizeof(__u32)),
};

/* The only element of `settings`. */
struct settings {
	__u64 deployment_cgroup;
	/* Of the programs and the other maps, which are frozen. */
	__u64 fingerprint;
};
