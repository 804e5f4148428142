#include <sys/param.h>

#include "base/strings.h"
#include "compiler/lower/proof/proof.h"
#include "tools/audit/lint/linter.h"

#define SUPPRESSION_PREFIX "# lint: allow "

bool mark_first_occurrence(struct linter *linter, const char *name, const void *key, size_t size)
{
	void **slot = map_get_string_slot(linter->arena, &linter->seen, name);
	if (!*slot)
		*slot = NEW_ARRAY(linter->arena, struct map, 1);
	return map_add(linter->arena, *slot, key, size);
}

static bool is_in_user_source(const struct linter *linter, struct span at)
{
	if (!at.lo)
		return false;
	const struct source *source = source_get_position(linter->sources, at.lo).source;
	return !source_is_standard_import(source);
}

bool is_written_rule(const struct linter *linter, struct span at)
{
	if (!is_in_user_source(linter, at))
		return false;
	const char *text =
		source_get_text_at(source_get_position(linter->sources, at.lo).source, at.lo);
	return string_starts_with(text, "allow") || string_starts_with(text, "deny");
}

bool is_own_rule(const struct linter *linter, const struct map *inherited, struct span at)
{
	return !map_find(inherited, &at, sizeof(at)) && is_written_rule(linter, at);
}

static const char *find_codes(const struct source *source, struct span range)
{
	const char *prefix = memmem(source_get_text_at(source, range.lo), range.hi - range.lo,
				    SUPPRESSION_PREFIX, strlen(SUPPRESSION_PREFIX));
	return prefix ? prefix + strlen(SUPPRESSION_PREFIX) : nullptr;
}

struct suppression {
	const char *codes; /* nullptr if the line has no suppression */
	bool is_comment_line;
};

/* Cached, because one line can hold every warning of a policy. */
static const struct suppression *get_line_suppression(struct linter *linter,
						      struct position position)
{
	struct span line = position.line_span;
	const char *text = source_get_text_at(position.source, line.lo);
	void **cached = map_get_slot(linter->arena, &linter->suppressions, &line, sizeof(line));
	if (!*cached)
		*cached = NEW(linter->arena, struct suppression, find_codes(position.source, line),
			      text[strspn(text, " \t")] == '#');
	return *cached;
}

/* `codes` is comma-separated, and may be followed by a reason. */
static bool lists_code(const char *codes, const char *code)
{
	while (codes) {
		size_t length = strspn(codes, "abcdefghijklmnopqrstuvwxyz-");
		if (length == strlen(code) && string_starts_with(codes, code))
			return true;
		codes = codes[length] == ',' ? codes + length + strspn(codes + length, ", ")
					     : nullptr;
	}
	return false;
}

static bool is_suppressed(struct linter *linter, const char *code, struct span at)
{
	struct position start = source_get_position(linter->sources, at.lo),
			end = source_get_position(linter->sources, at.hi);
	const char *codes = get_line_suppression(linter, end)->codes;
	/* That match is inside a string literal; search again after the statement. */
	if (codes && codes < source_get_text_at(end.source, at.hi))
		codes = find_codes(end.source,
				   (struct span){ at.hi, MAX(at.hi, end.line_span.hi) });
	if (lists_code(codes, code))
		return true;
	if (start.line == 1)
		return false;
	const struct suppression *above = get_line_suppression(
		linter, source_get_position(linter->sources, start.line_span.lo - 1));
	return above->is_comment_line && lists_code(above->codes, code);
}

struct diagnostic *lint_warn(struct linter *linter, const char *code, struct span at,
			     const char *format, ...)
{
	va_list arguments;
	va_start(arguments, format);
	const char *text = arena_vformat(linter->arena, format, arguments);
	va_end(arguments);
	bool is_shown = is_in_user_source(linter, at) && !is_suppressed(linter, code, at);
	return report_warning(is_shown ? &linter->compilation->diagnostics : &linter->suppressed,
			      code, at, "%s", text);
}

/* Each rule is checked in the profile that declares it: a derived profile may legitimately make it
 * redundant. */
static void check_rules(struct linter *linter, const struct profile *profile, bool is_derived)
{
	if (!mark_first_occurrence(linter, "profile", &profile, sizeof(void *)))
		return;
	FOR_EACH(parent, &profile->parents)
		check_rules(linter, *parent, false);
	if (is_derived || !is_in_user_source(linter, profile->at))
		return;

	struct arena scratch = { 0 };
	struct map inherited = { 0 };
	FOR_EACH(parent, &profile->parents)
		FOR_EACH_RULE(each, *parent)
			map_add(&scratch, &inherited, &each.rule->at, sizeof(struct span));
	find_redundant_rules(linter, profile, &inherited);
	find_redundant_syscall_rules(linter, profile, &inherited);
	arena_free(&scratch);
}

static void check_profile(struct linter *linter, const struct profile *profile,
			  const struct container *container)
{
	const struct confinement *confinement =
		find_confinement(&linter->compilation->index, profile);
	check_rules(linter, profile, profile->is_container);
	find_file_hazards(linter, confinement, container);
	find_bypassed_rules(linter, confinement);
}

void lint_policy(struct compilation *compilation)
{
	struct linter linter = { &compilation->arena, compilation, &compilation->sources,
				 .suppressed = { &compilation->arena,
						 .sources = &compilation->sources },
				 .proof_steps_at_start = proof_get_step_count() };
	FOR_EACH(profile, &compilation->policy.profiles)
		check_profile(&linter, *profile, nullptr);
	const struct deployment *deployment = compilation->policy.deployment;
	if (deployment) {
		FOR_EACH(container, &deployment->containers) {
			struct profiles profiles =
				container_list_profiles(linter.arena, *container);
			FOR_EACH(profile, &profiles)
				check_profile(&linter, *profile, *container);
		}
		lint_deployment(&linter, deployment);
	}
	find_unused_names(&linter);
	proof_release();
}
