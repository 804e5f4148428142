/* A policy's text, through the formatter and the whole compiler. */
#include "base/files.h"
#include "base/strings.h"
#include "runtime/launch/bundle/reader.h"
#include "tests/fuzz/audit.h"
#include "tests/support/policies.h"
#include "tools/audit/lint/lint.h"
#include "tools/editor/format.h"

#define POLICY_FILE "input.avpol"

static void set_up(struct seeds *seeds)
{
	write_file(".", "other.avpol", "avpol 1\nlet ports = 80, 443\nprofile other {}\n");
	*seeds = read_project_policies();
	add_text_seed(seeds, "avpol 1\nuse \"other.avpol\"\n"
			     "profile p extends other {\n\tallow connect tcp $ports\n}\n");
	struct seeds fragments =
		extract_string_literals("tests/unit/{diagnostics,format,lint,meaning,diff}_test.c");
	FOR_EACH(fragment, &fragments)
		if (strpbrk(fragment->bytes, "\"{$=@\n"))
			add_text_seed(seeds, expand_policy_fragment(fragment->bytes));
	fragments = extract_string_literals(
		"tests/unit/{deployment_*,compose,kubernetes,load,report}_test.c");
	FOR_EACH(fragment, &fragments)
		if (strchr(fragment->bytes, '{'))
			add_text_seed(seeds, strstr(fragment->bytes, "deployment ")
						     ? expand_policy_fragment(fragment->bytes)
						     : FORMAT("avpol 1\nuse \"std/call\"\n"
							      "deployment d {\n%s\n}\n",
							      fragment->bytes));
}

/* From a file, which may hold a zero byte. The target is the one that the text mentions. */
static struct compilation *compile_bytes(const struct buffer *text)
{
	assert_int_equal(file_create(POLICY_FILE, text->bytes, text->size, 0644), 0);
	enum target target = strstr(text->bytes, "kubernetes") ? TARGET_KUBERNETES : TARGET_COMPOSE;
	return compile_policy((struct policy_input){ POLICY_FILE, .target = target }, WITH_EXPORTS);
}

static bool format_input(const struct buffer *text, struct buffer *ret_formatted)
{
	struct sources sources = { 0 };
	struct diagnostics diagnostics = { text->arena, .sources = &sources };
	return format_policy(POLICY_FILE, text, &sources, &diagnostics, ret_formatted);
}

static void expect_same_enforcement(const struct buffer *text, const struct avp_header *expected)
{
	struct compilation *compilation = compile_bytes(text);
	expect_success(compilation);
	const struct avp_header *bundle = (const void *)build_main_bundle(compilation).bytes;
	assert_int_equal(bundle->map_offset, expected->map_offset);
	assert_true(memcmp(bundle + 1, expected + 1, bundle->map_offset - sizeof(*bundle)) == 0);
	compilation_free(compilation);
}

static void expect_to_load(const struct compilation *source, const struct avp_header *bundle)
{
	struct compilation *loaded = load_bundle_bytes(bundle, bundle->size);
	if (loaded->diagnostics.count)
		fail_msg("%s", format_diagnostics(loaded));
	expect_no_change(source, loaded);
	compilation_free(loaded);
}

static void try_outputs(struct compilation *compilation, const struct buffer *reformatted)
{
	const struct avp_header *bundle = (const void *)build_main_bundle(compilation).bytes;
	if (!bundle)
		return;
	expect_to_load(compilation, bundle);
	if (reformatted)
		expect_same_enforcement(reformatted, bundle);
	explain_all(compilation);
	lint_policy(compilation);
}

static void try_input(const struct buffer *input)
{
	struct buffer formatted, again;
	bool is_well_formed = format_input(input, &formatted);
	if (is_well_formed) {
		assert_true(format_input(&formatted, &again));
		assert_string_equal(buffer_get_string(&again), buffer_get_string(&formatted));
	}

	struct compilation *compilation = compile_bytes(input);
	if (compilation_succeeded(compilation)) {
		assert_true(is_well_formed);
		try_outputs(compilation, strings_equal(input->bytes, buffer_get_string(&formatted))
						 ? nullptr
						 : &formatted);
	}
	show_diagnostics(&compilation->diagnostics);
	compilation_free(compilation);
}

const struct fuzz_target fuzz_target = { set_up, .try_input = try_input };
