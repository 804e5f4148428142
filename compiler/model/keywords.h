/* The language's keywords and their values, for both resolving and formatting. The tables are
 * static; formatted strings are static or allocated in `arena`. */
#pragma once

#include "compiler/model/deployment.h"

struct keyword {
	const char *name;
	uint64_t value;
};

struct keyword_table {
	const char *noun; /* "file right" */
	const struct keyword *items;
	size_t count;
};

enum quantity {
	QUANTITY_COUNT,
	QUANTITY_SIZE,
	QUANTITY_MILLISECONDS,
	QUANTITY_SECONDS,
	QUANTITY_THOUSANDTHS
};

#define RIGHT_LIST ((uint64_t)AVP_FS_READ_DIR)
#define RIGHT_READ (AVP_FS_READ_FILE | RIGHT_LIST)
#define RIGHT_WRITE \
	(AVP_FS_WRITE_FILE | AVP_FS_TRUNCATE | AVP_FS_REMOVE_DIR | AVP_FS_REMOVE_FILE | \
	 AVP_FS_MAKE_DIR | AVP_FS_MAKE_REG | AVP_FS_MAKE_FIFO | AVP_FS_MAKE_SYM | AVP_FS_REFER | \
	 AVP_ACCESS_METADATA)

constexpr int NETWORK_TCP = AVP_NET_BIND_TCP | AVP_NET_CONNECT_TCP;
constexpr int NETWORK_UDP = AVP_NET_BIND_UDP | AVP_NET_CONNECT_UDP;
constexpr int NETWORK_BIND = AVP_NET_BIND_TCP | AVP_NET_BIND_UDP;
constexpr int NETWORK_CONNECT = AVP_NET_CONNECT_TCP | AVP_NET_CONNECT_UDP;

/* The values are rights. A port rule's rights are the intersection of its verb's and its
 * protocol's. */
extern const struct keyword_table file_right_keywords, port_verb_keywords, protocol_keywords,
	scope_keywords;
/* Indexed by enum avp_limit. The value is the limit's enum quantity. */
extern const struct keyword_table limit_keywords;
/* Indexed by enum claim. The value is the Landlock ABI that the claim needs. */
extern const struct keyword_table claim_keywords;
/* Indexed by enum avp_private. The value is its AVP_PRIVATE_BIT. */
extern const struct keyword_table private_keywords;
/* Each completes "Has ...". */
extern const char *const private_descriptions[AVP_PRIVATE_COUNT];
/* The value is an enum avp_parameter_type. */
extern const struct keyword_table parameter_type_keywords;
/* The value is the unit's size in bytes or milliseconds. */
extern const struct keyword_table size_unit_keywords, duration_unit_keywords;

/* Indexed by enum capacity. The value is its enum quantity. */
extern const struct keyword_table capacity_keywords;
/* The values are an enum restart, and an enum avp_outbox_type. */
extern const struct keyword_table restart_keywords, outbox_keywords;
/* Indexed by enum avp_input_type, which is also the value. */
extern const struct keyword_table input_type_keywords;
/* Indexed by enum target and by enum unsupported_feature, which are also the values. */
extern const struct keyword_table target_keywords, unsupported_feature_keywords;
/* "a sandbox" */
extern const char *const role_nouns[ROLE_COUNT];

const struct keyword *find_keyword(const struct keyword_table *table, const char *name);
/* Returns the fewest keywords that cover `rights`: "read, write". */
const char *format_keywords(struct arena *arena, const struct keyword_table *table,
			    uint64_t rights);

/* The first Linux release that has a Landlock ABI. */
const char *get_landlock_linux_version(int abi);

/* "64MiB", "10s" */
const char *format_quantity(struct arena *arena, enum quantity quantity, uint64_t amount);
/* "443", "8000..8010", "any" */
const char *format_ports(struct arena *arena, unsigned first, unsigned last);
/* A SECCOMP_RET_ value: "allow", "kill", "EPERM" */
const char *format_action(struct arena *arena, uint32_t action);
/* "socket(domain = 2, type = 1, protocol = 0)" */
const char *format_syscall(struct arena *arena, enum arch arch, const struct seccomp_data *call);

static inline bool action_permits_call(uint32_t action)
{
	return action == SECCOMP_RET_ALLOW || action == SECCOMP_RET_USER_NOTIF;
}
