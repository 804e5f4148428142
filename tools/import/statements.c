/* Gathers the syscalls that have the same condition and action into statements. */
#include <errno.h>

#include "base/strings.h"
#include "compiler/lower/proof/proof.h"
#include "tools/import/importer.h"

constexpr int MAX_LISTED_CALLS = 12;

static void add_to_statement(const struct translation *translation, const struct branch *branch,
			     unsigned arches)
{
	struct importer *importer = translation->importer;
	struct arena *arena = importer->arena;
	const char *key = arena_format(translation->scratch, "%x %x %s", branch->action, arches,
				       branch->text);
	void **slot = map_get_string_slot(arena, &importer->statements_by_text, key);
	if (!*slot) {
		*slot = NEW(arena, struct statement, branch->action, arches,
			    .condition = arena_copy_string(arena, branch->text));
		PUSH(arena, &importer->statements, *slot);
	}
	struct statement *statement = *slot;
	PUSH(arena, &statement->calls, translation->call);
}

/* True if `branch` also applies to this architecture, or the architecture lacks the syscall. */
static bool is_branch_applicable(const struct translation *translation, const struct branch *branch)
{
	FOR_EACH(own, &translation->branches)
		if (own->action == branch->action && strings_equal(own->text, branch->text))
			return true;
	return translation->call->number[translation->arch] == SYSCALL_ABSENT;
}

static bool add_syscall(struct importer *importer, struct arena *scratch,
			const struct syscall *call)
{
	struct translation translations[ARCH_COUNT];
	for (enum arch arch = 0; arch < ARCH_COUNT; arch++) {
		translations[arch] = (struct translation){ importer, scratch, call, .arch = arch };
		if (call->number[arch] != SYSCALL_ABSENT &&
		    !translate_entries(&translations[arch], get_syscall_entries(importer, call)))
			return false;
	}

	bool is_first = true;
	for (enum arch arch = 0; arch < ARCH_COUNT; arch++) {
		FOR_EACH(branch, &translations[arch].branches) {
			bool applies_to_all = true;
			for (enum arch other = 0; other < ARCH_COUNT; other++)
				applies_to_all &=
					is_branch_applicable(&translations[other], branch);
			if (branch->text && (is_first || !applies_to_all))
				add_to_statement(&translations[arch], branch,
						 applies_to_all ? ALL_ARCHES : 1U << arch);
		}
		is_first &= call->number[arch] == SYSCALL_ABSENT;
	}
	return true;
}

/* Unlike the profile, runc returns ENOSYS above the highest syscall number that it names. */
static void add_newer_call_notes(struct importer *importer, enum arch arch)
{
	struct buffer names = { .arena = importer->arena };
	size_t count = 0;
	for (uint32_t number = importer->max_named_number[arch] + 1; number < SYSCALL_NUMBER_LIMIT;
	     number++)
		if (find_syscall_by_number(arch, number) && count++ < MAX_LISTED_CALLS)
			buffer_join(&names, ", ", find_syscall_by_number(arch, number)->name);
	if (count > MAX_LISTED_CALLS)
		buffer_format(&names, " and %zu more", count - MAX_LISTED_CALLS);
	if (count > 0)
		import_add_note(
			importer, get_arch_info(arch)->name,
			"The calls above the highest that the profile names (%s) get its default "
			"action, where runc gives ENOSYS, on",
			buffer_get_string(&names));
	if (get_syscall_entries(importer, find_syscall_by_name("clone"))->count > 0 &&
	    importer->max_named_number[arch] <
		    (uint32_t)find_syscall_by_name("clone3")->number[arch])
		import_add_note(
			importer, nullptr,
			"For glibc to start threads, add `deny syscall clone3 with ENOSYS`");
}

static void add_unknown_number_notes(struct importer *importer)
{
	uint32_t action = convert_action(importer->default_action);
	if (action == (SECCOMP_RET_ERRNO | ENOSYS))
		return;
	import_add_note(
		importer, nullptr,
		"A number that is no known syscall gives ENOSYS, where in the profile it %s",
		describe_verdict(importer->arena, action));
	if (action == SECCOMP_RET_ALLOW || importer->default_action == SECCOMP_RET_LOG)
		return;
	for (enum arch arch = 0; arch < ARCH_COUNT; arch++)
		if (importer->max_named_number[arch] > 0)
			add_newer_call_notes(importer, arch);
}

bool build_statements(struct importer *importer)
{
	size_t count;
	const struct syscall *table = get_syscall_table(&count);
	importer->steps_at_start = proof_get_step_count();
	for (size_t i = 0; i < count; i++) {
		struct arena scratch = { 0 };
		bool is_added = add_syscall(importer, &scratch, &table[i]);
		arena_free(&scratch);
		if (!is_added)
			return false;
	}
	add_unknown_number_notes(importer);
	return true;
}
