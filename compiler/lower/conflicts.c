/* Finds two denials that give the same call different errnos. Bisects the rules, so that many
 * denials of one syscall do not cost a proof per pair. */
#include "compiler/lower/proof/proof.h"
#include "compiler/lower/syscalls.h"
#include "compiler/model/keywords.h"

struct rule_slice {
	const struct syscall_rule **items;
	size_t count;
};

struct conflict_search {
	struct diagnostics *diagnostics;
	struct arena scratch;
	enum arch arch;
};

static const struct condition *build_disjunction(struct arena *arena, struct rule_slice slice)
{
	const struct condition **parts = NEW_ARRAY(arena, const struct condition *, slice.count);
	for (size_t i = 0; i < slice.count; i++) {
		parts[i] = slice.items[i]->when;
		if (!parts[i] || slice.count == 1)
			return parts[i];
	}
	return NEW(arena, struct condition, .kind = CONDITION_OR, .count = slice.count,
		   .parts = parts);
}

static void report_conflict(struct conflict_search *search, const struct syscall_rule *a,
			    const struct syscall_rule *b, const struct witness *witness)
{
	struct arena *arena = search->diagnostics->arena;
	const struct syscall_rule *first = a->at.lo < b->at.lo ? a : b,
				  *second = first == a ? b : a;
	struct diagnostic *error = report_error(
		search->diagnostics, "errno-conflict", second->at,
		"one call of %s is denied with both %s and %s",
		find_syscall_by_number(search->arch, a->number)->name,
		format_action(arena, first->action), format_action(arena, second->action));
	diagnostic_add_note(error, first->at, "the other denial");
	struct seccomp_data call = witness->call;
	call.nr = (int)a->number;
	diagnostic_set_help(error, "both match %s; narrow one of them, or give them the same errno",
			    format_syscall(arena, search->arch, &call));
}

/* Returns true if an error was reported. */
static bool find_overlap(struct conflict_search *search, struct rule_slice a, struct rule_slice b)
{
	struct witness witness = { 0 };
	enum proof_result result = prove_disjoint(build_disjunction(&search->scratch, a),
						  build_disjunction(&search->scratch, b), &witness);
	if (result == PROOF_HOLDS)
		return false;
	if (result != PROOF_REFUTED) {
		report_error(search->diagnostics, "too-large", a.items[0]->at,
			     "this syscall's denials are too complex to prove free of conflicts");
		search->diagnostics->has_reached_limit = true;
		return true;
	}
	if (a.count == 1 && b.count == 1) {
		report_conflict(search, a.items[0], b.items[0], &witness);
		return true;
	}
	if (a.count < b.count)
		return find_overlap(search, b, a);
	size_t half = a.count / 2;
	return find_overlap(search, (struct rule_slice){ a.items, half }, b) ||
	       find_overlap(search, (struct rule_slice){ a.items + half, a.count - half }, b);
}

/* `slice` holds the denials of one syscall, sorted by errno. */
static bool find_conflict(struct conflict_search *search, struct rule_slice slice)
{
	if (slice.items[0]->action == slice.items[slice.count - 1]->action)
		return false;
	uint32_t middle = (slice.items[0]->action + slice.items[slice.count - 1]->action) / 2;
	size_t split = 1;
	while (slice.items[split]->action <= middle)
		split++;
	struct rule_slice low = { slice.items, split },
			  high = { slice.items + split, slice.count - split };
	return find_overlap(search, low, high) || find_conflict(search, low) ||
	       find_conflict(search, high);
}

static int compare_denials(const void *left, const void *right)
{
	const struct syscall_rule *a = *(const struct syscall_rule *const *)left;
	const struct syscall_rule *b = *(const struct syscall_rule *const *)right;
	if (a->number != b->number)
		return COMPARE(a->number, b->number);
	return a->action != b->action ? COMPARE(a->action, b->action) : COMPARE(a, b);
}

void check_errno_conflicts(struct diagnostics *diagnostics, const struct syscall_rules *rules)
{
	struct conflict_search search = { diagnostics, .arch = rules->arch };
	LIST(const struct syscall_rule *) denials = { 0 };
	FOR_EACH(rule, rules)
		if (rule->effect == SYSCALL_DENY &&
		    (rule->action & SECCOMP_RET_ACTION_FULL) == SECCOMP_RET_ERRNO)
			PUSH(&search.scratch, &denials, rule);
	SORT(&denials, compare_denials);
	for (size_t first = 0, end = 0; first < denials.count && !diagnostics_are_full(diagnostics);
	     first = end) {
		while (end < denials.count &&
		       denials.items[end]->number == denials.items[first]->number)
			end++;
		find_conflict(&search, (struct rule_slice){ denials.items + first, end - first });
	}
	arena_free(&search.scratch);
}
