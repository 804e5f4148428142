/* Summarizes a profile's filters by syscall group. */
#include <ctype.h>
#include <errno.h>

#include "base/strings.h"
#include "compiler/lower/lower.h"
#include "compiler/model/keywords.h"
#include "compiler/query/outcomes.h"
#include "tools/audit/explain/builder.h"

static const struct columns columns = {
	{ { "purpose", "Purpose", COLUMN_SUBJECT }, { "allowed", "Allowed", COLUMN_SENTENCE } }, 2
};

static const struct group {
	const char *name, *purpose;
} groups[] = {
	{ "memory", "Own memory" },
	{ "process", "Own process" },
	{ "credentials", "User and group ids" },
	{ "time", "Clocks and timers" },
	{ "event", "Waiting" },
	{ "file_io", "Open files" },
	{ "file_system", "Opening, making and removing files" },
	{ "file_status", "Facts about files" },
	{ "file_metadata", "File modes, owners and times" },
	{ "signal", "Signals" },
	{ "sandbox", "Confining itself" },
	{ "spawn", "Threads and programs" },
	{ "file_control", "Controlling files and devices" },
	{ "memory_file", "Files in memory" },
	{ "file_watch", "Watching directories" },
	{ "process_control", "Sessions and scheduling" },
	{ "socket", "Sockets" },
	{ "ipc", "Shared memory and queues" },
	{ "keyring", "The kernel's key store" },
	{ "async_io", "Queued input and output" },
	{ "namespace", "Namespaces" },
	{ "mount", "Mounts" },
	{ "debug", "Debugging processes" },
	{ "privileged", "Running the machine" },
	{ "obsolete", "Obsolete calls" },
};

enum outcome {
	OUTCOME_ALLOWED,
	OUTCOME_CONDITIONAL,
	OUTCOME_SUPERVISED,
	OUTCOME_DENIED,
	OUTCOME_COUNT,
	OUTCOME_ABSENT = OUTCOME_COUNT
};

/* The arrays are indexed like the syscall table. */
struct summary {
	struct verdict {
		enum outcome outcome;
		uint32_t refusal;
	} verdicts[SYSCALL_NUMBER_LIMIT][ARCH_COUNT];
	uint32_t majority_deny_action;
	const char *sentence;
	struct map sections; /* keyed by the spans of the profile's syscall statements */
};

static struct verdict get_verdict(const struct filters *filters, enum arch arch,
				  const struct syscall *call)
{
	if (call->number[arch] == SYSCALL_ABSENT)
		return (struct verdict){ .outcome = OUTCOME_ABSENT };
	struct outcomes outcomes = get_filter_outcomes(&filters->enforced[arch], arch, call);
	if (!outcomes.allows && !outcomes.notifies)
		return (struct verdict){ OUTCOME_DENIED, outcomes.denial_action };
	return (struct verdict){ .outcome = !outcomes.allows  ? OUTCOME_SUPERVISED
					    : outcomes.denies ? OUTCOME_CONDITIONAL
							      : OUTCOME_ALLOWED };
}

/* Returns the most permissive outcome over all architectures. */
static enum outcome get_widest_outcome(const struct verdict *verdicts)
{
	enum outcome widest = OUTCOME_ABSENT;
	for (enum arch arch = 0; arch < ARCH_COUNT; arch++)
		widest = verdicts[arch].outcome < widest ? verdicts[arch].outcome : widest;
	return widest;
}

static struct summary *get_summary(struct builder *builder, const struct confinement *confinement)
{
	void **slot = map_get_slot(builder->arena, &builder->filter_summaries,
				   &confinement->filters, sizeof(void *));
	if (*slot)
		return *slot;
	struct summary *summary = *slot = NEW_ARRAY(builder->arena, struct summary, 1);
	size_t count, totals[OUTCOME_COUNT + 1] = { 0 }, vote_count = 0;
	const struct syscall *table = get_syscall_table(&count);
	for (size_t i = 0; i < count; i++) {
		for (enum arch arch = 0; arch < ARCH_COUNT; arch++) {
			struct verdict verdict = get_verdict(confinement->filters, arch, &table[i]);
			summary->verdicts[i][arch] = verdict;
			/* Boyer-Moore majority vote. */
			if (verdict.outcome == OUTCOME_DENIED && !vote_count)
				summary->majority_deny_action = verdict.refusal;
			if (verdict.outcome == OUTCOME_DENIED)
				vote_count = verdict.refusal == summary->majority_deny_action
						     ? vote_count + 1
						     : vote_count - 1;
		}
		totals[get_widest_outcome(summary->verdicts[i])]++;
	}
	summary->sentence = TEXT(builder, "May make %zu of the %zu system calls%s.",
				 count - totals[OUTCOME_DENIED], count,
				 totals[OUTCOME_CONDITIONAL]
					 ? TEXT(builder, ", %zu of them only with some arguments",
						totals[OUTCOME_CONDITIONAL])
					 : "");
	return summary;
}

bool permits_syscall(struct builder *builder, const struct confinement *confinement,
		     const char *call)
{
	size_t count, index = (size_t)(find_syscall_by_name(call) - get_syscall_table(&count));
	return get_widest_outcome(get_summary(builder, confinement)->verdicts[index]) <
	       OUTCOME_DENIED;
}

static const char *describe_deny_action(struct builder *builder, uint32_t action)
{
	if (action == SECCOMP_RET_KILL_PROCESS)
		return "kills the process";
	if (action == SECCOMP_RET_ERRNO)
		return "does nothing and reports success";
	if (action == SECCOMP_RET_TRAP)
		return "raises the signal SIGSYS";
	return TEXT(builder, "fails with %s", format_action(builder->arena, action));
}

/* The syscalls of one group, by outcome. */
struct group_summary {
	struct strings names[OUTCOME_COUNT];
	struct strings unusual; /* "clone3 fails with ENOSYS" */
	size_t count;
	struct spans origins;
};

static void add_call_to_summary(struct builder *builder, const struct summary *summary,
				const struct syscall *call, const struct verdict *verdicts,
				struct group_summary *group_summary)
{
	const struct verdict *a = &verdicts[ARCH_X86_64], *b = &verdicts[ARCH_AARCH64];
	bool differs = a->outcome != OUTCOME_ABSENT && b->outcome != OUTCOME_ABSENT &&
		       (a->outcome != b->outcome || a->refusal != b->refusal);
	group_summary->count++;
	for (enum arch arch = 0; arch < ARCH_COUNT; arch++) {
		const struct verdict *verdict = &verdicts[arch];
		if (verdict->outcome == OUTCOME_ABSENT)
			continue;
		const char *name = format_literal(builder->arena, call->name);
		if (differs)
			name = TEXT(builder, "%s on %s", name, get_arch_info(arch)->name);
		PUSH(builder->arena, &group_summary->names[verdict->outcome], name);
		if (verdict->outcome == OUTCOME_DENIED &&
		    verdict->refusal != summary->majority_deny_action)
			PUSH(builder->arena, &group_summary->unusual,
			     TEXT(builder, "%s %s", name,
				  describe_deny_action(builder, verdict->refusal)));
		if (!differs)
			break;
	}
}

static const char *describe_group_summary(struct builder *builder,
					  const struct group_summary *group_summary)
{
	struct arena *arena = builder->arena;
	struct buffer text = { .arena = arena };
	const struct strings *allowed = &group_summary->names[OUTCOME_ALLOWED],
			     *conditional = &group_summary->names[OUTCOME_CONDITIONAL],
			     *supervised = &group_summary->names[OUTCOME_SUPERVISED],
			     *refused = &group_summary->names[OUTCOME_DENIED];
	if (allowed->count == group_summary->count && !refused->count)
		append_sentence(&text, "All %zu.", group_summary->count);
	else if (allowed->count > refused->count && !refused->count)
		append_sentence(&text, "All %zu, but not all freely.", group_summary->count);
	else if (allowed->count > refused->count)
		append_sentence(&text, "All but %s.", format_list(arena, refused));
	else if (allowed->count)
		append_sentence(&text, "%s.", format_list(arena, allowed));
	if (conditional->count)
		append_sentence(&text, "Only with some arguments: %s.",
				format_list(arena, conditional));
	if (supervised->count)
		append_sentence(&text, "Only through the supervisor: %s.",
				format_list(arena, supervised));
	if (!text.size)
		append_sentence(&text, "None.");
	if (group_summary->unusual.count)
		append_sentence(&text, "%s.", format_list(arena, &group_summary->unusual));
	return text.bytes;
}

static size_t get_group_index(const struct syscall *call)
{
	size_t index = 0;
	while (index + 1 < ARRAY_LEN(groups) && !strings_equal(groups[index].name, call->group))
		index++;
	return index;
}

static void cite_rules(struct builder *builder, const struct confinement *confinement,
		       struct group_summary *group_summaries)
{
	struct arena scratch = { 0 };
	for (enum arch arch = 0; arch < ARCH_COUNT; arch++) {
		struct syscall_rules rules = get_enforced_rules(&scratch, confinement, arch);
		bool allowed[SYSCALL_NUMBER_LIMIT] = { false };
		FOR_EACH(rule, &rules)
			allowed[rule->number] |= rule->effect == SYSCALL_ALLOW;
		FOR_EACH(rule, &rules)
			if (rule->effect != SYSCALL_GUARD || allowed[rule->number])
				add_citation(
					builder,
					&group_summaries[get_group_index(find_syscall_by_number(
								 arch, rule->number))]
						 .origins,
					rule->at);
	}
	arena_free(&scratch);
}

static struct section build_syscall_table(struct builder *builder,
					  const struct confinement *confinement,
					  const struct summary *summary)
{
	struct section section = { .columns = &columns };
	section.text =
		TEXT(builder,
		     "A call that is not allowed here %s. One that is newer than avpol fails "
		     "with ENOSYS, and one for another architecture kills the process.",
		     describe_deny_action(builder, summary->majority_deny_action
							   ? summary->majority_deny_action
							   : SECCOMP_RET_ERRNO | EPERM));
	struct group_summary group_summaries[ARRAY_LEN(groups)] = { 0 };
	size_t count;
	const struct syscall *table = get_syscall_table(&count);
	for (size_t i = 0; i < count; i++)
		add_call_to_summary(builder, summary, &table[i], summary->verdicts[i],
				    &group_summaries[get_group_index(&table[i])]);
	cite_rules(builder, confinement, group_summaries);

	struct strings closed = { 0 };
	struct spans origins = { 0 };
	for (size_t i = 0; i < ARRAY_LEN(groups); i++) {
		const char *description = describe_group_summary(builder, &group_summaries[i]),
			   *group = format_literal(builder->arena,
						   TEXT(builder, "@%s", groups[i].name));
		if (strings_equal(description, "None.")) {
			PUSH(builder->arena, &closed,
			     TEXT(builder, "%c%s", tolower(*groups[i].purpose),
				  groups[i].purpose + 1));
			add_citations(builder, &origins, &group_summaries[i].origins);
		} else {
			add_row(builder, &section,
				(struct row){ { TEXT(builder, "%s %s", groups[i].purpose, group),
						description },
					      .origins = group_summaries[i].origins });
		}
	}
	if (closed.count)
		add_row(builder, &section,
			(struct row){
				{ "Everything else", TEXT(builder, "None for %s.",
							  format_list(builder->arena, &closed)) },
				.origins = origins });
	return section;
}

void describe_syscalls(struct builder *builder, struct section *section,
		       const struct confinement *confinement)
{
	const struct profile *profile = confinement->profile;
	struct summary *summary = get_summary(builder, confinement);
	struct buffer lines = { .arena = builder->arena };
	buffer_add(&lines, "", 1);
	FOR_EACH(statement, &profile->syscall_statements)
		buffer_add(&lines, &(*statement)->at, sizeof(struct span));
	void **slot = map_get_slot(builder->arena, &summary->sections, lines.bytes, lines.size);
	struct section *table = *slot;
	if (table)
		PUSH(builder->arena, &table->members, profile->name);
	else
		*slot = table =
			merge_section(builder, builder->filters,
				      build_syscall_table(builder, confinement, summary),
				      TEXT(builder, "%p", (const void *)summary), profile->name);
	add_claim(builder, section, "System calls", summary->sentence, BY_SECCOMP,
		  (struct span){ 0 })
		->see = table;
}
