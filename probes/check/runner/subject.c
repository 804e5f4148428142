/* Finds a target's subjects, and queries their profiles. */
#include "probes/check/runner/target.h"

struct subject *get_engine_subject(const struct probe_target *target)
{
	return target->subjects.items[0];
}

struct subject *get_command_subject(const struct probe_target *target)
{
	return target->subjects.items[1];
}

const char *resolve_subject_path(const struct subject *subject, struct path_expression expression)
{
	while (expression.parameter) {
		struct path_expression value =
			profile_find_parameter(subject->profile, expression.parameter)
				->default_value;
		FOR_EACH(assigned, &subject->query_options.values)
			if (strings_equal(assigned->parameter, expression.parameter))
				value = (struct path_expression){ nullptr, assigned->path };
		if (!value.path)
			return nullptr;
		expression = path_expression_join(&subject->target->arena, value, expression.path);
	}
	return expression.path;
}

bool profile_permits(const struct subject *subject, uint64_t rights, const char *path)
{
	struct arena scratch = { 0 };
	struct question question = { QUESTION_FILE, "", rights, .location.path = path };
	bool is_allowed =
		query_profile(&scratch, subject->confinement, &question, &subject->query_options)
			.is_allowed;
	arena_free(&scratch);
	return is_allowed;
}
