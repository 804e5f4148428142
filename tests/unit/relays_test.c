/* Assertions, questions, the report and the diff agree on outbound reachability, and relays inherit
 * the settings of the containers that they serve. */
#include <jansson.h>

#include "base/strings.h"
#include "tests/support/audits.h"

#define CONTAINER(name, rules) "container " name " { image \"i\"; command \"c\"; " rules " }\n"
#define PUBLISHED(rules) CONTAINER("a", "listen 8080; publish 8080 at 80; " rules)
#define SERVICE(address) CONTAINER("a", "") "service db at \"" address "\"; allow a -> db\n"
#define GATE \
	"secret key generated\n" CONTAINER( \
		"a", "allow self -> gate.model") "egress gate { forward model to " \
						 "\"https://api.example.com:8443\" with key }\n"

static const char *format_policy(const char *statements, const char *assertion)
{
	return FORMAT("avpol 1\ndeployment d {\n%s\n%s\n}\n", statements, assertion);
}

static const struct reach_row {
	const char *name, *statements, *subject;
	unsigned port;
	/* At `port`: any public address, and any private address. */
	bool reaches_public, reaches_private;
	bool reaches_internet; /* on any port, or by DNS queries */
} reach_rows[] = {
	{ "publishing relay", PUBLISHED(""), "a-published", 8080, true, true, true },
	{ "publishing relay, other port", PUBLISHED(""), "a-published", 443, false, false, true },
	{ "publishing relay, netguard", PUBLISHED("") "netguard", "a-published", 8080, false, false,
	  false },
	{ "published container", PUBLISHED(""), "a", 8080, false, false, false },
	{ "service relay", SERVICE("10.0.0.5:5432"), "db", 5432, true, true, true },
	{ "service relay, netguard, address", SERVICE("10.0.0.5:5432") "netguard", "db", 5432,
	  false, false, true },
	{ "service relay, netguard, name", SERVICE("db.example:5432") "netguard", "db", 5432, true,
	  false, true },
	{ "service relay, netguard, pinned name",
	  SERVICE("db.example:5432") "netguard; host \"db.example\" at \"10.0.0.5\"", "db", 5432,
	  false, false, true },
	{ "service caller", SERVICE("10.0.0.5:5432"), "a", 5432, false, false, false },
	{ "gate", GATE, "gate", 8443, true, true, true },
	{ "gate, netguard, pinned name",
	  GATE "netguard; host \"api.example.com\" at \"10.0.0.5\", \"10.0.0.6\"", "gate", 8443,
	  false, false, true },
	{ "port of an edge", SERVICE("10.0.0.5:5432") "allow a -> internet on 443", "a", 5432, true,
	  true, true },
	{ "port of an edge, netguard",
	  SERVICE("10.0.0.5:5432") "allow a -> internet on 443; netguard", "a", 5432, false, false,
	  true },
	{ "UDP port", CONTAINER("a", "allow connect udp 123; allow self -> internet on 443"), "a",
	  123, true, true, true },
};

static void check_assertion_and_question(const struct reach_row *row, const char *path,
					 const char *object, bool expected)
{
	const char *question = FORMAT("%s reaches %s directly", row->subject, object);
	assert_status(RUN(get_program_path("avpc"), "explain", path, "--can", question), !expected);
	const char *messages = format_diagnostics(compile_text(
		format_policy(row->statements,
			      FORMAT("assert %s cannot reach %s directly", row->subject, object))));
	if (expected)
		assert_contains(messages, "assertion-failed");
	else
		assert_string_equal(messages, "");
}

/* Returns the report's text for the subject's own route, or "" if it has no such row. */
static const char *find_reported_route(const char *path, const char *subject)
{
	struct run_result result =
		RUN(get_program_path("avpc"), "explain", path, "--format", "json");
	assert_status(result, 0);
	json_t *report = json_loads(result.out, 0, nullptr), *section, *row;
	const char *route = "", *from, *to;
	size_t i, j;
	json_array_foreach(json_object_get(report, "sections"), i, section)
		json_array_foreach(json_object_get(section, "rows"), j, row)
			if (json_unpack(row, "{ss ss}", "from", &from, "to", &to) == 0 &&
			    strings_equal(from, subject) && string_starts_with(to, "the outside"))
				route = FORMAT("%s", to);
	json_decref(report);
	return route;
}

static bool has_gain(const struct diff *diff, const char *subject, const char *prefix)
{
	FOR_EACH(change, &diff->changes)
		FOR_EACH(name, &(*change)->subjects)
			if (strings_equal(*name, subject) &&
			    string_starts_with((*change)->text, prefix))
				return true;
	return false;
}

static void test_outbound_answers_agree(void **state)
{
	const struct reach_row *row = *state;
	const char *policy = format_policy(row->statements, ""),
		   *path = write_file(create_scratch_directory(), "p.avpol", policy);
	check_assertion_and_question(row, path, "internet", row->reaches_internet);
	check_assertion_and_question(row, path, FORMAT("\"other.example:%u\"", row->port),
				     row->reaches_public);
	check_assertion_and_question(row, path, FORMAT("\"10.9.9.9:%u\"", row->port),
				     row->reaches_private);

	const char *route = find_reported_route(path, row->subject);
	bool has_port = strstr(route, FORMAT(" %u", row->port));
	assert_int_equal(*route != 0, row->reaches_internet);
	assert_int_equal(has_port && strstr(route, "any address"), row->reaches_private);
	assert_int_equal(
		has_port && (strstr(route, "any address") || strstr(route, "public addresses")),
		row->reaches_public);

	struct diff diff = diff_policies(get_test_arena(), compile_fragment("avpol 1"),
					 compile_fragment(policy), DIFF_VERSIONS);
	assert_int_equal(has_gain(&diff, row->subject, "the internet directly"),
			 row->reaches_internet);
	assert_int_equal(
		has_gain(&diff, row->subject, FORMAT("the internet directly on %u", row->port)),
		row->reaches_public);
}

#define CALLERS(first, second) \
	CONTAINER("a", first) \
	CONTAINER("b", second) "service db at \"10.0.0.5:1\"; allow a, b -> db"

static const struct floor_row {
	const char *name, *statements, *relay;
	int floor;
} floor_rows[] = {
	{ "publisher without waivers", PUBLISHED(""), "a-published", 6 },
	{ "publisher inherits waivers", PUBLISHED("waive scopes, device_ioctl"), "a-published", 4 },
	{ "publisher inherits a template's waiver",
	  "template t { waive scopes }\n" CONTAINER("a from t", "listen 81; publish 81 at 80"),
	  "a-published", 5 },
	{ "service inherits common waivers", CALLERS("waive scopes, device_ioctl", "waive scopes"),
	  "db", 5 },
	{ "service needs every caller's waiver", CALLERS("", "waive scopes"), "db", 6 },
};

static void test_relay_floor(void **state)
{
	const struct floor_row *row = *state;
	struct compilation *compilation = compile_fragment(format_policy(row->statements, ""));
	const struct container *relay =
		deployment_find_container(compilation->policy.deployment, row->relay);
	assert_int_equal(find_confinement(&compilation->index, relay->profile)->minimum_abi,
			 row->floor);
}

static void test_publisher_inherits_replicas([[maybe_unused]] void **state)
{
	struct compilation *compilation =
		compile_fragment(format_policy(PUBLISHED("replicas 3") "\nkubernetes { }", ""));
	assert_int_equal(
		deployment_find_container(compilation->policy.deployment, "a-published")->replicas,
		3);
}

int main(void)
{
	ROW_TESTS(reach_tests, reach_rows, test_outbound_answers_agree);
	ROW_TESTS(floor_tests, floor_rows, test_relay_floor);
	const struct CMUnitTest tests[] = { cmocka_unit_test(test_publisher_inherits_replicas) };
	return cmocka_run_group_tests(reach_tests, nullptr, nullptr) +
	       cmocka_run_group_tests(floor_tests, nullptr, nullptr) +
	       cmocka_run_group_tests(tests, nullptr, nullptr);
}
