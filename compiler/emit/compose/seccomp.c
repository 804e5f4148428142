/* The seccomp profile that the engine loads. Docker's JSON cannot express most conditions, so this
 * filter is coarse: it allows everything that the container's exact filter allows, plus the
 * syscalls that load that filter. */
#include <errno.h>
#include <sched.h>
#include <sys/socket.h>

#include "compiler/emit/compose/emitter.h"
#include "compiler/emit/json.h"
#include "compiler/lower/lower.h"
#include "compiler/lower/proof/proof.h"
#include "runtime/servers/common/digest.h"

constexpr int DIGEST_DIGITS = 16;
constexpr int NEW_NAMESPACE = CLONE_NEWUSER | CLONE_NEWNS | CLONE_NEWPID | CLONE_NEWNET |
			      CLONE_NEWIPC | CLONE_NEWUTS | CLONE_NEWCGROUP;

/* Docker's own default restricts these by their first argument, so we do too, unless the policy
 * allows more. The numbers are the same on every target. */
static const struct restriction {
	const char *name;
	uint64_t mask;
	size_t count;
	uint64_t values[4];
} restrictions[] = {
	{ "clone", NEW_NAMESPACE, 1, {} },
	{ "socket", UINT32_MAX, 4, { AF_UNIX, AF_INET, AF_INET6, AF_NETLINK } },
};

struct rule_sets {
	struct syscall_rules *items;
	size_t count, capacity;
};

static bool may_allow(const struct rule_sets *sets, const struct syscall *call,
		      const struct condition *when)
{
	struct witness witness;
	FOR_EACH(rules, sets)
		if (call->number[rules->arch] != SYSCALL_ABSENT &&
		    prove_never(rules, (uint32_t)call->number[rules->arch], when, VERDICT_PERMITS,
				&witness) != PROOF_HOLDS)
			return true;
	return false;
}

static struct condition build_membership_condition(const struct restriction *restriction,
						   size_t first, size_t count)
{
	return (struct condition){ CONDITION_IN, .mask = restriction->mask, .count = count,
				   .values = restriction->values + first };
}

/* Returns false if `call` has no argument restriction that covers everything that `sets` allow. */
static bool add_restricted_entries(const struct rule_sets *sets, const struct syscall *call,
				   json_t *entries)
{
	const struct restriction *restriction = nullptr;
	for (size_t i = 0; i < ARRAY_LEN(restrictions); i++)
		restriction = strcmp(restrictions[i].name, call->name) == 0 ? restrictions + i
									    : restriction;
	if (!restriction)
		return false;
	struct condition any_value = build_membership_condition(restriction, 0, restriction->count);
	if (may_allow(sets, call,
		      &(struct condition){ CONDITION_NOT, .count = 1,
					   .parts = (const struct condition *[]){ &any_value } }))
		return false;
	for (size_t i = 0; i < restriction->count; i++) {
		struct condition one_value = build_membership_condition(restriction, i, 1);
		if (may_allow(sets, call, &one_value))
			json_array_append_new(entries,
					      json_pack("{s[s] ss s[{si sI sI ss}]}", "names",
							call->name, "action", "SCMP_ACT_ALLOW",
							"args", "index", 0, "value",
							(json_int_t)restriction->mask, "valueTwo",
							(json_int_t)restriction->values[i], "op",
							"SCMP_CMP_MASKED_EQ"));
	}
	return true;
}

/* It lists no architectures, so the engine takes its own and kills the calls of any other. */
static json_t *build_outer_filter(const struct rule_sets *sets)
{
	json_t *names = json_array();
	json_t *entries = json_pack("[{so ss}]", "names", names, "action", "SCMP_ACT_ALLOW");
	size_t count;
	const struct syscall *table = get_syscall_table(&count);
	for (const struct syscall *call = table; call < table + count; call++)
		if (may_allow(sets, call, nullptr) && !add_restricted_entries(sets, call, entries))
			json_array_append_new(names, json_string(call->name));
	/* libc falls back to clone() only after ENOSYS. */
	if (!may_allow(sets, find_syscall_by_name("clone3"), nullptr))
		json_array_append_new(entries,
				      json_pack("{s[s] ss si}", "names", "clone3", "action",
						"SCMP_ACT_ERRNO", "errnoRet", ENOSYS));
	return json_pack("{ss so}", "defaultAction", "SCMP_ACT_ERRNO", "syscalls", entries);
}

static struct syscall_rules collect_start_rules(struct emitter *emitter, enum arch arch)
{
	LIST(struct syscall_rule) rules = {};
	FOR_EACH(statement, &emitter->deployment->start_profile->syscall_statements)
		PUSH_ALL(&emitter->scratch, &rules, &(*statement)->rules[arch]);
	return (struct syscall_rules){ arch, SECCOMP_RET_ERRNO | EPERM, rules.items, rules.count };
}

static char *add_seccomp_file(struct emitter *emitter, const struct confinement *const layers[2])
{
	struct arena *scratch = &emitter->scratch;
	struct rule_sets sets = {};
	for (enum arch arch = 0; arch < ARCH_COUNT; arch++) {
		PUSH(scratch, &sets, collect_start_rules(emitter, arch));
		for (size_t i = 0; i < 2 && layers[i]; i++)
			PUSH(scratch, &sets, get_enforced_rules(scratch, layers[i], arch));
	}
	struct buffer text = json_serialize_file(scratch, build_outer_filter(&sets));
	char *path = arena_format(&emitter->compilation->arena, "seccomp/container-%.*s.json",
				  DIGEST_DIGITS, compute_digest(text.bytes, text.size).hex);
	add_shared_file(emitter, path, text.bytes);
	return path;
}

const char *get_seccomp_file(struct emitter *emitter, const struct container *container)
{
	const struct confinement_index *index = &emitter->compilation->index;
	const struct confinement *layers[2] = {
		container ? find_confinement(index, container->profile) : nullptr,
		container ? find_confinement(index, container->ready_profile) : nullptr,
	};
	const struct filters *key[2] = { layers[0] ? layers[0]->filters : nullptr,
					 layers[1] ? layers[1]->filters : nullptr };
	void **path = map_get_slot(&emitter->compilation->arena, &emitter->seccomp_paths, key,
				   sizeof(key));
	if (!*path)
		*path = add_seccomp_file(emitter, layers);
	return *path;
}
