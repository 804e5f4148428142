#include "tests/support/findings.h"

#include "base/strings.h"
#include "compiler/emit/json.h"

const json_t *parse_probes(const char *output)
{
	static json_t *documents;
	json_t *document = json_loads(output, 0, nullptr);
	if (!document)
		fail_msg("this is not JSON: %s", output);
	documents = documents ? documents : json_array();
	json_array_append_new(documents, document);
	return json_object_get(document, "probes");
}

const char *get_probe_verdict(const json_t *probes, const char *subject, const char *kind,
			      const char *part)
{
	for (const char *const *verdict = ARGUMENTS("FAIL", "ERROR", "SKIP", "PASS"); *verdict;
	     verdict++) {
		for (size_t i = 0; i < json_array_size(probes); i++) {
			const json_t *probe = json_array_get(probes, i);
			if (strings_equal(json_get_string_member(probe, "verdict"), *verdict) &&
			    strings_equal(json_get_string_member(probe, "subject"), subject) &&
			    strings_equal(json_get_string_member(probe, "kind"), kind) &&
			    strstr(json_get_string_member(probe, "claim"), part))
				return *verdict;
		}
	}
	return "none";
}

const char *list_unpassed_probes(const json_t *probes)
{
	struct buffer lines = { .arena = get_test_arena() };
	for (size_t i = 0; i < json_array_size(probes); i++) {
		const json_t *probe = json_array_get(probes, i);
		if (!strings_equal(json_get_string_member(probe, "verdict"), "PASS"))
			buffer_format(&lines, "%s %s %s: %s\n",
				      json_get_string_member(probe, "verdict"),
				      json_get_string_member(probe, "subject"),
				      json_get_string_member(probe, "claim"),
				      json_get_string_member(probe, "found"));
	}
	return buffer_get_string(&lines);
}
