#include "tests/support/limit_cases.h"

#include <jansson.h>
#include <stdio.h>
#include <sys/resource.h>
#include <unistd.h>

#include "base/files.h"
#include "compiler/bundle/writer/records.h"

#define START "avpol 1; use \"std/call\"\n"
#define P "profile p extends sealed_call {\n"
#define TEN(text) text text text text text text text text text text
#define LONG_PATH TEN(TEN(TEN("/a") TEN("/b")))
#define DOUBLINGS "let a%2$u = $a%1$u, $a%1$u\n"
#define EXPANDS "expands to too many"

#define SERVICE "image \"i\"; command \"c\"\n"
#define TEMPLATE "deployment d { template t { image \"i\"\n"
#define USES(name) \
	"sandbox " name "0 from t; sandbox " name "1 from t; sandbox " name \
	"2 from t; sandbox " name "3 from t\n"
#define SIXTEEN_USES "}\n" USES("a") USES("b") USES("c") USES("d") "}"
#define FLEET \
	"deployment d { container v { " SERVICE "}\n" \
	"template t { image \"i\"; tool b runs \"/b\" as sealed_call; allow v -> self }\n"

/* Each pair of bits that lie 32 apart doubles the size of a proof. */
#define PAIR(digit, zeros) "arg1 has 0x" digit "0000000" digit zeros " or "
#define PAIRS(zeros) PAIR("1", zeros) PAIR("2", zeros) PAIR("4", zeros) PAIR("8", zeros)
#define HARD_TO_PROVE \
	PAIRS("") PAIRS("0") PAIRS("00") PAIR("1", "000") PAIR("2", "000") PAIR("4", "000")
#define TOO_HARD_TO_PROVE HARD_TO_PROVE PAIRS("0000") PAIRS("00000") PAIRS("000000")

#define RULES "{\"defaultAction\": \"SCMP_ACT_ERRNO\", \"syscalls\": ["
#define COMPARING(operator, value) \
	"\"args\": [{\"index\": 0, \"op\": \"SCMP_CMP_" operator "\", \"value\": " value "}]"
#define NAMES RULES "{\"action\": \"SCMP_ACT_ALLOW\", " COMPARING("EQ", "1") ", \"names\": ["
#define FAILING(comparing) \
	"{\"names\": [\"kill\"], \"action\": \"SCMP_ACT_ERRNO\", \"errnoRet\": %2$u, " comparing \
	"}, "
#define LAST_RULE "{\"names\": [\"read\"], \"action\": \"SCMP_ACT_ALLOW\"}]}"

static void write_import_chain(const char *directory, unsigned count)
{
	write_file(directory, "main", "avpol 1; use \"1\"; profile p {}");
	for (unsigned i = 1; i <= count; i++)
		write_file(directory, FORMAT("%u", i),
			   i < count ? FORMAT("avpol 1; use \"%u\"", i + 1) : "avpol 1");
}

static void write_import_cycle(const char *directory, unsigned count)
{
	write_import_chain(directory, count);
	write_file(directory, FORMAT("%u", count), "avpol 1; use \"main\"");
}

static void write_flat_imports(const char *directory, unsigned count)
{
	struct buffer text = { .arena = get_test_arena() };
	buffer_format(&text, "avpol 1; profile p {}\n");
	for (unsigned i = 1; i < count; i++) {
		write_file(directory, FORMAT("%u", i), FORMAT("avpol 1; let a%u = 1", i));
		buffer_format(&text, "use \"%u\"\n", i);
	}
	buffer_format(&text, "let all = 1");
	for (int i = 0; i < 200000; i++)
		buffer_add(&text, ", $a1", strlen(", $a1"));
	write_file(directory, "main", text.bytes);
}

static void write_zeros(const char *directory, unsigned size)
{
	assert_int_equal(truncate(write_file(directory, "policy.avpb", ""), size), 0);
}

/* Every extent encloses the same valid bundle of 1 MiB. */
static void write_nested_bundle(const char *directory, unsigned count)
{
	static const char zeros[1 << 20];
	struct buffer inner = bundle_begin(get_test_arena()),
		      outer = bundle_begin(get_test_arena());
	record_add(&inner, (struct avp_record){ .kind = AVP_RECORD_POOL }, zeros, sizeof(zeros));
	bundle_seal(&inner, sizeof(struct avp_header));
	record_add(&outer, (struct avp_record){ .kind = AVP_RECORD_POOL }, inner.bytes, inner.size);
	for (unsigned i = 0; i < count; i++)
		record_add(&outer, (struct avp_record){ .kind = AVP_RECORD_ENCLOSED },
			   &(struct avp_extent){ 0, (uint32_t)inner.size },
			   sizeof(struct avp_extent));
	bundle_seal(&outer, sizeof(struct avp_header));
	assert_int_equal(
		file_create(FORMAT("%s/policy.avpb", directory), outer.bytes, outer.size, 0644), 0);
}

/* clang-format off */
const struct limit_case limit_cases[] = {
	{ "10,000 profiles", "", "profile p%1$u extends sealed_call { allow read on \"/%1$u\" }\n", 10000, .tail = "" },
	{ "16,000 paths", P, "allow read on \"/a/%1$u\"\n", 16000, .tail = "deny write on \"/a\" }" },
	{ "deep paths", P, "allow read on \"" LONG_PATH "/%1$u\"\n", 1900, .tail = "deny read on \"/x\" }" },
	{ "one long line", P, "allow read on \"/a\"; ", 100000, .tail = "assert can read \"/a\" }" },
	{ "blank lines", "", "\n\n\n\n\n\n\n\n", 1000000, .tail = P "}" },
	{ "a huge set", P "allow syscall personality where arg0 in { ", "%1$u, ", 300000, .tail = "} }" },
	{ "many ports", P, "allow connect tcp 0x%1$x0\n", 4000, .tail = "}" },
	{ "many assertions", P, "allow read on \"/a/%1$u\"; assert cannot read \"/b/%1$u\"\n", 2000, .tail = "}" },
	{ "many errnos", P, "deny syscall kill where pid == %1$u with %2$u\n", 500, .tail = "}" },
	{ "64 parameters", P, "param a%1$u path = $a%2$u\n", 62, .tail = "param a62 path }" },
	{ "64 inheritance levels", "", "profile p%1$u extends p%2$u {}\n", 63, .tail = "profile p63 {}" },
	{ "64 inheritance levels, base first", "profile p0 {}\n", "profile p%2$u extends p%1$u {}\n", 63, .tail = "" },
	{ "64 files deep", .count = 64, .write = write_import_chain },
	{ "1,000 files", .count = 1000, .write = write_flat_imports },
	{ "5,000 containers", FLEET, "sandbox s%1$u from t\n", 4999, "}", .reader = AS_LINTED },
	{ "a large template", TEMPLATE, "let a%1$u = 1\n", 30000, .tail = SIXTEEN_USES },
	{ "an complex condition", "profile p { allow syscall munmap where " HARD_TO_PROVE, "", 0, .tail = "arg1 == 0 }" },
	{ "many filters", "", "profile p%1$u extends sealed_call { deny syscall kill where pid == %1$u }\n", 500, .tail = "" },

	{ "bytes", "", TEN(TEN("#")), 90000, "", .expected_error = "limit of 8 MiB" },
	{ "words", P "assert ", "a a a a ", 300000, "}", .expected_error = "too many tokens" },
	{ "a name", "let ", "a", 129, " = 1", .expected_error = "at most 128" },
	{ "a string", "let a = \"", "a", 65536, "\"", .expected_error = "at most 65536" },
	{ "a path", P "workdir \"" LONG_PATH, "a", 96, "\" }", .expected_error = "at most 4095" },
	{ "nesting", P "allow syscall kill where ", "(", 500000, "", .expected_error = "nested too deeply" },
	{ "negations", P "allow syscall kill where ", "not ", 500000, "", .expected_error = "nested too deeply" },
	{ "generations", "", "profile p%1$u extends p%2$u {}\n", 64, "profile p64 {}", .expected_error = "at most 64 deep" },
	{ "inheritance levels, base first", "profile p0 {}\n", "profile p%2$u extends p%1$u {}\n", 64, "", .expected_error = "at most 64 deep" },
	{ "a chain of names", "", "let a%1$u = $a%2$u\n", 100000, "", .expected_error = "at most 64 deep" },
	{ "doubling lists", "let a0 = 1\n", DOUBLINGS, 40, "", .expected_error = EXPANDS },
	{ "doubling long paths", "let a0 = \"" LONG_PATH "\"\n", DOUBLINGS, 19, P "allow read on $a19 }", .expected_error = EXPANDS },
	{ "joined lists", "let a0 = \"a\"\n", DOUBLINGS, 12, P "allow read on $workspace / $a12 / $a12 }", .expected_error = EXPANDS },
	{ "groups", P, "allow syscall @all\n", 100000, "}", .expected_error = EXPANDS },
	{ "profiles", "", "profile p%1$u {}\n", 190000, "", .expected_error = EXPANDS },
	{ "parents", "profile q extends ", "sealed_call, ", 400000, "sealed_call {}", .expected_error = EXPANDS },
	{ "assertions times rules", P, "allow read on \"/a/%1$u\"; assert cannot read \"/b/%1$u\"\n", 16000, "}", .expected_error = EXPANDS },
	{ "paths", P, "allow read on \"/%1$u\"\n", 16384, "}", .expected_error = "at most 16384 paths" },
	{ "parameters", P, "param a%1$u path\n", 64, "}", .expected_error = "at most 64 parameters" },
	{ "variables", P, "env A%1$u inherit\n", 1024, "}", .expected_error = "at most 1024 variables" },
	{ "a bundle", "profile a { env A = \"" LONG_PATH "\" }\n", "profile p%1$u extends a {}\n", 17000, "", .expected_error = "larger than 64 MiB" },
	{ "a filter", P "allow syscall personality where arg0 in { ", "1%1$u%2$u, ", 5000, "} }", .expected_error = "the kernel takes 4096 [filter-too-large]" },
	{ "a proof", P "allow syscall personality where ", "arg0 == %1$u or ", 100000, "arg0 == 0 }", .expected_error = "too complex to prove" },
	{ "quotes", "", "\"\\\"\\\"\\\"\\", 500000, "", .expected_error = "not closed" },
	{ "mistakes", "", "profile p%1$u extends q%1$u {}\n", 40000, "", .expected_error = "stopped after 50 errors" },
	{ "files deep", .count = 65, .expected_error = "at most 64 deep", .write = write_import_chain },
	{ "a cycle of files", .count = 63, .expected_error = "uses itself", .write = write_import_cycle },
	{ "files", .count = 1001, .expected_error = "at most 1000 files", .write = write_flat_imports },
	{ "an endless file", "use \"/dev/zero\"", "", 0, "", .expected_error = "main:2:5: error: /dev/zero takes the policy past its limit" },
	{ "containers", FLEET, "sandbox s%1$u from t\n", 5000, "}", .expected_error = "at most 5000 containers" },
	{ "nested blocks", "deployment d {\n", "a b {\n", 200000, "", .expected_error = "nested too deeply" },
	{ "errors in a deployment", "deployment d {\n", "a\n", 490000, "}", .expected_error = "stopped after 50 errors" },
	{ "names in a template", TEMPLATE, "let a%1$u = 1\n", 100000, SIXTEEN_USES, .expected_error = EXPANDS },
	{ "mounts in a template", TEMPLATE, "mount \"a\" at \"/%1$u\"\n", 100000, SIXTEEN_USES, .expected_error = EXPANDS },
	{ "a tool in a template", TEMPLATE "tool b runs \"/b\" as sealed_call {\n", "waive scopes\n", 300000, "}" SIXTEEN_USES, .expected_error = EXPANDS },
	{ "claims times containers", FLEET, "sandbox s%1$u from t; assert only v reaches s%1$u\n", 4000, "}", .expected_error = EXPANDS },
	{ "intractable proofs", "", "profile p%1$u { allow syscall munmap where " TOO_HARD_TO_PROVE "arg1 == %1$u }\n", 200, "", .expected_error = "too complex to prove" },
	{ "complex profiles", "", "profile p%1$u { allow syscall munmap where " HARD_TO_PROVE "arg1 == %1$u }\n", 2000, "", .expected_error = "too many complex conditions" },
	{ "complex assertions", "profile p { allow syscall munmap\n", "assert can syscall munmap where " HARD_TO_PROVE "arg1 == %1$u\n", 2000, "}", .expected_error = "too many complex conditions" },

	{ "lint: one long line", P, "allow read on \"/a\"; ", 100000, "} # lint: allow redundant-rule", .reader = AS_LINTED },
	{ "lint: one syscall", P, "allow syscall kill # lint: allow redundant-rule\n", 45000, "}", .reader = AS_LINTED },
	{ "fmt: many words", P "    assert", " a", 999000, "\n}\n", .reader = AS_FORMATTED },
	{ "fmt: bytes", "", TEN(TEN("#")), 90000, "", "larger than 8 MiB", .reader = AS_FORMATTED },
	{ "fmt: indentation", P "allow syscall kill where " TEN(TEN("(\n")), "#\n", 4000000, "pid == 1" TEN(TEN(")")) "}", "formatted, main would be past the limit", .reader = AS_FORMATTED },

	{ "bundle: 60 MiB", "profile a { env A = \"" LONG_PATH "\" }\n", "profile p%1$u extends a {}\n", 14500, "", .reader = AS_BUNDLE },
	{ "bundle: bytes", .count = AVP_BUNDLE_SIZE_LIMIT + 1, .expected_error = "larger than 64 MiB", AS_BUNDLE, write_zeros },
	{ "bundle: unfolding", .count = 1025, .expected_error = "expands to more than 1024 MiB", AS_BUNDLE, write_nested_bundle },

	{ "import: 4 MiB", RULES, "{\"names\":[\"read\"],\"action\":\"SCMP_ACT_ALLOW\"},", 90000, LAST_RULE, .reader = AS_IMPORT },
	{ "import: 100,000 comparisons", NAMES, "\"kill\", ", 99999, "\"kill\"]}]}", .reader = AS_IMPORT },
	{ "import: 32 actions", RULES, FAILING(COMPARING("EQ", "%1$u")), 33, LAST_RULE, .reader = AS_IMPORT },
	{ "import: bytes", "{}", TEN(TEN(" ")), 42000, "", "larger than 4 MiB", .reader = AS_IMPORT },
	{ "import: values", RULES, "{},", 1390000, LAST_RULE, "more than 500000 values", .reader = AS_IMPORT },
	{ "import: nesting", "", "[", 400000, "", "maximum parsing depth", .reader = AS_IMPORT },
	{ "import: comparisons", NAMES, "\"kill\", ", 100000, "\"kill\"]}]}", "more than 100000 comparisons", .reader = AS_IMPORT },
	{ "import: actions", RULES, FAILING(COMPARING("EQ", "%1$u")), 34, LAST_RULE, "more than 32 different actions", .reader = AS_IMPORT },

	{ "question: 10,000 paths", "read ", "\"/usr/%1$u\",", 9999, "\"/usr\"", .reader = AS_QUESTION },
	{ "question: 150,000 pairs", TEN(TEN("vessel,vessel,")) "vessel reaches ", "search,", 745, "search", .reader = AS_CLAIM },
	{ "question: nesting", "syscall kill where ", "(", 130000, "", "nested too deeply", .reader = AS_QUESTION },
	{ "question: groups", "syscall ", "@all,", 26000, "@all", "too many values", .reader = AS_QUESTION },
	{ "question: pairs", TEN(TEN("vessel,vessel,")) "vessel reaches ", "search,", 18000, "search", "too many values", .reader = AS_CLAIM },
	{ "question: a proof", "syscall munmap, mmap, mprotect, madvise, mremap, msync where " TOO_HARD_TO_PROVE, "", 0, "arg1 == 0", "too complex to answer", .reader = AS_QUESTION },

	{ "lsp: 32 MiB", "{\"a\": \"", TEN(TEN("a")), 335000, "\"}", .reader = AS_MESSAGE },
	{ "lsp: 500,000 values", "[", "{},", 249000, "{}]", .reader = AS_MESSAGE },
	{ "lsp: many names", "", "let a%1$u=1\n", 199000, "", .reader = AS_DOCUMENT },
	{ "lsp: bytes", "{}", TEN(TEN(" ")), 336000, "", "at most 32 MiB", .reader = AS_MESSAGE },
	{ "lsp: values", "[", "{},", 11000000, "{}]", "at most 500000 values", .reader = AS_MESSAGE },
	{ "lsp: words", P "assert ", "a a a a ", 1000000, "}", "too many tokens", .reader = AS_DOCUMENT },
	{ 0 },
};
/* clang-format on */

static void add_message(struct buffer *stream, const char *body)
{
	buffer_format(stream, "Content-Length: %zu\r\n\r\n", strlen(body));
	buffer_add(stream, body, strlen(body));
}

static void add_document(struct buffer *stream, const char *text)
{
	json_t *opening = json_pack("{ss s{s{ss ss}}}", "method", "textDocument/didOpen", "params",
				    "textDocument", "uri", "a:b", "text", text);
	char *body = json_dumps(opening, 0);
	add_message(stream, body);
	free(body);
	json_decref(opening);
	add_message(stream, "{\"id\": 1, \"method\": \"textDocument/formatting\", "
			    "\"params\": {\"textDocument\": {\"uri\": \"a:b\"}}}");
}

static void write_input(const struct limit_case *row, const char *directory)
{
	struct arena arena = { 0 };
	struct buffer session = { .arena = &arena };
	char *text;
	size_t size;
	FILE *input = open_memstream(&text, &size);
	if (row->reader <= AS_BUNDLE || row->reader == AS_DOCUMENT)
		fputs(START, input);
	fputs(row->head, input);
	for (unsigned i = 0; i < row->count; i++)
		fprintf(input, row->item, i, i + 1);
	fputs(row->tail, input);
	assert_int_equal(fclose(input), 0);

	if (row->reader >= AS_MESSAGE) {
		(row->reader == AS_MESSAGE ? add_message : add_document)(&session, text);
		add_message(&session, "{\"id\": 2, \"method\": \"shutdown\"}");
	}
	write_file(directory, "main", session.size ? session.bytes : text);
	free(text);
	arena_free(&arena);
}

const char *limit_case_prepare(const struct limit_case *row)
{
	const char *directory = create_scratch_directory(), *avpc = get_program_path("avpc");
	if (row->write)
		row->write(directory, row->count);
	else
		write_input(row, directory);
	if (row->reader == AS_BUNDLE && !row->write)
		assert_status(RUN(avpc, "compile", FORMAT("%s/main", directory), "-o", directory),
			      0);
	return directory;
}

static void set_resource_limits(void)
{
#ifdef __SANITIZE_ADDRESS__
	const rlim_t seconds = 30;
#else
	const rlim_t seconds = 5, bytes = 256 << 20;
	if (setrlimit(RLIMIT_AS, &(struct rlimit){ bytes, bytes }) != 0)
		_exit(99);
#endif
	if (setrlimit(RLIMIT_CPU, &(struct rlimit){ seconds, seconds }) != 0)
		_exit(99);
}

struct run_result limit_case_run(const struct limit_case *row, const char *directory)
{
	static const char *const commands[] = {
		[AS_POLICY] = "compile main -o out",
		[AS_LINTED] = "lint main",
		[AS_FORMATTED] = "fmt main",
		[AS_BUNDLE] = "explain policy.avpb",
		[AS_IMPORT] = "import seccomp main",
		[AS_QUESTION] = "explain std/call sealed_call --lexical --can \"$(cat main)\"",
		[AS_CLAIM] = "explain \"$1\" --can \"$(cat main)\"",
		[AS_MESSAGE] = "lsp <main",
		[AS_DOCUMENT] = "lsp <main",
	};
	struct run_options options = { .directory = directory, .before_exec = set_resource_limits };
	return RUN_WITH(options, "sh", "-c", FORMAT("exec \"$0\" %s", commands[row->reader]),
			get_program_path("avpc"),
			get_source_path("examples/agent-platform/deployment.avpol"));
}
