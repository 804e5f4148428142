/* A profile with every name resolved and every parent merged in. It is allocated in the
 * compilation's arena, and later stages only read it. */
#pragma once

#include "base/arena.h"
#include "compiler/model/rules.h"
#include "runtime/launch/bundle/mounts.h"

struct parameter {
	const char *name;
	enum avp_parameter_type type;
	const char *variable; /* environment variable that supplies the value, or nullptr */
	struct path_expression default_value, bound; /* `path` is nullptr when there is none */
	struct span at;
};

enum setting_kind {
	SETTING_VARIABLE,
	SETTING_LIMIT,
	SETTING_WORKDIR,
	SETTING_DEFAULT
};

/* A single-valued property of a profile, which a derived profile may override. */
struct setting {
	enum setting_kind kind;
	const char *name; /* of the variable or limit; else "" */
	bool none, inherit;
	enum avp_limit limit;
	uint64_t amount; /* of a limit; or the default's SECCOMP_RET_ value */
	struct path_expression value; /* the working directory, or a variable's value */
	struct span at;
};

/* Guarantees that need a minimum Landlock ABI, in ascending order of ABI. */
enum claim {
	CLAIM_RENAME,
	CLAIM_TRUNCATE,
	CLAIM_TCP_PORTS,
	CLAIM_DEVICE_IOCTL,
	CLAIM_SCOPES,
	CLAIM_SOCKET_FILES,
	CLAIM_UDP_PORTS,
	CLAIM_COUNT,
};

/* A query: whether a profile allows one operation. */
struct question {
	enum question_kind kind;
	const char *text; /* the question in policy syntax */
	uint64_t rights; /* the Landlock bits of one right keyword */
	struct path_expression location;
	uint16_t first_port, last_port;
	const struct syscall *syscall;
	const struct condition *when[ARCH_COUNT];
	const char *host; /* a host name or a pattern */
};

struct assertion {
	bool can;
	struct question question;
	struct span at;
};

#define DECLARE_RULE_LIST(kind, question, type, list) LIST(const type *)(list);

struct profile {
	const char *name;
	struct span at;
	/* Confines a whole container, which has no supervisor to notify. */
	bool is_container;
	LIST(const struct profile *) parents;

	LIST(struct parameter) parameters; /* each refers only to earlier ones */
	LIST(const struct setting *) settings; /* sorted by kind, then name */
	struct span waivers[CLAIM_COUNT]; /* empty if not waived */
	struct span privates[AVP_PRIVATE_COUNT]; /* empty if shared with the host */

	RULE_KINDS(DECLARE_RULE_LIST) /* file_rules, port_rules, ... */
	LIST(const struct assertion *) assertions;
};

/* Access to the rules of any kind, through their common header. */
size_t profile_count_rules(const struct profile *profile, enum rule_kind kind);
const struct rule_header *profile_get_rule(const struct profile *profile, enum rule_kind kind,
					   size_t index);
/* `rule` must be the header of a rule of that `kind`. It is shared, not copied. */
void profile_add_rule(struct arena *arena, struct profile *profile, enum rule_kind kind,
		      const struct rule_header *rule);

struct rule_iterator {
	enum rule_kind kind;
	size_t next_index;
	const struct rule_header *rule;
};

/* Moves `iterator`, which starts zeroed, to the next rule. Returns false after the last one. */
bool profile_advance_rule_iterator(const struct profile *profile, struct rule_iterator *iterator);

/* Visits the rules of every kind as `each.rule` and `each.kind`. */
#define FOR_EACH_RULE(each, profile) \
	for (struct rule_iterator each = {}; profile_advance_rule_iterator(profile, &(each));)

/* These return nullptr if there is no match. `name` is "" for an unnamed kind of setting. */
const struct parameter *profile_find_parameter(const struct profile *profile, const char *name);
const struct setting *profile_find_setting(const struct profile *profile, enum setting_kind kind,
					   const char *name);
/* Also returns nullptr for a limit that is set to `none`. */
const struct setting *profile_find_limit(const struct profile *profile, enum avp_limit limit);
/* The first rule that matches `deny` and covers `port` for any of `rights`. */
const struct port_rule *profile_find_port_rule(const struct profile *profile, bool deny,
					       unsigned rights, unsigned port);
/* The verdict for a known call that no rule matches. */
uint32_t profile_get_default_action(const struct profile *profile);

/* Returns the AVP_PRIVATE_BIT of each private resource. */
unsigned profile_get_private_mask(const struct profile *profile);
/* Returns the private mount that contains `location`, or AVP_PRIVATE_COUNT. */
enum avp_private profile_find_private_mount(const struct profile *profile,
					    struct path_expression location);
