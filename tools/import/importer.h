/*
 * Types shared by the importer's passes: JSON -> entries -> branches -> statements -> text. Data is
 * in the importer's arena. A function that returns false has set its `error`.
 */
#pragma once

#include <jansson.h>

#include "base/buffer.h"
#include "base/map.h"
#include "compiler/model/syscalls.h"
#include "tools/import/import.h"

enum relation {
	RELATION_EQUAL,
	RELATION_NOT_EQUAL,
	RELATION_LESS,
	RELATION_AT_MOST,
	RELATION_GREATER,
	RELATION_AT_LEAST,
};

/* Compares `args[argument] & mask`, unsigned. */
struct comparison {
	uint8_t argument;
	enum relation relation;
	uint64_t mask;
	LIST(uint64_t) values; /* one, until equalities are merged */
};

/* A conjunction of comparisons on distinct arguments. An empty term is always true. */
struct term {
	struct comparison *items;
	size_t count, capacity;
};

/* A disjunction of terms. */
struct terms {
	struct term *items;
	size_t count, capacity;
};

/* One rule, for one syscall. */
struct entry {
	uint32_t action; /* a SECCOMP_RET_ value, possibly one that policies do not support */
	unsigned arches; /* a bit for each enum arch */
	struct term term;
};

constexpr int ALL_ARCHES = (1 << ARCH_COUNT) - 1;

struct entries {
	struct entry *items;
	size_t count, capacity;
};

struct statement {
	uint32_t action;
	unsigned arches;
	/* Empty if unconditional. Newlines mark preferred line breaks. */
	const char *condition;
	LIST(const struct syscall *) calls;
};

struct import_note {
	struct buffer text;
	struct map items;
};

struct importer {
	struct arena *arena;
	const struct import_request *request;
	const char *error;
	LIST(struct import_note *) notes;
	struct map notes_by_heading;

	uint32_t default_action; /* before convert_action() */
	struct entries *entries; /* for each row of the syscall table, in the profile's order */
	size_t comparison_count;
	uint32_t
		max_named_number[ARCH_COUNT]; /* the highest syscall number in an applicable rule */

	LIST(struct statement *) statements;
	struct map statements_by_text;
	size_t exclusion_size, steps_at_start;
};

/* report.c. Strings from the profile must first be escaped with string_quote(). */

/* Sets the importer's `error` and returns false. */
[[gnu::format(printf, 2, 3)]] bool import_fail(struct importer *importer, const char *format, ...);
/* Appends `item`, which may be nullptr, to the note with this heading. Ignores duplicates. */
[[gnu::format(printf, 3, 4)]] void import_add_note(struct importer *importer, const char *item,
						   const char *heading_format, ...);
/* "is allowed", "gives EPERM" and so on. */
const char *describe_verdict(struct arena *arena, uint32_t action);

/* json.c */

/* A value and its path in the document. `value` is nullptr if the field is absent or null. */
struct field {
	json_t *value;
	const char *path;
};

/* Returns a new reference, or nullptr after an error. */
json_t *document_load(struct importer *importer);
struct field field_get_member(struct importer *importer, struct field object, const char *key);
struct field field_get_item(struct importer *importer, struct field array, size_t index);
/* Reports that `field` is not `expected`, and returns false. */
bool field_fail(struct importer *importer, struct field field, const char *expected);
/*
 * These accept an absent field and leave the output unchanged. `keys` ends in nullptr; any other
 * key adds a note.
 */
bool expect_object(struct importer *importer, struct field field, const char *const *keys);
bool expect_array(struct importer *importer, struct field field);
bool expect_strings(struct importer *importer, struct field field);
bool read_string(struct importer *importer, struct field field, const char **ret_text);
bool read_unsigned(struct importer *importer, struct field field, uint64_t maximum,
		   uint64_t *ret_number);

/* actions.c */

/* The names of the fields that make up an action. */
struct action_keys {
	const char *action, *errno_number, *errno_name;
};

bool read_profile_action(struct importer *importer, struct field object, struct action_keys keys,
			 uint32_t *ret_action);
/* Returns the closest action that policies support. It is never more permissive. */
uint32_t convert_action(uint32_t action);
/* Adds a note if convert_action() changes `action`. */
void add_action_note(struct importer *importer, uint32_t action, const char *subject);

/* selection.c */

/* The architectures on which a rule applies, by its `includes` and `excludes`. */
bool select_arches(struct importer *importer, struct field rule, uint32_t action,
		   unsigned *ret_arches);

/* entries.c */
struct entries *get_syscall_entries(const struct importer *importer, const struct syscall *call);
bool read_entries(struct importer *importer, json_t *document);

/* terms.c */

/* How a register is filled above the bits that the kernel reads. */
struct register_form {
	unsigned bits; /* 0 for an argument that the syscall does not have */
	bool extends_sign;
};

/* Assumes sign extension for each argument that `entries` compare with a sign-extended value. */
void guess_register_forms(const struct syscall *call, enum arch arch, const struct entries *entries,
			  struct register_form ret_forms[SYSCALL_ARGUMENTS]);
/*
 * Restricts the terms to the bits that the kernel reads, or to whole registers if `forms` is
 * nullptr. Drops terms that are never true, reduces to one term if any is always true, and merges
 * terms that differ only in the value of one equality.
 */
struct terms terms_simplify(struct arena *arena, const struct terms *terms,
			    const struct register_form *forms);
/* `terms` must not be empty. */
const struct condition *terms_build_condition(struct arena *arena, const struct terms *terms);

/* branches.c */

/* The entries of one syscall that have the same action. */
struct branch {
	uint32_t action;
	struct terms wide, narrow;
	const struct condition *when; /* of `narrow` */
	const char *own_text; /* of `narrow` */
	const char *text; /* the condition in the policy; nullptr if no statement is needed */
};

/* One syscall on one architecture. */
struct translation {
	struct importer *importer;
	struct arena *scratch; /* owns `entries` and `branches` */
	const struct syscall *call;
	enum arch arch;
	struct entries entries;
	LIST(struct branch) branches;
};

bool translate_entries(struct translation *translation, const struct entries *entries);

/* statements.c */
bool build_statements(struct importer *importer);

/* conditions.c */
const char *terms_format(struct arena *arena, const struct terms *terms, const struct syscall *call,
			 enum arch arch);

/* layout.c */
const char *format_imported_policy(const struct importer *importer);
