/* On random pairs of profiles, diff's verdict is the one that asking every question gives. */
#include "base/strings.h"
#include "compiler/query/profile_query.h"
#include "tests/support/audits.h"
#include "tests/support/random.h"

enum {
	PAIRS = 400,
	MOST_RULES = 10,
	/* Rules name the values and ports below this, so one more stands for all the rest. */
	VALUES = 4
};

static const char *const paths[] = { "\"/\"",	   "\"/a\"",   "\"/a/b\"",
				     "\"/a/b/c\"", "\"/a/c\"", "\"/ab\"" };
static const char *const parameter_paths[] = { "$d", "$d / \"b\"", "$d / \"c\"" };
static const char *const launches[] = { "/a", "/a/b" };
static const char *const rights[] = { "list", "read", "write", "ioctl" };

struct fixture {
	struct random random;
	bool has_parameter;
};

static unsigned generate_value(struct fixture *fixture)
{
	return (unsigned)random_below(&fixture->random, VALUES);
}

static const char *generate_comparison(struct fixture *fixture)
{
	static const char *const operators[] = { "==", "!=", "<", ">=" };
	unsigned argument = generate_value(fixture) % 2;
	const char *operator = RANDOM_ITEM(&fixture->random, operators);
	return FORMAT("arg%u %s %u", argument, operator, generate_value(fixture));
}

static const char *generate_syscall_rule(struct fixture *fixture, const char *effect)
{
	static const char *const arches[] = { "", "", " on x86_64", " on aarch64" };
	const char *arch = RANDOM_ITEM(&fixture->random, arches),
		   *first = generate_comparison(fixture), *second = generate_comparison(fixture);
	const char *conditions[] = { "", FORMAT(" where %s", first),
				     FORMAT(" where %s and %s", first, second),
				     FORMAT(" where %s or %s", first, second) };
	return FORMAT("%s syscall dup3%s%s", effect, arch,
		      RANDOM_ITEM(&fixture->random, conditions));
}

static const char *generate_rule(struct fixture *fixture)
{
	struct random *random = &fixture->random;
	const char *effect = random_one_in(random, 3) ? "deny" : "allow";
	unsigned kind = (unsigned)random_below(random, 10), first = 1 + generate_value(fixture),
		 last = 1 + generate_value(fixture);
	if (kind < 5) {
		const char *right =
			random_one_in(random, 4) ? "read, write" : RANDOM_ITEM(random, rights);
		return FORMAT("%s %s on %s", effect, right,
			      fixture->has_parameter && random_one_in(random, 2)
				      ? RANDOM_ITEM(random, parameter_paths)
				      : RANDOM_ITEM(random, paths));
	}
	if (kind < 7)
		return generate_syscall_rule(fixture, effect);
	if (kind < 9)
		return FORMAT("%s connect tcp %u..%u", effect, first < last ? first : last,
			      first < last ? last : first);
	return FORMAT("%s signal outside", effect);
}

static struct compilation *compile_rules(const struct fixture *fixture, const struct strings *rules)
{
	struct buffer text = { .arena = get_test_arena() };
	buffer_format(&text, "avpol 1\nprofile p {\n%s\n",
		      fixture->has_parameter ? "param d path under \"/a\"" : "");
	FOR_EACH(rule, rules)
		buffer_format(&text, "%s\n", *rule);
	buffer_format(&text, "}\n");
	return compile_policy((struct policy_input){ "test.avpol", .text = text.bytes },
			      WITH_EXPORTS);
}

static struct questions list_questions(void)
{
	struct compilation *empty = compile_fragment("");
	struct strings texts = { 0 };
	for (size_t right = 0; right < ARRAY_LEN(rights); right++)
		for (size_t path = 0; path < ARRAY_LEN(paths); path++)
			PUSH(get_test_arena(), &texts, FORMAT("%s %s", rights[right], paths[path]));
	for (unsigned first = 0; first <= VALUES; first++) {
		PUSH(get_test_arena(), &texts, FORMAT("connect tcp %u", first + 1));
		for (unsigned second = 0; second <= VALUES; second++)
			PUSH(get_test_arena(), &texts,
			     FORMAT("syscall dup3(%u, %u)", first, second));
	}
	PUSH(get_test_arena(), &texts, "signal outside");
	struct questions questions = { 0 };
	FOR_EACH(text, &texts)
		assert_true(resolve_profile_query(*text, get_default_confinement(empty)->profile,
						  &empty->sources, &empty->diagnostics,
						  &questions));
	assert_int_equal(questions.count, texts.count);
	return questions;
}

static struct path_expression build_query_options(struct path_expression place, const char *value)
{
	return place.parameter ? path_expression_join(get_test_arena(),
						      (struct path_expression){ nullptr, value },
						      place.path)
			       : place;
}

/* A launch is refused when it puts a grant inside a denial, and then its answers mean nothing. */
static bool can_launch(const struct compilation *compilation, const char *value)
{
	const struct ruleset *ruleset = &compilation->confinements.items[0]->ruleset;
	FOR_EACH(grant, &ruleset->grants)
		FOR_EACH(denial, &ruleset->denials)
			if ((grant->rights & denial->rights) &&
			    path_expression_is_within(build_query_options(grant->location, value),
						      build_query_options(denial->location, value)))
				return false;
	return true;
}

static enum change_direction compute_direction_from_queries(const struct fixture *fixture,
							    const struct questions *questions,
							    struct compilation *old,
							    struct compilation *new)
{
	struct arena scratch = { 0 };
	bool gains = false, loses = false, both_start[ARRAY_LEN(launches)];
	for (size_t i = 0; i < ARRAY_LEN(launches); i++)
		both_start[i] = can_launch(old, launches[i]) && can_launch(new, launches[i]);
	FOR_EACH(question, questions) {
		/* Files differ from launch to launch, and syscalls from one architecture to
		 * another. */
		for (size_t i = 0; i < ARCH_COUNT; i++) {
			struct query_options query_options = { .arch = i };
			if (!both_start[i])
				continue;
			if (fixture->has_parameter)
				PUSH(&scratch, &query_options.values, { "d", launches[i] });
			bool before = query_profile(&scratch, old->confinements.items[0], question,
						    &query_options)
					      .is_allowed;
			bool after = query_profile(&scratch, new->confinements.items[0], question,
						   &query_options)
					     .is_allowed;
			gains |= after && !before;
			loses |= before && !after;
		}
	}
	arena_free(&scratch);
	return gains ? CHANGE_WIDER : loses ? CHANGE_NARROWER : CHANGE_NEUTRAL;
}

/* False when one of them does not compile. The caller frees both. */
static bool make_pair(struct fixture *fixture, struct compilation **ret_old,
		      struct compilation **ret_new)
{
	struct strings old = { 0 }, new = { 0 };
	for (size_t count = 1 + random_below(&fixture->random, MOST_RULES); count--;)
		PUSH(get_test_arena(), &old, generate_rule(fixture));
	for (size_t i = old.count; i--;)
		if (!random_one_in(&fixture->random, old.count + 1))
			PUSH(get_test_arena(), &new, old.items[i]);
	if (random_one_in(&fixture->random, 2))
		PUSH(get_test_arena(), &new, generate_rule(fixture));
	*ret_old = compile_rules(fixture, &old);
	*ret_new = compile_rules(fixture, &new);
	return compilation_succeeded(*ret_old) && compilation_succeeded(*ret_new);
}

/* With a parameter, two launches stand for endless ones. So diff may see more than asking does. */
static void check_pairs(struct fixture fixture)
{
	struct questions questions = list_questions();
	size_t seen[CHANGE_DIRECTION_COUNT] = { 0 };
	for (size_t pair = 0; pair < PAIRS; pair++) {
		struct compilation *old, *new;
		while (!make_pair(&fixture, &old, &new)) {
			compilation_free(old);
			compilation_free(new);
		}
		struct compilation *loaded = round_trip_bundle(new);
		struct diff diff = diff_policies(get_test_arena(), old, pair % 2 ? new : loaded,
						 DIFF_VERSIONS);
		enum change_direction asked = compute_direction_from_queries(
			&fixture, &questions, old, pair % 2 ? loaded : new);
		if (fixture.has_parameter ? diff.verdict < asked : diff.verdict != asked)
			fail_msg("asking gives %d for\n%s\n%s\n%s", asked,
				 old->sources.items[0]->text, new->sources.items[0]->text,
				 diff_render_text(get_test_arena(), &diff));
		seen[diff.verdict]++;
		compilation_free(loaded);
		compilation_free(old);
		compilation_free(new);
	}
	assert_true(seen[CHANGE_NEUTRAL] > PAIRS / 10 && seen[CHANGE_NARROWER] > PAIRS / 10 &&
		    seen[CHANGE_WIDER] > PAIRS / 10);
}

static void the_verdict_is_what_the_answers_give(void **)
{
	check_pairs((struct fixture){ { 1 }, .has_parameter = false });
}

static void no_launch_hides_a_widening(void **)
{
	check_pairs((struct fixture){ { 2 }, .has_parameter = true });
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(the_verdict_is_what_the_answers_give),
		cmocka_unit_test(no_launch_hides_a_widening),
	};
	return cmocka_run_group_tests(tests, nullptr, nullptr);
}
