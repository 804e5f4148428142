/* Finds file, port and scope rules that a denial cancels, or that another rule implies. */
#include "compiler/model/keywords.h"
#include "compiler/model/path_tree.h"
#include "tools/audit/lint/linter.h"

struct lint_context {
	struct linter *linter;
	const struct map *inherited;
	struct arena scratch;
};

static bool is_own(const struct lint_context *context, struct span at)
{
	return is_own_rule(context->linter, context->inherited, at);
}

static void report_dead(struct lint_context *context, struct span at, const char *subject,
			struct span denial)
{
	diagnostic_add_note(lint_warn(context->linter, "dead-rule", at,
				      "this does not allow %s, because `deny` beats `allow`",
				      subject),
			    denial, "denied here");
}

static struct diagnostic *report_redundant(struct lint_context *context, struct span at, bool deny,
					   const char *subject, struct span other)
{
	const char *verb = deny ? "denied" : "allowed";
	struct diagnostic *warning =
		lint_warn(context->linter, "redundant-rule", at, "%s is %s already", subject, verb);
	diagnostic_add_note(warning, other, "%s here", verb);
	return warning;
}

/* Of two equivalent rules the later is reported; an inherited rule counts as earlier. */
static int compare_origins(const struct lint_context *context, struct span a, struct span b)
{
	int order = COMPARE(!map_find(context->inherited, &a, sizeof(a)),
			    !map_find(context->inherited, &b, sizeof(b)));
	return order ? order : COMPARE(a.lo, b.lo);
}

/* The union of some rules' rights, as an immutable list of the rules that each added a right. */
struct cover {
	uint64_t rights;
	const struct file_rule *last_rule; /* nullptr if the cover is empty */
	const struct cover *previous;
};

/* Returns the earliest rule of `cover` that has any of `rights`. */
static const struct file_rule *find_covering_rule(const struct cover *cover, uint64_t rights)
{
	while (cover->previous && (cover->previous->rights & rights))
		cover = cover->previous;
	return cover->last_rule;
}

static const struct cover *extend_cover(struct arena *arena, const struct cover *cover,
					const struct file_rule *rule)
{
	return rule->rights & ~cover->rights
		       ? NEW(arena, struct cover, cover->rights | rule->rights, rule, cover)
		       : cover;
}

static int compare_file_rules(const void *left, const void *right, void *context)
{
	const struct file_rule *a = *(const struct file_rule *const *)left,
			       *b = *(const struct file_rule *const *)right;
	int order = path_expression_compare(a->location, b->location);
	if (!order)
		order = COMPARE(b->deny, a->deny);
	if (!order)
		order = COMPARE(__builtin_popcountll(b->rights), __builtin_popcountll(a->rights));
	return order ? order : compare_origins(context, a->at, b->at);
}

/* The rights that the earlier rules at or above one path allow and deny. */
struct level {
	const struct cover *allowed, *denied;
};

static void check_file_rule(struct lint_context *context, const struct file_rule *rule,
			    const struct level *level)
{
	struct arena *arena = &context->scratch;
	uint64_t dead = rule->deny ? 0 : rule->rights & level->denied->rights;
	/* `read` still has an effect when only `list` is denied. */
	if ((rule->rights & AVP_FS_READ_FILE) && !(dead & AVP_FS_READ_FILE))
		dead &= ~RIGHT_LIST;
	const struct cover *same = rule->deny ? level->denied : level->allowed;
	if (!dead && (rule->rights & ~same->rights))
		return;
	const char *subject = arena_format(
		arena, "%s on %s",
		format_keywords(arena, &file_right_keywords, dead ? dead : rule->rights),
		path_expression_format(arena, rule->location));
	const struct file_rule *other =
		find_covering_rule(dead ? level->denied : same, dead ? dead : rule->rights);
	if (dead) {
		report_dead(context, rule->at, subject, other->at);
		return;
	}
	struct diagnostic *warning =
		report_redundant(context, rule->at, rule->deny, subject, other->at);
	if (path_expression_compare(other->location, rule->location) != 0)
		diagnostic_set_help(warning,
				    "it matters only if the path is missing, or is a link");
}

static void check_file_rules(struct lint_context *context, const struct profile *profile)
{
	struct arena *arena = &context->scratch;
	LIST(const struct file_rule *) rules = { 0 };
	PUSH_ALL(arena, &rules, &profile->file_rules);
	if (rules.count)
		qsort_r(rules.items, rules.count, sizeof(void *), compare_file_rules, context);
	struct path_tree tree = {};
	FOR_EACH(rule, &rules)
		PUSH(arena, &tree, { (*rule)->location, .value = *rule });
	path_tree_link(&tree);

	static const struct cover empty = {};
	struct level *levels = NEW_ARRAY(arena, struct level, tree.count);
	FOR_EACH(node, &tree) {
		const struct file_rule *rule = node->value;
		struct level *level = &levels[node - tree.items];
		*level = node->parent ? levels[node->parent - tree.items]
				      : (struct level){ &empty, &empty };
		if (is_own(context, rule->at))
			check_file_rule(context, rule, level);
		const struct cover **cover = rule->deny ? &level->denied : &level->allowed;
		*cover = extend_cover(arena, *cover, rule);
	}
}

static int compare_port_rules(const void *left, const void *right, void *context)
{
	const struct port_rule *a = *(const struct port_rule *const *)left,
			       *b = *(const struct port_rule *const *)right;
	int order = a->first != b->first ? COMPARE(a->first, b->first) : COMPARE(b->last, a->last);
	return order ? order : compare_origins(context, a->at, b->at);
}

/* Returns, for each port, the last port of the denied run that contains it, or -1 if it is not
 * denied. Returns nullptr if no rule denies. */
static const int *compute_denied_runs(struct arena *arena, const struct port_rule *const *sorted,
				      size_t count)
{
	int *runs = nullptr, next = 0;
	for (size_t i = 0; i < count; i++) {
		if (sorted[i]->deny && !runs)
			runs = memset(NEW_ARRAY(arena, int, PORT_COUNT + 1), -1,
				      (PORT_COUNT + 1) * sizeof(int));
		if (sorted[i]->deny)
			for (next = next > sorted[i]->first ? next : sorted[i]->first;
			     next <= sorted[i]->last; next++)
				runs[next] = next;
	}
	for (int port = next - 1; port >= 0; port--)
		if (runs[port] >= 0 && runs[port + 1] >= 0)
			runs[port] = runs[port + 1];
	return runs;
}

static struct span find_port_denial(const struct port_rule *const *rules, size_t count,
				    unsigned port)
{
	for (size_t i = 0; i < count; i++)
		if (rules[i]->deny && rules[i]->first <= port && port <= rules[i]->last)
			return rules[i]->at;
	return (struct span){ 0 };
}

static void check_port_rules(struct lint_context *context, const struct profile *profile,
			     unsigned right)
{
	struct arena *arena = &context->scratch;
	LIST(const struct port_rule *) rules = { 0 };
	FOR_EACH(rule, &profile->port_rules)
		if ((*rule)->rights & right)
			PUSH(arena, &rules, *rule);
	if (!rules.count)
		return;
	qsort_r(rules.items, rules.count, sizeof(void *), compare_port_rules, context);
	const int *runs = compute_denied_runs(arena, rules.items, rules.count);
	const struct port_rule *furthest[2] = {}; /* indexed by `deny` */
	FOR_EACH(each, &rules) {
		const struct port_rule *rule = *each, *other = furthest[rule->deny];
		bool is_dead = !rule->deny && runs && runs[rule->first] >= rule->last,
		     is_covered = other && other->last >= rule->last;
		if (!is_covered)
			furthest[rule->deny] = rule;
		if ((!is_dead && !is_covered) || !is_own(context, rule->at))
			continue;
		const char *subject = arena_format(
			arena, "%s %s %s", format_keywords(arena, &port_verb_keywords, right),
			format_keywords(arena, &protocol_keywords, right),
			format_ports(arena, rule->first, rule->last));
		if (is_dead)
			report_dead(context, rule->at, subject,
				    find_port_denial(rules.items, rules.count, rule->first));
		else
			report_redundant(context, rule->at, rule->deny, subject, other->at);
	}
}

static void check_scope_rules(struct lint_context *context, const struct profile *profile,
			      const struct keyword *scope)
{
	const struct scope_rule *earliest[2] = {}; /* indexed by `deny` */
	FOR_EACH(rule, &profile->scope_rules) {
		const struct scope_rule **known = &earliest[(*rule)->deny];
		if (((*rule)->scopes & scope->value) &&
		    (!*known || compare_origins(context, (*rule)->at, (*known)->at) < 0))
			*known = *rule;
	}
	const char *subject = arena_format(&context->scratch, "%s outside", scope->name);
	FOR_EACH(each, &profile->scope_rules) {
		const struct scope_rule *rule = *each, *first = earliest[rule->deny];
		if (!(rule->scopes & scope->value) || !is_own(context, rule->at))
			continue;
		if (!rule->deny && earliest[true])
			report_dead(context, rule->at, subject, earliest[true]->at);
		else if (first && first != rule)
			report_redundant(context, rule->at, rule->deny, subject, first->at);
	}
}

static void check_all_port_rules(struct lint_context *context, const struct profile *profile)
{
	for (unsigned right = 1; right & AVP_NET_ALL; right <<= 1)
		check_port_rules(context, profile, right);
}

static void check_all_scope_rules(struct lint_context *context, const struct profile *profile)
{
	FOR_EACH(scope, &scope_keywords)
		check_scope_rules(context, profile, scope);
}

void find_redundant_rules(struct linter *linter, const struct profile *profile,
			  const struct map *inherited)
{
	struct lint_context context = { linter, .inherited = inherited };
	RULE_STEP(RULE_KIND_FILE, check_file_rules(&context, profile));
	RULE_STEP(RULE_KIND_PORT, check_all_port_rules(&context, profile));
	RULE_STEP(RULE_KIND_SCOPE, check_all_scope_rules(&context, profile));
	RULE_STEP_NONE(RULE_KIND_HOST, "they cannot deny, and overlaps are not reported");
	RULE_STEP_NONE(RULE_KIND_SYSCALL, "see find_redundant_syscall_rules()");
	REQUIRE_ALL_RULE_STEPS();
	arena_free(&context.scratch);
}
