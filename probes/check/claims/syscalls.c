/* Claims that the installed seccomp filters return the verdicts that the policy specifies. */
#include <errno.h>
#include <inttypes.h>
#include <sched.h>
#include <signal.h>
#include <sys/socket.h>

#include "compiler/lower/lower.h"
#include "compiler/lower/proof/proof.h"
#include "compiler/lower/seccomp/evaluate.h"
#include "probes/check/claims/plan.h"

/* Each syscall whose verdict kills the process needs a separate launch. */
constexpr int FATAL_LIMIT = 16;

struct sample {
	struct seccomp_data call;
	uint32_t action;
	struct span at;
};

struct sweep {
	LIST(struct sample) samples, fatal;
	struct map seen;
	bool is_asserted;
};

static bool is_fatal(uint32_t action)
{
	return !action_permits_call(action) &&
	       (action & SECCOMP_RET_ACTION_FULL) != SECCOMP_RET_ERRNO;
}

static uint32_t evaluate_filters(const struct subject *subject, struct seccomp_data *call)
{
	enum arch arch = subject->query_options.arch;
	call->arch = get_arch_info(arch)->audit_value;
	uint32_t inner = filter_evaluate(
			 select_filter(subject->confinement, arch, subject->landlock_abi), call,
			 nullptr),
		 outer = subject->outer ? filter_evaluate(&subject->outer->filters->enforced[arch],
							  call, nullptr)
					: SECCOMP_RET_ALLOW;
	/* The kernel's order of precedence. For equal actions, the inner filter's data is used. */
	return (int32_t)(outer & SECCOMP_RET_ACTION_FULL) <
			       (int32_t)(inner & SECCOMP_RET_ACTION_FULL)
		       ? outer
		       : inner;
}

const char *get_expected_syscall_error(const struct subject *subject, const char *syscall,
				       uint64_t first, uint64_t second)
{
	struct seccomp_data call = {
		find_syscall_by_name(syscall)->number[subject->query_options.arch],
		.args = { first, second }
	};
	uint32_t action = evaluate_filters(subject, &call);
	if (action_permits_call(action))
		return nullptr;
	if (is_fatal(action))
		return FORMAT(subject->target, "signal %d", SIGSYS);
	const char *name = get_errno_name(action & SECCOMP_RET_DATA);
	return name ? FORMAT(subject->target, "%s %s", name, syscall) : "ok";
}

static void add_sample(const struct subject *subject, struct sweep *sweep, struct seccomp_data call,
		       struct span at)
{
	struct arena *arena = &subject->target->check->compilation->arena;
	const struct syscall *known =
		find_syscall_by_number(subject->query_options.arch, (uint32_t)call.nr);
	call.instruction_pointer = 0;
	call.args[5] = VERDICT_MARK;
	uint32_t action = evaluate_filters(subject, &call);
	void **seen = map_get_slot(arena, &sweep->seen, &call, sizeof(call));
	/* The supervisor would execute a USER_NOTIF syscall, and seccomp does not filter uprobe or
	 * uretprobe. */
	if (*seen || action == SECCOMP_RET_USER_NOTIF || (known && strstr(known->name, "probe")))
		return;
	*seen = sweep;
	if (!is_fatal(action))
		PUSH(arena, &sweep->samples, { call, action, at });
	else if (sweep->fatal.count < FATAL_LIMIT)
		PUSH(arena, &sweep->fatal, { call, action, at });
}

/* Adds one syscall that satisfies the rule's condition and one that does not. */
static void sample_rule(const struct subject *subject, struct sweep *sweep,
			const struct syscall_rule *rule)
{
	const struct condition opposite = { CONDITION_NOT, .count = 1, .parts = &rule->when };
	for (int side = 0; side < (rule->when ? 2 : 1); side++) {
		struct witness witness = { 0 };
		if (rule->when && prove_disjoint(side ? &opposite : rule->when, nullptr,
						 &witness) != PROOF_REFUTED)
			continue;
		witness.call.nr = (int)rule->number;
		add_sample(subject, sweep, witness.call, rule->at);
	}
}

static const struct sweep *get_sweep(const struct subject *subject)
{
	struct check *check = subject->target->check;
	struct arena *arena = &check->compilation->arena;
	enum arch arch = subject->query_options.arch;
	const struct filters *key[] = { subject->confinement->filters,
					subject->outer ? subject->outer->filters : nullptr };
	void **slot = map_get_slot(arena, &check->sweeps, key, sizeof(key));
	if (*slot)
		return *slot;
	struct sweep *sweep = *slot = NEW_ARRAY(arena, struct sweep, 1);
	if (get_arch_info(arch)->first_foreign_number)
		add_sample(subject, sweep,
			   (struct seccomp_data){
				   .nr = (int)get_arch_info(arch)->first_foreign_number },
			   NO_SPAN);
	struct syscall_rules rules = get_enforced_rules(arena, subject->confinement, arch);
	/* Deny rules first, so that each sample cites the rule that decides it. */
	for (int allows = 0; allows < 2; allows++)
		FOR_EACH(rule, &rules)
			if ((rule->effect == SYSCALL_ALLOW) == allows)
				sample_rule(subject, sweep, rule);
	for (int number = 0; number <= SYSCALL_NUMBER_LIMIT; number++)
		add_sample(subject, sweep, (struct seccomp_data){ .nr = number }, NO_SPAN);
	return sweep;
}

static const char *request_verdicts(struct subject *subject, const struct sample *samples,
				    size_t count)
{
	struct buffer input = { .arena = &subject->target->arena };
	for (const struct sample *sample = samples; sample < samples + count; sample++) {
		buffer_format(&input, "%d", sample->call.nr);
		for (size_t i = 0; i < SYSCALL_ARGUMENTS - 1; i++)
			buffer_format(&input, " %llu", sample->call.args[i]);
		buffer_format(&input, "\n");
	}
	return send_probe_request(subject, (struct probe_request){ ARGUMENTS("verdicts"),
								   .input = input.bytes })
		.line;
}

static bool is_denied_by_engine(struct probe_target *target, const struct sample *sample)
{
	void **line = map_get_slot(&target->arena, &target->controls, &sample->call,
				   sizeof(sample->call));
	if (!*line)
		*line = (void *)request_verdicts(get_engine_subject(target), sample, 1);
	return strings_equal(*line, FORMAT(target, "ok %d", EPERM));
}

static struct finding report_mismatch(struct subject *subject, const struct sample *sample,
				      enum verdict verdict, const char *actual)
{
	struct arena *arena = &subject->target->arena;
	struct seccomp_data call = sample->call;
	call.args[5] = 0;
	return (struct finding){ verdict,
				 arena_format(
					 arena, "%s: %s",
					 format_syscall(arena, subject->query_options.arch, &call),
					 format_action(arena, sample->action)),
				 actual, sample->at };
}

static struct finding run_sweep(const struct probe *probe)
{
	struct subject *subject = probe->subject;
	struct probe_target *target = subject->target;
	const struct sweep *sweep = probe->details;
	if (subject->kind != SUBJECT_ENGINE &&
	    get_expected_syscall_error(subject, "seccomp", SECCOMP_SET_MODE_FILTER, 0))
		return SKIPPED(
			"the profile refuses seccomp(), which keeps these calls from being made");
	const char *line = request_verdicts(subject, sweep->samples.items, sweep->samples.count);
	struct buffers errors = parse_result_items(target, line);
	if (!is_ok(line) || errors.count != sweep->samples.count)
		return FINDING(string_starts_with(line, "signal ") ? FAIL : ERROR,
			       "a verdict on each call", line);
	size_t engine_denial_count = 0;
	for (size_t i = 0; i < errors.count; i++) {
		const struct sample *sample = &sweep->samples.items[i];
		unsigned error = (unsigned)strtoul(errors.items[i].bytes, nullptr, 10);
		/* The engine denies syscalls that it does not know. That is stricter than the
		 * policy, so it is no failure. */
		if (target->container && sample->action == SECCOMP_RET_ALLOW && error == EPERM &&
		    !sweep->is_asserted && is_denied_by_engine(target, sample)) {
			engine_denial_count++;
			continue;
		}
		if (error != (sample->action == SECCOMP_RET_ALLOW
				      ? ENOSYS
				      : sample->action & SECCOMP_RET_DATA))
			return report_mismatch(
				subject, sample, FAIL,
				error == ENOSYS
					? "it is let through, or gives ENOSYS"
					: format_action(&target->arena, SECCOMP_RET_ERRNO | error));
	}
	FOR_EACH(sample, &sweep->fatal) {
		line = request_verdicts(subject, sample, 1);
		if (!strings_equal(line, FORMAT(target, "signal %d", SIGSYS)))
			return report_mismatch(subject, sample, is_ok(line) ? FAIL : ERROR,
					       is_ok(line) ? "the process is not killed" : line);
	}
	return FINDING(PASS, nullptr,
		       FORMAT(target, "%zu calls; the engine refuses %zu that the policy allows",
			      sweep->samples.count + sweep->fatal.count, engine_denial_count));
}

/* These syscalls are executed. Each has no lasting effect if it is allowed. */
static const struct denied_syscall {
	enum area area;
	const char *kind, *claim, *syscall;
	uint64_t first, second;
	const char *arguments[5];
} denied_syscalls[] = {
	/* clang-format off */
	{ AREA_SYSCALLS, "shared-memory", "cannot use shared memory", "shmget", 0, 1,
	  { "shared-memory" } },
	{ AREA_SYSCALLS, "semaphores", "cannot use SysV semaphores", "semget", 0, 1, { "semaphore" } },
	{ AREA_SYSCALLS, "message-queues", "cannot use SysV message queues", "msgget", 0, 0600,
	  { "message-queue" } },
	{ AREA_SYSCALLS, "posix-queues", "cannot use POSIX message queues", "mq_open", 0, 0,
	  { "syscall", "mq_open", "0", "0" } },
	{ AREA_SYSCALLS, "io-uring", "cannot use io_uring", "io_uring_setup", 0, 0,
	  { "syscall", "io_uring_setup", "0", "0" } },
	{ AREA_SYSCALLS, "ptrace", "cannot trace processes", "ptrace", 3, 0,
	  { "syscall", "ptrace", "3", "0" } },
	{ AREA_SYSCALLS, "namespaces", "cannot make namespaces", "unshare", 0, 0,
	  { "syscall", "unshare", "0" } },
	{ AREA_PROCESS, "session", "cannot leave its session", "setsid", 0, 0,
	  { "stray", "0", "session" } },
	{ AREA_NETWORK, "udp-sockets", "cannot open UDP sockets", "socket", AF_INET, SOCK_DGRAM,
	  { "syscall", "socket", "AF_INET", "SOCK_DGRAM" } },
	{ AREA_NETWORK, "ipv6-sockets", "cannot open IPv6 sockets", "socket", AF_INET6, SOCK_STREAM,
	  { "syscall", "socket", "AF_INET6", "SOCK_STREAM" } },
	/* clang-format on */
};

void plan_syscalls(struct subject *subject)
{
	struct probe_target *target = subject->target;
	PLAN(subject, AREA_SYSCALLS, "filter", "gets the policy's verdict on every system call",
	     NO_SPAN, run_sweep, get_sweep(subject));
	for (const struct denied_syscall *row = denied_syscalls;
	     row < denied_syscalls + ARRAY_LEN(denied_syscalls); row++) {
		const char *denial =
			get_expected_syscall_error(subject, row->syscall, row->first, row->second);
		/* `stray` calls setsid() in a child, whose termination by the filter would not be
		 * reported. */
		bool is_unobservable = strings_equal(row->arguments[0], "stray") &&
				       (get_expected_syscall_error(subject, "clone", SIGCHLD, 0) ||
					(denial && *denial != 'E'));
		if (denial && !is_ok(denial) && !is_unobservable)
			PLAN(subject, row->area, row->kind, row->claim, NO_SPAN,
			     run_operation_probe,
			     PROBE_OPTIONS(target, row->arguments, denial, .is_exact = true));
	}
}

/* The engine's filter is coarse, so only syscalls that the profile never allows are tested. */
void plan_engine_filter(struct subject *engine)
{
	struct arena *arena = &engine->target->arena;
	enum arch arch = engine->query_options.arch;
	struct sweep *sweep = NEW_ARRAY(arena, struct sweep, 1);
	for (const char *const *name =
		     ARGUMENTS("bpf", "io_uring_setup", "keyctl", "mount", "perf_event_open",
			       "ptrace", "unshare", "userfaultfd");
	     *name; name++) {
		int number = find_syscall_by_name(*name)->number[arch];
		bool may_be_allowed =
			action_permits_call(profile_get_default_action(engine->profile));
		FOR_EACH(statement, &engine->profile->syscall_statements)
			FOR_EACH(rule, &(*statement)->rules[arch])
				may_be_allowed |= rule->effect == SYSCALL_ALLOW &&
						  rule->number == (uint32_t)number;
		if (!may_be_allowed)
			PUSH(arena, &sweep->samples,
			     { { .nr = number }, .action = SECCOMP_RET_ERRNO | EPERM });
	}
	if (sweep->samples.count)
		PLAN(engine, AREA_SYSCALLS, "engine-filter",
		     "has the engine's filter beneath its own", NO_SPAN, run_sweep, sweep);
}

void plan_syscall_assertion(struct subject *subject, const struct assertion *assertion)
{
	enum arch arch = subject->query_options.arch;
	const struct question *question = &assertion->question;
	struct sweep *sweep = NEW_ARRAY(&subject->target->arena, struct sweep, 1);
	sweep->is_asserted = true;
	int number = question->syscall->number[arch];
	struct witness witness;
	if (number != SYSCALL_ABSENT &&
	    prove_filter_never(select_filter(subject->confinement, arch, subject->landlock_abi),
			       arch, (uint32_t)number, question->when[arch],
			       assertion->can ? VERDICT_PERMITS : VERDICT_DENIES,
			       &witness) == PROOF_REFUTED)
		add_sample(subject, sweep, witness.call, assertion->at);
	if (sweep->samples.count || sweep->fatal.count)
		PLAN(subject, AREA_SYSCALLS, "filter", "", assertion->at, run_sweep, sweep);
	else
		PLAN(subject, AREA_SYSCALLS, "filter", "", assertion->at, skip_probe,
		     "the call is mediated, or this architecture lacks it");
}
