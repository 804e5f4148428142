#include "tests/fuzz/audit.h"

#include "base/files.h"
#include "base/strings.h"
#include "compiler/bundle/reader/load.h"
#include "compiler/emit/artifacts.h"
#include "compiler/lower/lower.h"
#include "tests/support/policies.h"
#include "tools/audit/diagnostic_formats.h"
#include "tools/audit/diff/diff.h"
#include "tools/audit/explain/filter_listing.h"
#include "tools/audit/explain/report.h"
#include "tools/deploy/project.h"
#include "tools/deploy/target.h"

void expect_printable(const char *text)
{
	static const char controls[] = "\1\2\3\4\5\6\a\b\v\f\r\16\17\20\21\22\23\24\25\26\27\30\31"
				       "\32\33\34\35\36\37\177";
	const char *control = strpbrk(text, controls);
	if (control)
		fail_msg("a control character stands before: %.200s", control + 1);
}

void expect_json(const char *text)
{
	json_error_t error;
	json_t *value = json_loads(text, 0, &error);
	if (!value)
		fail_msg("%s in: %s", error.text, text);
	json_decref(value);
}

void show_diagnostics(struct diagnostics *diagnostics)
{
	char *text;
	size_t size;
	FILE *out = open_memstream(&text, &size);
	diagnostics_print(diagnostics, out, false);
	fclose(out);
	expect_printable(text);
	assert_true(size || !diagnostics->error_count);
	free(text);

	json_t *formats[] = { diagnostics_render_json(diagnostics),
			      diagnostics_render_sarif(diagnostics) };
	for (size_t i = 0; i < ARRAY_LEN(formats); i++) {
		assert_non_null(formats[i]);
		json_decref(formats[i]);
	}
}

void expect_success(struct compilation *compilation)
{
	if (!compilation_succeeded(compilation))
		fail_msg("%s", format_diagnostics(compilation));
}

struct buffer build_main_bundle(struct compilation *compilation)
{
	struct buffer bundle = { .arena = &compilation->arena };
	struct artifacts artifacts = build_target_output(compilation);
	if (!compilation_succeeded(compilation))
		return bundle;
	FOR_EACH(file, &artifacts.files) {
		if (strings_equal(strrchr(file->path, '.'), ".yml"))
			expect_printable(file->bytes);
		if (strings_equal(file->path, MAIN_BUNDLE))
			buffer_add(&bundle, file->bytes, file->size);
	}
	return bundle;
}

struct compilation *load_bundle_bytes(const void *bytes, size_t size)
{
	assert_int_equal(file_create(MAIN_BUNDLE, bytes, size, 0644), 0);
	return load_policy((struct policy_input){ .path = MAIN_BUNDLE });
}

static const char *render_report(struct arena *arena, const struct report *report,
				 void (*render)(struct buffer *, const struct report *))
{
	struct buffer out = { .arena = arena };
	render(&out, report);
	expect_printable(buffer_get_string(&out));
	return buffer_get_string(&out);
}

static void list_filter(struct compilation *compilation, const struct confinement *confinement)
{
	struct buffer out = { .arena = &compilation->arena };
	struct syscall_rules rules = get_enforced_rules(out.arena, confinement, ARCH_X86_64);
	listing_write(&out, &compilation->sources, &rules,
		      &confinement->filters->enforced[ARCH_X86_64]);
	expect_printable(buffer_get_string(&out));
}

void explain_all(struct compilation *compilation)
{
	struct arena *arena = &compilation->arena;
	if (compilation->confinements.count)
		list_filter(compilation, compilation->confinements.items[0]);
	else if (!compilation->policy.deployment)
		return;
	struct report_subject subject = { "input", &compilation->sources,
					  compilation->policy.deployment, &compilation->index,
					  .confinements = &compilation->confinements };
	const struct report *report = report_build(arena, &subject);
	render_report(arena, report, render_text);
	render_report(arena, report, render_markdown);
	render_report(arena, report, render_html);
	expect_json(render_report(arena, report, render_json));
}

void expect_no_change(const struct compilation *old, const struct compilation *new)
{
	struct arena arena = { 0 };
	struct diff diff = diff_policies(&arena, old, new, DIFF_VERSIONS);
	if (diff.counts[CHANGE_WIDER] || diff.counts[CHANGE_NARROWER])
		fail_msg("%s", diff_render_text(&arena, &diff));
	arena_free(&arena);
}
