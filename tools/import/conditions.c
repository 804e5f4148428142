/* Formats terms as a policy condition, with symbolic names for arguments and constants. */
#include <fnmatch.h>
#include <inttypes.h>

#include "base/strings.h"
#include "tools/import/importer.h"

constexpr int MAX_DECIMAL = 4096;

/* Arguments whose meaning does not depend on other arguments. Patterns are for fnmatch(). */
static const struct constant_family {
	const char *argument, *syscalls, *constants;
	bool is_flags;
} families[] = {
	{ "advice", "madvise", "MADV_*", false },
	{ "cmd", "fcntl", "F_!(OK|OWNER_*|SEAL_*|??LCK)", false },
	{ "domain", "socket?(pair)", "AF_!(LOCAL|ROUTE)", false },
	{ "flags", "clone", "CLONE_!(NEWTIME)", true },
	{ "flags", "unshare", "CLONE_*", true },
	{ "nstype", "setns", "CLONE_NEW*", true },
	{ "option", "prctl", "PR_!(CAP_AMBIENT_*|SET_VMA_*)", false },
	{ "persona", "personality", "@(PER_*|UNAME26|ADDR_NO_RANDOMIZE)", true },
	{ "prot", "@(mmap|*mprotect)", "PROT_@(NONE|READ|WRITE|EXEC)", true },
	{ "request", "ioctl", "@(FI|FS_IOC|SIOC|TC[!P]|TIOC|TUN)*", false },
	{ "request", "ptrace", "PTRACE_*", false },
	{ "resource", "*rlimit*", "RLIMIT_*", false },
	{ "sig", "*kill", "SIG[!_]*", false },
	{ "type", "socket?(pair)", "SOCK_*", false },
};

struct condition_formatter {
	struct buffer *text;
	const struct syscall_argument *argument;
	const struct constant_family *family; /* may be nullptr */
	enum arch arch;
};

static const struct constant_family *find_constant_family(const struct syscall *call,
							  const char *argument)
{
	for (size_t i = 0; i < ARRAY_LEN(families); i++)
		if (strings_equal(argument, families[i].argument) &&
		    fnmatch(families[i].syscalls, call->name, FNM_EXTMATCH) == 0)
			return &families[i];
	return nullptr;
}

/* Returns nullptr unless exactly one constant of the family equals `value`. */
static const char *find_constant_name(const struct condition_formatter *formatter, uint64_t value)
{
	size_t count;
	const struct constant *table = get_constant_table(&count);
	const char *name = nullptr;
	for (size_t i = 0; formatter->family && i < count; i++) {
		if ((uint64_t)table[i].value[formatter->arch] != value ||
		    fnmatch(formatter->family->constants, table[i].name, FNM_EXTMATCH) != 0)
			continue;
		if (name)
			return nullptr;
		name = table[i].name;
	}
	return name;
}

/* Returns nullptr unless every bit of `value` has a name. */
static const char *format_symbolic_value(const struct condition_formatter *formatter,
					 uint64_t value)
{
	if (!formatter->family || !formatter->family->is_flags || value == 0)
		return find_constant_name(formatter, value);
	struct buffer names = { .arena = formatter->text->arena };
	for (; value; value &= value - 1) {
		const char *name = find_constant_name(formatter, value & -value);
		if (!name)
			return nullptr;
		buffer_join(&names, " | ", name);
	}
	return buffer_get_string(&names);
}

static void add_value(const struct condition_formatter *formatter, uint64_t value,
		      bool may_be_negative)
{
	const char *name = format_symbolic_value(formatter, value);
	uint64_t magnitude = -value & UINT64_MAX >> (64 - formatter->argument->bits);
	if (name)
		buffer_format(formatter->text, "%s", name);
	else if (value <= MAX_DECIMAL)
		buffer_format(formatter->text, "%" PRIu64, value);
	else if (may_be_negative && magnitude <= MAX_DECIMAL)
		buffer_format(formatter->text, "-%" PRIu64, magnitude);
	else
		buffer_format(formatter->text, "%#" PRIx64, value);
}

static void add_masked_operand(const struct condition_formatter *formatter, uint64_t mask)
{
	const char *name = formatter->family ? format_symbolic_value(formatter, mask) : nullptr;
	if (name && (formatter->family->is_flags || strstr(name, "_MASK")))
		buffer_format(formatter->text, strchr(name, '|') ? "(%s & (%s))" : "(%s & %s)",
			      formatter->argument->name, name);
	else
		buffer_format(formatter->text, "(%s & %#" PRIx64 ")", formatter->argument->name,
			      mask);
}

static void add_comparison(const struct condition_formatter *formatter,
			   const struct comparison *comparison)
{
	static const char *const symbols[] = {
		[RELATION_EQUAL] = "==",   [RELATION_NOT_EQUAL] = "!=", [RELATION_LESS] = "<",
		[RELATION_AT_MOST] = "<=", [RELATION_GREATER] = ">",	[RELATION_AT_LEAST] = ">=",
	};
	const struct syscall_argument *argument = formatter->argument;
	bool is_bound = comparison->relation != RELATION_EQUAL &&
			comparison->relation != RELATION_NOT_EQUAL;
	/* A profile's bounds are unsigned, which a policy expresses with a mask. */
	bool is_masked = comparison->mask != UINT64_MAX >> (64 - argument->bits) ||
			 (is_bound && argument->is_signed);
	bool is_set = comparison->values.count > 1;

	if (is_masked && !is_bound && !is_set && comparison->values.items[0] == comparison->mask) {
		buffer_format(formatter->text, "%s has ", argument->name);
	} else {
		if (is_masked)
			add_masked_operand(formatter, comparison->mask);
		else
			buffer_format(formatter->text, "%s", argument->name);
		buffer_format(formatter->text, " %s ",
			      is_set ? "in {" : symbols[comparison->relation]);
	}
	for (size_t i = 0; i < comparison->values.count; i++) {
		buffer_format(formatter->text, "%s", i ? ", " : "");
		add_value(formatter, comparison->values.items[i],
			  argument->is_signed && !is_masked);
	}
	buffer_format(formatter->text, "%s", is_set ? " }" : "");
}

const char *terms_format(struct arena *arena, const struct terms *terms, const struct syscall *call,
			 enum arch arch)
{
	struct buffer text = { .arena = arena };
	FOR_EACH(term, terms) {
		bool is_bracketed = terms->count > 1 && term->count > 1;
		buffer_join(&text, " or\n", is_bracketed ? "(" : "");
		FOR_EACH(comparison, term) {
			const struct syscall_argument *argument =
				get_syscall_argument(call, arch, comparison->argument);
			buffer_format(&text, "%s", comparison == term->items ? "" : " and ");
			add_comparison(
				&(struct condition_formatter){
					&text, argument, find_constant_family(call, argument->name),
					arch },
				comparison);
		}
		buffer_format(&text, "%s", is_bracketed ? ")" : "");
	}
	return buffer_get_string(&text);
}
