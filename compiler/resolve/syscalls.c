/* Resolves a syscall statement to one rule for each syscall and architecture. */
#include <errno.h>

#include "base/strings.h"
#include "compiler/resolve/resolver.h"

constexpr int MAX_ERRNO = 4095;

static void report_unknown_syscall(struct scope *scope, const struct node *name)
{
	struct resolver *resolver = scope->resolver;
	bool is_group = name->kind == NODE_GROUP;
	if (!is_group && scope_search(scope, NAME_VALUE, name->text, name->at)) {
		expect_kind(scope, name, NODE_GROUP, "a syscall");
		return;
	}
	struct diagnostic *error =
		ERROR(resolver, "unknown-syscall", name->at, "no %s is named `%s`",
		      is_group ? "syscall group" : "syscall", name->text);
	size_t count;
	const struct syscall *table = get_syscall_table(&count);
	for (size_t i = 0; i < count && !diagnostics_are_full(resolver->diagnostics); i++)
		diagnostic_suggest_name(error, name->text,
					is_group ? table[i].group : table[i].name);
	if (is_group)
		diagnostic_suggest_name(error, name->text, "all");
	if (is_group && error->suggestion)
		error->suggestion = arena_format(resolver->arena, "@%s", error->suggestion);
}

static bool mark_syscalls(struct scope *scope, const struct node *name, bool *marks)
{
	if (name->kind != NODE_GROUP && !expect_kind(scope, name, NODE_WORD, "a syscall"))
		return false;
	size_t count;
	const struct syscall *table = get_syscall_table(&count);
	const struct syscall *call =
		name->kind == NODE_WORD ? find_syscall_by_name(name->text) : nullptr;
	bool found = call != nullptr, is_all = strings_equal(name->text, "all");
	if (call)
		marks[call - table] = true;
	if (name->kind == NODE_GROUP &&
	    !resolver_charge_expansion(scope->resolver, count / COMPARISONS_PER_COST, name->at))
		return false;
	for (size_t i = 0; name->kind == NODE_GROUP && i < count; i++)
		if (is_all ||
		    (*table[i].group == *name->text && strings_equal(table[i].group, name->text)))
			found = marks[i] = true;
	if (!found)
		report_unknown_syscall(scope, name);
	return found;
}

bool read_syscalls(struct scope *scope, const struct node *names, struct syscalls *ret_calls)
{
	struct nodes values = {};
	bool ok = expand_values(scope, names, &values), marks[SYSCALL_NUMBER_LIMIT] = {};
	FOR_EACH(name, &values)
		ok &= !diagnostics_are_full(scope->resolver->diagnostics) &&
		      mark_syscalls(scope, *name, marks);

	size_t count;
	const struct syscall *table = get_syscall_table(&count);
	*ret_calls = (struct syscalls){};
	for (const bool *mark = marks; (mark = memchr(mark, true, count - (size_t)(mark - marks)));
	     mark++)
		PUSH(scope->resolver->arena, ret_calls, &table[mark - marks]);
	return ok;
}

bool read_action(struct scope *scope, const struct node *action, uint32_t *ret_action)
{
	const struct node *value = expand_one(scope, action);
	if (!value)
		return false;
	if (is_word(value, "kill") || is_word(value, "trap")) {
		*ret_action = is_word(value, "kill") ? SECCOMP_RET_KILL_PROCESS : SECCOMP_RET_TRAP;
		return true;
	}
	uint64_t number = 0;
	if (value->kind != NODE_WORD) {
		bool ok = read_integer(scope, value, "an errno", MAX_ERRNO, &number);
		*ret_action = SECCOMP_RET_ERRNO | (uint32_t)number;
		return ok;
	}
	const struct constant *errno_constant = find_errno_by_name(value->text);
	if (errno_constant) {
		*ret_action = SECCOMP_RET_ERRNO | (uint32_t)errno_constant->value[0];
		return true;
	}

	struct diagnostic *error = ERROR(scope->resolver, "unknown-action", value->at,
					 "`%s` is not an errno, `kill` or `trap`", value->text);
	size_t count;
	const struct constant *table = get_errno_table(&count);
	diagnostic_suggest_name(error, value->text, "kill");
	diagnostic_suggest_name(error, value->text, "trap");
	for (size_t i = 0; i < count; i++)
		diagnostic_suggest_name(error, value->text, table[i].name);
	return false;
}

static bool read_verdict(struct scope *scope, const struct statement *statement,
			 struct syscall_rule *rule)
{
	rule->effect = statement->deny ? SYSCALL_DENY : SYSCALL_ALLOW;
	rule->action = statement->deny ? SECCOMP_RET_ERRNO | EPERM : SECCOMP_RET_ALLOW;
	if (!statement->value)
		return true;
	if (statement->deny)
		return read_action(scope, statement->value, &rule->action);
	ERROR(scope->resolver, "misplaced", statement->value->at, "only `deny` takes `with`");
	return false;
}

/* Returns a bit mask of the architectures that the statement applies to, or 0 after an error. */
static unsigned read_architectures(struct scope *scope, const struct node *name)
{
	struct keyword keywords[ARCH_COUNT];
	for (enum arch arch = 0; arch < ARCH_COUNT; arch++)
		keywords[arch] = (struct keyword){ get_arch_info(arch)->name, 1U << arch };
	if (!name)
		return (1U << ARCH_COUNT) - 1;
	const struct keyword *keyword = read_keyword(
		scope, name, &(struct keyword_table){ "architecture", keywords, ARCH_COUNT });
	return keyword ? (unsigned)keyword->value : 0;
}

static const void *intern_meaning(struct resolver *resolver,
				  const struct syscall_statement *statement, uint32_t action)
{
	size_t count = 1;
	for (enum arch arch = 0; arch < ARCH_COUNT; arch++)
		count += statement->rules[arch].count;
	uint64_t *key = NEW_ARRAY(resolver->arena, uint64_t, 2 * count), *next = key;
	*next++ = action;
	for (enum arch arch = 0; arch < ARCH_COUNT; arch++) {
		FOR_EACH(rule, &statement->rules[arch]) {
			*next++ = (uint64_t)rule->number * ARCH_COUNT + arch;
			*next++ = (uintptr_t)rule->when;
		}
	}
	void **slot = map_get_slot(resolver->arena, &resolver->syscall_meanings, key,
				   (size_t)(next - key) * sizeof(*key));
	if (!*slot)
		*slot = key;
	return *slot;
}

void resolve_syscall_rule(struct scope *scope, const struct statement *statement,
			  struct profile *profile)
{
	struct resolver *resolver = scope->resolver;
	struct syscall_rule rule = { .at = statement->at };
	struct syscalls calls;
	read_syscalls(scope, statement->subjects, &calls);
	read_verdict(scope, statement, &rule);
	unsigned architectures = read_architectures(scope, statement->qualifier);
	if (!resolver_charge_expansion(resolver,
				       COST_OF_SYSCALL_STATEMENT + COST_OF_RULE * calls.count,
				       statement->at))
		return;

	struct syscall_statement *resolved =
		NEW(resolver->arena, struct syscall_statement, .at = statement->at);
	for (enum arch arch = 0; arch < ARCH_COUNT; arch++) {
		resolved->rules[arch].items =
			NEW_ARRAY(resolver->arena, struct syscall_rule, calls.count);
		resolved->rules[arch].capacity = calls.count;
		FOR_EACH(call, &calls) {
			if (!(architectures & 1U << arch) ||
			    (*call)->number[arch] == SYSCALL_ABSENT)
				continue;
			rule.number = (uint32_t)(*call)->number[arch];
			if (statement->condition)
				rule.when =
					resolve_condition(scope, statement->condition, *call, arch);
			/* Stops at the first error, which a group would repeat for each member. */
			if (statement->condition && !rule.when)
				return;
			PUSH(resolver->arena, &resolved->rules[arch], rule);
		}
	}
	resolved->deny = !syscall_statement_allows_calls(resolved);
	resolved->equivalence_key = intern_meaning(resolver, resolved, rule.action);
	PUSH(resolver->arena, &profile->syscall_statements, resolved);
}
