/* avpc import seccomp, as a command: its output, its notes and its errors. */
#include "base/buffer.h"
#include "compiler/model/tables/tables.h"
#include "tests/support/random.h"
#include "tests/support/test.h"
#include "tools/import/import.h"

#define IMPORT(...) RUN(get_program_path("avpc"), "import", "seccomp", __VA_ARGS__)
#define DENYING(rules) "{\"defaultAction\": \"SCMP_ACT_ERRNO\", \"syscalls\": [" rules "]}"
#define ALLOW_READ(fields) "{\"names\": [\"read\"], \"action\": \"SCMP_ACT_ALLOW\", " fields "}"
#define READ_WHERE(fields) DENYING(ALLOW_READ("\"args\": [{" fields "}]"))

static struct run_result import_text(const char *json)
{
	return IMPORT(write_file(create_scratch_directory(), "p.json", json));
}

static const char *get_golden_path(const char *name, const char *extension)
{
	return get_source_path(FORMAT("tests/golden/import/%s.%s", name, extension));
}

/* Each note is on stderr on one line, and in the policy as a wrapped comment. */
static void expect_notes_in_both(struct run_result result)
{
	struct buffer notes = { .arena = get_test_arena() };
	for (const char *line = result.out; *line; line = strchr(line, '\n') + 1) {
		int length = (int)strcspn(line, "\n") - 4;
		if (strncmp(line, "# - ", 4) == 0)
			buffer_format(&notes, "%snote: %.*s", notes.size ? "\n" : "", length,
				      line + 4);
		if (strncmp(line, "#   ", 4) == 0)
			buffer_format(&notes, " %.*s", length, line + 4);
	}
	assert_string_equal(result.err, FORMAT("%s\n", buffer_get_string(&notes)));
}

static const struct golden {
	const char *name;
} goldens[] = { { "docker" }, { "podman" }, { "oci" } };

static void matches_its_golden_file(void **state)
{
	const char *name = ((const struct golden *)*state)->name;
	struct run_result result = IMPORT(get_golden_path(name, "json"));
	assert_status(result, 0);
	assert_string_equal(result.out, read_file(get_golden_path(name, "avpol"), nullptr));
	expect_notes_in_both(result);
}

static void reads_a_file_from_windows(void **)
{
	struct buffer json = { .arena = get_test_arena() };
	buffer_format(&json, "\xef\xbb\xbf");
	for (const char *next = read_file(get_golden_path("oci", "json"), nullptr); *next; next++)
		buffer_format(&json, *next == '\n' ? "\r%c" : "%c", *next);
	struct run_result result =
		IMPORT(write_file(create_scratch_directory(), "oci.json", json.bytes));
	assert_status(result, 0);
	assert_string_equal(result.out, read_file(get_golden_path("oci", "avpol"), nullptr));
}

static void capabilities_choose_rules(void **)
{
	const char *path =
		write_file(create_scratch_directory(), "p.json",
			   DENYING("{\"name\": \"bpf\", \"action\": \"SCMP_ACT_ALLOW\","
				   " \"includes\": {\"caps\": [\"CAP_BPF\", \"CAP_PERFMON\"]}},"
				   "{\"name\": \"sync\", \"action\": \"SCMP_ACT_ALLOW\","
				   " \"excludes\": {\"caps\": [\"CAP_KILL\", \"CAP_PERFMON\"]}}"));
	assert_contains(IMPORT(path).out, "{\n    allow syscall sync\n}");
	assert_contains(IMPORT(path, "--capability", "CAP_BPF").out,
			"{\n    allow syscall sync\n}");
	assert_contains(IMPORT(path, "--capability", "CAP_PERFMON").out, "{\n}");
	struct run_result both = IMPORT("--capability=bpf", path, "--capability", "CAP_PERFMON");
	assert_contains(both.out, "{\n    allow syscall bpf\n}");
	assert_contains(both.out, "a container with CAP_BPF, CAP_PERFMON.");
}

struct row {
	const char *name, *json;
	const char *in_policy; /* nullptr for an error */
	const char *in_messages;
};

static const struct row rows[] = {
	{ "kills by default", "{\"defaultAction\": \"SCMP_ACT_KILL_PROCESS\"}",
	  "default deny with kill\n", "where in the profile it kills the process" },
	{ "an errno without a name",
	  "{\"defaultAction\": \"SCMP_ACT_ERRNO\", \"defaultErrnoRet\": 999}",
	  "default deny with 999\n", "gives errno 999" },
	{ "logs by default", "{\"defaultAction\": \"SCMP_ACT_LOG\"}", "profile imported {\n}",
	  "no SCMP_ACT_LOG, so each of these gives EPERM: every call that no rule matches" },
	{ "a rule's errno is not the default one",
	  "{\"defaultAction\": \"SCMP_ACT_ERRNO\", \"defaultErrnoRet\": 38, \"syscalls\": "
	  "[{\"name\": \"read\", \"action\": \"SCMP_ACT_ERRNO\"}]}",
	  "deny syscall read\n", "" },
	{ "keys in another case",
	  DENYING(ALLOW_READ("\"Args\": [{\"INDEX\": 2, \"Value\": 5, \"Op\": \"SCMP_CMP_EQ\"}]")),
	  "read where count == 5\n", "" },
	{ "an unknown key", DENYING(ALLOW_READ("\"arg\": []")), "allow syscall read\n",
	  "ignored as Docker ignores them: \"arg\"" },
	{ "the largest value",
	  READ_WHERE("\"index\": 2, \"value\": 18446744073709551615, \"op\": \"SCMP_CMP_NE\""),
	  "count != 0xffffffffffffffff\n", "" },
	{ "digits in a string stay as they are",
	  DENYING(ALLOW_READ("\"\\\"18446744073709551615\": 1")), "allow syscall read\n",
	  "\"\\\"18446744073709551615\"" },
	{ "a value that the argument cannot have",
	  READ_WHERE("\"index\": 0, \"value\": 4294967297, \"op\": \"SCMP_CMP_EQ\""), "{\n}",
	  "read(fd = 0x100000001, buf = 0, count = 0) gives EPERM" },
	{ "a mask in the wrong field",
	  READ_WHERE("\"index\": 0, \"value\": 0, \"valueTwo\": 4, \"op\": \"SCMP_CMP_MASKED_EQ\""),
	  "allow syscall read\n", "so every call matches: syscalls[0].args[0]" },
	{ "a refusal for newer kernels",
	  "{\"defaultAction\": \"SCMP_ACT_ALLOW\", \"syscalls\": [{\"name\": \"read\", "
	  "\"action\": \"SCMP_ACT_ERRNO\", \"includes\": {\"minKernel\": \"7.0\"}}]}",
	  "deny syscall read\n", "refuse on only some kernels" },
	{ "an architecture that Docker spells otherwise",
	  DENYING(ALLOW_READ("\"includes\": {\"arches\": [\"x86_64\"]}")), "{\n}",
	  "Docker spells x86_64 \"amd64\"" },
	{ "a capability that Docker spells otherwise",
	  DENYING(ALLOW_READ("\"includes\": {\"caps\": [\"SYS_ADMIN\"]}")), "{\n}",
	  "spelt so: \"SYS_ADMIN\"" },
	{ "a profile older than clone3",
	  DENYING("{\"name\": \"clone\", \"action\": \"SCMP_ACT_ALLOW\"}"), "allow syscall clone\n",
	  "add `deny syscall clone3 with ENOSYS`" },

	{ "empty", "", nullptr, "p.json:1:1: error: this is not valid JSON" },
	{ "a missing comma", "{\"a\": 1\r\n  \"b\": 2}", nullptr, "p.json:2:5: error: " },
	{ "a column after a mark and a long number", "\xef\xbb\xbf[18446744073709551615,]", nullptr,
	  "p.json:1:23: error: " },
	{ "UTF-16", "\xff\xfe{", nullptr, "save it as UTF-8" },
	{ "a key twice", DENYING(ALLOW_READ("\"action\": \"SCMP_ACT_KILL\"")), nullptr,
	  "duplicate object key" },
	{ "a key twice in two cases", DENYING(ALLOW_READ("\"Action\": \"SCMP_ACT_KILL\"")), nullptr,
	  "syscalls[0].action is given twice" },
	{ "a key that only Go would know", DENYING(ALLOW_READ("\"arg\\u017f\": []")), nullptr,
	  "is not ASCII" },
	{ "no object", "[]", nullptr, "the profile: expected an object, found a list" },
	{ "no default", "{}", nullptr, "defaultAction: expected an action" },
	{ "a configuration without a profile", "{\"ociVersion\": \"1.0.0\", \"linux\": {}}",
	  nullptr, "linux.seccomp: expected a seccomp profile, found nothing" },
	{ "an unknown action", "{\"defaultAction\": \"allow\"}", nullptr, "found \"allow\"" },
	{ "rules that are no list", "{\"defaultAction\": \"SCMP_ACT_ALLOW\", \"syscalls\": {}}",
	  nullptr, "syscalls: expected a list, found an object" },
	{ "a null rule", DENYING("null"), nullptr, "syscalls[0]: expected an object, found null" },
	{ "no names", DENYING("{\"action\": \"SCMP_ACT_ALLOW\"}"), nullptr,
	  "syscalls[0].names: expected a list of syscalls" },
	{ "name and names", DENYING(ALLOW_READ("\"name\": \"write\"")), nullptr,
	  "both name and names" },
	{ "a number for a name",
	  DENYING("{\"names\": [\"read\", 1], \"action\": \"SCMP_ACT_ALLOW\"}"), nullptr,
	  "syscalls[0].names[1]: expected a string, found 1" },
	{ "a name with a space", DENYING("{\"name\": \"read \", \"action\": \"SCMP_ACT_KILL\"}"),
	  nullptr, "syscalls[0]: \"read \" cannot be a syscall's name" },
	{ "a null mask",
	  READ_WHERE("\"index\": 0, \"value\": null, \"op\": \"SCMP_CMP_MASKED_EQ\""), nullptr,
	  "args[0].value: expected a number, found nothing" },
	{ "an unknown operator", READ_WHERE("\"index\": 0, \"value\": 0, \"op\": \"==\""), nullptr,
	  "syscalls[0].args[0].op: expected an operator" },
	{ "a seventh argument", READ_WHERE("\"index\": 6, \"op\": \"SCMP_CMP_EQ\""), nullptr,
	  "args[0].index: expected a whole number from 0 to 5, found 6" },
	{ "a negative value", READ_WHERE("\"index\": 0, \"value\": -1, \"op\": \"SCMP_CMP_EQ\""),
	  nullptr, "found -1" },
	{ "a fraction", READ_WHERE("\"index\": 0, \"value\": 1.5, \"op\": \"SCMP_CMP_EQ\""),
	  nullptr, "found 1.5" },
	{ "a value in quotes",
	  READ_WHERE("\"index\": 0, \"value\": \"1\", \"op\": \"SCMP_CMP_EQ\""), nullptr,
	  "found \"1\"" },
	{ "a value past 64 bits",
	  READ_WHERE("\"index\": 0, \"value\": 18446744073709551616, \"op\": \"SCMP_CMP_EQ\""),
	  nullptr, "from 0 to 18446744073709551615" },
	{ "an errno too large", DENYING(ALLOW_READ("\"errnoRet\": 4096")), nullptr,
	  "from 0 to 4095" },
	{ "an unknown errno", DENYING(ALLOW_READ("\"errno\": \"ENOPE\"")), nullptr,
	  "syscalls[0].errno: expected an errno" },
	{ "a bad kernel version", DENYING(ALLOW_READ("\"includes\": {\"minKernel\": \"5\"}")),
	  nullptr, "syscalls[0].includes.minKernel: expected a version" },
};

static void imports_or_explains(void **state)
{
	const struct row *row = *state;
	struct run_result result = import_text(row->json);
	assert_status(result, row->in_policy ? 0 : 1);
	assert_contains(result.err, row->in_messages);
	if (row->in_policy)
		assert_contains(result.out, row->in_policy);
	else
		assert_string_equal(result.out, "");
}

static void expect_printable(const char *text)
{
	for (; *text; text++)
		assert_true(*text == '\n' || (*text >= ' ' && *text <= '~'));
}

static void text_from_the_profile_stays_text(void **)
{
#define ODD "\"x\\n}\\rprofile evil { allow syscall @all }\\n\\u001b[2J\\u009b\\u202e%s%n\""
	const char *path = write_file(
		create_scratch_directory(), "\n\033[2J.json",
		"{\"defaultAction\": \"SCMP_ACT_ERRNO\", \"flags\": [" ODD
		"], \"architectures\": [" ODD
		"], \"\\n\\u001b\": 1, \"syscalls\": [{\"names\": [], \"comment\": " ODD
		", \"excludes\": {\"caps\": [" ODD "]}, \"action\": \"SCMP_ACT_ALLOW\"}]}");
	struct run_result result = IMPORT(path);
	assert_status(result, 0);
	expect_printable(result.out);
	expect_printable(result.err);
	expect_notes_in_both(result);
	const char *line = result.out + strlen("avpol 1\n\n");
	while (*line == '#')
		line = strchr(line, '\n') + 1;
	assert_string_equal(line, "profile imported {\n}\n");

	const char *const faulty[] = {
		"{\"defaultAction\": \"\\u001b\\u009b\"}", "\033[2J", "[\"\033\"]",
		DENYING("{\"name\": " ODD ", \"action\": \"SCMP_ACT_ALLOW\"}")
	};
	for (size_t i = 0; i < ARRAY_LEN(faulty); i++) {
		result = IMPORT(write_file(create_scratch_directory(), "\033.json", faulty[i]));
		assert_status(result, 1);
		expect_printable(result.err);
	}
}

/* `count` rules on `names`, each for one value of the third argument. */
static const char *generate_many_rules(const char *names, size_t count, bool errnos_differ)
{
	struct random random = { 1 };
	struct buffer rules = { .arena = get_test_arena() };
	for (size_t i = 0; i < count; i++)
		buffer_join(&rules, ",",
			    FORMAT("{\"names\": [%s], \"action\": \"SCMP_ACT_ERRNO\", "
				   "\"errnoRet\": %zu,"
				   "\"args\": [{\"index\": 2, \"value\": %u, \"op\": "
				   "\"SCMP_CMP_EQ\"}]}",
				   names, errnos_differ ? i + 2 : 2,
				   (unsigned)random_bits(&random)));
	return FORMAT(DENYING("%s"), rules.bytes);
}

static void long_conditions_are_wrapped(void **)
{
	struct run_result result = import_text(generate_many_rules("\"read\"", 2000, false));
	assert_status(result, 0);
	for (const char *line = result.out; *line; line = strchr(line, '\n') + 1)
		assert_in_range(strcspn(line, "\n"), 0, 100);
}

static void expect_refusal(struct run_result result, int status, const char *cause)
{
	assert_status(result, status);
	assert_string_equal(result.out, "");
	assert_contains(result.err, cause);
}

static void refuses_past_its_limits(void **)
{
	expect_refusal(import_text(generate_many_rules("\"read\"", 5000, false)), 1,
		       "the kernel takes 4096");
	assert_status(import_text(generate_many_rules("\"read\"", 32, true)), 0);
	expect_refusal(import_text(generate_many_rules("\"read\"", 33, true)), 1,
		       "32 different actions");

	struct buffer names = { .arena = get_test_arena() };
	for (size_t i = 0; i < 101; i++)
		buffer_join(&names, ",", "\"read\"");
	expect_refusal(import_text(generate_many_rules(names.bytes, 1000, false)), 1,
		       "100000 comparisons");
	expect_refusal(import_text(FORMAT("%*s{}", IMPORT_SIZE_LIMIT, "")), 2, "larger than 4 MiB");

	char *nested = arena_allocate(get_test_arena(), 1, 100001);
	expect_refusal(import_text(memset(nested, '[', 100000)), 1, "depth");
}

/* Each syscall alone is within the proof's limits. */
static void refuses_what_adds_up(void **)
{
	struct buffer names = { .arena = get_test_arena() }, masks = names, bounds = names;
	size_t count;
	const struct syscall *table = get_syscall_table(&count);
	for (size_t i = 0; i < count; i++)
		buffer_join(&names, ",", FORMAT("\"%s\"", table[i].name));
	for (unsigned i = 0; i < 32; i++) {
		static const char rule[] = "{\"names\": [%s], \"action\": \"SCMP_ACT_ERRNO\", "
					   "\"errnoRet\": %u, \"args\": "
					   "[{\"index\": 0, \"value\": %llu, \"valueTwo\": "
					   "1099511627775, \"op\": \"SCMP_CMP_%s\"}]}";
		buffer_join(&masks, ",",
			    FORMAT(rule, names.bytes, 2, 0x20001ULL << i % 17, "MASKED_EQ"));
		buffer_join(&bounds, ",", FORMAT(rule, names.bytes, 2 + i, 1ULL * i, "GT"));
	}
	expect_refusal(import_text(FORMAT(DENYING("%s"), masks.bytes)), 1, "too complex");
	expect_refusal(import_text(FORMAT(DENYING("%s"), bounds.bytes)), 1,
		       "different errnos overlap");
}

static void usage_errors_are_explained(void **)
{
	const char *path = get_golden_path("docker", "json");
	expect_refusal(IMPORT("/absent.json"), 2, "cannot read /absent.json");
	expect_refusal(IMPORT(path, "--capability", "CAP_ALL"), 2,
		       "no capability is named `CAP_ALL`");
	expect_refusal(IMPORT(path, path), 2, "usage: avpc import");
	expect_refusal(RUN(get_program_path("avpc"), "import", path), 2, "usage: avpc import");
}

int main(void)
{
	ROW_TESTS(files, goldens, matches_its_golden_file);
	ROW_TESTS(texts, rows, imports_or_explains);
	const struct CMUnitTest others[] = {
		cmocka_unit_test(reads_a_file_from_windows),
		cmocka_unit_test(capabilities_choose_rules),
		cmocka_unit_test(text_from_the_profile_stays_text),
		cmocka_unit_test(long_conditions_are_wrapped),
		cmocka_unit_test(refuses_past_its_limits),
		cmocka_unit_test(refuses_what_adds_up),
		cmocka_unit_test(usage_errors_are_explained),
	};
	return cmocka_run_group_tests(files, nullptr, nullptr) +
	       cmocka_run_group_tests(texts, nullptr, nullptr) +
	       cmocka_run_group_tests(others, nullptr, nullptr);
}
