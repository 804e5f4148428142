/* Renders the findings as text, JSON and JUnit. Strings that come from containers are untrusted. */
#include <sys/utsname.h>

#include "compiler/emit/json.h"
#include "probes/check/check.h"
#include "probes/check/runner/target.h"
#include "tools/audit/explain/html.h"

constexpr int JSON_VERSION = 1;
constexpr int DISPLAY_LENGTH_LIMIT = 400;

static const char *const verdict_names[VERDICT_COUNT] = {
	[PASS] = "PASS", [SKIP] = "SKIP", [ERROR] = "ERROR", [FAIL] = "FAIL"
};

/* A probe's strings, truncated and escaped for printing. */
struct report_entry {
	enum verdict verdict;
	const char *subject, *claim, *source, *statement, *expected, *actual;
};

static const char *sanitize_string(struct arena *arena, const char *string)
{
	return string ? string_escape_unprintable(
				arena, arena_format(arena, "%.*s", DISPLAY_LENGTH_LIMIT, string))
		      : nullptr;
}

static struct report_entry build_entry(const struct check *check, const struct probe *probe)
{
	struct arena *arena = &check->compilation->arena;
	const struct sources *sources = &check->compilation->sources;
	const struct finding *finding = &probe->finding;
	struct span at = finding->at.lo ? finding->at : probe->at;
	struct span line = source_get_position(sources, at.lo).line_span;
	at.hi = at.hi < line.hi ? at.hi : line.hi;
	return (struct report_entry){
		finding->verdict,
		sanitize_string(arena, probe_get_subject_name(probe)),
		sanitize_string(arena, probe->claim),
		sanitize_string(arena, source_format_location(arena, sources, at)),
		sanitize_string(arena, source_format_statement(arena, sources, at)),
		sanitize_string(arena, finding->expected),
		sanitize_string(arena, finding->actual)
	};
}

static const char *format_details(struct arena *arena, const struct report_entry *entry,
				  const char *indent)
{
	if (entry->verdict == SKIP)
		return arena_format(arena, "%s%s\n", indent, entry->actual);
	return arena_format(arena, "%s%s: %s\n%sexpected: %s\n%sfound:    %s\n", indent,
			    entry->source, entry->statement, indent, entry->expected, indent,
			    entry->actual);
}

static size_t count_probes(const struct check *check)
{
	return check->counts[PASS] + check->counts[SKIP] + check->counts[ERROR] +
	       check->counts[FAIL];
}

struct buffer check_render_text(const struct check *check, bool is_full, bool color)
{
	static const int colors[VERDICT_COUNT] = {
		[PASS] = 32, [SKIP] = 33, [ERROR] = 35, [FAIL] = 31
	};
	struct buffer text = { .arena = &check->compilation->arena };
	struct probe_list probes = check_list_probes(check);
	enum area area = AREA_COUNT;
	FOR_EACH(probe, &probes) {
		if (!is_full && (*probe)->finding.verdict == PASS)
			continue;
		if ((*probe)->area != area)
			buffer_format(&text, "%s%s\n", text.size ? "\n" : "",
				      area_names[(*probe)->area]);
		area = (*probe)->area;
		struct report_entry entry = build_entry(check, *probe);
		if (color)
			buffer_format(&text, "\033[%dm", colors[entry.verdict]);
		buffer_format(&text, "  %-5s%s %s %s\n", verdict_names[entry.verdict],
			      color ? "\033[0m" : "", entry.subject, entry.claim);
		if (entry.verdict != PASS)
			buffer_format(&text, "%s",
				      format_details(text.arena, &entry, "          "));
	}
	buffer_format(
		&text, "%s%zu probes in %.1f s: %zu passed, %zu failed, %zu erred, %zu skipped\n",
		text.size ? "\n" : "", count_probes(check), check->seconds, check->counts[PASS],
		check->counts[FAIL], check->counts[ERROR], check->counts[SKIP]);
	return text;
}

static const char *format_start_time(const struct check *check)
{
	char timestamp[32];
	struct tm parts;
	strftime(timestamp, sizeof(timestamp), "%FT%TZ", gmtime_r(&check->start_time, &parts));
	return arena_format(&check->compilation->arena, "%s", timestamp);
}

json_t *check_render_json(const struct check *check)
{
	const struct deployment *deployment =
		check->platform ? check->compilation->policy.deployment : nullptr;
	json_t *list = json_array(), *digests = json_object();
	struct probe_list probes = check_list_probes(check);
	FOR_EACH(probe, &probes) {
		struct report_entry entry = build_entry(check, *probe);
		json_array_append_new(list, json_pack("{ss ss ss ss ss ss ss ss* ss*}", "verdict",
						      verdict_names[entry.verdict], "area",
						      area_names[(*probe)->area], "kind",
						      (*probe)->kind, "subject", entry.subject,
						      "claim", entry.claim, "source", entry.source,
						      "statement", entry.statement, "expected",
						      entry.expected, "found", entry.actual));
	}
	FOR_EACH(target, &check->targets)
		if ((*target)->container)
			json_object_set_new(digests, (*target)->container->name,
					    json_string((*target)->digest));
	struct utsname system = { 0 };
	uname(&system);
	return json_pack("{si ss ss? ss ss sf sb so s{sI sI sI sI} so}", "version", JSON_VERSION,
			 "avpc", AVPOL_VERSION, "deployment",
			 deployment ? deployment->name : nullptr, "kernel", system.release,
			 "started", format_start_time(check), "seconds", check->seconds, "passed",
			 check_passed(check), "digests", digests, "counts", "PASS",
			 (json_int_t)check->counts[PASS], "FAIL", (json_int_t)check->counts[FAIL],
			 "ERROR", (json_int_t)check->counts[ERROR], "SKIP",
			 (json_int_t)check->counts[SKIP], "probes", list);
}

static const char *escape_xml(struct arena *arena, const char *string)
{
	struct buffer escaped = { .arena = arena };
	for (size_t size; string && *string; string += size + (string[size] != '\0')) {
		size = strcspn(string, "\n");
		add_escaped(&escaped, string, size);
		buffer_format(&escaped, "%.1s", string + size);
	}
	return buffer_get_string(&escaped);
}

static void add_test_case(struct buffer *out, const char *area, const struct report_entry *entry)
{
	static const char *const elements[VERDICT_COUNT] = { [SKIP] = "skipped",
							     [ERROR] = "error",
							     [FAIL] = "failure" };
	const char *element = elements[entry->verdict];
	buffer_format(out, "    <testcase classname=\"%s\" name=\"%s %s\">", area,
		      escape_xml(out->arena, entry->subject), escape_xml(out->arena, entry->claim));
	if (element)
		buffer_format(out, "<%s message=\"%s\">%s</%s>", element,
			      escape_xml(out->arena, entry->actual),
			      escape_xml(out->arena, format_details(out->arena, entry, "")),
			      element);
	buffer_format(out, "</testcase>\n");
}

static void add_counts(struct buffer *out, const size_t counts[VERDICT_COUNT])
{
	buffer_format(out, " tests=\"%zu\" failures=\"%zu\" errors=\"%zu\" skipped=\"%zu\">\n",
		      counts[PASS] + counts[SKIP] + counts[ERROR] + counts[FAIL], counts[FAIL],
		      counts[ERROR], counts[SKIP]);
}

struct buffer check_render_junit(const struct check *check)
{
	struct buffer out = { .arena = &check->compilation->arena };
	struct probe_list probes = check_list_probes(check);
	buffer_format(&out,
		      "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n"
		      "<testsuites name=\"avpc check\" timestamp=\"%s\" time=\"%.3f\"",
		      format_start_time(check), check->seconds);
	add_counts(&out, check->counts);
	for (size_t first = 0, end = 0; first < probes.count; first = end) {
		enum area area = probes.items[first]->area;
		size_t counts[VERDICT_COUNT] = { 0 };
		struct buffer cases = { .arena = out.arena };
		for (; end < probes.count && probes.items[end]->area == area; end++) {
			struct report_entry entry = build_entry(check, probes.items[end]);
			counts[entry.verdict]++;
			add_test_case(&cases, area_names[area], &entry);
		}
		buffer_format(&out, "  <testsuite name=\"%s\"", area_names[area]);
		add_counts(&out, counts);
		buffer_format(&out, "%s  </testsuite>\n", buffer_get_string(&cases));
	}
	buffer_format(&out, "</testsuites>\n");
	return out;
}
