/* `and`, `or` and "the first rule that matches" are one operation: substitute a second decision for
 * a given leaf of the first. Merging gives an ordered diagram, which never repeats a test but may
 * grow exponentially; chaining grows linearly. Both are tried at every step, and the smaller is
 * kept. */
#include "compiler/lower/seccomp/verdict.h"

#include <stdlib.h>

#include "compiler/lower/seccomp/comparison.h"
#include "compiler/lower/seccomp/prune.h"

/* An ordered form is dropped when it outgrows the smallest by this factor and margin. */
constexpr int ORDERED_GROWTH = 4;
constexpr int ORDERED_MARGIN = 512;
/* After this many discarded merges the margin is 0, which bounds the wasted work. */
constexpr int DROP_LIMIT = 64;
/* How many branches a merge may make for each instruction that it may keep. */
constexpr int MERGE_BUDGET_FACTOR = 4;

/* Two equivalent decisions. Either is nullptr if it grew too large. */
struct forms {
	struct decision *ordered, *smallest;
	size_t instructions; /* of the smallest */
	size_t position; /* among its siblings, to make sorting stable */
};

static struct forms create_leaf_forms(struct decision *leaf)
{
	return (struct forms){ .ordered = leaf, .smallest = leaf };
}

/* Makes `form` the smallest if it is. Returns its size, or SIZE_MAX if no filter could hold it.
 * That limit also bounds the depth of every recursion over decisions. */
static size_t consider_form(struct decision_graph *graph, struct forms *forms,
			    struct decision *form)
{
	if (!form)
		return SIZE_MAX;
	struct decision_size size = decision_measure(graph, form);
	if (size.nodes > BPF_MAXINSNS)
		return SIZE_MAX;
	if (!forms->smallest || size.instructions < forms->instructions) {
		forms->smallest = form;
		forms->instructions = size.instructions;
	}
	return size.instructions;
}

static bool is_leaf(const struct forms *forms)
{
	return forms->smallest && !forms->smallest->count;
}

static struct forms substitute_leaf(struct decision_graph *graph, struct forms first,
				    struct decision *leaf, struct forms rest)
{
	if (is_leaf(&first))
		return first.smallest == leaf ? rest : first;
	if (rest.smallest == leaf)
		return first;

	size_t sum = first.instructions + rest.instructions;
	size_t size_limit = ORDERED_GROWTH * sum + (graph->drops < DROP_LIMIT ? ORDERED_MARGIN : 0);
	struct forms both = { .instructions = sum };
	if (first.ordered && rest.ordered) {
		struct decision *ordered = decision_merge(graph, first.ordered, leaf, rest.ordered,
							  MERGE_BUDGET_FACTOR * size_limit);
		if (consider_form(graph, &both, ordered) <= size_limit)
			both.ordered = ordered;
		else
			graph->drops++;
	}
	/* A chain needs about `sum` instructions, so it is skipped if the merge is already
	 * smaller. */
	bool has_saved = both.smallest && both.instructions < sum &&
			 first.smallest == first.ordered && rest.smallest == rest.ordered;
	if (first.smallest && rest.smallest && !has_saved)
		consider_form(graph, &both,
			      decision_chain(graph, first.smallest, leaf, rest.smallest));
	return both;
}

/* Substitutes each part for `leaf` in the previous one. Bisection keeps the work near linear. */
static struct forms combine_in_order(struct decision_graph *graph, const struct forms *parts,
				     size_t count, struct decision *leaf)
{
	if (count <= 1)
		return count ? parts[0] : create_leaf_forms(leaf);
	size_t half = count / 2;
	struct forms first = combine_in_order(graph, parts, half, leaf);
	return substitute_leaf(graph, first, leaf,
			       combine_in_order(graph, parts + half, count - half, leaf));
}

static uint64_t get_first_operand(const struct forms *forms)
{
	return forms->smallest ? decision_get_rank(forms->smallest) : 0;
}

static uint64_t get_first_boundary(const struct forms *forms)
{
	return forms->smallest && forms->smallest->count ? forms->smallest->branches[1].first : 0;
}

static int compare_first_tests(const void *left, const void *right)
{
	const struct forms *a = left, *b = right;
	if (get_first_operand(a) != get_first_operand(b))
		return COMPARE(get_first_operand(a), get_first_operand(b));
	return COMPARE(get_first_boundary(a), get_first_boundary(b))
		       ?: COMPARE(a->position, b->position);
}

/* Like combine_in_order(), for parts that end at `leaf` or at one other leaf, so that their order
 * does not matter. Parts that start with the same operand are combined first. */
static struct forms combine_unordered(struct decision_graph *graph, struct forms *parts,
				      size_t count, struct decision *leaf)
{
	for (size_t i = 0; i < count; i++) {
		if (is_leaf(&parts[i]) && parts[i].smallest != leaf)
			return parts[i];
		parts[i].position = i;
	}
	if (count > 1)
		qsort(parts, count, sizeof(*parts), compare_first_tests);
	size_t groups = 0;
	for (size_t start = 0, end = 0; start < count; start = end) {
		while (end < count &&
		       get_first_operand(&parts[end]) == get_first_operand(&parts[start]))
			end++;
		parts[groups++] = combine_in_order(graph, parts + start, end - start, leaf);
	}
	return combine_in_order(graph, parts, groups, leaf);
}

static struct forms decide_condition(struct decision_graph *graph,
				     const struct condition *condition, struct decision *yes,
				     struct decision *no)
{
	if (!condition)
		return create_leaf_forms(yes);
	switch (condition->kind) {
	case CONDITION_IN:
	case CONDITION_LESS:
	case CONDITION_GREATER: {
		struct forms forms = { .instructions = condition->count };
		consider_form(graph, &forms, comparison_decide(graph, condition, yes, no));
		forms.ordered = forms.smallest;
		return forms;
	}
	case CONDITION_NOT:
		return decide_condition(graph, condition->parts[0], no, yes);
	case CONDITION_AND:
	case CONDITION_OR:
		break;
	}
	struct forms *parts = NEW_ARRAY(graph->arena, struct forms, condition->count);
	for (size_t i = 0; i < condition->count; i++)
		parts[i] = decide_condition(graph, condition->parts[i], yes, no);
	return combine_unordered(graph, parts, condition->count,
				 condition->kind == CONDITION_AND ? yes : no);
}

/* Ends at `yes` if any of the rules matches, else at `no`. */
static struct forms decide_any_match(struct decision_graph *graph,
				     const struct syscall_rule *const *rules, size_t count,
				     struct decision *yes, struct decision *no)
{
	struct forms *parts = NEW_ARRAY(graph->arena, struct forms, count);
	for (size_t i = 0; i < count; i++)
		parts[i] = decide_condition(graph, rules[i]->when, yes, no);
	return combine_unordered(graph, parts, count, no);
}

/* Ends at the action of the first rule that matches, else at `open`. */
static struct forms decide_first_match(struct decision_graph *graph,
				       const struct syscall_rule *const *rules, size_t count,
				       struct decision *open)
{
	struct forms *runs = NEW_ARRAY(graph->arena, struct forms, count);
	size_t run_count = 0;
	for (size_t start = 0, end = 0; start < count; start = end) {
		while (end < count && rules[end]->action == rules[start]->action)
			end++;
		runs[run_count++] =
			decide_any_match(graph, rules + start, end - start,
					 decision_leaf(graph, rules[start]->action), open);
	}
	return combine_in_order(graph, runs, run_count, open);
}

/* Denials come first, strongest first; the kernel ranks the lowest signed action strongest. */
static int64_t get_precedence(const struct syscall_rule *rule)
{
	if (rule->effect == SYSCALL_DENY)
		return (int32_t)(rule->action & SECCOMP_RET_ACTION_FULL);
	return (int64_t)INT32_MAX + (rule->effect == SYSCALL_ALLOW ? 1 : 2);
}

static int compare_precedence(const void *left, const void *right)
{
	const struct syscall_rule *a = *(const struct syscall_rule *const *)left;
	const struct syscall_rule *b = *(const struct syscall_rule *const *)right;
	if (get_precedence(a) != get_precedence(b))
		return COMPARE(get_precedence(a), get_precedence(b));
	return COMPARE(a, b);
}

static size_t count_effect(const struct syscall_rule *const *rules, size_t count,
			   enum syscall_effect effect)
{
	size_t found = 0;
	for (size_t i = 0; i < count; i++)
		found += rules[i]->effect == effect;
	return found;
}

struct verdict verdict_decide(struct decision_graph *graph, const struct syscall_rule **rules,
			      size_t count, uint32_t default_action)
{
	qsort(rules, count, sizeof(const struct syscall_rule *), compare_precedence);
	size_t denials = count_effect(rules, count, SYSCALL_DENY);
	size_t allowances = count_effect(rules, count, SYSCALL_ALLOW);
	size_t guards = count - denials - allowances;

	struct decision *open = decision_leaf(graph, DECISION_OPEN);
	struct forms stages[4];
	stages[0] = decide_first_match(graph, rules, denials, open);
	stages[1] = decide_any_match(graph, rules + denials, allowances, open,
				     decision_leaf(graph, default_action));
	stages[2] = decide_first_match(graph, rules + count - guards, guards, open);
	stages[3] = create_leaf_forms(decision_leaf(graph, SECCOMP_RET_ALLOW));
	struct forms whole = combine_in_order(graph, stages, ARRAY_LEN(stages), open);

	if (whole.ordered)
		consider_form(graph, &whole, decision_prune(graph, whole.ordered));
	return (struct verdict){ whole.smallest, whole.instructions };
}
