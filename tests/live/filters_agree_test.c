/* Seeded random policies give the same verdicts in a reference evaluator, the exported filter under
 * the interpreter, libseccomp (where it can express them) and the running kernel. */
#include <errno.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "compiler/lower/seccomp/evaluate.h"
#include "compiler/model/keywords.h"
#include "tests/live/random_policy.h"
#include "tests/support/peer.h"
#include "tests/support/test.h"

constexpr int POLICIES = 500;
/* Each takes a fork, which is slow under ASan. */
constexpr int KERNEL_POLICIES = 150;
constexpr int CALLS = 400;
/* The errno of the backstop filter, which therefore means "allowed". No policy returns it. */
constexpr int BACKSTOP_ERRNO = 4000;
/* The backstop lets a call through only with this as its sixth argument. */
constexpr int BYPASS_COOKIE = 0x5eccf11e;
/* x86_64 runs these regardless of any filter. */
constexpr int URETPROBE = 335;
constexpr int UPROBE = 336;

struct filter_case {
	struct written_policy policy;
	struct filter filters[ARCH_COUNT];
	struct random random;
};

static struct filter_case generate_case(uint64_t seed)
{
	struct filter_case filter_case = { .random = { seed } };
	filter_case.policy = generate_random_policy(get_test_arena(), &filter_case.random);
	export_policy(filter_case.policy.text, filter_case.filters);
	return filter_case;
}

static void expect_verdict(const struct filter_case *filter_case, enum arch arch,
			   const struct seccomp_data *call, uint32_t verdict)
{
	uint32_t expected = evaluate_written_policy(&filter_case->policy, arch, call);
	if (verdict == expected)
		return;
	fputs(filter_case->policy.text, stderr);
	fail_msg("on %s, %s gives %#x, not %#x", get_arch_info(arch)->name,
		 format_syscall(get_test_arena(), arch, call), verdict, expected);
}

static void the_interpreter_agrees(void **)
{
	size_t allowed = 0;
	for (uint64_t seed = 0; seed < POLICIES; seed++) {
		struct filter_case filter_case = generate_case(seed);
		for (size_t i = 0; i < CALLS; i++) {
			enum arch arch = i % ARCH_COUNT;
			struct seccomp_data call = generate_call_for_policy(
				&filter_case.random, &filter_case.policy, arch);
			uint32_t verdict =
				filter_evaluate(&filter_case.filters[arch], &call, nullptr);
			expect_verdict(&filter_case, arch, &call, verdict);
			allowed += verdict == SECCOMP_RET_ALLOW;
		}
	}
	assert_in_range(allowed, POLICIES * CALLS / 4, POLICIES * CALLS * 3 / 4);
}

/* One syscall's rules as libseccomp takes them. */
struct libseccomp_rules {
	scmp_filter_ctx context;
	const struct syscall *call;
	enum arch arch;
	/* libseccomp compares all 64 bits, unsigned. It is correct only for calls without these
	 * bits. */
	uint64_t unsupported_bits[SYSCALL_ARGUMENTS];
	size_t rule_count;
	bool has_inequality;
};

/* False when libseccomp has no such comparison. */
static bool convert_comparison(struct libseccomp_rules *libseccomp_rules,
			       const struct written_condition *when, size_t index,
			       struct scmp_arg_cmp *ret_comparison)
{
	static const enum scmp_compare operations[] = {
		[FORM_NOT_EQUAL] = SCMP_CMP_NE, [FORM_LESS] = SCMP_CMP_LT,
		[FORM_AT_MOST] = SCMP_CMP_LE,	[FORM_GREATER] = SCMP_CMP_GT,
		[FORM_AT_LEAST] = SCMP_CMP_GE,
	};
	if (when->form >= FORM_NOT)
		return false;
	unsigned position = when->position[libseccomp_rules->arch];
	const struct syscall_argument *argument =
		get_syscall_argument(libseccomp_rules->call, libseccomp_rules->arch, position);
	uint64_t width = UINT64_MAX >> (64 - argument->bits);
	integer number = when->values[index].on[libseccomp_rules->arch];
	uint64_t value = (uint64_t)number & width;

	/* A masked equality is its one way to ignore an upper half. */
	if (when->form == FORM_EQUAL || when->form == FORM_IN || when->form == FORM_HAS) {
		uint64_t mask = when->mask.text
					? (uint64_t)when->mask.on[libseccomp_rules->arch] & width
					: width;
		*ret_comparison =
			(struct scmp_arg_cmp){ position, SCMP_CMP_MASKED_EQ,
					       when->form == FORM_HAS ? value : mask, value };
		return true;
	}
	*ret_comparison = (struct scmp_arg_cmp){ position, operations[when->form], value, 0 };
	libseccomp_rules->has_inequality = true;
	libseccomp_rules->unsupported_bits[position] |=
		argument->is_signed ? ~(width >> 1) : ~width;
	return !when->mask.text && number >= 0;
}

static bool convert_rule(struct libseccomp_rules *libseccomp_rules, uint32_t action, size_t count,
			 const struct scmp_arg_cmp *comparisons)
{
	/* libseccomp 2.5.4 merges inequalities wrongly: `x < -1ULL` beside `x <= 0x200000` fails
	 * to match 0xffffffff. */
	return (libseccomp_rules->rule_count++ == 0 || !libseccomp_rules->has_inequality) &&
	       seccomp_rule_add_array(libseccomp_rules->context, action,
				      libseccomp_rules->call->number[libseccomp_rules->arch],
				      (unsigned)count, comparisons) == 0;
}

static bool add_libseccomp_rules(struct libseccomp_rules *libseccomp_rules, uint32_t action,
				 const struct written_condition *when)
{
	struct scmp_arg_cmp comparisons[MAX_PARTS];
	if (!when)
		return convert_rule(libseccomp_rules, action, 0, nullptr);

	bool ok = true;
	for (size_t i = 0; ok && i < when->count; i++) {
		if (when->form == FORM_OR)
			ok = add_libseccomp_rules(libseccomp_rules, action, when->parts[i]);
		else if (when->form == FORM_AND)
			ok = when->parts[i]->count == 1 &&
			     convert_comparison(libseccomp_rules, when->parts[i], 0,
						&comparisons[i]);
		else
			ok = convert_comparison(libseccomp_rules, when, i, comparisons) &&
			     convert_rule(libseccomp_rules, action, 1, comparisons);
	}
	return ok && (when->form != FORM_AND ||
		      convert_rule(libseccomp_rules, action, when->count, comparisons));
}

/* It has no exceptions to a rule, so all of a syscall's rules must have one action. */
static bool build_libseccomp_filter(struct libseccomp_rules *libseccomp_rules,
				    const struct written_policy *policy, struct filter *ret_filter)
{
	uint32_t otherwise = is_in_allowed_group(policy, libseccomp_rules->call)
				     ? SCMP_ACT_ALLOW
				     : policy->default_action;
	libseccomp_rules->context = seccomp_init(otherwise);
	const struct written_rule *first = nullptr;
	FOR_EACH(rule, &policy->rules) {
		if (!written_rule_applies(rule, libseccomp_rules->call, libseccomp_rules->arch))
			continue;
		first = first ? first : rule;
		if (rule->action != first->action ||
		    !add_libseccomp_rules(libseccomp_rules, rule->action, rule->when)) {
			seccomp_release(libseccomp_rules->context);
			return false;
		}
	}
	*ret_filter = export_libseccomp(get_test_arena(), libseccomp_rules->context);
	return true;
}

static size_t compare_with_libseccomp(struct filter_case *filter_case,
				      const struct syscall *syscall)
{
	struct libseccomp_rules libseccomp_rules = { .call = syscall, .arch = get_host_arch() };
	struct filter filter;
	if (syscall->number[libseccomp_rules.arch] == SYSCALL_ABSENT ||
	    !build_libseccomp_filter(&libseccomp_rules, &filter_case->policy, &filter))
		return 0;
	size_t compared = 0;
	for (size_t i = 0; i < CALLS; i++) {
		struct seccomp_data call = generate_call_for_policy(
			&filter_case->random, &filter_case->policy, libseccomp_rules.arch);
		if (call.nr != syscall->number[libseccomp_rules.arch])
			continue;
		for (size_t j = 0; j < SYSCALL_ARGUMENTS; j++)
			call.args[j] &= ~libseccomp_rules.unsupported_bits[j];
		expect_verdict(filter_case, libseccomp_rules.arch, &call,
			       filter_evaluate(&filter, &call, nullptr));
		expect_verdict(filter_case, libseccomp_rules.arch, &call,
			       filter_evaluate(&filter_case->filters[libseccomp_rules.arch], &call,
					       nullptr));
		compared++;
	}
	return compared;
}

static void libseccomp_agrees(void **)
{
	size_t compared = 0;
	for (uint64_t seed = 0; seed < POLICIES; seed++) {
		struct filter_case filter_case = generate_case(seed);
		FOR_EACH(rule, &filter_case.policy.rules)
			if (rule->when)
				compared += compare_with_libseccomp(&filter_case, rule->call);
	}
	print_message("%zu calls compared\n", compared);
	assert_true(compared > POLICIES * CALLS / 20);
}

static long install_filter(const struct sock_filter *code, size_t count)
{
	struct sock_fprog program = { (unsigned short)count, (struct sock_filter *)code };
	return syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, 0, &program, 0, 0, BYPASS_COOKIE);
}

/* No call executes: the backstop refuses each one that the filter allows, and between two errnos
 * the newer filter's wins. */
[[noreturn]] static void invoke_syscalls(struct filter filter, const struct seccomp_data *calls,
					 size_t count, int *ret_errors)
{
	static const struct sock_filter backstop[] = {
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, args[5])),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, BYPASS_COOKIE, 0, 1),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | BACKSTOP_ERRNO),
	};
	bool is_filtered = prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 &&
			   install_filter(backstop, ARRAY_LEN(backstop)) == 0 &&
			   install_filter(filter.items, filter.count) == 0;
	for (size_t i = 0; is_filtered && i < count; i++) {
		const unsigned long long *args = calls[i].args;
		long result =
			syscall(calls[i].nr, args[0], args[1], args[2], args[3], args[4], args[5]);
		ret_errors[i] = result == -1 ? errno : 0;
	}
	syscall(SYS_exit_group, !is_filtered, 0, 0, 0, 0, BYPASS_COOKIE);
	__builtin_trap();
}

static bool is_harmless(const struct filter_case *filter_case, const struct seccomp_data *call)
{
	uint32_t verdict = evaluate_written_policy(&filter_case->policy, get_host_arch(), call);
	return verdict != SECCOMP_RET_KILL_PROCESS && verdict != SECCOMP_RET_TRAP &&
	       call->nr != URETPROBE && call->nr != UPROBE &&
	       (uint32_t)call->args[5] != BYPASS_COOKIE;
}

static void the_kernel_agrees(void **)
{
	enum arch arch = get_host_arch();
	int *errors = mmap(nullptr, CALLS * sizeof(int), PROT_READ | PROT_WRITE,
			   MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	assert_true(errors != MAP_FAILED);
	for (uint64_t seed = 0; seed < KERNEL_POLICIES; seed++) {
		struct filter_case filter_case = generate_case(seed);
		struct seccomp_data calls[CALLS];
		for (size_t count = 0; count < CALLS;
		     count += is_harmless(&filter_case, &calls[count]))
			calls[count] = generate_call_for_policy(&filter_case.random,
								&filter_case.policy, arch);

		pid_t child = fork();
		if (child == 0)
			invoke_syscalls(filter_case.filters[arch], calls, CALLS, errors);
		int status;
		assert_int_equal(waitpid(child, &status, 0), child);
		assert_int_equal(status, 0);
		for (size_t i = 0; i < CALLS; i++)
			expect_verdict(&filter_case, arch, &calls[i],
				       errors[i] == BACKSTOP_ERRNO
					       ? SECCOMP_RET_ALLOW
					       : SECCOMP_RET_ERRNO | (uint32_t)errors[i]);
	}
	munmap(errors, CALLS * sizeof(int));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(the_interpreter_agrees),
		cmocka_unit_test(libseccomp_agrees),
		cmocka_unit_test(the_kernel_agrees),
	};
	return cmocka_run_group_tests(tests, nullptr, nullptr);
}
