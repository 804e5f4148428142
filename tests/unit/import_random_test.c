/* Imports and compiles seeded random profiles. docs/reference/import-rules.md is the oracle. */
#include <errno.h>
#include <inttypes.h>

#include "base/buffer.h"
#include "compiler/lower/seccomp/evaluate.h"
#include "tests/support/peer.h"
#include "tests/support/random_rules.h"
#include "tests/support/test.h"
#include "tools/import/import.h"

enum {
	PROFILES = 1000,
	RULES = 6,
	CALLS = 150,
};

static const struct action {
	const char *name;
	unsigned error;
	uint32_t verdict;
	int strictness;
} actions[] = {
	{ "ALLOW", 0, SECCOMP_RET_ALLOW, 0 },
	{ "ERRNO", EPERM, SECCOMP_RET_ERRNO | EPERM, 1 },
	{ "ERRNO", EACCES, SECCOMP_RET_ERRNO | EACCES, 1 },
	{ "ERRNO", 999, SECCOMP_RET_ERRNO | 999, 1 },
	{ "TRAP", 0, SECCOMP_RET_TRAP, 2 },
	{ "KILL_PROCESS", 0, SECCOMP_RET_KILL_PROCESS, 3 },
};

enum operation {
	EQ,
	NE,
	LT,
	LE,
	GT,
	GE,
	MASKED_EQ
};
static const char *const operation_names[] = { "EQ", "NE", "LT", "LE", "GT", "GE", "MASKED_EQ" };

struct test {
	unsigned index;
	enum operation operation;
	uint64_t value, second;
};

struct rule {
	const struct action *action;
	bool is_for_arm;
	size_t count;
	struct test tests[3];
};

/* Every rule is on the one syscall. */
struct profile {
	const struct syscall *call;
	const struct action *otherwise;
	struct rule rules[RULES];
};

/* Often negative in 64 bits, or too wide for an int, as those take the most care. */
static uint64_t generate_value(struct random *random)
{
	static const int64_t awkward[] = { -1,	      -2,	 -100,	       INT32_MIN,
					   INT64_MIN, 1LL << 32, -(1LL << 32), (1LL << 40) + 1 };
	if (random_one_in(random, 3))
		return (uint64_t)RANDOM_ITEM(random, awkward);
	return random_one_in(random, 2) ? random_below(random, 4) : generate_random_value(random);
}

static struct test generate_test(struct random *random)
{
	static const enum operation operations[] = { EQ, EQ, EQ, NE,	    LT,
						     LE, GT, GE, MASKED_EQ, MASKED_EQ };
	struct test test = { (unsigned)random_below(random, 4), RANDOM_ITEM(random, operations), 0,
			     0 };
	test.value = generate_value(random);
	test.second = random_one_in(random, 3) ? test.value : generate_value(random);
	return test;
}

static struct profile generate_profile(struct random *random)
{
	/* Between them: every width and sign, named constants, and registers that are not read. */
	static const char *const names[] = { "socket", "fchmod", "lseek", "mmap",   "clone",
					     "prctl",  "kill",	 "fcntl", "ptrace", "personality" };
	struct profile profile = { .call = find_syscall_by_name(RANDOM_ITEM(random, names)) };
	profile.otherwise = &RANDOM_ITEM(random, actions);
	for (size_t i = 0; i < RULES; i++) {
		struct rule *rule = &profile.rules[i];
		/* Rules that differ in one value are merged, so make some. */
		if (i > 0 && random_one_in(random, 3)) {
			*rule = rule[-1];
			rule->tests[random_below(random, 2)].value = random_below(random, 8);
			continue;
		}
		rule->action = &RANDOM_ITEM(random, actions);
		rule->is_for_arm = random_one_in(random, 8);
		rule->count = random_one_in(random, 30) ? 0 : 1 + random_below(random, 3);
		for (size_t j = 0; j < rule->count; j++)
			rule->tests[j] = generate_test(random);
	}
	return profile;
}

static const char *format_profile_json(const struct profile *profile)
{
	struct buffer json = { .arena = get_test_arena() };
	buffer_format(
		&json,
		"{\"defaultAction\": \"SCMP_ACT_%s\", \"defaultErrnoRet\": %u, \"syscalls\": [",
		profile->otherwise->name, profile->otherwise->error);
	for (const struct rule *rule = profile->rules; rule < profile->rules + RULES; rule++) {
		buffer_format(
			&json,
			"%s\n{\"names\": [\"%s\"], \"action\": \"SCMP_ACT_%s\", \"errnoRet\": %u, "
			"\"includes\": {\"arches\": [%s]}, \"args\": [",
			rule == profile->rules ? "" : ",", profile->call->name, rule->action->name,
			rule->action->error, rule->is_for_arm ? "\"arm64\"" : "");
		for (const struct test *test = rule->tests; test < rule->tests + rule->count;
		     test++)
			buffer_format(
				&json,
				"%s{\"index\": %u, \"op\": \"SCMP_CMP_%s\", \"value\": %" PRIu64
				", \"valueTwo\": %" PRIu64 "}",
				test == rule->tests ? "" : ", ", test->index,
				operation_names[test->operation], test->value, test->second);
		buffer_format(&json, "]}");
	}
	buffer_format(&json, "]}");
	return json.bytes;
}

static bool test_holds(const struct test *test, const struct seccomp_data *call)
{
	uint64_t given = call->args[test->index], value = test->value;
	const bool results[] = {
		[EQ] = given == value,
		[NE] = given != value,
		[LT] = (given < value),
		[LE] = given <= value,
		[GT] = (given > value),
		[GE] = given >= value,
		[MASKED_EQ] = (given & value) == (test->second & value),
	};
	return results[test->operation];
}

/* Has the shape of holds(), for passes(). */
static bool is_void(const struct test *test, const struct seccomp_data *call)
{
	(void)call;
	return test->operation == MASKED_EQ && test->value == 0;
}

/* All of the tests pass; or any one, when an index repeats. */
static bool rule_passes(const struct rule *rule, const struct seccomp_data *call,
			bool (*check)(const struct test *, const struct seccomp_data *))
{
	size_t passed = 0;
	bool repeats = false;
	for (size_t i = 0; i < rule->count; i++) {
		passed += check(&rule->tests[i], call);
		for (size_t j = 0; j < i; j++)
			repeats |= rule->tests[j].index == rule->tests[i].index;
	}
	return repeats ? passed > 0 : passed == rule->count;
}

static bool rule_counts(const struct profile *profile, const struct rule *rule, enum arch arch)
{
	return rule->action != profile->otherwise && (!rule->is_for_arm || arch == ARCH_AARCH64);
}

static uint32_t evaluate_profile(const struct profile *profile, enum arch arch,
				 const struct seccomp_data *call)
{
	const struct rule *end = profile->rules + RULES;
	for (const struct rule *rule = profile->rules; rule < end; rule++)
		if (rule_counts(profile, rule, arch) && rule_passes(rule, call, is_void))
			return rule->action->verdict;

	/* Among equally strict actions, the one that the profile uses first. */
	const struct action *best = nullptr;
	for (const struct rule *first = profile->rules; first < end; first++)
		for (const struct rule *rule = first;
		     rule_counts(profile, first, arch) && rule < end; rule++)
			if (rule->action == first->action && rule_counts(profile, rule, arch) &&
			    rule_passes(rule, call, test_holds) &&
			    (!best || rule->action->strictness > best->strictness))
				best = rule->action;
	return (best ? best : profile->otherwise)->verdict;
}

static uint64_t extend_sign(uint64_t value, unsigned bits, bool with_sign)
{
	if (bits == 16)
		return with_sign ? (uint64_t)(int16_t)value : (uint16_t)value;
	if (bits == 32)
		return with_sign ? (uint64_t)(int32_t)value : (uint32_t)value;
	return bits ? value : 0;
}

static bool names_negative(const struct profile *profile, enum arch arch, unsigned index,
			   unsigned bits)
{
	for (const struct rule *rule = profile->rules; rule < profile->rules + RULES; rule++) {
		for (const struct test *test = rule->tests; test < rule->tests + rule->count;
		     test++) {
			uint64_t value = test->value &
					 (test->operation == MASKED_EQ ? test->second : UINT64_MAX);
			if (rule_counts(profile, rule, arch) && test->index == index &&
			    (int64_t)value < 0 && extend_sign(value, bits, true) == value)
				return true;
		}
	}
	return false;
}

static struct seccomp_data normalize_register(const struct profile *profile, enum arch arch,
					      struct seccomp_data call)
{
	for (unsigned i = 0; i < SYSCALL_ARGUMENTS; i++) {
		const struct syscall_argument *argument =
			get_syscall_argument(profile->call, arch, i);
		unsigned bits = argument ? argument->bits : 0;
		call.args[i] =
			extend_sign(call.args[i], bits, names_negative(profile, arch, i, bits));
	}
	return call;
}

static struct seccomp_data generate_boundary_call(struct random *random,
						  const struct profile *profile, enum arch arch)
{
	struct seccomp_data call = { profile->call->number[arch],
				     .arch = get_arch_info(arch)->audit_value };
	for (size_t i = 0; i < SYSCALL_ARGUMENTS; i++)
		call.args[i] = generate_value(random);
	for (size_t i = 0; i < 2; i++) {
		const struct rule *rule = &RANDOM_ITEM(random, profile->rules);
		for (const struct test *test = rule->tests; test < rule->tests + rule->count;
		     test++) {
			static const int64_t steps[] = { 0, 0, 0, 0, 1, -1, 1 << 16, 1LL << 32 };
			call.args[test->index] =
				(test->operation == MASKED_EQ ? test->second : test->value) +
				(uint64_t)RANDOM_ITEM(random, steps);
		}
	}
	return call;
}

static void imports_keep_their_meaning(void **)
{
	struct random random = { 1 };
	size_t changed = 0;
	for (size_t round = 0; round < PROFILES; round++) {
		struct profile profile = generate_profile(&random);
		const char *json = format_profile_json(&profile);
		struct import_result result = import_seccomp(
			get_test_arena(),
			&(struct import_request){ "p.json", json, .size = strlen(json) });
		assert_null(result.error);
		struct filter filters[ARCH_COUNT];
		export_policy(result.policy, filters);

		for (size_t i = 0; i < CALLS; i++) {
			enum arch arch = i % ARCH_COUNT;
			struct seccomp_data call = generate_boundary_call(&random, &profile, arch);
			struct seccomp_data usual = normalize_register(&profile, arch, call);
			uint32_t verdict = filter_evaluate(&filters[arch], &call, nullptr);
			if (verdict != evaluate_profile(&profile, arch, &usual))
				fail_msg("round %zu, call %zu:\n%s\n%s", round, i, json,
					 result.policy);
			if (verdict != evaluate_profile(&profile, arch, &call)) {
				assert_contains(result.policy, "# - Bits that the kernel ignores");
				changed++;
			}
		}
	}
	assert_in_range(changed, PROFILES, PROFILES * CALLS / 2);
}

int main(void)
{
	const struct CMUnitTest tests[] = { cmocka_unit_test(imports_keep_their_meaning) };
	return cmocka_run_group_tests(tests, nullptr, nullptr);
}
