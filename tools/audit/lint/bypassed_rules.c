/* Finds rules that bypass the restrictions of other rules. */
#include <errno.h>

#include "compiler/query/outcomes.h"
#include "tools/audit/lint/linter.h"

/* The syscalls of a row are equivalent, so denying only one has no effect. */
static const char *const equivalent_syscalls[][4] = {
	{ "open", "openat", "openat2" },
	{ "execve", "execveat" },
	{ "clone", "clone3" },
	{ "accept", "accept4" },
	{ "unlink", "unlinkat" },
	{ "rename", "renameat", "renameat2" },
	{ "link", "linkat" },
	{ "symlink", "symlinkat" },
	{ "mkdir", "mkdirat" },
	{ "mknod", "mknodat" },
	{ "chmod", "fchmod", "fchmodat", "fchmodat2" },
	{ "chown", "fchown", "lchown", "fchownat" },
	{ "setxattr", "lsetxattr", "fsetxattr" },
	{ "sendto", "sendmsg", "sendmmsg" },
	{ "mprotect", "pkey_mprotect" },
};

static const struct syscall_rule *find_first_rule(const struct profile *profile, const char *name,
						  enum syscall_effect effect)
{
	const struct syscall *call = find_syscall_by_name(name);
	FOR_EACH(statement, &profile->syscall_statements)
		for (enum arch arch = 0; arch < ARCH_COUNT; arch++)
			FOR_EACH(rule, &(*statement)->rules[arch])
				if (rule->effect == effect &&
				    (int)rule->number == call->number[arch])
					return rule;
	return nullptr;
}

static struct outcomes get_syscall_outcomes(const struct confinement *confinement, const char *name)
{
	const struct syscall *call = find_syscall_by_name(name);
	struct outcomes combined = { 0 };
	for (enum arch arch = 0; arch < ARCH_COUNT; arch++) {
		if (call->number[arch] == SYSCALL_ABSENT)
			continue;
		struct outcomes arch_outcomes =
			get_filter_outcomes(&confinement->filters->enforced[arch], arch, call);
		combined.allows |= arch_outcomes.allows;
		combined.notifies |= arch_outcomes.notifies;
		combined.denies |= arch_outcomes.denies;
	}
	return combined;
}

const struct syscall_rule *find_allowing_rule(const struct confinement *confinement,
					      const char *call)
{
	struct outcomes outcomes = get_syscall_outcomes(confinement, call);
	return outcomes.allows || outcomes.notifies
		       ? find_first_rule(confinement->profile, call, SYSCALL_ALLOW)
		       : nullptr;
}

static bool is_allowed_as_written(const struct profile *profile, const struct syscall_rule *rule)
{
	FOR_EACH(statement, &profile->syscall_statements)
		FOR_EACH(other, &(*statement)->rules[ARCH_X86_64])
			if (other->effect == SYSCALL_DENY && other->number == rule->number &&
			    !other->when)
				return false;
	return true;
}

/* Even if a guard denies io_uring, the rule takes effect in the exported filters. */
static void check_io_uring(struct linter *linter, const struct confinement *confinement)
{
	const struct profile *profile = confinement->profile;
	const struct syscall_rule *rule = find_first_rule(profile, "io_uring_setup", SYSCALL_ALLOW),
				  *denial = find_first_rule(profile, "socket", SYSCALL_DENY);
	if (!rule || !is_allowed_as_written(profile, rule))
		return;
	bool limits_sockets = get_syscall_outcomes(confinement, "socket").denies;
	if (!limits_sockets && profile->is_container)
		return;
	struct diagnostic *warning =
		lint_warn(linter, "undone-rule", rule->at,
			  "io_uring operations bypass the filter, which undoes %s",
			  limits_sockets ? "the limits on `socket`"
					 : "the supervisor's checks on file metadata");
	diagnostic_add_note(warning, denial ? denial->at : (struct span){ 0 }, "denied here");
	if (!find_allowing_rule(confinement, "io_uring_setup"))
		diagnostic_set_help(
			warning, "for that reason avp-run gives ENOSYS for it, and this rule acts "
				 "only in the filters for other tools");
}

static void check_debugging(struct linter *linter, const struct confinement *confinement)
{
	const struct syscall_rule *tracing = find_allowing_rule(confinement, "ptrace"),
				  *writing = find_allowing_rule(confinement, "process_vm_writev");
	if (tracing || writing)
		lint_warn(linter, "undone-rule", tracing ? tracing->at : writing->at,
			  "%s lets one process rewrite another in the same tree, which undoes any "
			  "rule "
			  "that tells them apart or protects their memory",
			  tracing ? "ptrace" : "process_vm_writev");
}

static void check_equivalent_syscalls(struct linter *linter, const struct confinement *confinement,
				      const char *const *family)
{
	const struct profile *profile = confinement->profile;
	for (size_t i = 0; i < ARRAY_LEN(*equivalent_syscalls) && family[i]; i++) {
		const struct syscall_rule *denial =
			find_first_rule(profile, family[i], SYSCALL_DENY);
		/* ENOSYS deliberately makes a program fall back to the equivalent syscall. */
		if (!denial || denial->action == (SECCOMP_RET_ERRNO | ENOSYS))
			continue;
		for (size_t j = 0; j < ARRAY_LEN(*equivalent_syscalls) && family[j]; j++) {
			const struct syscall_rule *other =
				find_allowing_rule(confinement, family[j]);
			if (other && !find_first_rule(profile, family[j], SYSCALL_DENY) &&
			    !get_syscall_outcomes(confinement, family[j]).denies)
				diagnostic_add_note(
					lint_warn(linter, "undone-rule", denial->at,
						  "%s does the same as %s, and is not denied",
						  family[j], family[i]),
					other->at, "allowed here");
		}
	}
}

static void check_signals(struct linter *linter, const struct confinement *confinement)
{
	const struct profile *profile = confinement->profile;
	const struct setting *limit = profile_find_limit(profile, AVP_LIMIT_TIME);
	if (!limit || (confinement->ruleset.handled.scopes & AVP_SCOPE_SIGNAL))
		return;
	FOR_EACH(rule, &profile->scope_rules)
		if ((*rule)->scopes & AVP_SCOPE_SIGNAL)
			diagnostic_add_note(
				lint_warn(linter, "undone-rule", (*rule)->at,
					  "the command can stop its supervisor, which undoes the "
					  "time limit"),
				limit->at, "limited here");
}

/* Profiles whose rules differ only in source location share their filters, so the key includes the
 * spans. */
static bool has_new_rules(struct linter *linter, const struct confinement *confinement)
{
	struct arena scratch = { 0 };
	struct buffer key = { .arena = &scratch };
	buffer_add(&key, &confinement->filters, sizeof(void *));
	FOR_EACH(statement, &confinement->profile->syscall_statements)
		buffer_add(&key, &(*statement)->at, sizeof(struct span));
	bool is_new = mark_first_occurrence(linter, "filters", key.bytes, key.size);
	arena_free(&scratch);
	return is_new;
}

void find_bypassed_rules(struct linter *linter, const struct confinement *confinement)
{
	check_signals(linter, confinement);
	if (!has_new_rules(linter, confinement))
		return;
	check_io_uring(linter, confinement);
	check_debugging(linter, confinement);
	for (size_t i = 0; i < ARRAY_LEN(equivalent_syscalls); i++)
		check_equivalent_syscalls(linter, confinement, equivalent_syscalls[i]);
}
