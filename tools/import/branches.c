/* Converts one syscall's entries to one condition per action, and notes each changed verdict. */
#include "compiler/lower/proof/proof.h"
#include "compiler/model/keywords.h"
#include "tools/import/importer.h"

/* For one syscall. Every pair of them is checked for overlap. */
constexpr int ACTION_LIMIT = 32;
/*
 * Bounds the total size, in bytes, of the `not (...)` clauses that separate overlapping
 * errnos.
 */
constexpr int EXCLUSION_LIMIT = 1024 * 1024;

static bool is_errno(uint32_t action)
{
	return (action & SECCOMP_RET_ACTION_FULL) == SECCOMP_RET_ERRNO;
}

static void select_entries(struct translation *translation, const struct entries *all)
{
	struct importer *importer = translation->importer;
	struct entries *selected = &translation->entries;
	bool has_skipped = false;
	FOR_EACH(entry, all) {
		if (!(entry->arches >> translation->arch & 1))
			continue;
		if (entry->action == importer->default_action)
			has_skipped = true;
		else
			PUSH(translation->scratch, selected, *entry);
	}
	if (has_skipped && selected->count > 0)
		import_add_note(
			importer, translation->call->name,
			"As in runc, a rule with the default action makes no exception to the "
			"other rules for");

	FOR_EACH(entry, selected) {
		if (entry->term.count > 0)
			continue;
		FOR_EACH(other, selected)
			if (other->action != entry->action)
				import_add_note(
					importer, translation->call->name,
					"As in libseccomp, the first rule without arguments "
					"overrides the other rules for");
		*selected = (struct entries){ entry, 1, 1 };
		return;
	}
}

static struct branch *find_or_add_branch(struct translation *translation, uint32_t action)
{
	FOR_EACH(branch, &translation->branches)
		if (branch->action == action)
			return branch;
	PUSH(translation->scratch, &translation->branches, { .action = action });
	return &translation->branches.items[translation->branches.count - 1];
}

static bool build_branches(struct translation *translation)
{
	struct importer *importer = translation->importer;
	FOR_EACH(entry, &translation->entries) {
		add_action_note(importer, entry->action, translation->call->name);
		struct branch *branch =
			find_or_add_branch(translation, convert_action(entry->action));
		PUSH(translation->scratch, &branch->wide, entry->term);
		if (translation->branches.count > ACTION_LIMIT)
			return import_fail(importer, "%s has more than %d different actions",
					   translation->call->name, ACTION_LIMIT);
	}

	struct register_form forms[SYSCALL_ARGUMENTS];
	guess_register_forms(translation->call, translation->arch, &translation->entries, forms);
	FOR_EACH(branch, &translation->branches) {
		branch->narrow = terms_simplify(translation->scratch, &branch->wide, forms);
		branch->wide = terms_simplify(translation->scratch, &branch->wide, nullptr);
		if (branch->narrow.count == 0)
			continue;
		branch->when = terms_build_condition(translation->scratch, &branch->narrow);
		branch->own_text = terms_format(translation->scratch, &branch->narrow,
						translation->call, translation->arch);
		branch->text = branch->own_text;
	}
	return true;
}

static bool report_proof_too_large(const struct translation *translation)
{
	return import_fail(translation->importer, "the conditions on %s are too complex to prove",
			   translation->call->name);
}

static bool apply_exclusions(const struct translation *translation, struct branch *branch,
			     const struct buffer *exclusions)
{
	struct importer *importer = translation->importer;
	importer->exclusion_size += exclusions->size;
	if (importer->exclusion_size > EXCLUSION_LIMIT)
		return import_fail(importer, "too many rules with different errnos overlap");
	if (!branch->when)
		branch->text = exclusions->bytes;
	else
		branch->text =
			arena_format(translation->scratch,
				     branch->narrow.count > 1 ? "(%s) and\n%s" : "%s and\n%s",
				     branch->own_text, exclusions->bytes);
	return true;
}

static bool resolve_overlaps(struct translation *translation, struct branch *later)
{
	struct buffer exclusions = { .arena = translation->scratch };
	for (const struct branch *earlier = translation->branches.items;
	     later->text && earlier < later; earlier++) {
		struct witness witness;
		enum proof_result result =
			earlier->narrow.count ? prove_disjoint(earlier->when, later->when, &witness)
					      : PROOF_HOLDS;
		if (result == PROOF_HOLDS)
			continue;
		if (result != PROOF_REFUTED)
			return report_proof_too_large(translation);
		import_add_note(
			translation->importer, translation->call->name,
			"Where rules with different actions overlap, libseccomp promises no "
			"order. Here the strictest wins, then the first");
		/*
		 * A policy cannot give one call two errnos, so the later branch excludes the
		 * earlier one.
		 */
		if (!is_errno(earlier->action) || !is_errno(later->action))
			continue;
		if (!earlier->when)
			later->text = nullptr;
		buffer_format(&exclusions, "%snot (%s)", exclusions.size ? " and\n" : "",
			      earlier->own_text);
	}
	return !later->text || !exclusions.size ||
	       apply_exclusions(translation, later, &exclusions);
}

static struct syscall_rules build_rules(const struct translation *translation, bool is_narrow)
{
	struct arena *arena = translation->scratch;
	uint32_t number = (uint32_t)translation->call->number[translation->arch];
	LIST(struct syscall_rule) rules = { 0 };
	FOR_EACH(branch, &translation->branches) {
		const struct terms *terms = is_narrow ? &branch->narrow : &branch->wide;
		if (terms->count > 0)
			PUSH(arena, &rules,
			     { branch->action == SECCOMP_RET_ALLOW ? SYSCALL_ALLOW : SYSCALL_DENY,
			       number, branch->action,
			       .when = terms_build_condition(arena, terms) });
	}
	return (struct syscall_rules){ translation->arch,
				       convert_action(translation->importer->default_action),
				       rules.items, rules.count };
}

static bool add_width_notes(const struct translation *translation)
{
	if (translation->entries.count == 0 || translation->entries.items[0].term.count == 0)
		return true;
	struct arena *arena = translation->scratch;
	struct syscall_rules wide = build_rules(translation, false),
			     narrow = build_rules(translation, true);
	struct witness witness;
	enum proof_result result = prove_rules_agree(
		&wide, &narrow, (uint32_t)translation->call->number[translation->arch], &witness);
	if (result != PROOF_REFUTED)
		return result == PROOF_HOLDS || report_proof_too_large(translation);
	import_add_note(
		translation->importer, nullptr,
		"Bits that the kernel ignores no longer count for %s: %s %s, where in the "
		"profile it %s",
		translation->call->name, format_syscall(arena, translation->arch, &witness.call),
		describe_verdict(arena, witness.right), describe_verdict(arena, witness.left));
	return true;
}

bool translate_entries(struct translation *translation, const struct entries *entries)
{
	select_entries(translation, entries);
	if (!build_branches(translation))
		return false;
	FOR_EACH(branch, &translation->branches)
		if (!resolve_overlaps(translation, branch))
			return false;
	if (!add_width_notes(translation))
		return false;
	/* Each proof is bounded, but one profile can require hundreds. */
	size_t steps = proof_get_step_count() - translation->importer->steps_at_start;
	return steps <= (size_t)ARCH_COUNT * PROOF_STEP_LIMIT ||
	       report_proof_too_large(translation);
}
