/* Compares result lines with their expected values. A denial passes only if it is the expected
 * error, and the same operation gets further without the profile. */
#include "probes/check/claims/plan.h"

static bool is_operation_result(const char *line)
{
	return is_ok(line) || line[0] == 'E' || string_starts_with(line, "signal ");
}

struct finding expect_string(const char *expected, const char *actual)
{
	return FINDING(strings_equal(expected, actual) ? PASS : FAIL, expected, actual);
}

struct finding expect_line(const char *expected, const char *actual)
{
	return is_operation_result(actual) || strings_equal(expected, actual)
		       ? expect_string(expected, actual)
		       : FINDING(ERROR, expected, actual);
}

struct finding expect_reply(const char *expected, struct http_reply reply)
{
	return reply.status ? expect_string(expected, reply.summary)
			    : FINDING(ERROR, expected, reply.summary);
}

struct finding report_control_failure(struct probe_target *target, const char *expected,
				      const char *actual)
{
	return FINDING(ERROR, FORMAT(target, "from the control, %s", expected), actual);
}

struct finding max_severity(struct finding first, struct finding second)
{
	return second.verdict > first.verdict || (second.verdict == first.verdict && !first.actual)
		       ? second
		       : first;
}

struct finding prefix_finding(struct probe_target *target, const char *prefix,
			      struct finding finding)
{
	if (finding.expected)
		finding.expected = FORMAT(target, "%s: %s", prefix, finding.expected);
	return finding;
}

static const char *format_command(struct subject *subject, const char *const *arguments)
{
	struct buffer command = { .arena = &subject->target->arena };
	for (; *arguments; arguments++)
		buffer_join(&command, " ", expand_workspace(subject, *arguments));
	return command.bytes;
}

static struct finding evaluate_operation(struct subject *subject,
					 const struct probe_options *options)
{
	const char *control =
		options->controls ? run_control(subject, options->arguments) : nullptr;
	const char *const *acceptable = options->controls;
	while (acceptable && *acceptable && !strings_equal(*acceptable, control))
		acceptable++;
	if (acceptable && !*acceptable)
		return report_control_failure(subject->target, options->controls[0], control);

	const char *actual =
		send_probe_request(subject,
				   (struct probe_request){ options->arguments,
							   .options.layers = options->layers })
			.line;
	if (strings_equal(actual, options->expected) || options->is_exact ||
	    is_ok(options->expected))
		return expect_line(options->expected, actual);
	return FINDING(is_ok(actual) || strings_equal(actual, control) ? FAIL : ERROR,
		       options->expected, actual);
}

struct finding execute_probe_operation(struct subject *subject, const struct probe_options *options)
{
	return prefix_finding(subject->target, format_command(subject, options->arguments),
			      evaluate_operation(subject, options));
}

struct finding run_operation_probe(const struct probe *probe)
{
	return execute_probe_operation(probe->subject, probe->details);
}
