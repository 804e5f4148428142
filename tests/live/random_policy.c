#include "tests/live/random_policy.h"

#include <errno.h>
#include <inttypes.h>

#include "base/buffer.h"
#include "base/strings.h"
#include "tests/support/random_rules.h"

struct writer {
	struct arena *arena;
	struct random *random;
	const struct syscall *call;
};

static bool is_ordering(enum form form)
{
	return form >= FORM_LESS && form <= FORM_AT_LEAST;
}

static uint64_t get_width_mask(const struct syscall_argument *argument)
{
	return UINT64_MAX >> (64 - argument->bits);
}

/* Interprets the low bits as a number of the argument's width. */
static integer interpret_bits(uint64_t bits, const struct syscall_argument *argument,
			      bool is_signed)
{
	integer number = bits & get_width_mask(argument), span = (integer)1 << argument->bits;
	return is_signed && number >= span / 2 ? number - span : number;
}

static struct written_value format_number(const struct writer *writer, integer number)
{
	static const char *const formats[] = { "%s%" PRIu64, "%s0x%" PRIx64, "%s0o%" PRIo64 };
	const char *text =
		arena_format(writer->arena, RANDOM_ITEM(writer->random, formats),
			     number < 0 ? "-" : "", (uint64_t)(number < 0 ? -number : number));
	return (struct written_value){ text, { number, number } };
}

/* These fit any argument. Two of them differ between the targets. */
static struct written_value pick_constants(const struct writer *writer, bool is_narrow)
{
	static const char *const narrow[] = { "AF_INET6", "PROT_EXEC", "O_CREAT", "SIGKILL" };
	static const char *const wide[] = { "O_DIRECTORY", "O_NOFOLLOW", "CLONE_NEWUSER",
					    "O_CREAT" };
	struct written_value value = { 0 };
	struct buffer text = { .arena = writer->arena };
	do {
		const struct constant *constant =
			find_constant_by_name(is_narrow ? RANDOM_ITEM(writer->random, narrow)
							: RANDOM_ITEM(writer->random, wide));
		buffer_join(&text, " | ", constant->name);
		for (enum arch arch = 0; arch < ARCH_COUNT; arch++)
			value.on[arch] |= constant->value[arch];
	} while (random_one_in(writer->random, 3));
	value.text = text.bytes;
	return value;
}

static struct written_value generate_value(const struct writer *writer,
					   const struct written_condition *test,
					   const struct syscall_argument *argument)
{
	uint64_t bits = generate_random_value(writer->random);
	if (test->mask.text)
		bits &= (uint64_t)test->mask.on[ARCH_X86_64] &
			(uint64_t)test->mask.on[ARCH_AARCH64];
	else if (random_one_in(writer->random, 5))
		return pick_constants(writer, argument->bits == 16);
	if (test->form == FORM_HAS && (bits & get_width_mask(argument)) == 0)
		bits = 1;
	/* A bound has the operand's sign. A pattern of bits may be written with either. */
	bool is_signed = is_ordering(test->form) ? argument->is_signed && !test->mask.text
						 : random_one_in(writer->random, 2);
	return format_number(writer, interpret_bits(bits, argument, is_signed));
}

static bool has_argument_named(const struct syscall *call, const char *name)
{
	for (unsigned i = 0; i < call->argument_count; i++)
		if (strings_equal(call->arguments[i].name, name))
			return true;
	return false;
}

static const struct syscall_argument *choose_argument(const struct writer *writer,
						      struct written_condition *test)
{
	const struct syscall *call = writer->call;
	unsigned position = (unsigned)random_below(writer->random, call->argument_count);
	const struct syscall_argument *argument = get_syscall_argument(call, ARCH_X86_64, position);
	const char *numbered = arena_format(writer->arena, "arg%u", position);
	bool is_named = random_one_in(writer->random, 2) || has_argument_named(call, numbered);
	test->argument = is_named ? argument->name : numbered;
	for (enum arch arch = 0; arch < ARCH_COUNT; arch++) {
		test->position[arch] = position;
		for (unsigned i = 0; is_named && i < call->argument_count; i++)
			if (strings_equal(get_syscall_argument(call, arch, i)->name,
					  argument->name))
				test->position[arch] = i;
	}
	return argument;
}

static const struct written_condition *generate_condition(const struct writer *writer,
							  unsigned depth)
{
	struct random *random = writer->random;
	struct written_condition *when = NEW(writer->arena, struct written_condition, .count = 1);
	if (depth > 0 && random_one_in(random, 2)) {
		when->form = FORM_NOT + random_below(random, 3);
		when->count = when->form == FORM_NOT ? 1 : 2 + random_below(random, 2);
		for (size_t i = 0; i < when->count; i++)
			when->parts[i] = generate_condition(writer, depth - 1);
		return when;
	}

	when->form = random_below(random, FORM_HAS + 1);
	const struct syscall_argument *argument = choose_argument(writer, when);
	if (when->form != FORM_HAS && random_one_in(random, 4))
		when->mask = generate_value(writer, &(struct written_condition){ .form = FORM_HAS },
					    argument);
	if (when->form == FORM_IN)
		when->count += random_below(random, MAX_PARTS);
	for (size_t i = 0; i < when->count; i++)
		when->values[i] = generate_value(writer, when, argument);
	return when;
}

/* Parentheses only where they are required, to test operator precedence. */
static void write_condition(struct buffer *text, const struct written_condition *when,
			    enum form outer)
{
	static const char *const keywords[] = { "==",	"!=",  "<",    "<=",	">",   ">=",
						"in {", "has", "not ", " and ", " or " };
	if (when->form == FORM_NOT || when->form == FORM_AND || when->form == FORM_OR) {
		buffer_format(text, "%s", when->form > outer ? "(" : "");
		for (size_t i = 0; i < when->count; i++) {
			buffer_format(text, "%s",
				      i > 0 || when->form == FORM_NOT ? keywords[when->form] : "");
			write_condition(text, when->parts[i], when->form);
		}
		buffer_format(text, "%s", when->form > outer ? ")" : "");
		return;
	}
	if (when->mask.text)
		buffer_format(text, "(%s & %s) %s", when->argument, when->mask.text,
			      keywords[when->form]);
	else
		buffer_format(text, "%s %s", when->argument, keywords[when->form]);
	for (size_t i = 0; i < when->count; i++)
		buffer_format(text, "%s %s", i ? "," : "", when->values[i].text);
	buffer_format(text, "%s", when->form == FORM_IN ? " }" : "");
}

static const char *get_action_keyword(uint32_t action)
{
	if (action == SECCOMP_RET_KILL_PROCESS || action == SECCOMP_RET_TRAP)
		return action == SECCOMP_RET_TRAP ? "trap" : "kill";
	return get_errno_name(action & SECCOMP_RET_DATA);
}

static void write_rule(struct buffer *text, const struct written_rule *rule)
{
	bool allows = rule->action == SECCOMP_RET_ALLOW;
	buffer_format(text, "    %s syscall %s", allows ? "allow" : "deny", rule->call->name);
	if (rule->only_arch >= 0)
		buffer_format(text, " on %s", get_arch_info(rule->only_arch)->name);
	if (rule->when) {
		buffer_format(text, " where ");
		write_condition(text, rule->when, FORM_OR);
	}
	if (!allows && rule->action != (SECCOMP_RET_ERRNO | EPERM))
		buffer_format(text, " with %s", get_action_keyword(rule->action));
	buffer_format(text, "\n");
}

static const struct syscall *pick_syscall(struct random *random)
{
	/* The rare kinds of argument, and the one call whose order differs between the targets. */
	static const char *const preferred_syscalls[] = { "clone", "lseek", "fchmod", "socket",
							  "prctl" };
	size_t count;
	const struct syscall *table = get_syscall_table(&count);
	const struct syscall *call = &table[random_below(random, count)];
	if (random_one_in(random, 3) || call->argument_count == 0 ||
	    strings_equal(call->name, "exit_group"))
		return find_syscall_by_name(RANDOM_ITEM(random, preferred_syscalls));
	return call;
}

static struct written_rule generate_rule(const struct writer *writer)
{
	struct random *random = writer->random;
	struct written_rule rule = { writer->call, -1, SECCOMP_RET_ALLOW, nullptr };
	enum arch arch = random_below(random, ARCH_COUNT);
	if (random_one_in(random, 8) && writer->call->number[arch] != SYSCALL_ABSENT)
		rule.only_arch = (int)arch;
	/* One errno for each syscall, as two that overlap are an error. */
	if (random_one_in(random, 2))
		rule.action = SECCOMP_RET_ERRNO | (1 + strlen(writer->call->name) % 5);
	if (random_one_in(random, 16))
		rule.action =
			random_one_in(random, 2) ? SECCOMP_RET_TRAP : SECCOMP_RET_KILL_PROCESS;
	if (!random_one_in(random, 6))
		rule.when = generate_condition(writer, (unsigned)random_below(random, 4));
	return rule;
}

struct written_policy generate_random_policy(struct arena *arena, struct random *random)
{
	static const char *const groups[] = { "@all",	 "@all",  "@file_io",
					      "@socket", nullptr, nullptr };
	struct written_policy policy = { .default_action = SECCOMP_RET_ERRNO | EPERM };
	struct buffer text = { .arena = arena };
	buffer_format(&text, "avpol 1\nprofile random {\n    allow syscall exit_group\n");
	policy.allowed_group = RANDOM_ITEM(random, groups);
	if (policy.allowed_group)
		buffer_format(&text, "    allow syscall %s\n", policy.allowed_group);
	if (random_one_in(random, 3)) {
		policy.default_action = SECCOMP_RET_ERRNO | EROFS;
		buffer_format(&text, "    default deny with EROFS\n");
	}

	struct writer writer = { arena, random, nullptr };
	for (size_t count = 1 + random_below(random, 16); policy.rules.count < count;) {
		if (!writer.call || random_one_in(random, 2))
			writer.call = pick_syscall(random);
		PUSH(arena, &policy.rules, generate_rule(&writer));
		write_rule(&text, &policy.rules.items[policy.rules.count - 1]);
	}
	buffer_format(&text, "}\n");
	policy.text = text.bytes;
	return policy;
}

static void set_boundary_values(struct random *random, const struct written_condition *when,
				const struct syscall *syscall, enum arch arch,
				struct seccomp_data *call)
{
	if (when->form >= FORM_NOT) {
		size_t first = random_below(random, when->count);
		for (size_t i = 0; i < when->count; i++)
			set_boundary_values(random, when->parts[(first + i) % when->count], syscall,
					    arch, call);
		return;
	}
	static const int64_t steps[] = { 0, 0, 0, 1, -1, 1LL << 31, 1LL << 32, INT64_MIN };
	unsigned position = when->position[arch];
	uint64_t value = (uint64_t)when->values[random_below(random, when->count)].on[arch];
	value += (uint64_t)RANDOM_ITEM(random, steps);
	uint64_t read = get_width_mask(get_syscall_argument(syscall, arch, position));
	if (when->mask.text)
		read &= (uint64_t)when->mask.on[arch];
	call->args[position] = (value & read) | (call->args[position] & ~read);
}

struct seccomp_data generate_call_for_policy(struct random *random,
					     const struct written_policy *policy, enum arch arch)
{
	struct seccomp_data call = { .arch = get_arch_info(arch)->audit_value };
	for (size_t i = 0; i < SYSCALL_ARGUMENTS; i++)
		call.args[i] = generate_random_value(random);
	const struct written_rule *rule =
		&policy->rules.items[random_below(random, policy->rules.count)];
	call.nr = rule->call->number[arch];
	if (call.nr == SYSCALL_ABSENT || random_one_in(random, 8))
		call.nr = (int)random_below(random, SYSCALL_NUMBER_LIMIT + 64);
	else if (rule->when)
		set_boundary_values(random, rule->when, rule->call, arch, &call);
	return call;
}

static bool evaluate_comparison(const struct written_condition *when, const struct syscall *syscall,
				enum arch arch, const struct seccomp_data *call)
{
	const struct syscall_argument *argument =
		get_syscall_argument(syscall, arch, when->position[arch]);
	bool is_signed = argument->is_signed && !when->mask.text;
	uint64_t bits = call->args[when->position[arch]];
	if (when->mask.text)
		bits &= (uint64_t)when->mask.on[arch];
	integer operand = interpret_bits(bits, argument, is_signed),
		bound = when->values[0].on[arch];

	bool is_among = false;
	for (size_t i = 0; i < when->count; i++)
		is_among |= operand ==
			    interpret_bits((uint64_t)when->values[i].on[arch], argument, is_signed);
	const bool results[] = {
		[FORM_EQUAL] = is_among,
		[FORM_NOT_EQUAL] = !is_among,
		[FORM_LESS] = (operand < bound),
		[FORM_AT_MOST] = operand <= bound,
		[FORM_GREATER] = (operand > bound),
		[FORM_AT_LEAST] = operand >= bound,
		[FORM_IN] = is_among,
		[FORM_HAS] = ((uint64_t)bound & ~bits & get_width_mask(argument)) == 0,
	};
	return results[when->form];
}

static bool evaluate_written_condition(const struct written_condition *when,
				       const struct syscall *syscall, enum arch arch,
				       const struct seccomp_data *call)
{
	if (when->form < FORM_NOT)
		return evaluate_comparison(when, syscall, arch, call);
	size_t held = 0;
	for (size_t i = 0; i < when->count; i++)
		held += evaluate_written_condition(when->parts[i], syscall, arch, call);
	return when->form == FORM_OR ? held > 0
				     : held == (when->form == FORM_AND ? when->count : 0);
}

bool is_in_allowed_group(const struct written_policy *policy, const struct syscall *call)
{
	const char *group = policy->allowed_group;
	return strings_equal(call->name, "exit_group") ||
	       (group && (strings_equal(group, "@all") || strings_equal(group + 1, call->group)));
}

bool written_rule_applies(const struct written_rule *rule, const struct syscall *call,
			  enum arch arch)
{
	return rule->call == call && (rule->only_arch < 0 || rule->only_arch == (int)arch);
}

uint32_t evaluate_written_policy(const struct written_policy *policy, enum arch arch,
				 const struct seccomp_data *call)
{
	const struct syscall *syscall = find_syscall_by_number(arch, (uint32_t)call->nr);
	if (!syscall)
		return SECCOMP_RET_ERRNO | ENOSYS;
	bool is_matched = is_in_allowed_group(policy, syscall);
	/* As signed numbers, the kernel's values rise from kill through trap and errno to allow. */
	uint32_t strictest = SECCOMP_RET_ALLOW;
	FOR_EACH(rule, &policy->rules) {
		if (!written_rule_applies(rule, syscall, arch) ||
		    (rule->when && !evaluate_written_condition(rule->when, syscall, arch, call)))
			continue;
		is_matched = true;
		if ((int32_t)rule->action < (int32_t)strictest)
			strictest = rule->action;
	}
	return is_matched ? strictest : policy->default_action;
}
