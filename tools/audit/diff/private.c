/* When a resource stops being private, the rules for it apply to the host's instance. That is a
 * widening if any remaining rule gives access to it. */
#include "compiler/lower/proof/proof.h"
#include "tools/audit/diff/comparison.h"

constexpr int ANY_ARGUMENTS = -1;

/* Syscalls that reach host resources despite Landlock. Some do so only with a nonzero PID. */
static const struct host_syscall {
	const char *name; /* of a syscall or a @group */
	enum avp_private kind;
	int pid_argument;
} host_syscalls[] = {
	{ "prlimit64", AVP_PRIVATE_PROC, 0 },
	{ "sched_setaffinity", AVP_PRIVATE_PROC, 0 },
	{ "sched_setattr", AVP_PRIVATE_PROC, 0 },
	{ "sched_setparam", AVP_PRIVATE_PROC, 0 },
	{ "sched_setscheduler", AVP_PRIVATE_PROC, 0 },
	{ "setpriority", AVP_PRIVATE_PROC, 1 },
	{ "ioprio_set", AVP_PRIVATE_PROC, 1 },
	{ "@ipc", AVP_PRIVATE_SHM, ANY_ARGUMENTS },
	{ "socket", AVP_PRIVATE_NETWORK, ANY_ARGUMENTS },
	{ "io_uring_setup", AVP_PRIVATE_NETWORK, ANY_ARGUMENTS },
};

static const char *find_allowed_call(struct arena *arena, const struct confinement *confinement,
				     const struct syscall *call, const struct condition *when)
{
	for (enum arch arch = 0; arch < ARCH_COUNT; arch++) {
		struct witness witness = { .call.nr = call->number[arch] };
		if (call->number[arch] != SYSCALL_ABSENT &&
		    prove_filter_never(&confinement->filters->enforced[arch], arch,
				       (uint32_t)call->number[arch], when, VERDICT_PERMITS,
				       &witness) != PROOF_HOLDS)
			return format_syscall(arena, arch, &witness.call);
	}
	return nullptr;
}

static const char *find_allowed_host_syscall(struct arena *arena,
					     const struct confinement *confinement,
					     const struct host_syscall *row)
{
	struct condition has_nonzero_pid = { CONDITION_GREATER, (uint8_t)row->pid_argument,
					     .mask = UINT32_MAX, .count = 1,
					     .values = &(uint64_t){ 0 } };
	size_t count;
	const struct syscall *calls = get_syscall_table(&count);
	const char *found = nullptr;
	for (size_t i = 0; i < count && !found; i++)
		if (*row->name == '@' ? strings_equal(calls[i].group, row->name + 1)
				      : strings_equal(calls[i].name, row->name))
			found = find_allowed_call(
				arena, confinement, &calls[i],
				row->pid_argument == ANY_ARGUMENTS ? nullptr : &has_nonzero_pid);
	return found;
}

/* Finds an allowed terminal ioctl, other than queries and those that affect only the descriptor. */
static const char *find_terminal_ioctl(struct arena *arena, const struct confinement *confinement)
{
	static const char *const harmless[] = { "FIOCLEX",  "FIONCLEX",	  "FIONBIO",
						"FIOASYNC", "FIONREAD",	  "TCGETS",
						"TCGETS2",  "TIOCGWINSZ", "TIOCGPGRP" };
	uint64_t values[ARRAY_LEN(harmless)];
	for (size_t i = 0; i < ARRAY_LEN(harmless); i++)
		values[i] = (uint32_t)find_constant_by_name(harmless[i])->value[0];
	const struct condition is_terminal_request = { CONDITION_IN, 1, .mask = 0xff00, .count = 1,
						       .values = &(uint64_t){ 'T' << 8 } },
			       is_harmless = { CONDITION_IN, 1, .mask = UINT32_MAX,
					       .count = ARRAY_LEN(values), .values = values },
			       is_other = { CONDITION_NOT, .count = 1,
					    .parts = (const struct condition *[]){ &is_harmless } },
			       modifies_terminal = { CONDITION_AND, .count = 2,
						     .parts = (const struct condition *[]){
							     &is_terminal_request, &is_other } };
	return find_allowed_call(arena, confinement, find_syscall_by_name("ioctl"),
				 &modifies_terminal);
}

static const char *find_host_grant(const struct profile_pair *pair, enum avp_private kind)
{
	const struct comparison *comparison = pair->comparison;
	struct path_expression directory = { nullptr, kind == AVP_PRIVATE_TERMINAL
							      ? "/dev/tty"
							      : avp_get_private_directory(kind) };
	FOR_EACH(grant, &pair->after.confinement->ruleset.grants) {
		const char *verb =
			format_keywords(comparison->arena, &file_right_keywords, grant->rights);
		for (struct path_expression location = resolve_path_after(pair, grant->location);
		     directory.path && location.path;
		     location = get_parameter_bound(pair, location))
			if (path_expression_is_within(location, directory) ||
			    path_expression_is_within(directory, location))
				return TEXT("%s on the host's %s", verb, QUOTED(directory.path));
	}
	return nullptr;
}

static const char *find_host_access(const struct profile_pair *pair, enum avp_private kind)
{
	struct arena *arena = pair->comparison->arena;
	const char *example = find_host_grant(pair, kind);
	if (!example && kind == AVP_PRIVATE_TERMINAL)
		example = find_terminal_ioctl(arena, pair->after.confinement);
	for (size_t i = 0; !example && i < ARRAY_LEN(host_syscalls); i++)
		if (host_syscalls[i].kind == kind)
			example = find_allowed_host_syscall(arena, pair->after.confinement,
							    &host_syscalls[i]);
	return example;
}

void compare_private_resources(const struct profile_pair *pair)
{
	const struct comparison *comparison = pair->comparison;
	const struct span *before = pair->before.confinement->profile->privates,
			  *after = pair->after.confinement->profile->privates;
	for (enum avp_private kind = 0; kind < AVP_PRIVATE_COUNT; kind++) {
		const char *name = private_keywords.items[kind].name;
		const char *example =
			before[kind].lo && !after[kind].lo ? find_host_access(pair, kind) : nullptr;
		if (example)
			GAIN("private", TEXT("the host's %s", name), example,
			     TEXT("private %s", name), .before_at = before[kind]);
	}
}
