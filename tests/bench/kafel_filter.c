#include <dlfcn.h>
#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>

#include "base/buffer.h"
#include "tests/bench/peer_filters.h"
#include "tests/support/test.h"

typedef int compile_function(const char *source, struct sock_fprog *ret_program);

static compile_function *find_kafel(void)
{
	void *library = dlopen("libkafel.so", RTLD_NOW);
	return library ? (compile_function *)dlsym(library, "kafel_compile_string") : nullptr;
}

bool kafel_is_present(void)
{
	return find_kafel();
}

/* kafel folds the mask away: a 32-bit argument costs it no test of the upper half. */
static void add_comparison(struct buffer *text, const struct condition *when, const char *sign,
			   uint64_t value)
{
	buffer_format(text, "(a%u & 0x%" PRIx64 ") %s 0x%" PRIx64, when->argument, when->mask, sign,
		      value);
}

/* kafel has no signed comparison, so the negative numbers are added or taken away. */
static void add_bound(struct buffer *text, const struct condition *when)
{
	bool is_less = when->kind == CONDITION_LESS;
	add_comparison(text, when, is_less ? "<" : ">", when->values[0]);
	if (!when->is_signed)
		return;
	uint64_t sign = when->mask ^ when->mask >> 1;
	buffer_format(text, is_less == !(when->values[0] & sign) ? " || " : " && ");
	add_comparison(text, when, is_less ? ">=" : "<", sign);
}

static void add_condition(struct buffer *text, const struct condition *when)
{
	buffer_format(text, when->kind == CONDITION_NOT ? "(!" : "(");
	for (size_t i = 0; i < when->count; i++) {
		if (i)
			buffer_format(text, when->kind == CONDITION_AND ? " && " : " || ");
		if (when->kind == CONDITION_IN)
			add_comparison(text, when, "==", when->values[i]);
		else if (when->kind == CONDITION_LESS || when->kind == CONDITION_GREATER)
			add_bound(text, when);
		else
			add_condition(text, when->parts[i]);
	}
	buffer_format(text, ")");
}

static const char *get_action_name(struct arena *arena, uint32_t action)
{
	switch (action) {
	case SECCOMP_RET_ALLOW:
		return "ALLOW";
	case SECCOMP_RET_KILL_PROCESS:
		return "KILL_PROCESS";
	case SECCOMP_RET_USER_NOTIF:
		return "USER_NOTIF";
	case SECCOMP_RET_TRAP:
		return "TRAP(0)";
	default:
		return arena_format(arena, "ERRNO(%u)", action & SECCOMP_RET_DATA);
	}
}

/* In kafel the first rule that matches decides. A rule after an unconditional one is left out. */
struct policy_text {
	struct buffer text;
	bool decided[SYSCALL_NUMBER_LIMIT];
};

static void add_rule(struct policy_text *policy, uint32_t number, uint32_t action,
		     const struct condition *when)
{
	if (policy->decided[number])
		return;
	policy->decided[number] = !when;
	struct buffer *text = &policy->text;
	buffer_format(text, "%s { SYSCALL[%u]", get_action_name(text->arena, action), number);
	if (when) {
		buffer_format(text, "(a0, a1, a2, a3, a4, a5) { ");
		add_condition(text, when);
		buffer_format(text, " }");
	}
	buffer_format(text, " }\n");
}

/* Guards go before allowances, without the test that the call is allowed: a saving for kafel. */
static const char *format_kafel_policy(struct arena *arena, const struct syscall_rules *rules,
				       enum peer_task task)
{
	static const enum syscall_effect order[] = { SYSCALL_DENY, SYSCALL_GUARD, SYSCALL_ALLOW };
	bool allowed[SYSCALL_NUMBER_LIMIT] = { false };
	FOR_EACH(rule, rules)
		allowed[rule->number] |= rule->effect == SYSCALL_ALLOW;

	struct policy_text policy = { .text = { .arena = arena } };
	for (size_t i = 0; i < ARRAY_LEN(order); i++)
		FOR_EACH(rule, rules)
			if (rule->effect == order[i] && (allowed[rule->number] || i == 0))
				add_rule(&policy, rule->number, rule->action, rule->when);

	uint32_t fallback = is_deny_list(rules) ? SECCOMP_RET_ALLOW : rules->default_action;
	if (task == PEER_SAME_VERDICTS) {
		fallback = SECCOMP_RET_ERRNO | ENOSYS;
		for (uint32_t number = 0; number < SYSCALL_NUMBER_LIMIT; number++)
			if (find_syscall_by_number(rules->arch, number))
				add_rule(&policy, number, rules->default_action, nullptr);
	}
	buffer_format(&policy.text, "DEFAULT %s\n", get_action_name(arena, fallback));
	return buffer_get_string(&policy.text);
}

struct filter compile_with_kafel(struct arena *arena, const struct syscall_rules *rules,
				 enum peer_task task)
{
	struct sock_fprog program;
	assert_int_equal(rules->arch, get_host_arch());
	assert_int_equal(find_kafel()(format_kafel_policy(arena, rules, task), &program), 0);
	struct filter filter = { arena_copy(arena, program.filter,
					    program.len * sizeof(*program.filter)),
				 program.len };
	free(program.filter);
	return filter;
}
