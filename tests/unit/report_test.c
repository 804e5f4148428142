/* The reports of `avpc explain`. */
#include <ctype.h>
#include <jansson.h>

#include "base/strings.h"
#include "compiler/model/tables/tables.h"
#include "tests/support/fleets.h"
#include "tests/support/test.h"

#define EXAMPLE get_source_path("examples/agent-platform/deployment.avpol")

static const char *save_policy(const char *policy)
{
	return write_file(create_scratch_directory(), "p.avpol", policy);
}

/* `only` may be nullptr. */
static const char *run_report(const char *path, const char *format, const char *only)
{
	struct run_result result =
		RUN(get_program_path("avpc"), "explain", "--format", format, path, only);
	assert_status(result, 0);
	return result.out;
}

static void flatten(struct buffer *out, json_t *section)
{
	const char *title = json_string_value(json_object_get(section, "title")), *key;
	size_t index, place;
	json_t *row, *value, *source;
	buffer_format(out, "%s\n", title);
	json_array_foreach(json_object_get(section, "rows"), index, row) {
		buffer_format(out, "%s", title);
		json_object_foreach(row, key, value)
			if (json_is_string(value) && !strings_equal(key, "see"))
				buffer_format(out, " | %s", json_string_value(value));
		json_array_foreach(json_object_get(row, "sources"), place, source)
			buffer_format(out, " @%s", json_string_value(source));
		buffer_format(out, "\n");
	}
	json_array_foreach(json_object_get(section, "sections"), index, value)
		flatten(out, value);
}

/* From the JSON, a line for each row: "TITLE | CELL | CELL @SOURCE". */
static const char *list_rows(const char *path, const char *only)
{
	json_t *whole = json_loads(run_report(path, "json", only), 0, nullptr);
	assert_non_null(whole);
	struct buffer rows = { .arena = get_test_arena() };
	flatten(&rows, whole);
	json_decref(whole);
	return rows.bytes;
}

static void the_example_is_described_correctly(void **)
{
	static const char *const expected[] = {
		"| anything on the network front | vessel on TCP port 8700. | networks @deployment",
		"| search | gate.proxy on TCP port 3128, and through it any public address on "
		"ports",
		"| analyst and writer | nothing: no other container, and not the outside.",
		"| model_key | the operator's variable MODEL_KEY | gate | analyst, writer, search "
		"and "
		"vessel @",
		"| analyst.token | master, by a one-way function | analyst and vessel (by deriving "
		"it) | "
		"writer, gate and search @",
		"Sees model_key and all that is sent by vessel.",
		"| vessel | Use master and every token derived from it.",
		"| Holds | assert vessel keeps nothing @",
		"Run any tool in analyst and writer",
		"It would hold model_key. It would have a route out.",
		"The setup of analyst | Storage | /data is the host's ./data, read-only. | engine "
		"@",
		"The profile of analyst.chart | Limits | The whole call is held to 10 seconds",
		"The profile of analyst.bash | Network | Cannot make a TCP or UDP socket. | "
		"seccomp",
		"The profile of gate | Kernel | Waived: below ABI 10 (Linux 7.2), the UDP port "
		"rules",
		"| Name lookups | A name that it looks up can carry data to any name server. | "
		"gate\n",
	};
	const char *rows = list_rows(EXAMPLE, nullptr);
	for (size_t i = 0; i < ARRAY_LEN(expected); i++)
		assert_contains(rows, expected[i]);
}

#define CALL(rules) "avpol 1; use \"std/call\"; profile p extends sealed_call {\n" rules "\n}"

static const struct claim {
	const char *name, *policy, *says, *lacks;
} claims[] = {
	{ "a denial", CALL("deny write on \"/srv\""),
	  "May never change /srv. | Landlock, supervisor @p.avpol:2\n", nullptr },
	{ "a grant that a denial takes", CALL("allow read on \"/srv/a\"; deny read on \"/srv\""),
	  "May never read /srv.", "/srv/a" },
	{ "ports less a denial", CALL("allow connect tcp 80..90\ndeny connect tcp 85"),
	  "May connect to TCP ports 80 to 84 and 86 to 90. | Landlock @p.avpol:2 @p.avpol:3\n",
	  nullptr },
	{ "one run of ports", CALL("allow connect tcp 80..90; allow bind tcp 85"),
	  "May connect to TCP ports 80 to 90.", nullptr },
	{ "a port sees no address", CALL("allow connect tcp any"), "| Addresses |", nullptr },
	{ "a port without its syscall", CALL("allow connect tcp 80; deny syscall socket"),
	  "Cannot make a TCP or UDP socket", "May connect" },
	{ "a shared limit", CALL("limit processes 9"),
	  "shared with all processes of the same user, and from which root is exempt, it cannot go "
	  "past 9",
	  nullptr },
	{ "a raised floor", CALL("allow connect udp 53"), "below Landlock ABI 10", "Waived" },
	{ "a waiver", CALL("waive scopes"),
	  "below ABI 6 (Linux 6.12), its signals and abstract sockets reach other processes. | "
	  "nothing @p.avpol:2",
	  nullptr },
	{ "a waiver that loses nothing", CALL("waive tcp_ports"), "below Landlock ABI 6",
	  "Waived" },
	{ "no time limit", CALL("limit time none"), "It may run for ever", "1 minute" },
	{ "an open scope", CALL("allow signal outside"), "May signal other processes", nullptr },
	{ "a bound", CALL("param d path = \"/a/b\" under \"/a\""),
	  "Its default is /a/b. It must lie within /a.", nullptr },
	{ "one architecture", CALL("allow syscall ptrace on aarch64"),
	  "| ptrace on aarch64. @p.avpol:2\n", nullptr },
	{ "a condition", CALL("allow syscall keyctl where arg0 == 1"),
	  "| Only with some arguments: keyctl. @p.avpol:2\n", nullptr },
	{ "conditions that leave nothing out",
	  CALL("allow syscall keyctl where arg1 < 9\nallow syscall keyctl where arg1 > 2"),
	  "@keyring | keyctl.", nullptr },
	{ "another verdict", CALL("deny syscall bpf with kill"), "bpf kills the process", nullptr },
	{ "io_uring", CALL("allow syscall @async_io"), "io_uring_setup fails with ENOSYS",
	  "| io_uring |" },
	{ "no syscalls", "avpol 1; profile p { }", "May make 0 of", "| Locks |" },
};

static void is_claimed(void **state)
{
	const struct claim *row = *state;
	const char *rows = list_rows(save_policy(row->policy), nullptr);
	assert_contains(rows, row->says);
	assert_true(!row->lacks || !strstr(rows, row->lacks));
}

static void every_group_of_syscalls_has_its_row(void **)
{
	const char *rows =
		list_rows(save_policy("avpol 1; profile p { allow syscall @all }"), nullptr);
	size_t count;
	const struct syscall *table = get_syscall_table(&count);
	for (size_t i = 0; i < count; i++)
		assert_contains(rows, FORMAT(" @%s | ", table[i].group));
}

/* Only the letters and digits, and none of a tag or a character reference. */
static const char *extract_letters(const char *text, bool has_tags)
{
	struct buffer letters = { .arena = get_test_arena() };
	for (; *text; text++) {
		if (has_tags && (*text == '<' || string_starts_with(text, "&#")))
			text = strchr(text, *text == '<' ? '>' : ';');
		buffer_add(&letters, text, isalnum((unsigned char)*text) != 0);
	}
	return buffer_get_string(&letters);
}

static void every_format_says_the_same_in_the_same_order(void **)
{
	const char *path = save_policy(generate_mixed_fleet(5, FLEET_IDENTICAL));
	const char *const formats[] = { "text", "markdown", "html" };
	for (size_t i = 0; i < ARRAY_LEN(formats); i++) {
		const char *rest = extract_letters(run_report(path, formats[i], nullptr), i > 0);
		for (char *rows = FORMAT("%s", list_rows(path, nullptr)), *row;
		     (row = strsep(&rows, "\n"));) {
			strsep(&row, "|");
			strsep(&row, "|");
			for (char *cell; (cell = strsep(&row, "|"));) {
				char *source = strstr(cell, " @");
				const char *letters = extract_letters(
					source ? arena_copy_substring(get_test_arena(), cell,
								      (size_t)(source - cell))
					       : cell,
					false);
				assert_contains(rest, letters);
				rest = strstr(rest, letters);
			}
		}
	}
}

static void users_text_stays_text(void **)
{
	const char *path = write_file(create_scratch_directory(), "<b>`|\033.avpol",
				      generate_hostile_policy());
	const char *const formats[] = { "text", "json", "markdown", "html" };
	for (size_t i = 0; i < ARRAY_LEN(formats); i++) {
		const char *text = run_report(path, formats[i], nullptr);
		assert_contains(text, "onerror");
		assert_null(strpbrk(text, "\033\001\002\003\177"));
		assert_null(strstr(text, "\n# h"));
		assert_true(i < 2 || (!strstr(text, "<img") && !strstr(text, "<b>")));
	}
	assert_contains(list_rows(path, nullptr), "/<img src=x onerror=alert(1)></script>&amp;'`|");
	const char *markdown = run_report(path, "markdown", nullptr);
	assert_null(strstr(markdown, "[a](b)"));
	assert_null(strstr(markdown, "`|"));
}

static size_t count_lines(const char *text)
{
	size_t count = 0;
	for (; (text = strchr(text, '\n')); text++)
		count++;
	return count;
}

static void a_thousand_sandboxes_take_no_more_room_than_thirty(void **)
{
	const char *rows =
		list_rows(save_policy(generate_mixed_fleet(1000, FLEET_IDENTICAL)), nullptr);
	assert_int_equal(count_lines(rows),
			 count_lines(list_rows(
				 save_policy(generate_mixed_fleet(30, FLEET_IDENTICAL)), nullptr)));
	assert_contains(rows,
			"| vessel | the 999 sandboxes like a0 on TCP port 8710, with a token.");
	assert_contains(rows,
			"| each of the 999 tokens like a0.token | master, by a one-way function | "
			"its own sandbox and vessel (by deriving it) | the other sandboxes");
	assert_contains(rows, "/agent is the host's ./agents/NAME, read-only.");
	/* The one that differs is never folded away. */
	assert_contains(rows,
			"| a1 | gate.proxy on TCP port 3128, and through it pypi.org on port 443.");
	assert_contains(rows, "What it writes there is seen by vessel.");
	assert_contains(rows, "| web-published | the outside, by a route of its own");
}

static void a_sandbox_that_differs_shows_only_how(void **)
{
	const char *rows =
		list_rows(save_policy(generate_mixed_fleet(30, FLEET_DISTINCT_MEMORY)), nullptr);
	assert_contains(rows, "The setup of a7 | Limits | Is held to 1006 MiB of memory");
	assert_null(strstr(rows, "The setup of a7 | Storage"));
	assert_contains(rows, "The setup of a0 | Storage | /agent is the host's ./agents/NAME");
}

static void one_container_can_be_asked_for(void **)
{
	const char *rows =
		list_rows(save_policy(generate_mixed_fleet(30, FLEET_IDENTICAL)), "a7.bash");
	assert_contains(rows, "| vessel | a7 on TCP port 8710");
	assert_contains(rows, "The profile of a7.bash | Files");
	assert_contains(rows, "the host's ./agents/a7");
	assert_null(strstr(rows, "search"));
}

static void a_compiled_directory_gives_the_report_of_its_source(void **)
{
	const char *path = save_policy(generate_mixed_fleet(5, FLEET_IDENTICAL)),
		   *out = FORMAT("%s/out", create_scratch_directory());
	assert_status(RUN(get_program_path("avpc"), "compile", path, "-o", out), 0);
	assert_string_equal(list_rows(out, nullptr), list_rows(path, nullptr));
	assert_string_equal(list_rows(out, "a1"), list_rows(path, "a1"));
	assert_contains(
		run_report(FORMAT("%s/containers/a1/policy.avpb", out), "markdown", nullptr),
		"explain the whole compiled directory");
}

static void the_addresses_of_a_host_are_reported(void **)
{
	const char *rows =
		list_rows(save_policy("avpol 1; deployment d { netguard; secret k generated\n"
				      "service db at \"db.corp:5432\"; host \"db.corp\" at "
				      "\"10.0.0.5\", \"fd00::5\"\n"
				      "egress g { forward m to \"https://llm.corp\" with k }\n"
				      "host \"llm.corp\" at \"10.0.0.9\" }"),
			  nullptr);
	assert_contains(rows, "only db.corp at 10.0.0.5 and fd00::5 on port 5432");
	assert_contains(rows, "only llm.corp at 10.0.0.9 on port 443");
}

static void a_mount_of_the_policys_directory_holds_the_secrets(void **)
{
	const char *policy =
		save_policy("avpol 1; deployment d { secret k generated\n"
			    "container a { image \"i\"; command \"c\"; mount \".\" at \"/app\" }\n"
			    "container b { image \"i\"; command \"c\"; holds k } }");
	assert_contains(list_rows(policy, nullptr), "| k | random bytes, made once | a and b |");
}

static void usage_errors_are_refused(void **)
{
	const char *avpc = get_program_path("avpc");
	assert_status(RUN(avpc, "explain", EXAMPLE, "--format", "sarif"), 2);
	assert_status(RUN(avpc, "explain", EXAMPLE, "--format", "junit"), 2);
	assert_status(RUN(avpc, "explain", EXAMPLE, "--arch", "aarch64"), 2);
	assert_status(RUN(avpc, "explain", EXAMPLE, "nobody"), 2);
	assert_status(
		RUN(avpc, "explain", EXAMPLE, "--format", "html", "--can", "gate holds master"), 2);
	assert_status(RUN(avpc, "explain", save_policy("avpol 1")), 2);
}

int main(void)
{
	ROW_TESTS(profiles, claims, is_claimed);
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(the_example_is_described_correctly),
		cmocka_unit_test(every_group_of_syscalls_has_its_row),
		cmocka_unit_test(every_format_says_the_same_in_the_same_order),
		cmocka_unit_test(users_text_stays_text),
		cmocka_unit_test(a_thousand_sandboxes_take_no_more_room_than_thirty),
		cmocka_unit_test(a_sandbox_that_differs_shows_only_how),
		cmocka_unit_test(one_container_can_be_asked_for),
		cmocka_unit_test(a_compiled_directory_gives_the_report_of_its_source),
		cmocka_unit_test(the_addresses_of_a_host_are_reported),
		cmocka_unit_test(a_mount_of_the_policys_directory_holds_the_secrets),
		cmocka_unit_test(usage_errors_are_refused),
	};
	return cmocka_run_group_tests(profiles, nullptr, nullptr) +
	       cmocka_run_group_tests(tests, nullptr, nullptr);
}
