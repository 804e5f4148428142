#include "tools/audit/explain/filter_listing.h"

#include "base/strings.h"
#include "compiler/lower/seccomp/evaluate.h"

enum {
	/* A call index is a syscall number up to SYSCALL_NUMBER_LIMIT, or one of these. */
	FOREIGN_NUMBER = SYSCALL_NUMBER_LIMIT + 1,
	FOREIGN_ARCH,
	CALL_COUNT,

	NAMES_WIDTH = 24,
	MAX_SHOWN_LINES = 4,

	NUMBER_WORD = offsetof(struct seccomp_data, nr),
	ARCH_WORD = offsetof(struct seccomp_data, arch),
	FIRST_ARGUMENT_WORD = offsetof(struct seccomp_data, args),
};

/* The analysis state on entry to an instruction. */
struct instruction_state {
	bool calls[CALL_COUNT];
	uint32_t word; /* the offset of the last load */
};

struct cited_rule {
	const struct syscall_rule *rule;
	struct position position;
	unsigned arguments; /* a bit for each that its condition reads */
};

struct listing {
	struct arena *arena;
	const struct filter *filter;
	enum arch arch;
	struct instruction_state *states;
	LIST(struct cited_rule) rules; /* in source order */
};

static void mark_reached(struct listing *listing, size_t index, uint32_t call, uint32_t word)
{
	listing->states[index].calls[call] = true;
	listing->states[index].word = word;
}

static uint32_t get_known_word(const struct listing *listing, uint32_t call, uint32_t word)
{
	const struct arch_info *arch = get_arch_info(listing->arch);
	if (word == ARCH_WORD)
		return call == FOREIGN_ARCH ? 0 : arch->audit_value;
	return call == FOREIGN_NUMBER ? arch->first_foreign_number : call;
}

/* A test of the number or architecture takes one branch for `call`; an argument test takes both. */
static void propagate_call(struct listing *listing, size_t index, uint32_t call)
{
	const struct sock_filter *instruction = &listing->filter->items[index];
	uint32_t word = listing->states[index].word;
	if (BPF_CLASS(instruction->code) == BPF_RET)
		return;
	if (BPF_CLASS(instruction->code) != BPF_JMP) {
		mark_reached(listing, index + 1, call,
			     BPF_CLASS(instruction->code) == BPF_LD ? instruction->k : word);
	} else if (word < FIRST_ARGUMENT_WORD || BPF_OP(instruction->code) == BPF_JA) {
		size_t distance =
			filter_get_jump_distance(instruction, get_known_word(listing, call, word));
		mark_reached(listing, index + 1 + distance, call, word);
	} else {
		mark_reached(listing, index + 1 + instruction->jt, call, word);
		mark_reached(listing, index + 1 + instruction->jf, call, word);
	}
}

static void compute_reachability(struct listing *listing)
{
	for (uint32_t call = 0; call < CALL_COUNT; call++)
		if (call != FOREIGN_NUMBER || get_arch_info(listing->arch)->first_foreign_number)
			mark_reached(listing, 0, call, ARCH_WORD);
	for (size_t index = 0; index < listing->filter->count; index++)
		for (uint32_t call = 0; call < CALL_COUNT; call++)
			if (listing->states[index].calls[call])
				propagate_call(listing, index, call);
}

static unsigned get_argument_mask(const struct condition *when)
{
	if (!when)
		return 0;
	if (when->kind == CONDITION_IN || when->kind == CONDITION_LESS ||
	    when->kind == CONDITION_GREATER)
		return 1U << when->argument;
	unsigned arguments = 0;
	for (size_t i = 0; i < when->count; i++)
		arguments |= get_argument_mask(when->parts[i]);
	return arguments;
}

static int compare_rule_locations(const void *left, const void *right)
{
	const struct cited_rule *a = left, *b = right;
	return COMPARE(a->rule->at.lo, b->rule->at.lo);
}

/* A guard on a syscall that no rule allows has no effect, and is omitted. */
static void cite_rules(struct listing *listing, const struct sources *sources,
		       const struct syscall_rules *rules)
{
	bool allowed[SYSCALL_NUMBER_LIMIT] = { false };
	FOR_EACH(rule, rules)
		allowed[rule->number] |= rule->effect == SYSCALL_ALLOW;
	FOR_EACH(rule, rules)
		if (rule->at.lo && (rule->effect != SYSCALL_GUARD || allowed[rule->number]))
			PUSH(listing->arena, &listing->rules,
			     { rule, source_get_position(sources, rule->at.lo),
			       get_argument_mask(rule->when) });
	SORT(&listing->rules, compare_rule_locations);
}

static unsigned get_argument_index(uint32_t word)
{
	return (word - FIRST_ARGUMENT_WORD) / sizeof(uint64_t);
}

/* Returns nullptr unless every syscall that reaches `state` has the same name for the argument. */
static const char *find_argument_name(const struct listing *listing,
				      const struct instruction_state *state, unsigned position)
{
	const char *name = nullptr;
	for (uint32_t number = 0; number < SYSCALL_NUMBER_LIMIT; number++) {
		const struct syscall *call = find_syscall_by_number(listing->arch, number);
		if (!call || !state->calls[number])
			continue;
		const struct syscall_argument *argument =
			get_syscall_argument(call, listing->arch, position);
		if (!argument || (name && !strings_equal(name, argument->name)))
			return nullptr;
		name = argument->name;
	}
	return name;
}

static const char *describe_load(const struct listing *listing, size_t index)
{
	uint32_t word = listing->filter->items[index].k;
	if (word < FIRST_ARGUMENT_WORD)
		return word == ARCH_WORD ? "load arch" : "load number";
	const char *name =
		find_argument_name(listing, &listing->states[index], get_argument_index(word));
	return arena_format(listing->arena, "load arg%u%s%s", get_argument_index(word),
			    word % sizeof(uint64_t) ? " high" : "",
			    name ? arena_format(listing->arena, " (%s)", name) : "");
}

static const char *describe_constant(const struct listing *listing, size_t index)
{
	const struct sock_filter *instruction = &listing->filter->items[index];
	uint32_t word = listing->states[index].word, k = instruction->k;
	bool is_bits = BPF_OP(instruction->code) == BPF_JSET;
	const struct syscall *call = find_syscall_by_number(listing->arch, k);
	if (word == ARCH_WORD && k == get_arch_info(listing->arch)->audit_value)
		return get_arch_info(listing->arch)->name;
	if (word == NUMBER_WORD && call && !is_bits)
		return arena_format(listing->arena, "%u (%s)", k, call->name);
	return arena_format(listing->arena, k < 1000 && !is_bits ? "%u" : "0x%x", k);
}

static const char *describe_jump(const struct listing *listing, size_t index)
{
	static const char *const signs[] = { [BPF_JEQ >> 4] = "==",
					     [BPF_JGT >> 4] = ">",
					     [BPF_JGE >> 4] = ">=",
					     [BPF_JSET >> 4] = "&" };
	const struct sock_filter *instruction = &listing->filter->items[index];
	if (BPF_OP(instruction->code) == BPF_JA)
		return arena_format(listing->arena, "goto %zu", index + 1 + instruction->k);
	return arena_format(listing->arena, "if %s %s goto %zu else %zu",
			    signs[BPF_OP(instruction->code) >> 4],
			    describe_constant(listing, index), index + 1 + instruction->jt,
			    index + 1 + instruction->jf);
}

static const char *describe_return(struct arena *arena, uint32_t action)
{
	unsigned error = action & SECCOMP_RET_DATA;
	switch (action & SECCOMP_RET_ACTION_FULL) {
	case SECCOMP_RET_ALLOW:
		return "allow";
	case SECCOMP_RET_KILL_PROCESS:
		return "kill";
	case SECCOMP_RET_TRAP:
		return "trap";
	case SECCOMP_RET_USER_NOTIF:
		return "ask the supervisor";
	case SECCOMP_RET_ERRNO:
		return get_errno_name(error)
			       ? arena_format(arena, "deny with %s", get_errno_name(error))
			       : arena_format(arena, "deny with %u", error);
	default:
		return arena_format(arena, "return 0x%x", action);
	}
}

static const char *describe_instruction(const struct listing *listing, size_t index)
{
	const struct sock_filter *instruction = &listing->filter->items[index];
	switch (BPF_CLASS(instruction->code)) {
	case BPF_LD:
		return describe_load(listing, index);
	case BPF_JMP:
		return describe_jump(listing, index);
	case BPF_RET:
		return describe_return(listing->arena, instruction->k);
	default:
		return arena_format(listing->arena, "and 0x%x", instruction->k);
	}
}

static const char *describe_calls(const struct listing *listing,
				  const struct instruction_state *state)
{
	struct buffer text = { .arena = listing->arena };
	size_t unnamed = 0, absent = 0;
	bool has_unknown = false;
	for (uint32_t number = 0; number <= SYSCALL_NUMBER_LIMIT; number++) {
		const struct syscall *call = find_syscall_by_number(listing->arch, number);
		if (!state->calls[number])
			absent++;
		else if (!call)
			has_unknown = true;
		else if (unnamed || (text.size && text.size + strlen(call->name) >= NAMES_WIDTH))
			unnamed++;
		else
			buffer_join(&text, " ", call->name);
	}
	if (!absent)
		return "every call";
	if (unnamed)
		buffer_format(&text, " +%zu", unnamed);
	if (has_unknown)
		buffer_join(&text, ", ", "unknown");
	if (state->calls[FOREIGN_NUMBER])
		buffer_join(&text, ", ", "x32");
	if (state->calls[FOREIGN_ARCH])
		buffer_join(&text, ", ", "other architectures");
	return buffer_get_string(&text);
}

/* A return cites the rules that give its action, and a test of an argument those that read it. */
static bool is_rule_relevant(const struct listing *listing, const struct cited_rule *cited,
			     size_t index)
{
	const struct sock_filter *instruction = &listing->filter->items[index];
	const struct instruction_state *state = &listing->states[index];
	uint32_t word = BPF_CLASS(instruction->code) == BPF_LD ? instruction->k : state->word;
	if (!state->calls[cited->rule->number])
		return false;
	if (BPF_CLASS(instruction->code) == BPF_RET)
		return cited->rule->action == instruction->k;
	if (word < FIRST_ARGUMENT_WORD || instruction->code == (BPF_JMP | BPF_JA))
		return word != ARCH_WORD;
	return cited->arguments & 1U << get_argument_index(word);
}

static const char *describe_lines(const struct listing *listing, size_t index)
{
	struct buffer text = { .arena = listing->arena };
	struct position last = { 0 };
	size_t lines = 0;
	FOR_EACH(cited, &listing->rules) {
		struct position position = cited->position;
		if ((position.source == last.source && position.line == last.line) ||
		    !is_rule_relevant(listing, cited, index))
			continue;
		if (++lines <= MAX_SHOWN_LINES) {
			if (position.source != last.source)
				buffer_join(&text, " ",
					    string_escape_unprintable(listing->arena,
								      position.source->path));
			buffer_format(&text, "%c%u", position.source == last.source ? ',' : ':',
				      position.line);
		}
		last = position;
	}
	if (lines > MAX_SHOWN_LINES)
		buffer_format(&text, " +%zu", lines - MAX_SHOWN_LINES);
	return buffer_get_string(&text);
}

struct row {
	const char *instruction, *calls, *lines;
};

static int max_width(int width, const char *text)
{
	return (int)strlen(text) > width ? (int)strlen(text) : width;
}

static void write_rows(struct buffer *out, const struct listing *listing)
{
	LIST(struct row) rows = { 0 };
	PUSH(listing->arena, &rows, { "instruction", "reached by", "rules" });
	for (size_t index = 0; index < listing->filter->count; index++)
		PUSH(listing->arena, &rows,
		     { describe_instruction(listing, index),
		       describe_calls(listing, &listing->states[index]),
		       describe_lines(listing, index) });

	int instruction_width = 0, calls_width = 0;
	FOR_EACH(row, &rows) {
		instruction_width = max_width(instruction_width, row->instruction);
		calls_width = max_width(calls_width, row->calls);
	}
	for (size_t i = 0; i < rows.count; i++) {
		const struct row *row = &rows.items[i];
		buffer_format(out, "%4s  %-*s  ",
			      i ? arena_format(listing->arena, "%zu", i - 1) : "",
			      instruction_width, row->instruction);
		if (*row->lines)
			buffer_format(out, "%-*s  %s\n", calls_width, row->calls, row->lines);
		else
			buffer_format(out, "%s\n", row->calls);
	}
}

void listing_write(struct buffer *out, const struct sources *sources,
		   const struct syscall_rules *rules, const struct filter *filter)
{
	struct listing listing = {
		.arena = out->arena,
		.filter = filter,
		.arch = rules->arch,
		.states = NEW_ARRAY(out->arena, struct instruction_state, filter->count),
	};
	cite_rules(&listing, sources, rules);
	compute_reachability(&listing);
	write_rows(out, &listing);
}
