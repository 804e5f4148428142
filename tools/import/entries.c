/* Parses the profile's JSON into the entries that apply to each syscall. */
#include <sys/param.h>

#include "base/strings.h"
#include "tools/import/importer.h"

/* Counted once per syscall name. Far more than fits in a filter. */
constexpr int COMPARISON_LIMIT = 100 * 1000;

static const struct {
	const char *name;
	enum relation relation;
	bool is_masked;
} operators[] = {
	{ "SCMP_CMP_EQ", RELATION_EQUAL, false },
	{ "SCMP_CMP_NE", RELATION_NOT_EQUAL, false },
	{ "SCMP_CMP_LT", RELATION_LESS, false },
	{ "SCMP_CMP_LE", RELATION_AT_MOST, false },
	{ "SCMP_CMP_GT", RELATION_GREATER, false },
	{ "SCMP_CMP_GE", RELATION_AT_LEAST, false },
	{ "SCMP_CMP_MASKED_EQ", RELATION_EQUAL, true },
};

/* Docker defaults a missing field to 0, and a mask of 0 matches every call. */
static bool read_required(struct importer *importer, struct field field, uint64_t maximum,
			  uint64_t *ret_number)
{
	return field.value ? read_unsigned(importer, field, maximum, ret_number)
			   : field_fail(importer, field, "a number");
}

static bool read_comparison(struct importer *importer, struct field field,
			    struct comparison *ret_comparison)
{
	static const char *const keys[] = { "index", "value", "valueTwo", "op", nullptr };
	uint64_t index = 0, value = 0, second = 0;
	if (!expect_object(importer, field, keys) ||
	    !read_required(importer, field_get_member(importer, field, "index"),
			   SYSCALL_ARGUMENTS - 1, &index) ||
	    !read_required(importer, field_get_member(importer, field, "value"), UINT64_MAX,
			   &value) ||
	    !read_unsigned(importer, field_get_member(importer, field, "valueTwo"), UINT64_MAX,
			   &second))
		return false;

	struct field name = field_get_member(importer, field, "op");
	for (size_t i = 0; i < ARRAY_LEN(operators); i++) {
		if (!strings_equal(json_string_value(name.value), operators[i].name))
			continue;
		bool is_masked = operators[i].is_masked;
		*ret_comparison = (struct comparison){ (uint8_t)index, operators[i].relation,
						       .mask = is_masked ? value : UINT64_MAX };
		if (is_masked && value == 0)
			import_add_note(
				importer, field.path,
				"The mask, which goes in `value`, is 0, so every call matches");
		/* libseccomp masks both sides. */
		PUSH(importer->arena, &ret_comparison->values, is_masked ? second & value : value);
		return true;
	}
	return field_fail(importer, name, "an operator such as \"SCMP_CMP_EQ\"");
}

/* libseccomp drops a comparison whose mask is 0, which can make a rule unconditional. */
static void add_term(struct arena *arena, struct terms *terms, const struct comparison *comparisons,
		     size_t count)
{
	struct term term = { 0 };
	for (unsigned argument = 0; argument < SYSCALL_ARGUMENTS; argument++)
		for (size_t i = 0; i < count; i++)
			if (comparisons[i].argument == argument && comparisons[i].mask)
				PUSH(arena, &term, comparisons[i]);
	PUSH(arena, terms, term);
}

static bool read_arguments(struct importer *importer, struct field list, struct terms *ret_terms,
			   bool *ret_repeats)
{
	if (!expect_array(importer, list))
		return false;
	size_t count = json_array_size(list.value);
	struct comparison *comparisons = NEW_ARRAY(importer->arena, struct comparison, count);
	unsigned seen = 0;
	for (size_t i = 0; i < count; i++) {
		if (!read_comparison(importer, field_get_item(importer, list, i), &comparisons[i]))
			return false;
		*ret_repeats |= seen >> comparisons[i].argument & 1;
		seen |= 1U << comparisons[i].argument;
	}

	if (!*ret_repeats)
		add_term(importer->arena, ret_terms, comparisons, count);
	for (size_t i = 0; *ret_repeats && i < count; i++)
		add_term(importer->arena, ret_terms, &comparisons[i], 1);
	return true;
}

struct entries *get_syscall_entries(const struct importer *importer, const struct syscall *call)
{
	size_t count;
	return &importer->entries[call - get_syscall_table(&count)];
}

struct rule {
	const char *path;
	uint32_t action;
	unsigned arches;
	struct terms terms;
	bool repeats_argument;
};

static bool add_entries(struct importer *importer, const struct rule *rule, const char *name)
{
	const struct syscall *call = find_syscall_by_name(name);
	/*
	 * No architecture has such a name, and skipping a misspelt denial would allow the syscall.
	 */
	if (!*name || name[strspn(name, "abcdefghijklmnopqrstuvwxyz0123456789_")])
		return import_fail(importer, "%s: %s cannot be a syscall's name", rule->path,
				   string_quote(importer->arena, name));
	if (!call) {
		import_add_note(importer, string_quote(importer->arena, name),
				"These names are left out, as no target has such a syscall");
		return true;
	}
	for (enum arch arch = 0; arch < ARCH_COUNT; arch++)
		if (rule->arches >> arch & 1 && call->number[arch] != SYSCALL_ABSENT)
			importer->max_named_number[arch] =
				MAX(importer->max_named_number[arch], (uint32_t)call->number[arch]);

	if (rule->repeats_argument)
		import_add_note(
			importer, call->name,
			"A rule that compares one argument twice matches, as in runc, when any "
			"one comparison holds");
	struct entries *entries = get_syscall_entries(importer, call);
	FOR_EACH(term, &rule->terms) {
		importer->comparison_count += MAX(term->count, 1);
		if (importer->comparison_count > COMPARISON_LIMIT)
			return import_fail(importer, "the rules make more than %d comparisons",
					   COMPARISON_LIMIT);
		PUSH(importer->arena, entries, { rule->action, rule->arches, *term });
	}
	return true;
}

static bool read_rule(struct importer *importer, struct field field)
{
	static const char *const keys[] = { "names", "name",	 "action",   "errnoRet", "errno",
					    "args",  "includes", "excludes", "comment",	 nullptr };
	struct field names = field_get_member(importer, field, "names");
	const char *name = "";
	struct rule rule = { .path = field.path };
	if (!expect_object(importer, field, keys) || !expect_strings(importer, names) ||
	    !read_string(importer, field_get_member(importer, field, "name"), &name) ||
	    !read_profile_action(importer, field,
				 (struct action_keys){ "action", "errnoRet", "errno" },
				 &rule.action) ||
	    !read_arguments(importer, field_get_member(importer, field, "args"), &rule.terms,
			    &rule.repeats_argument) ||
	    !select_arches(importer, field, rule.action, &rule.arches))
		return false;
	if (*name && json_array_size(names.value))
		return import_fail(importer, "%s has both name and names", field.path);
	if (!*name && !names.value)
		return field_fail(importer, names, "a list of syscalls");
	if (!rule.arches)
		return true;

	for (size_t i = 0; i < json_array_size(names.value); i++)
		if (!add_entries(importer, &rule,
				 json_string_value(json_array_get(names.value, i))))
			return false;
	return !*name || add_entries(importer, &rule, name);
}

static bool is_target(const char *name)
{
	return strings_equal(name, "SCMP_ARCH_X86_64") || strings_equal(name, "SCMP_ARCH_AARCH64");
}

static void add_architecture_note(struct importer *importer, const char *name)
{
	if (!is_target(name))
		import_add_note(importer, string_quote(importer->arena, name),
				"A call from one of these architectures kills the process");
}

static bool read_architectures(struct importer *importer, struct field list)
{
	if (!expect_strings(importer, list))
		return false;
	for (size_t i = 0; i < json_array_size(list.value); i++)
		add_architecture_note(importer, json_string_value(json_array_get(list.value, i)));
	return true;
}

static bool read_architecture_map(struct importer *importer, struct field list)
{
	static const char *const keys[] = { "architecture", "subArchitectures", nullptr };
	for (size_t i = 0; i < json_array_size(list.value); i++) {
		struct field item = field_get_item(importer, list, i);
		const char *name = "";
		if (!expect_object(importer, item, keys) ||
		    !read_string(importer, field_get_member(importer, item, "architecture"), &name))
			return false;
		/* Docker reads only the item of the host's architecture. */
		if (is_target(name) &&
		    !read_architectures(importer,
					field_get_member(importer, item, "subArchitectures")))
			return false;
	}
	return expect_array(importer, list);
}

static bool add_setting_notes(struct importer *importer, struct field profile)
{
	static const char heading[] = "These settings are not carried over";
	struct field flags = field_get_member(importer, profile, "flags");
	if (!expect_strings(importer, flags))
		return false;
	for (size_t i = 0; i < json_array_size(flags.value); i++)
		import_add_note(importer,
				string_quote(importer->arena,
					     json_string_value(json_array_get(flags.value, i))),
				heading);
	if (field_get_member(importer, profile, "listenerPath").value)
		import_add_note(importer, "listenerPath", heading);
	if (field_get_member(importer, profile, "listenerMetadata").value)
		import_add_note(importer, "listenerMetadata", heading);
	return true;
}

/* The document itself, or linux.seccomp if it is a container's whole configuration. */
static struct field find_profile(struct importer *importer, json_t *document)
{
	struct field root = { document, "" }, platform = field_get_member(importer, root, "linux");
	bool is_configuration =
		platform.value || field_get_member(importer, root, "ociVersion").value;
	if (!is_configuration || field_get_member(importer, root, "defaultAction").value)
		return root;
	return field_get_member(importer, platform, "seccomp");
}

bool read_entries(struct importer *importer, json_t *document)
{
	static const char *const keys[] = { "defaultAction", "defaultErrnoRet",	 "defaultErrno",
					    "architectures", "archMap",		 "flags",
					    "listenerPath",  "listenerMetadata", "syscalls",
					    nullptr };
	static const struct action_keys default_keys = { "defaultAction", "defaultErrnoRet",
							 "defaultErrno" };
	struct field profile = find_profile(importer, document);
	struct field rules = field_get_member(importer, profile, "syscalls");
	if (!profile.value)
		return field_fail(importer, profile, "a seccomp profile");
	if (!expect_object(importer, profile, keys) || !expect_array(importer, rules) ||
	    !read_profile_action(importer, profile, default_keys, &importer->default_action) ||
	    !read_architectures(importer, field_get_member(importer, profile, "architectures")) ||
	    !read_architecture_map(importer, field_get_member(importer, profile, "archMap")) ||
	    !add_setting_notes(importer, profile))
		return false;
	add_action_note(importer, importer->default_action, "every call that no rule matches");

	size_t count;
	get_syscall_table(&count);
	importer->entries = NEW_ARRAY(importer->arena, struct entries, count);
	for (size_t i = 0; i < json_array_size(rules.value); i++)
		if (!read_rule(importer, field_get_item(importer, rules, i)))
			return false;
	return true;
}
