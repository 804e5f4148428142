/* A wrong filter stops the compile. The linker sends the compiler's calls of its generator here. */
#include <errno.h>

#include "compiler/compile.h"
#include "compiler/lower/seccomp/generate.h"
#include "tests/support/test.h"

#define NO_FILTER SIZE_MAX

static const char policy[] = "avpol 1\n"
			     "profile tool {\n"
			     "    allow syscall read, chmod, fchmod\n"
			     "    allow syscall personality where persona == 0x20008\n"
			     "    deny syscall mount with EACCES\n"
			     "}\n";

/* In the filters of one architecture, each instruction with the constant `was` becomes this. */
static const struct fault {
	const char *name;
	enum arch arch;
	uint32_t was;
	uint16_t code; /* 0 keeps it */
	uint32_t k;
	const char *message;
} faults[] = {
	{ "a wrong value", ARCH_X86_64, 0x20008, 0, 0x20000,
	  "the x86_64 filter of `tool` is wrong: for personality(persona = 0x20000) from "
	  "architecture 0xc000003e the rules give EPERM, but it gives allow" },
	{ "a wrong errno on the other target", ARCH_AARCH64, SECCOMP_RET_ERRNO | EACCES, 0,
	  SECCOMP_RET_ERRNO | EBUSY, "the aarch64 filter of `tool` is wrong: for mount(" },
	{ "x32 let in", ARCH_X86_64, 0x40000000, 0, 0x40000001,
	  "for syscall number 0x40000000 from architecture 0xc000003e the rules give kill" },
	{ "a loose architecture check", ARCH_X86_64, 0xc000003e, BPF_JMP | BPF_JGE | BPF_K,
	  0xc000003e, "the rules give kill" },
	{ "an instruction that is not ours", ARCH_X86_64, 0x20008, BPF_ALU | BPF_SUB | BPF_K, 0,
	  "it is not a valid program" },
};

static const struct fault *planted;
/* How many filters have been made, and the one to break. */
static size_t generated, chosen;

#define GENERATOR(name, symbol) \
	bool name(struct arena *arena, const struct syscall_rules *rules, \
		  struct filter *ret_filter, struct filter_overflow *ret_overflow) __asm__(symbol)
GENERATOR(real_generate, "__real_seccomp_generate");
GENERATOR(faulty_generate, "__wrap_seccomp_generate");

bool faulty_generate(struct arena *arena, const struct syscall_rules *rules,
		     struct filter *ret_filter, struct filter_overflow *ret_overflow)
{
	assert_true(real_generate(arena, rules, ret_filter, ret_overflow));
	struct sock_filter *code =
		arena_copy(arena, ret_filter->items, ret_filter->count * sizeof(*code));
	ret_filter->items = code;
	if (generated++ == chosen)
		code[0] = (struct sock_filter)BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW);
	for (size_t i = 0; planted && planted->arch == rules->arch && i < ret_filter->count; i++) {
		if (code[i].k == planted->was) {
			code[i].code = planted->code ? planted->code : code[i].code;
			code[i].k = planted->k;
		}
	}
	return true;
}

/* The error, or nullptr. */
static const char *compile_with(const struct fault *fault, size_t broken_filter)
{
	planted = fault;
	generated = 0;
	chosen = broken_filter;
	struct compilation *compilation = compile_policy(
		(struct policy_input){ .path = "tool.avpol", .text = policy }, WITH_EXPORTS);
	const char *error = nullptr;
	if (!compilation_succeeded(compilation)) {
		assert_string_equal(compilation->diagnostics.items[0]->code, "miscompiled");
		error = FORMAT("%s", compilation->diagnostics.items[0]->message);
	}
	compilation_free(compilation);
	return error;
}

static void stops_the_compile(void **state)
{
	const struct fault *fault = *state;
	const char *error = compile_with(fault, NO_FILTER);
	assert_non_null(error);
	assert_contains(error, fault->message);
}

static void every_filter_is_checked(void **)
{
	assert_null(compile_with(nullptr, NO_FILTER));
	/* Enforced and exported differ here, as only one hands chmod to the supervisor. */
	size_t count = generated;
	assert_int_equal(count, 2 * ARCH_COUNT);
	for (size_t i = 0; i < count; i++)
		assert_non_null(compile_with(nullptr, i));
}

int main(void)
{
	ROW_TESTS(rows, faults, stops_the_compile);
	const struct CMUnitTest others[] = { cmocka_unit_test(every_filter_is_checked) };
	return cmocka_run_group_tests(rows, nullptr, nullptr) +
	       cmocka_run_group_tests(others, nullptr, nullptr);
}
