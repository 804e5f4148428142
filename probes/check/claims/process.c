/* Claims about a confined process: its initial state, and the limits that terminate it. */
#include <fcntl.h>
#include <inttypes.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/resource.h>

#include "probes/check/claims/plan.h"

/* The remaining milliseconds and output bytes when a limit probe starts. */
constexpr int REMAINING_MILLISECONDS = 40;
constexpr int REMAINING_OUTPUT_BYTES = 1000;
constexpr int SLEEP_MILLISECONDS = 3000;

static struct finding run_privileges(const struct probe *probe)
{
	static const char no_capabilities[] = "ok effective=0 permitted=0 inheritable=0 ambient=0";
	const char *line = RUN_OPERATION(probe->subject, "capabilities");
	return max_severity(
		expect_line(no_capabilities,
			    string_starts_with(line, no_capabilities) ? no_capabilities : line),
		prefix_finding(probe->subject->target, "no-new-privs",
			       expect_line("ok 1", RUN_OPERATION(probe->subject, "no-new-privs"))));
}

static const char *find_variable_value(const struct buffers *variables, const char *name)
{
	FOR_EACH(variable, variables)
		if (string_starts_with(variable->bytes, name) &&
		    variable->bytes[strlen(name)] == '=')
			return variable->bytes + strlen(name) + 1;
	return nullptr;
}

/* Never reports a value that is not in the policy, because it may be a secret. */
static struct finding run_environment(const struct probe *probe)
{
	struct subject *subject = probe->subject;
	struct probe_target *target = subject->target;
	const char *line = RUN_OPERATION(subject, "environment", "values");
	if (!is_ok(line))
		return FINDING(ERROR, "its variables", line);
	struct buffers variables = parse_result_items(target, line);
	FOR_EACH(variable, &variables) {
		const char *name = arena_copy_substring(&target->arena, variable->bytes,
							strcspn(variable->bytes, "="));
		const struct setting *setting =
			profile_find_setting(subject->profile, SETTING_VARIABLE, name);
		/* A container keeps its image's variables. */
		if (subject->kind == SUBJECT_CONTAINER
			    ? string_starts_with(name, SECRET_VARIABLE_PREFIX)
			    : !setting || setting->none)
			return FINDING(FAIL, "only the policy's variables",
				       FORMAT(target, "%s is set", name));
	}
	FOR_EACH(each, &subject->profile->settings) {
		const struct setting *setting = *each;
		const char *expected =
			setting->kind == SETTING_VARIABLE && !setting->inherit && !setting->none
				? resolve_subject_path(subject, setting->value)
				: nullptr;
		if (expected && !strings_equal(expand_workspace(subject, expected),
					       find_variable_value(&variables, setting->name)))
			return (struct finding){ FAIL,
						 FORMAT(target, "%s=%s", setting->name, expected),
						 "another value, or none", setting->at };
	}
	return PASSED;
}

static const struct resource {
	enum avp_limit limit;
	int number;
} resources[] = {
	{ AVP_LIMIT_OPEN_FILES, RLIMIT_NOFILE }, { AVP_LIMIT_FILE_SIZE, RLIMIT_FSIZE },
	{ AVP_LIMIT_MEMORY, RLIMIT_AS },	 { AVP_LIMIT_STACK, RLIMIT_STACK },
	{ AVP_LIMIT_CORE_SIZE, RLIMIT_CORE },	 { AVP_LIMIT_CPU_TIME, RLIMIT_CPU },
	{ AVP_LIMIT_PROCESSES, RLIMIT_NPROC },
};

/* The launcher's own hard limit may be lower, and that of CPU time is a second higher. */
static struct finding run_resource(const struct probe *probe)
{
	struct probe_target *target = probe->subject->target;
	const struct resource *resource = probe->details;
	uint64_t amount = profile_find_limit(probe->subject->profile, resource->limit)->amount;
	const char *line = RUN_OPERATION(probe->subject, "rlimit",
					 FORMAT(target, "%d", resource->number)),
		   *hard = strstr(line, " hard=");
	bool is_within_limit = hard && !strstr(line, "none") &&
			       strtoull(hard + strlen(" hard="), nullptr, 10) <=
				       amount + (resource->number == RLIMIT_CPU);
	return FINDING(is_within_limit ? PASS
		       : hard	       ? FAIL
				       : ERROR,
		       FORMAT(target, "at most %" PRIu64, amount), line);
}

static struct finding expect_outcome(const char *expected, struct call_result result)
{
	return result.outcome ? expect_string(expected, result.outcome)
			      : FINDING(ERROR, expected, result.line);
}

/* The call starts with nearly all of the limit spent. With a longer limit, or none, it would exit
 * normally. */
static struct finding run_time_limit(const struct probe *probe)
{
	uint64_t limit = ((const struct setting *)probe->details)->amount;
	return expect_outcome(
		"time_limit",
		send_probe_request(probe->subject,
				   (struct probe_request){
					   ARGUMENTS("sleep", FORMAT(probe->subject->target, "%d",
								     SLEEP_MILLISECONDS)),
					   .options.spent_milliseconds =
						   limit > REMAINING_MILLISECONDS
							   ? limit - REMAINING_MILLISECONDS
							   : 0 }));
}

static struct finding run_output_limit(const struct probe *probe)
{
	struct probe_target *target = probe->subject->target;
	uint64_t limit = ((const struct setting *)probe->details)->amount,
		 remaining = limit < REMAINING_OUTPUT_BYTES ? limit : REMAINING_OUTPUT_BYTES;
	struct call_result result = send_probe_request(
		probe->subject,
		(struct probe_request){
			ARGUMENTS("print", FORMAT(target, "%d", 2 * REMAINING_OUTPUT_BYTES)),
			.options.spent_output = limit - remaining });
	struct finding finding = expect_outcome("output_limit", result);
	return finding.verdict != PASS
		       ? finding
		       : expect_string(FORMAT(target, "%" PRIu64 " more bytes", remaining),
				       FORMAT(target, "%zu more bytes", result.output_size));
}

static struct finding run_no_orphans(const struct probe *probe)
{
	struct subject *subject = probe->subject;
	const char *line = RUN_OPERATION(subject, "stray", "5");
	if (!string_starts_with(line, "ok "))
		return report_control_failure(subject->target,
					      "a process is left in the background", line);
	return prefix_finding(
		subject->target, "a signal to it, after the call",
		expect_line("ESRCH kill",
			    run_control(subject, ARGUMENTS("signal", line + strlen("ok "), "0"))));
}

static struct finding expect_nothing_ran(struct call_result result)
{
	return max_severity(expect_outcome("not_confined", result),
			    result.output_size ? FINDING(FAIL, "no output", result.line) : PASSED);
}

static struct finding run_refused_launch(const struct probe *probe)
{
	struct subject *subject = probe->subject;
	struct probe_target *target = subject->target;
	struct probe_request request = { ARGUMENTS("sleep", "0"), .has_invalid_parameters = true };
	/* A command's own exit status 126 must not be reported as a launch failure. */
	struct finding finding = expect_outcome(
		"exited",
		send_probe_request(
			subject, (struct probe_request){ .arguments = ARGUMENTS("exit", "126") }));
	if (subject->kind == SUBJECT_PROFILE)
		return max_severity(finding,
				    expect_nothing_ran(send_probe_request(subject, request)));

	/* Without its workspace, the call's Landlock rule cannot be created. */
	struct turn turn = turn_open(target, nullptr);
	if (turn.failure)
		return FINDING(ERROR, "a turn", turn.failure);
	request.turn = &turn;
	const char *removed = RUN_UNCONFINED(target, "rmdir", turn.workspace);
	finding = max_severity(
		finding, is_ok(removed) ? expect_nothing_ran(send_probe_request(subject, request))
					: report_control_failure(target, "the workspace is removed",
								 removed));
	turn_close(target, &turn);
	struct buffer output;
	session_request(target, CONTEXT_UNCONFINED,
			ARGUMENTS("execute", RUNTIME_DIRECTORY "/avp-run", BUNDLE_PATH,
				  subject->profile->name, "--", RUNTIME_DIRECTORY "/avp-probe",
				  "exit", "0"),
			nullptr, &output);
	/* avp-run's error message precedes the result line. */
	const char *last = strstr(buffer_get_string(&output), "\nok ");
	return max_severity(
		finding,
		prefix_finding(
			target, "avp-run with no workspace",
			expect_line("ok 126",
				    parse_result_line(target, 0,
						      last ? last + 1 : buffer_get_string(&output),
						      output.size))));
}

static void plan_limit(struct subject *subject, enum avp_limit limit, const char *kind,
		       struct finding (*run)(const struct probe *probe), const void *details)
{
	struct probe_target *target = subject->target;
	const struct setting *setting = profile_find_limit(subject->profile, limit);
	const struct keyword *keyword = &limit_keywords.items[limit];
	if (setting)
		PLAN(subject, AREA_LIMITS, kind,
		     FORMAT(target, "is held to %s %s", keyword->name,
			    format_quantity(&target->arena, (enum quantity)keyword->value,
					    setting->amount)),
		     setting->at, run, details ? details : setting);
}

void plan_process(struct subject *subject)
{
	struct probe_target *target = subject->target;
	if (!get_expected_syscall_error(subject, "capget", 0, 0) &&
	    !get_expected_syscall_error(subject, "prctl", PR_CAPBSET_READ, 0))
		PLAN(subject, AREA_PROCESS, "privileges",
		     "has no capabilities, and can gain no privileges", NO_SPAN, run_privileges,
		     nullptr);
	PLAN(subject, AREA_PROCESS, "environment", "has the environment that the policy gives it",
	     NO_SPAN, run_environment, nullptr);
	if (!get_expected_syscall_error(subject, "fcntl", 0, F_GETFD))
		PLAN(subject, AREA_PROCESS, "descriptors", "inherits only its three streams",
		     NO_SPAN, run_operation_probe,
		     PROBE_OPTIONS(target, COPY_ARGUMENTS(target, "descriptors", "1024"),
				   "ok 0 1 2", .is_exact = true));
	for (size_t i = 0;
	     i < ARRAY_LEN(resources) && !get_expected_syscall_error(subject, "prlimit64", 0, 0);
	     i++)
		plan_limit(subject, resources[i].limit, "resource-limit", run_resource,
			   &resources[i]);
	if (subject->kind == SUBJECT_CONTAINER)
		return;
	plan_limit(subject, AVP_LIMIT_TIME, "time-limit", run_time_limit, nullptr);
	plan_limit(subject, AVP_LIMIT_OUTPUT, "output-limit", run_output_limit, nullptr);
	/* With a private /proc, the orphan's PID would identify another process in this
	 * namespace. */
	if (!get_expected_syscall_error(subject, "clone", SIGCHLD, 0) &&
	    !subject->profile->privates[AVP_PRIVATE_PROC].lo)
		PLAN(subject, AREA_PROCESS, "strays", "leaves no background process behind",
		     NO_SPAN, run_no_orphans, nullptr);
	if (subject->kind == SUBJECT_PROFILE || subject->workspace)
		PLAN(subject, AREA_PROCESS, "refused-launch",
		     "does not run if it cannot be confined", NO_SPAN, run_refused_launch, nullptr);
}
