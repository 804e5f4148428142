#include <errno.h>
#include <seccomp.h>
#include <sys/mman.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

#include "tests/bench/peer_filters.h"
#include "tests/support/evaluate.h"
#include "tests/support/peer.h"
#include "tests/support/test.h"

/* All of these must hold. */
struct clause {
	unsigned count;
	struct scmp_arg_cmp comparisons[SYSCALL_ARGUMENTS];
};

/* One of these must hold. */
typedef LIST(struct clause) clause_list;

struct libseccomp_rule {
	int number;
	uint32_t action;
	struct clause clause;
};

struct libseccomp_job {
	uint32_t arch, fallback;
	LIST(struct libseccomp_rule) rules;
};

static bool is_whole_argument(uint64_t mask)
{
	return mask == UINT16_MAX || mask == UINT32_MAX || mask == UINT64_MAX;
}

/* libseccomp always compares 64 unsigned bits. Its usual operators are used whatever the width and
 * sign, as Docker uses them; masking would cost it more. */
static bool add_comparison(struct arena *arena, const struct condition *when, bool holds,
			   clause_list *clauses)
{
	bool is_masked = !is_whole_argument(when->mask), is_equality = when->kind == CONDITION_IN;
	if (is_masked ? !is_equality || !holds : !holds && when->count > 1)
		return false;
	enum scmp_compare kind = holds ? SCMP_CMP_EQ : SCMP_CMP_NE;
	if (when->kind == CONDITION_LESS)
		kind = holds ? SCMP_CMP_LT : SCMP_CMP_GE;
	if (when->kind == CONDITION_GREATER)
		kind = holds ? SCMP_CMP_GT : SCMP_CMP_LE;
	for (size_t i = 0; i < when->count; i++) {
		struct scmp_arg_cmp test = { when->argument, kind, when->values[i], 0 };
		if (is_masked)
			test = SCMP_CMP(when->argument, SCMP_CMP_MASKED_EQ, when->mask,
					when->values[i]);
		PUSH(arena, clauses, { 1, { test } });
	}
	return true;
}

static bool conjoin(struct clause *clause, const struct clause *more)
{
	for (unsigned i = 0; i < more->count; i++) {
		for (unsigned j = 0; j < clause->count; j++)
			if (clause->comparisons[j].arg == more->comparisons[i].arg)
				return false;
		clause->comparisons[clause->count++] = more->comparisons[i];
	}
	return true;
}

static bool add_clauses(struct arena *arena, const struct condition *when, bool holds,
			clause_list *clauses);

static bool add_product(struct arena *arena, const struct condition *when, bool holds,
			clause_list *clauses)
{
	clause_list product = { 0 };
	PUSH(arena, &product, { 0 });
	for (size_t i = 0; i < when->count; i++) {
		clause_list factor = { 0 }, before = product;
		if (!add_clauses(arena, when->parts[i], holds, &factor))
			return false;
		product = (clause_list){ 0 };
		FOR_EACH(left, &before) {
			FOR_EACH(right, &factor) {
				struct clause both = *left;
				if (!conjoin(&both, right))
					return false;
				PUSH(arena, &product, both);
			}
		}
	}
	FOR_EACH(clause, &product)
		PUSH(arena, clauses, *clause);
	return true;
}

/* False if libseccomp cannot say that the condition has the truth value `holds`. */
static bool add_clauses(struct arena *arena, const struct condition *when, bool holds,
			clause_list *clauses)
{
	if (when->kind == CONDITION_NOT)
		return add_clauses(arena, when->parts[0], !holds, clauses);
	if (when->kind != CONDITION_AND && when->kind != CONDITION_OR)
		return add_comparison(arena, when, holds, clauses);
	if ((when->kind == CONDITION_AND) == holds)
		return add_product(arena, when, holds, clauses);
	for (size_t i = 0; i < when->count; i++)
		if (!add_clauses(arena, when->parts[i], holds, clauses))
			return false;
	return true;
}

/* The conditions of a call that gets the default where none of them holds, and else one action. */
static bool add_conditions(struct arena *arena, struct libseccomp_job *job,
			   const struct syscall_rules *rules, uint32_t number)
{
	clause_list clauses = { 0 };
	uint32_t action = job->fallback;
	FOR_EACH(rule, rules) {
		if (rule->number != number ||
		    (!rule->when && rule->effect == SYSCALL_ALLOW && rule->action == job->fallback))
			continue;
		if (!rule->when || (clauses.count && rule->action != action) ||
		    !add_clauses(arena, rule->when, true, &clauses))
			return false;
		action = rule->action;
	}
	if (action == job->fallback)
		return false;
	FOR_EACH(clause, &clauses)
		PUSH(arena, &job->rules, { (int)number, action, *clause });
	return true;
}

struct libseccomp_job *libseccomp_prepare(struct arena *arena, const struct syscall_rules *rules,
					  enum peer_task task)
{
	struct libseccomp_job *job =
		NEW(arena, struct libseccomp_job, .arch = get_arch_info(rules->arch)->audit_value,
		    .fallback = is_deny_list(rules) ? SECCOMP_RET_ALLOW : rules->default_action);
	uint32_t last = SYSCALL_NUMBER_LIMIT;
	while (!find_syscall_by_number(rules->arch, last))
		last--;
	for (uint32_t number = 0; number <= last; number++) {
		if (task == PEER_PLAIN_POLICY && !find_syscall_by_number(rules->arch, number))
			continue;
		uint32_t action = evaluate_rules(
			rules, &(struct seccomp_data){ (int)number, .arch = job->arch });
		if (!add_conditions(arena, job, rules, number) && action != job->fallback)
			PUSH(arena, &job->rules, { (int)number, .action = action });
	}
	if (rules->arch == get_host_arch())
		return job;

	/* For another architecture it takes the host's number for the name, if it knows the name.
	 */
	size_t kept = 0;
	FOR_EACH(rule, &job->rules) {
		const struct syscall *call =
			find_syscall_by_number(rules->arch, (uint32_t)rule->number);
		rule->number = call ? seccomp_syscall_resolve_name(call->name) : __NR_SCMP_ERROR;
		if (rule->number != __NR_SCMP_ERROR)
			job->rules.items[kept++] = *rule;
	}
	job->rules.count = kept;
	return job;
}

void libseccomp_run(const struct libseccomp_job *job, bool as_tree, int descriptor)
{
	scmp_filter_ctx context = seccomp_init(job->fallback);
	assert_non_null(context);
	if (job->arch != seccomp_arch_native()) {
		assert_int_equal(seccomp_arch_add(context, job->arch), 0);
		assert_int_equal(seccomp_arch_remove(context, SCMP_ARCH_NATIVE), 0);
	}
	assert_int_equal(seccomp_attr_set(context, SCMP_FLTATR_CTL_OPTIMIZE, as_tree ? 2 : 1), 0);
	FOR_EACH(rule, &job->rules) {
		int result = seccomp_rule_add_array(context, rule->action, rule->number,
						    rule->clause.count, rule->clause.comparisons);
		assert_true(result == 0 || result == -EEXIST);
	}
	assert_int_equal(seccomp_export_bpf(context, descriptor), 0);
	seccomp_release(context);
}

/* In a child with a limit on its time: version 2.5.4 never returns from adding some rules. */
struct filter libseccomp_export(struct arena *arena, const struct libseccomp_job *job, bool as_tree)
{
	int descriptor = memfd_create("filter", MFD_CLOEXEC), status;
	pid_t child = fork();
	if (child == 0) {
		setitimer(ITIMER_VIRTUAL, &(struct itimerval){ .it_value.tv_usec = 250000 },
			  nullptr);
		libseccomp_run(job, as_tree, descriptor);
		_exit(0);
	}
	assert_int_equal(waitpid(child, &status, 0), child);
	assert_true(status == 0 || WTERMSIG(status) == SIGVTALRM);
	return read_filter(arena, descriptor);
}

struct filter compile_with_libseccomp(struct arena *arena, const struct syscall_rules *rules,
				      enum peer_task task)
{
	const struct libseccomp_job *job = libseccomp_prepare(arena, rules, task);
	struct filter list = libseccomp_export(arena, job, false);
	struct filter tree = list.count ? libseccomp_export(arena, job, true) : list;
	return list.count <= tree.count ? list : tree;
}
