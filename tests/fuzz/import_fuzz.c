/* A seccomp profile in JSON, through the importer and then the compiler. */
#include "base/strings.h"
#include "tests/fuzz/audit.h"
#include "tests/support/policies.h"
#include "tools/import/import.h"

static void set_up(struct seeds *seeds)
{
	struct seeds blocks = extract_passages("docs/guide/import.md", "```json\n", "```"),
		     literals = extract_string_literals("tests/unit/import_test.c");
	*seeds = read_matching_files("tests/golden/import/*.json");
	PUSH_ALL(get_test_arena(), seeds, &blocks);
	FOR_EACH(text, &literals) {
		bool is_entry = string_starts_with(text->bytes, "{\"name"),
		     is_members = text->bytes[0] == '"';
		if (is_entry || is_members)
			add_text_seed(
				seeds,
				FORMAT("{\"defaultAction\": \"SCMP_ACT_ERRNO\",\n\"syscalls\": "
				       "[\n%s%s%s\n]}",
				       is_entry ? ""
						: "{\"names\": [\"kill\"],\n\"action\": "
						  "\"SCMP_ACT_ALLOW\",\n",
				       text->bytes, is_entry ? "" : "}"));
		else if (text->bytes[0] == '{')
			add_text_seed(seeds, text->bytes);
	}
}

/* Rules can be fine one by one and still too many for a filter. */
static void expect_to_compile(const char *policy)
{
	struct compilation *compilation =
		compile_policy((struct policy_input){ "imported", .text = policy }, WITH_EXPORTS);
	FOR_EACH(error, &compilation->diagnostics)
		if (!strstr((*error)->code, "too-"))
			fail_msg("%s", format_diagnostics(compilation));
	compilation_free(compilation);
}

static void try_input(const struct buffer *input)
{
	const char *capabilities[] = { find_capability_by_name("sys_admin") };
	struct import_request request = { "input.json", input->bytes, input->size, capabilities,
					  input->size % 2 };
	struct import_result result = import_seccomp(input->arena, &request);
	expect_printable(result.error ? result.error : result.policy);
	for (size_t i = 0; i < result.note_count; i++)
		expect_printable(result.notes[i]);
	if (!result.error)
		expect_to_compile(result.policy);
}

const struct fuzz_target fuzz_target = { set_up, .try_input = try_input };
