/* The language server, the Vim files and the completion, each under its real client. */
#include "tests/support/confined.h"

static void neovim_edits_a_policy(void **)
{
	require_program("/usr/bin/nvim");
	const char *home = create_scratch_directory();
	const char *path = write_file(home, "a b#ü.avpol",
				      "avpol 1\nuse \"std/call\"\nprofile p extends sealed_call {\n"
				      "env A=\"😀é\";deny syscall ptrase\n}\n");
	struct run_options options = {
		.environment =
			ARGUMENTS(FORMAT("HOME=%s", home), FORMAT("XDG_CACHE_HOME=%s/cache", home),
				  FORMAT("AVPC=%s", get_program_path("avpc")), "LANG=C.UTF-8")
	};
	struct run_result result =
		RUN_WITH(options, "nvim", "--headless", "--clean", "-n", "--cmd",
			 FORMAT("set runtimepath+=%s", get_source_path("editors/vim")), "-S",
			 get_source_path("tests/live/editor_session.lua"), path);
	assert_status(result, 0);
	assert_string_equal(
		result.out,
		"diagnostic 4 ptrase no syscall is named `ptrase`; did you mean `ptrace`?\n"
		"hover ptrace(request: s64, pid: s32, addr: u64, data: u64)\n"
		"formatted     env A = \"😀é\"; deny syscall ptrace\n"
		"syntax avpol avpolStatement avpolString avpolKeyword avpolStatement\n"
		"definition call.avpol profile sealed_call\n");
}

static const char *frame_message(const char *body)
{
	return FORMAT("Content-Length: %zu\r\n\r\n%s", strlen(body), body);
}

static void the_server_survives_invalid_messages(void **)
{
	const char *input =
		FORMAT("%s%s%s%s%s", frame_message("{"),
		       frame_message("{\"id\":1,\"method\":\"nothing\"}"),
		       frame_message("{\"id\":2,\"method\":\"textDocument/hover\",\"params\":7}"),
		       frame_message("{\"id\":3,\"method\":\"shutdown\"}"),
		       frame_message("{\"method\":\"exit\"}"));
	struct run_result result =
		RUN_WITH((struct run_options){ .input = input }, get_program_path("avpc"), "lsp");
	assert_status(result, 0);
	assert_contains(result.out, "{\"id\":null,\"error\":{\"code\":-32700");
	assert_contains(result.out, "{\"id\":1,\"error\":{\"code\":-32601");
	assert_contains(result.out, "{\"id\":2,\"result\":null");
	assert_status(RUN(get_program_path("avpc"), "lsp"), 1);
}

static const char *format_edit(const char *uri, const char *typo)
{
	return frame_message(
		FORMAT("{\"method\":\"textDocument/didChange\",\"params\":{\"textDocument\":"
		       "{\"uri\":\"file:///%s\"},\"contentChanges\":[{\"text\":\"avpol 1\\n"
		       "profile p extends %s { }\"}]}}",
		       uri, typo));
}

static void only_the_last_queued_edit_per_document_is_compiled(void **)
{
	const char *path = write_file(create_scratch_directory(), "session",
				      FORMAT("%s%s%s", format_edit("a", "early"),
					     format_edit("a", "late"), format_edit("b", "other")));
	const char *out = RUN("sh", "-c", "\"$0\" lsp <\"$1\"", get_program_path("avpc"), path).out;
	assert_null(strstr(out, "`early`"));
	assert_contains(out, "`late`");
	assert_contains(out, "`other`");
}

static const char *run_language_server(const char *input)
{
	return RUN_WITH((struct run_options){ .input = input }, get_program_path("avpc"), "lsp")
		.out;
}

static const char *format_request(const char *id, const char *extra_value)
{
	return frame_message(
		FORMAT("{\"method\":\"textDocument/formatting\",\"params\":{\"textDocument\":"
		       "{\"uri\":\"file:///a\"},\"extra\":%s},\"id\":%s}",
		       extra_value, id));
}

static void test_every_valid_document_gets_diagnostics(void **)
{
	assert_contains(run_language_server(format_edit("a", "typo {} # \\ud800\\nprofile q")),
			"`typo`");
	const char *out = run_language_server(
		FORMAT("%s%s", format_edit("a", "q {}  # \\u0000"), format_request("1", "0")));
	assert_contains(out, "this file holds a zero byte");
	assert_contains(out, "{\"id\":1,\"result\":null");
}

static void test_responses_carry_the_request_id(void **)
{
	const char *out = run_language_server(FORMAT(
		"%s%s%s", format_request("100000000000000000001", "1e999"),
		format_request("2", FORMAT("\"%0*d\"", 33 << 20, 0)), format_request("3", "nul")));
	assert_contains(out, "{\"id\":100000000000000000001,\"result\":null");
	assert_contains(out, "{\"id\":2,\"error\":{\"code\":-32600");
	assert_contains(out, "{\"id\":3,\"error\":{\"code\":-32700");
}

static void test_stale_text_is_not_formatted_after_a_lost_edit(void **)
{
	const char *out = run_language_server(
		FORMAT("%s%s%s%s", format_edit("a", "  q"), format_request("1", "0"),
		       format_edit("a", "\xe9"), format_request("2", "0")));
	assert_contains(out, "{\"id\":1,\"result\":[{\"range\"");
	assert_contains(out, "{\"id\":2,\"result\":null");
}

static const char *get_bash_completions(const char *directory, const char *words)
{
	const char *script = FORMAT(
		"source \"$0\"; COMP_WORDS=(\"$1\" %s); COMP_CWORD=$((${#COMP_WORDS[@]} - 1));"
		"_avpc; echo \"${COMPREPLY[*]}\"",
		words);
	return RUN_WITH((struct run_options){ .directory = directory }, "bash", "-c", script,
			get_source_path("editors/bash/avpc"), get_program_path("avpc"))
		.out;
}

static void bash_completes_commands_options_and_profiles(void **)
{
	const char *directory = create_scratch_directory();
	write_file(directory, "a.avpol",
		   "profile one { }\nprofile other$(touch x) { }\nprofile two { }\n");
	assert_string_equal(get_bash_completions(directory, "comp"), "compile\n");
	assert_string_equal(get_bash_completions(directory, "fmt --c"), "--check\n");
	assert_string_equal(get_bash_completions(directory, "explain a.avpol --arch a"),
			    "aarch64\n");
	assert_string_equal(get_bash_completions(directory, "lint a.avpol --format s"), "sarif\n");
	assert_string_equal(get_bash_completions(directory, "run a.avpol o"), "one other\n");
	assert_string_equal(RUN("ls", directory).out, "a.avpol\n");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(neovim_edits_a_policy),
		cmocka_unit_test(only_the_last_queued_edit_per_document_is_compiled),
		cmocka_unit_test(the_server_survives_invalid_messages),
		cmocka_unit_test(test_every_valid_document_gets_diagnostics),
		cmocka_unit_test(test_responses_carry_the_request_id),
		cmocka_unit_test(test_stale_text_is_not_formatted_after_a_lost_edit),
		cmocka_unit_test(bash_completes_commands_options_and_profiles),
	};
	return cmocka_run_group_tests(tests, nullptr, nullptr);
}
