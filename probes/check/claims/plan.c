/* Adds probes to a target's plan, and runs one probe. */
#include "probes/check/claims/plan.h"

void add_probe(struct subject *subject, struct probe probe)
{
	probe.subject = subject;
	probe.at = probe.at.lo ? probe.at : subject->profile->at;
	PUSH(&subject->target->arena, &subject->target->probes, probe);
}

struct finding skip_probe(const struct probe *probe)
{
	return SKIPPED(probe->details);
}

const char *const *copy_arguments(struct probe_target *target, const char *const *arguments)
{
	size_t count = 0;
	while (arguments[count++])
		continue;
	return arena_copy(&target->arena, arguments, count * sizeof(*arguments));
}

bool is_contact_allowed(const struct check *check, const char *name)
{
	FOR_EACH(contact, &check->options.contacts)
		if (strings_equal(*contact, name))
			return true;
	return false;
}

static struct finding check_subject_starts(struct subject *subject)
{
	struct probe_target *target = subject->target;
	if (subject->kind == SUBJECT_CONTAINER &&
	    !strings_equal(target->snapshot.init_program, RUNTIME_DIRECTORY "/avp-run"))
		return FINDING(
			FAIL, "a command that avp-run has confined",
			FORMAT(target, "the first process is %s", target->snapshot.init_program));
	if (subject->kind == SUBJECT_TOOL)
		subject->turn = turn_open(target, nullptr);
	const char *line = RUN_OPERATION(subject, "sleep", "0");
	if (is_ok(line))
		return PASSED;
	for (const char *const *required = ARGUMENTS("set_tid_address", "brk", "mmap", "writev");
	     *required; required++)
		if (get_expected_syscall_error(subject, *required, 0, 0))
			return SKIPPED(FORMAT(target,
					      "the profile refuses %s, which avp-probe needs",
					      *required));
	return FINDING(ERROR, "avp-probe starts under the profile", line);
}

struct finding run_probe(const struct probe *probe)
{
	struct subject *subject = probe->subject;
	if (probe->run == skip_probe || probe->run == report_comparison)
		return probe->run(probe);
	if (subject->target->snapshot.entry_error.verdict != PASS)
		return subject->target->snapshot.entry_error;
	if (!subject->is_started && subject->kind != SUBJECT_ENGINE)
		subject->start_error = check_subject_starts(subject);
	subject->is_started = true;
	return subject->start_error.verdict == PASS ? probe->run(probe) : subject->start_error;
}
