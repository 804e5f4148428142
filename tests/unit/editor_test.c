/* Completion, hover and definitions. In each text, "‸" is the cursor. */
#include "base/strings.h"
#include "tests/support/test.h"
#include "tools/editor/assist.h"

#define CALL "avpol 1\nuse \"std/call\"\n"
#define IN_PROFILE(text) CALL "let fonts = \"/f\"\nprofile p extends sealed_call {\n" text "\n}\n"
#define IN_DEPLOYMENT(text) \
	CALL "deployment d {\nsecret key generated\ncontainer web { }\n" text "\n}\n"

static uint32_t analyze_marked_text(const char *marked, struct analysis *ret_analysis)
{
	const char *mark = strstr(marked, "‸");
	analyze_document("test.avpol",
			 FORMAT("%.*s%s", (int)(mark - marked), marked, mark + strlen("‸")),
			 strlen(marked) - strlen("‸"), ret_analysis);
	return ret_analysis->source->start + (uint32_t)(mark - marked);
}

static const struct completion_row {
	const char *name, *text, *offered, *left_out;
} completion_rows[] = {
	{ "a file's statements", "avpol 1\n‸", "profile", "allow" },
	{ "a profile's statements", IN_PROFILE("al‸"), "allow", "image" },
	{ "modules", "avpol 1\nuse \"std/‸", "\"std/call\"", "profile" },
	{ "parents", CALL "profile p extends ‸", "sealed_call", "tcp_guard" },
	{ "rights", IN_PROFILE("allow read, ‸"), "write", "ptrace" },
	{ "syscalls", IN_PROFILE("deny syscall read,\n  pt‸"), "ptrace", "list" },
	{ "groups", IN_PROFILE("deny syscall @‸"), "@memory", "on" },
	{ "arguments", IN_PROFILE("deny syscall lseek where ‸"), "whence", "prot" },
	{ "constants", IN_PROFILE("deny syscall mmap where prot has ‸"), "PROT_EXEC", "EPERM" },
	{ "errnos", IN_PROFILE("deny syscall mmap with ‸"), "EPERM", "PROT_EXEC" },
	{ "values", IN_PROFILE("allow read on $‸"), "$fonts", "optional" },
	{ "inherited parameters", IN_PROFILE("allow read on $w‸"), "$workspace", "optional" },
	{ "limits", IN_PROFILE("limit time 1s, ‸"), "output", "cpus" },
	{ "a deployment's statements", IN_DEPLOYMENT("‸"), "sandbox", "image" },
	{ "a sandbox's statements", IN_DEPLOYMENT("sandbox s {\n‸\n}"), "tool", "command" },
	{ "a form's words", IN_DEPLOYMENT("container c {\nmount \"a\" ‸\n}"), "writable", "runs" },
	{ "a container's limits", IN_DEPLOYMENT("container c {\nlimit ‸\n}"), "cpus", "allow" },
	{ "containers", IN_DEPLOYMENT("allow web -> ‸"), "web", "read" },
	{ "after a closed block", IN_DEPLOYMENT("sandbox s { }\n‸"), "egress", "tool" },
};

static bool has_completion(const struct completions *completions, const char *word)
{
	FOR_EACH(completion, completions)
		if (strings_equal(completion->word, word))
			return true;
	return false;
}

static void test_completion(void **state)
{
	const struct completion_row *row = *state;
	struct analysis analysis;
	uint32_t offset = analyze_marked_text(row->text, &analysis);
	struct completions completions = complete_at(get_test_arena(), &analysis, offset);
	assert_true(has_completion(&completions, row->offered));
	assert_false(has_completion(&completions, row->left_out));
	compilation_free(analysis.compilation);
}

static const struct hover_row {
	const char *name, *text, *description, *defined_in;
} hover_rows[] = {
	{ "a let", IN_PROFILE("allow read on $fo‸nts"), "let fonts = \"/f\"", "test.avpol:3" },
	{ "a standard profile, with its comment", CALL "profile p extends sealed‸_call { }",
	  "# One tool call.", "std/call:" },
	{ "an inherited parameter", IN_PROFILE("allow read on ‸$workspace"), "param workspace path",
	  "std/call:" },
	{ "a secret", IN_DEPLOYMENT("container c { holds key‸ }"), "secret key generated",
	  "test.avpol:4" },
	{ "a syscall", IN_PROFILE("deny syscall ls‸eek"),
	  "lseek(fd: u32, offset: s64, whence: u32)", nullptr },
	{ "a syscall of one architecture", IN_PROFILE("deny syscall fo‸rk"), "Not on aarch64",
	  nullptr },
	{ "a group", IN_PROFILE("deny syscall @key‸ring"), "`add_key`, `keyctl`, `request_key`",
	  nullptr },
	{ "a constant", IN_PROFILE("deny syscall openat where flags has O_DIRECT‸ORY"),
	  "16384 (0x4000) on aarch64", nullptr },
	{ "a statement", IN_DEPLOYMENT("container c { mo‸unt }"),
	  "mount SOURCE at TARGET [writable]", nullptr },
};

static void test_hover(void **state)
{
	const struct hover_row *row = *state;
	struct analysis analysis;
	uint32_t offset = analyze_marked_text(row->text, &analysis);
	const char *description = describe_at(get_test_arena(), &analysis, offset);
	assert_contains(description ? description : "", row->description);
	struct span definition = find_definition_at(&analysis, offset);
	assert_int_equal(definition.lo != 0, row->defined_in != nullptr);
	if (row->defined_in)
		assert_contains(source_format_location(get_test_arena(),
						       &analysis.compilation->sources, definition),
				row->defined_in);
	compilation_free(analysis.compilation);
}

static void every_offset_of_every_prefix_can_be_queried(void **)
{
	const char *text =
		read_file(get_source_path("examples/agent-platform/deployment.avpol"), nullptr);
	size_t offered = 0;
	for (int size = 0; size < (int)strlen(text); size += 7) {
		struct arena arena = { 0 };
		struct analysis analysis;
		analyze_document("test.avpol", arena_copy_substring(&arena, text, (size_t)size),
				 (size_t)size, &analysis);
		for (int back = 0; back < 7 && back <= size; back++) {
			uint32_t offset = analysis.source->start + (uint32_t)(size - back);
			describe_at(&arena, &analysis, offset);
			struct completions completions = complete_at(&arena, &analysis, offset);
			assert_in_range(offset, completions.replaced.lo, completions.replaced.hi);
			offered += completions.count;
		}
		compilation_free(analysis.compilation);
		arena_free(&arena);
	}
	assert_true(offered > 1000);
}

static void both_grammars_know_every_statement(void **)
{
	static const char *const blocks[] = { "", "deployment", "template", "tool", "forward" };
	static const char *const grammars[] = { "editors/vim/syntax/avpol.vim",
						"editors/textmate/avpol.tmLanguage.json" };
	for (size_t i = 0; i < ARRAY_LEN(grammars); i++) {
		char *grammar = read_file(get_source_path(grammars[i]), nullptr);
		for (char *bracket = grammar; (bracket = strpbrk(bracket, "()"));)
			*bracket = '|';
		for (size_t j = 0; j < ARRAY_LEN(blocks); j++) {
			struct completions statements =
				list_block_statements(get_test_arena(), blocks[j]);
			FOR_EACH(statement, &statements)
				if (!strstr(grammar, FORMAT("|%s|", statement->word)))
					fail_msg("%s lacks `%s`", grammars[i], statement->word);
		}
	}
}

int main(void)
{
	ROW_TESTS(completion_tests, completion_rows, test_completion);
	ROW_TESTS(hover_tests, hover_rows, test_hover);
	const struct CMUnitTest others[] = {
		cmocka_unit_test(every_offset_of_every_prefix_can_be_queried),
		cmocka_unit_test(both_grammars_know_every_statement),
	};
	return cmocka_run_group_tests(completion_tests, nullptr, nullptr) +
	       cmocka_run_group_tests(hover_tests, nullptr, nullptr) +
	       cmocka_run_group_tests(others, nullptr, nullptr);
}
