/* An imported profile against libseccomp's filter for the same JSON, built as runc builds it. They
 * are proved to differ in exactly what the importer reports. */
#include <errno.h>
#include <jansson.h>

#include "base/strings.h"
#include "compiler/lower/proof/proof.h"
#include "compiler/lower/seccomp/evaluate.h"
#include "tests/support/filter_subset.h"
#include "tests/support/peer.h"
#include "tests/support/test.h"
#include "tools/import/import.h"

#define KILL SECCOMP_RET_KILL_PROCESS

static const struct row {
	const char *name, *file;
	bool is_reference;
	const char *capability;
	size_t changed_calls;
} rows[] = {
	{ "Docker's default", "corpus/docker-default.json", true, nullptr, 2 },
	{ "Docker's default, CAP_SYS_ADMIN", "corpus/docker-default.json", true, "CAP_SYS_ADMIN",
	  2 },
	{ "our Podman profile", "tests/golden/import/podman.json", false, nullptr, 2 },
};

static bool array_contains(const json_t *rule, const char *side, const char *key, const char *name)
{
	const json_t *list = json_object_get(json_object_get(rule, side), key);
	for (size_t i = 0; i < json_array_size(list); i++)
		if (strings_equal(json_string_value(json_array_get(list, i)), name))
			return true;
	return false;
}

/* Enough for these files: a rule asks for at most one capability, and for no new kernel. */
static bool rule_applies(const json_t *rule, const char *key, const char *name)
{
	bool is_open = !json_object_get(json_object_get(rule, "includes"), key);
	return (is_open || array_contains(rule, "includes", key, name)) &&
	       !array_contains(rule, "excludes", key, name);
}

static uint32_t parse_action(const json_t *object, const char *key, const char *number_key,
			     const char *name_key)
{
	if (strings_equal(json_string_value(json_object_get(object, key)), "SCMP_ACT_ALLOW"))
		return SCMP_ACT_ALLOW;
	const json_t *number = json_object_get(object, number_key);
	const char *name = json_string_value(json_object_get(object, name_key));
	if (name)
		return SCMP_ACT_ERRNO(find_errno_by_name(name) ? find_errno_by_name(name)->value[0]
							       : strtol(name, nullptr, 10));
	return SCMP_ACT_ERRNO(number ? json_integer_value(number) : EPERM);
}

static struct scmp_arg_cmp parse_comparison(json_t *argument)
{
	static const char *const names[] = {
		[SCMP_CMP_NE] = "NE",
		[SCMP_CMP_LT] = "LT",
		[SCMP_CMP_LE] = "LE",
		[SCMP_CMP_EQ] = "EQ",
		[SCMP_CMP_GE] = "GE",
		[SCMP_CMP_GT] = "GT",
		[SCMP_CMP_MASKED_EQ] = "MASKED_EQ",
	};
	int index;
	json_int_t value, second = 0;
	const char *name;
	assert_int_equal(json_unpack(argument, "{s:i, s:I, s?I, s:s}", "index", &index, "value",
				     &value, "valueTwo", &second, "op", &name),
			 0);
	enum scmp_compare operation = SCMP_CMP_NE;
	while (operation < SCMP_CMP_MASKED_EQ &&
	       !strings_equal(name + strlen("SCMP_CMP_"), names[operation]))
		operation++;
	return (struct scmp_arg_cmp){ (unsigned)index, operation, (uint64_t)value,
				      (uint64_t)second };
}

static void add_rule(scmp_filter_ctx context, const json_t *rule, uint32_t action, int number)
{
	struct scmp_arg_cmp comparisons[SYSCALL_ARGUMENTS];
	const json_t *arguments = json_object_get(rule, "args");
	unsigned count = (unsigned)json_array_size(arguments);
	bool repeats = false;
	for (unsigned i = 0; i < count; i++) {
		comparisons[i] = parse_comparison(json_array_get(arguments, i));
		for (unsigned j = 0; j < i; j++)
			repeats |= comparisons[j].arg == comparisons[i].arg;
	}
	for (unsigned i = 0; i < (repeats ? count : 1); i++)
		assert_int_equal(seccomp_rule_add_array(context, action, number,
							repeats ? 1 : count, comparisons + i),
				 0);
}

/* libseccomp lacks the newest names and takes bare numbers only for the host. So the filter is
 * made for the host from the target's numbers, and then given the target's architecture value. */
static struct filter build_libseccomp_filter(const json_t *profile, enum arch arch,
					     const char *capability)
{
	uint32_t otherwise =
		parse_action(profile, "defaultAction", "defaultErrnoRet", "defaultErrno");
	scmp_filter_ctx context = seccomp_init(otherwise);
	const json_t *rules = json_object_get(profile, "syscalls");
	for (size_t i = 0; i < json_array_size(rules); i++) {
		const json_t *rule = json_array_get(rules, i),
			     *names = json_object_get(rule, "names");
		uint32_t action = parse_action(rule, "action", "errnoRet", "errno");
		if (action == otherwise || !rule_applies(rule, "caps", capability) ||
		    !rule_applies(rule, "arches", arch == ARCH_X86_64 ? "amd64" : "arm64"))
			continue;
		for (size_t j = 0; j < json_array_size(names); j++) {
			const struct syscall *call =
				find_syscall_by_name(json_string_value(json_array_get(names, j)));
			if (call && call->number[arch] != SYSCALL_ABSENT)
				add_rule(context, rule, action, call->number[arch]);
		}
	}
	struct filter filter = export_libseccomp(get_test_arena(), context);
	struct sock_filter *check = (struct sock_filter *)&filter.items[1];
	assert_int_equal(check->k, seccomp_arch_native());
	check->k = get_arch_info(arch)->audit_value;
	return filter;
}

/* The calls that two filters are compared on. */
struct scope {
	enum arch arch;
	bool skipped[SYSCALL_NUMBER_LIMIT];
	bool has_upper_halves;
};

typedef LIST(struct sock_filter) code;

static void build_load(code *program, uint32_t offset)
{
	PUSH(get_test_arena(), program, BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offset));
}

static void add_kill_condition(code *program, uint16_t test, uint32_t k, bool outcome)
{
	PUSH(get_test_arena(), program, BPF_JUMP(BPF_JMP | test | BPF_K, k, !outcome, outcome));
	PUSH(get_test_arena(), program, BPF_STMT(BPF_RET | BPF_K, KILL));
}

/* Allows the calls in the scope to which the filter gives this verdict. */
static struct filter select_calls_with_verdict(struct filter filter, uint32_t verdict,
					       const struct scope *scope)
{
	code program = { 0 };
	build_load(&program, offsetof(struct seccomp_data, arch));
	add_kill_condition(&program, BPF_JEQ, get_arch_info(scope->arch)->audit_value, false);
	build_load(&program, offsetof(struct seccomp_data, nr));
	add_kill_condition(&program, BPF_JGE, SYSCALL_NUMBER_LIMIT, true);
	for (uint32_t number = 0; number < SYSCALL_NUMBER_LIMIT; number++)
		if (scope->skipped[number] || !find_syscall_by_number(scope->arch, number))
			add_kill_condition(&program, BPF_JEQ, number, true);
	for (uint32_t i = 0; !scope->has_upper_halves && i < SYSCALL_ARGUMENTS; i++) {
		build_load(&program,
			   offsetof(struct seccomp_data, args) + i * sizeof(uint64_t) + 4);
		add_kill_condition(&program, BPF_JEQ, 0, false);
	}
	FOR_EACH(original, &filter) {
		struct sock_filter instruction = *original;
		if (instruction.code == (BPF_RET | BPF_K))
			instruction.k = instruction.k == verdict ? SECCOMP_RET_ALLOW : KILL;
		PUSH(get_test_arena(), &program, instruction);
	}
	return (struct filter){ program.items, program.count };
}

/* Equal unless some call gets a verdict from `ours` that `theirs` does not give it. */
static bool filters_differ(struct filter ours, struct filter theirs, const struct scope *scope,
			   struct seccomp_data *ret_call)
{
	FOR_EACH(instruction, &ours) {
		if (instruction->code != (BPF_RET | BPF_K))
			continue;
		struct filter left = select_calls_with_verdict(ours, instruction->k, scope);
		struct filter right = select_calls_with_verdict(theirs, instruction->k, scope);
		struct witness witness;
		enum proof_result result = prove_filter_subset(&left, &right, &witness);
		if (result == PROOF_HOLDS)
			continue;
		assert_int_equal(result, PROOF_REFUTED);
		*ret_call = witness.call;
		assert_int_not_equal(filter_evaluate(&ours, ret_call, nullptr),
				     filter_evaluate(&theirs, ret_call, nullptr));
		return true;
	}
	return false;
}

static size_t count_notes(const struct import_result *result, const char *part)
{
	size_t count = 0;
	for (size_t i = 0; i < result->note_count; i++)
		count += strstr(result->notes[i], part) != nullptr;
	return count;
}

static void expect_reported_differences(const struct import_result *result, struct filter ours,
					struct filter theirs, enum arch arch, size_t expected)
{
	struct scope scope = { .arch = arch };
	struct seccomp_data call;
	assert_false(filters_differ(ours, theirs, &scope, &call));

	size_t changed = 0;
	for (scope.has_upper_halves = true; filters_differ(ours, theirs, &scope, &call);
	     changed++) {
		const char *name = find_syscall_by_number(arch, (uint32_t)call.nr)->name;
		assert_int_equal(count_notes(result, FORMAT("no longer count for %s:", name)), 1);
		scope.skipped[call.nr] = true;
	}
	assert_int_equal(changed, expected);
	assert_int_equal(count_notes(result, "no longer count"), expected);

	call = (struct seccomp_data){ .arch = get_arch_info(arch)->audit_value };
	for (call.nr = 0; call.nr < 2 * SYSCALL_NUMBER_LIMIT; call.nr++) {
		if (find_syscall_by_number(arch, (uint32_t)call.nr))
			continue;
		assert_int_equal(filter_evaluate(&ours, &call, nullptr),
				 SECCOMP_RET_ERRNO | ENOSYS);
		assert_int_equal(count_notes(result, "no known syscall gives ENOSYS"),
				 filter_evaluate(&theirs, &call, nullptr) !=
					 (SECCOMP_RET_ERRNO | ENOSYS));
	}
}

static void differs_only_as_reported(void **state)
{
	const struct row *row = *state;
	struct import_request request = {
		.path = row->is_reference ? get_reference_path(row->file)
					  : get_source_path(row->file),
		.capabilities = &row->capability,
		.capability_count = row->capability != nullptr,
	};
	request.json = read_file(request.path, &request.size);
	struct import_result result = import_seccomp(get_test_arena(), &request);
	assert_null(result.error);
	struct filter ours[ARCH_COUNT];
	export_policy(result.policy, ours);

	json_t *profile = json_loads(request.json, 0, nullptr);
	for (enum arch arch = 0; arch < ARCH_COUNT; arch++)
		expect_reported_differences(&result, ours[arch],
					    build_libseccomp_filter(profile, arch, row->capability),
					    arch, row->changed_calls);
	json_decref(profile);
}

int main(void)
{
	ROW_TESTS(tests, rows, differs_only_as_reported);
	return cmocka_run_group_tests(tests, nullptr, nullptr);
}
