#include "base/strings.h"
#include "compiler/lower/proof/proof.h"
#include "compiler/query/profile_query.h"

static void report_failed_assertion(struct diagnostics *diagnostics, const struct profile *profile,
				    const struct assertion *assertion,
				    const struct query_result *result, const char *arch_suffix)
{
	const char *text = assertion->question.text;
	bool has_example = !assertion->can && !strings_equal(result->example, text);
	struct diagnostic *error = report_error(
		diagnostics, "assertion-failed", assertion->at, "`%s` %s %s%s%s%s", profile->name,
		assertion->can ? "cannot" : "can", text, arch_suffix,
		has_example ? "; for example, " : "", has_example ? result->example : "");
	struct buffer remarks = { .arena = diagnostics->arena };
	FOR_EACH(reason, &result->reasons) {
		diagnostic_add_note(error, reason->at, "%s here", reason->text);
		if (!reason->at.lo && assertion->can)
			buffer_join(&remarks, "; ", reason->text);
	}
	if (remarks.size)
		diagnostic_set_help(error, "%s", remarks.bytes);
}

bool require_decided(struct diagnostics *diagnostics, const struct query_result *result,
		     struct span at)
{
	if (!result->is_undecided)
		return true;
	diagnostic_set_help(report_error(diagnostics, "too-large", at,
					 "this question is too complex to answer"),
			    "simplify the conditions that test many masks on one syscall");
	diagnostics->has_reached_limit = true;
	return false;
}

/* `assert cannot` would hold vacuously for such a condition. */
static bool is_unsatisfiable(const struct question *question)
{
	struct witness witness;
	for (enum arch arch = 0; arch < ARCH_COUNT; arch++)
		if (!question->when[arch] ||
		    prove_disjoint(question->when[arch], nullptr, &witness) != PROOF_HOLDS)
			return false;
	return true;
}

static void check_assertion(struct diagnostics *diagnostics, const struct confinement_index *index,
			    const struct confinement *confinement,
			    const struct assertion *assertion)
{
	const struct question *question = &assertion->question;
	if (is_unsatisfiable(question)) {
		report_error(diagnostics, "bad-question", assertion->at,
			     "no call of %s meets this condition, so it asserts nothing",
			     question->syscall->name);
		return;
	}
	struct arena scratch = { 0 };
	struct query_result result = { 0 };
	unsigned checked_count = 0, failed_count = 0;
	enum arch failed_arch = 0;
	for (enum arch arch = 0; arch < ARCH_COUNT; arch++) {
		if (question->syscall && question->syscall->number[arch] == SYSCALL_ABSENT)
			continue;
		struct query_result arch_result =
			query_all_layers(&scratch, index, confinement, question,
					 &(struct query_options){ .arch = arch });
		if (!require_decided(diagnostics, &arch_result, assertion->at))
			break;
		checked_count++;
		if ((assertion->can ? !arch_result.is_allowed : arch_result.example != nullptr) &&
		    !failed_count++) {
			result = arch_result;
			failed_arch = arch;
		}
	}
	if (failed_count)
		report_failed_assertion(
			diagnostics, confinement->profile, assertion, &result,
			failed_count < checked_count
				? arena_format(&scratch, " on %s", get_arch_info(failed_arch)->name)
				: "");
	arena_free(&scratch);
}

void check_assertions(struct diagnostics *diagnostics, const struct confinement_index *index,
		      const struct confinement *confinement, struct proof_budget *budget)
{
	FOR_EACH(assertion, &confinement->profile->assertions) {
		if (diagnostics_are_full(diagnostics) ||
		    !proof_budget_begin(budget, diagnostics, (*assertion)->at))
			return;
		check_assertion(diagnostics, index, confinement, *assertion);
		proof_budget_end(budget, confinement->filters);
	}
}
