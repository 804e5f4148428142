/* What each statement means: in the model, and in the filters that are made from it. */
#include <inttypes.h>

#include "compiler/lower/seccomp/evaluate.h"
#include "compiler/model/keywords.h"
#include "tests/support/policies.h"

#define CALL "use \"std/call\"\n"

/* clang-format off */
static const struct model_row {
	const char *name, *policy, *model;
} models[] = {
	{ "nothing", "", "" },
	{ "every right", "allow read, write, execute, ioctl on \"/a\"; allow list on \"/b\"",
	  "read, write, execute, ioctl \"/a\"; list \"/b\"" },
	{ "paths are tidied", "allow read on \"//a/./b/\", \"/a\" / \"b\", \"/\"", "read \"/\"; read \"/a/b\"" },
	{ "empty parts", "param a path; allow read on $a / \"\" / \"b\", $a / \".\"", "param a; read $a; read $a / \"b\"" },
	{ "strings are literal", "allow read on \"/$a ${b} #c;\\\"\\\\\\t\\x41\"", "read \"/$a ${b} #c;\\\"\\\\\\tA\"" },
	{ "rules on one path add up", "allow read on \"/a\"; allow write on \"/a\"", "read, write \"/a\"" },
	{ "optional", "allow read on \"/a\", \"/b\" optional; allow write on \"/b\"", "read \"/a\" optional; read, write \"/b\"" },
	{ "a denial at a grant", "allow read, write on \"/a\"; deny write on \"/a\"", "read \"/a\"; deny write \"/a\"" },
	{ "a denial above grants", "deny read on \"/a\"; allow read on \"/a/b\", \"/a-b\", \"/a/c/d\", \"/ab\"",
	  "read \"/a-b\"; read \"/ab\"; deny read \"/a\"" },
	{ "denials above one another", "deny read on \"/a\"; deny write on \"/a/b\"; allow read, write, execute on \"/a/b/c\", \"/a/c\"",
	  "execute \"/a/b/c\"; write, execute \"/a/c\"; deny read \"/a\"; deny write \"/a/b\"" },
	{ "a denial at the root reaches parameters", "param a path; allow read, write on $a; deny write on \"/\"",
	  "param a; read $a; deny write \"/\"" },
	{ "a denial of another right beneath a grant", "allow read on \"/a\"; deny write on \"/a/b\"", "read \"/a\"; deny write \"/a/b\"" },
	{ "an overlap for the launch to find", "param a path; allow read on $a; deny read on \"/b\"", "param a; read $a; deny read \"/b\"" },

	{ "lists join in pairs", "let a = \"/a\", \"/b\"; let x = { \"x\", \"y\", }; allow read on $a / $x",
	  "read \"/a/x\"; read \"/a/y\"; read \"/b/x\"; read \"/b/y\"" },
	{ "a name is used before it is defined", "workdir $b; let b = $a / \"b\"; param a path", "param a; workdir $a / \"b\"" },
	{ "an inner name hides an outer", "let a = \"/outer\"\nprofile p { let a = \"/inner\"; workdir $a }", "workdir \"/inner\"" },
	{ "keywords as names", "let on = \"/a\"; param from path; env limit = $on", "param from; env limit \"/a\"" },
	{ "lines continue", "allow read on\n\"/a\", # one\n\n# two\n\"/b\" /\n\"c\"\nenv A =\n\"x\"", "read \"/a\"; read \"/b/c\"; env A \"x\"" },
	{ "a brace on its own line", "profile a {}\nprofile p extends\n a\n{\nworkdir \"/\" }", "workdir \"/\"" },

	{ "parameters", "param z path from env \"Z\"; param a path = $z / \"c/d\" under $z / \"c\"; param m text = \"x\"",
	  "param z from Z; param a = $z / \"c/d\" under $z / \"c\"; param m text = \"x\"" },
	{ "an heir adds a default and keeps the bound", "profile a { param x path under \"/a\" }\nprofile p extends a { param x path = \"/a/b\" }",
	  "param x = \"/a/b\" under \"/a\"" },
	{ "parents share a parameter", "profile a { param x path; allow read on $x }\nprofile b { param x path = \"/b\"; allow write on $x }\nprofile p extends a, b {}",
	  "param x = \"/b\"; read, write $x" },
	{ "an heir settles two defaults", "profile a { param x text = \"a\" }\nprofile b { param x text = \"b\" }\nprofile p extends a, b { param x text = \"p\" }",
	  "param x text = \"p\"" },

	{ "variables", "param w path; env C inherit; env A = \"\"; env B = $w / \"o\"", "param w; env A \"\"; env B $w / \"o\"; env C inherit" },
	{ "sizes", "limit memory 64m, stack 64MB, file_size 64MiB, output 1.5k, core_size 0",
	  "core_size 0; file_size 67108864; memory 67108864; output 1536; stack 67108864" },
	{ "durations and counts", "limit time 1.5m, cpu_time 1h, open_files 0x10, processes 0o10", "cpu_time 3600; open_files 16; processes 8; time 90000" },
	{ "an heir replaces settings", "profile a { env A = \"a\"; env B = \"b\"; limit time 1s, stack 1; workdir \"/a\" }\n"
	  "profile p extends a { env A = \"p\"; env B none; limit time none; workdir \"/p\" }", "env A \"p\"; stack 1; workdir \"/p\"" },
	{ "an heir settles its parents", "profile a { limit time 1s }\nprofile b { limit time 2s }\nprofile p extends a, b { limit time 3s }", "time 3000" },
	{ "parents that agree", "profile a { limit time 1m }\nprofile b { limit time 60s }\nprofile p extends a, b {}", "time 60000" },
	{ "a diamond", "profile p extends b, c {}\nprofile b extends a { allow read on \"/b\" }\nprofile c extends a { deny write on \"/a\" }\n"
	  "profile a { allow read, write on \"/a\"; env A inherit }", "read \"/a\"; read \"/b\"; deny write \"/a\"; env A inherit" },
	{ "a file's own profile hides a standard one", CALL "profile sealed_call { workdir \"/\" }\nprofile p extends sealed_call {}", "workdir \"/\"" },

	{ "ports merge", "allow connect tcp 443, 80..81, 82; allow bind tcp 81", "connect tcp 80; bind, connect tcp 81; connect tcp 82; connect tcp 443" },
	{ "ports are subtracted", "allow connect tcp any; deny connect tcp 0, 25", "connect tcp 1..24; connect tcp 26..65535" },
	{ "every port", "allow connect tcp 0..9, 10..65535", "open connect tcp" },
	{ "no port is left", "allow bind tcp 80; deny bind tcp any", "" },
	{ "sending binds", "allow connect udp 53", "bind udp 0; connect udp 53; floor 10" },
	{ "scopes", "allow signal outside", "open signal" },
	{ "a denied scope", "profile a { allow signal outside }\nprofile p extends a { deny signal outside }", "" },

	{ "open UDP needs no newer kernel", "allow bind, connect udp any", "open bind, connect udp" },
	{ "socket files raise the floor", "allow connect on \"/run/s\"", "connect \"/run/s\"; floor 9" },
	{ "so does a datagram pair", "allow syscall socketpair", "floor 9" },
	{ "a stream pair does not", "allow syscall socketpair where type == SOCK_STREAM", "" },
	{ "so do sockets that no port rule brought", "allow syscall @all", "floor 10" },
	{ "a waiver lowers the floor to the next claim", "allow syscall @all; waive udp_ports", "floor 9" },
	{ "a waiver beneath the floor changes nothing", "waive tcp_ports", "" },
	{ "waivers are inherited", "profile a { waive scopes }\nprofile p extends a { waive device_ioctl }", "floor 4" },
	{ "a private network needs no UDP rules", "private network; allow syscall socket where domain == AF_INET", "" },
	{ "every waiver", "waive scopes, device_ioctl, tcp_ports, truncate, rename", "floor 1" },
};

#define BIG UINT64_C(0x100000000)
#define SOCKETS "allow syscall @all; allow connect tcp 443"

static const struct verdict_row {
	const char *name, *policy, *call;
	uint64_t arguments[SYSCALL_ARGUMENTS];
	const char *verdict;
	const char *exported, *on_aarch64; /* where they differ */
} verdicts[] = {
	{ "nothing is allowed", "", "read", .verdict = "EPERM" },
	{ "a group", "allow syscall @memory", "mmap", .verdict = "allow" },
	{ "a named list", "let calls = read, @memory; allow syscall $calls", "read", .verdict = "allow" },
	{ "deny beats allow", "deny syscall read; allow syscall read", "read", .verdict = "EPERM" },
	{ "the default", "default deny with kill", "read", .verdict = "kill" },
	{ "a denial is not the default", "default deny with kill; deny syscall read", "read", .verdict = "EPERM" },
	{ "an errno by number", "deny syscall read with 5", "read", .verdict = "EIO" },
	{ "trap beats an errno", "deny syscall read with EIO; deny syscall read with trap", "read", .verdict = "trap" },
	{ "kill beats trap", "deny syscall read with kill; deny syscall read with trap", "read", .verdict = "kill" },
	{ "errnos for different arguments", "deny syscall kill where pid > 5 with EIO; deny syscall kill where pid <= 5 with ESRCH", "kill", { 5 }, .verdict = "ESRCH" },
	{ "one architecture", "allow syscall read on aarch64", "read", .verdict = "EPERM", .on_aarch64 = "allow" },
	{ "a constant for each architecture", "allow syscall openat where flags has O_DIRECTORY", "openat", { 0, 0, 0x10000 }, "allow", .on_aarch64 = "EPERM" },
	{ "`has` wants every bit", "allow syscall mmap where prot has PROT_WRITE | PROT_EXEC", "mmap", { 0, 0, 2 }, .verdict = "EPERM" },
	{ "`and` binds before `or`", "allow syscall kill where pid == 1 or pid == 2 and sig == 9", "kill", { 1 }, .verdict = "allow" },
	{ "`not` binds before `and`", "allow syscall kill where not pid == 1 and sig == 9", "kill", { 1 }, .verdict = "EPERM" },
	{ "parentheses", "allow syscall kill where (pid == 1 or pid == 2)\nand sig == 9", "kill", { 1 }, .verdict = "EPERM" },
	{ "a mask", "allow syscall kill where (sig & 0b11) != 0", "kill", { 0, 4 }, .verdict = "EPERM" },
	{ "a size", "allow syscall read where count <= 1MiB", "read", { 0, 0, 1 << 20 }, .verdict = "allow" },
	{ "an int is signed", "allow syscall kill where pid < 0", "kill", { 0xffffffff }, .verdict = "allow" },
	{ "an int has no upper half", "allow syscall socket; deny syscall socket where domain == AF_INET", "socket", { BIG + 2 }, .verdict = "EPERM" },
	{ "< below 2^32", "allow syscall read where count < 0x100000000", "read", { 0, 0, BIG - 1 }, .verdict = "allow" },
	{ "< at 2^32", "allow syscall read where count < 0x100000000", "read", { 0, 0, BIG }, .verdict = "EPERM" },
	{ "<= at 2^32", "allow syscall read where count <= 0x100000000", "read", { 0, 0, BIG }, .verdict = "allow" },
	{ "<= past 2^32", "allow syscall read where count <= 0x100000000", "read", { 0, 0, BIG + 1 }, .verdict = "EPERM" },
	{ "> at 2^32", "allow syscall read where count > 0x100000000", "read", { 0, 0, BIG }, .verdict = "EPERM" },
	{ "> with only the upper half", "allow syscall read where count > 5", "read", { 0, 0, BIG }, .verdict = "allow" },
	{ ">= below 2^32", "allow syscall read where count >= 0x100000000", "read", { 0, 0, BIG - 1 }, .verdict = "EPERM" },
	{ ">= at 2^32", "allow syscall read where count >= 0x100000000", "read", { 0, 0, BIG }, .verdict = "allow" },

	{ "a TCP rule opens TCP sockets", "allow connect tcp 443", "socket", { 10, 0x80001, 6 }, .verdict = "allow" },
	{ "but not UDP ones", "allow connect tcp 443", "socket", { 2, 2 }, .verdict = "EPERM" },
	{ "nor MPTCP ones", "allow connect tcp 443", "socket", { 2, 1, 262 }, .verdict = "EPERM" },
	{ "a client cannot listen", "allow connect tcp 443", "listen", .verdict = "EPERM" },
	{ "a server cannot connect", "allow bind tcp 80", "connect", .verdict = "EPERM" },
	{ "a denied port opens nothing", "allow connect tcp 443; deny connect tcp 443", "socket", { 2, 1 }, .verdict = "EPERM" },
	{ "deny beats what is implied", "allow connect tcp 443; deny syscall socket where domain == AF_INET6", "socket", { 10, 1 }, .verdict = "EPERM" },
	{ "a socket file opens local sockets", "allow connect on \"/s\"", "socket", { 1, 1 }, .verdict = "allow" },
	{ "MPTCP is shut", SOCKETS, "socket", { 2, 1, 262 }, .verdict = "EPROTONOSUPPORT" },
	{ "MPTCP is open when every port is", "allow syscall @all; allow bind, connect tcp any", "socket", { 2, 1, 262 }, .verdict = "allow" },
	{ "MPTCP is shut without a port rule", "allow syscall @all", "socket", { 2, 1, 262 }, "EPROTONOSUPPORT", .exported = "allow" },
	{ "Fast Open is shut", "allow connect tcp 443", "sendto", { 0, 0, 0, 0x20000000 }, .verdict = "EOPNOTSUPP" },
	{ "upper layers are shut", "allow connect tcp 443", "setsockopt", { 0, 6, 31 }, .verdict = "ENOPROTOOPT" },
	{ "io_uring is shut by a port rule", SOCKETS, "io_uring_setup", .verdict = "ENOSYS" },
	{ "io_uring would get round the supervisor", "allow syscall @all; allow bind, connect tcp any", "io_uring_enter", .verdict = "ENOSYS", .exported = "allow" },
	{ "listening is supervised", "allow bind tcp 80", "listen", .verdict = "supervise", .exported = "allow" },
	{ "unless any free port will do", "allow bind tcp 0", "listen", .verdict = "allow" },
	{ "metadata is supervised", "allow syscall fchmod", "fchmod", .verdict = "supervise", .exported = "allow" },
	{ "a guard allows nothing", "", "fchmod", .verdict = "EPERM" },
	{ "inode flags are shut", "allow syscall ioctl", "ioctl", { 0, 0x40086602 }, "EACCES", .exported = "allow" },
};
/* clang-format on */

#define SAY(text, ...) buffer_join(text, "; ", FORMAT(__VA_ARGS__))
#define PLACE(place) path_expression_format(get_test_arena(), place)
#define WORDS_OF(vocabulary, rights) format_keywords(get_test_arena(), &(vocabulary), rights)

static void describe_parameter(struct buffer *text, const struct parameter *parameter)
{
	SAY(text, "param %s%s", parameter->name,
	    parameter->type == AVP_PARAMETER_TEXT ? " text" : "");
	if (parameter->variable)
		buffer_format(text, " from %s", parameter->variable);
	if (parameter->default_value.path)
		buffer_format(text, " = %s", PLACE(parameter->default_value));
	if (parameter->bound.path)
		buffer_format(text, " under %s", PLACE(parameter->bound));
}

static void describe_ruleset(struct buffer *text, const struct ruleset *ruleset)
{
	assert_int_equal(ruleset->handled.files, AVP_FS_ALL);
	FOR_EACH(grant, &ruleset->grants)
		SAY(text, "%s %s%s", WORDS_OF(file_right_keywords, grant->rights),
		    PLACE(grant->location), grant->optional ? " optional" : "");
	FOR_EACH(denial, &ruleset->denials)
		SAY(text, "deny %s %s", WORDS_OF(file_right_keywords, denial->rights),
		    PLACE(denial->location));
	FOR_EACH(range, &ruleset->ports)
		SAY(text, "%s %s %s", WORDS_OF(port_verb_keywords, range->rights),
		    WORDS_OF(protocol_keywords, range->rights),
		    format_ports(get_test_arena(), range->first, range->last));
	unsigned ports = AVP_NET_ALL & ~ruleset->handled.network;
	unsigned scopes = AVP_SCOPE_ALL & ~ruleset->handled.scopes;
	if (ports)
		SAY(text, "open %s %s", WORDS_OF(port_verb_keywords, ports),
		    WORDS_OF(protocol_keywords, ports));
	if (scopes)
		SAY(text, "open %s", WORDS_OF(scope_keywords, scopes));
}

static const char *describe_profile(const struct confinement *confinement)
{
	struct buffer text = { .arena = get_test_arena() };
	FOR_EACH(parameter, &confinement->profile->parameters)
		describe_parameter(&text, parameter);
	describe_ruleset(&text, &confinement->ruleset);
	FOR_EACH(each, &confinement->profile->settings) {
		const struct setting *setting = *each;
		if (setting->kind == SETTING_VARIABLE && !setting->none)
			SAY(&text, "env %s %s", setting->name,
			    setting->inherit ? "inherit" : PLACE(setting->value));
		else if (setting->kind == SETTING_LIMIT && !setting->none)
			SAY(&text, "%s %" PRIu64, setting->name, setting->amount);
		else if (setting->kind == SETTING_WORKDIR)
			SAY(&text, "workdir %s", PLACE(setting->value));
	}
	if (confinement->minimum_abi != 6)
		SAY(&text, "floor %d", confinement->minimum_abi);
	return buffer_get_string(&text);
}

static void has_its_model(void **state)
{
	const struct model_row *row = *state;
	assert_string_equal(describe_profile(get_default_confinement(
				    compile_text(expand_policy_fragment(row->policy)))),
			    row->model);
}

static const char *get_verdict(const struct filter *filters, enum arch arch, const char *name,
			       const uint64_t *arguments)
{
	struct seccomp_data call = { .nr = find_syscall_by_name(name)->number[arch],
				     .arch = get_arch_info(arch)->audit_value };
	memcpy(call.args, arguments, sizeof(call.args));
	return format_action(get_test_arena(), filter_evaluate(&filters[arch], &call, nullptr));
}

static void has_its_verdict(void **state)
{
	const struct verdict_row *row = *state;
	const struct filters *filters =
		get_default_confinement(compile_text(expand_policy_fragment(row->policy)))->filters;
	assert_string_equal(get_verdict(filters->enforced, ARCH_X86_64, row->call, row->arguments),
			    row->verdict);
	assert_string_equal(get_verdict(filters->enforced, ARCH_AARCH64, row->call, row->arguments),
			    row->on_aarch64 ? row->on_aarch64 : row->verdict);
	assert_string_equal(get_verdict(filters->exported, ARCH_X86_64, row->call, row->arguments),
			    row->exported ? row->exported : row->verdict);
}

#define VERDICT(confinement, name, ...) \
	get_verdict((confinement)->filters->enforced, ARCH_X86_64, name, \
		    (uint64_t[SYSCALL_ARGUMENTS]){ __VA_ARGS__ })

/* The example that opens docs/reference/language.md. */
static void the_report_profile_means_what_it_says(void **)
{
	char *example = strstr(read_file(get_source_path("docs/reference/language.md"), nullptr),
			       "avpol 1\n");
	*strstr(example, "```") = 0;
	struct compilation *compilation = compile_text(example);
	assert_string_equal(format_diagnostics(compilation), "");
	assert_int_equal(compilation->confinements.count, 1);
	const struct confinement *report = compilation->confinements.items[0];
	const char *model = describe_profile(report);
	assert_contains(model, "param data; param workspace; ");
	assert_contains(model, "; read, execute \"/srv/plugins\" optional; ");
	assert_contains(model, "; read \"/usr/share/fonts\"; read $data / \"sales\"; ");
	assert_contains(model, "; env TERM inherit; ");
	assert_contains(model, "; open_files 256; output 1048576; time 10000; ");
	assert_int_equal(report->minimum_abi, 6);
	assert_string_equal(VERDICT(report, "personality", 8), "allow");
	assert_string_equal(VERDICT(report, "personality", 9), "EPERM");
	assert_string_equal(VERDICT(report, "lseek", 0, 0x80000000), "EOVERFLOW");
	assert_string_equal(VERDICT(report, "lseek", 0, UINT64_MAX), "allow");
	assert_string_equal(VERDICT(report, "mmap", 0, 0, 7), "EPERM");
	assert_string_equal(VERDICT(report, "mmap", 0, 0, 5), "allow");
}

static void used_files_are_found_beside_their_user(void **)
{
	const char *directory = create_scratch_directory();
	assert_status(RUN("mkdir", FORMAT("%s/общее место", directory)), 0);
	write_file(directory, "общее место/names.avpol",
		   "avpol 1; let a = \"/used\"; let b = \"/b\"");
	write_file(directory, "общее место/base.avpol",
		   "avpol 1; use \"names.avpol\"; profile base { allow read on $a }");
	const char *main_file = write_file(
		directory, "main.avpol",
		"avpol 1; use \"общее место/base.avpol\"; use \"./общее место/base.avpol\"\n"
		"let a = \"/own\"; profile p extends base { allow write on $a, $b }");
	struct compilation *compilation =
		compile_policy((struct policy_input){ .path = main_file }, WITHOUT_EXPORTS);
	assert_string_equal(describe_profile(get_default_confinement(compilation)),
			    "write \"/b\"; write \"/own\"; read \"/used\"");
	assert_int_equal(compilation->confinements.count, 1);
	compilation_free(compilation);
}

/* Filters are shared between profiles, so whatever tells two apart must be in the key. */
static void profiles_share_only_equal_filters(void **)
{
	static const char *const bodies[] = {
		"",
		"allow syscall kill",
		"deny syscall kill with EIO",
		"default deny with EIO",
		"allow syscall kill on aarch64",
		"allow syscall kill where pid == 1",
		"allow syscall kill where sig == 1",
		"allow syscall kill where pid < 1",
		"allow bind tcp 80",
		"allow bind tcp 0",
		"allow connect tcp 80",
		"allow connect tcp any",
	};
	struct buffer text = { .arena = get_test_arena() };
	for (size_t i = 0; i < ARRAY_LEN(bodies); i++)
		buffer_format(&text,
			      "profile a%02zu { %s }; profile b%02zu { %s; workdir \"/\" }\n", i,
			      bodies[i], i, bodies[i]);
	const struct confinements *all =
		&compile_text(expand_policy_fragment(text.bytes))->confinements;
	assert_int_equal(all->count, 2 * ARRAY_LEN(bodies));
	for (size_t i = 0; i < all->count; i++)
		for (size_t j = 0; j < i; j++)
			assert_int_equal(all->items[i]->filters == all->items[j]->filters,
					 i == j + ARRAY_LEN(bodies));
}

int main(void)
{
	ROW_TESTS(model_tests, models, has_its_model);
	ROW_TESTS(verdict_tests, verdicts, has_its_verdict);
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(the_report_profile_means_what_it_says),
		cmocka_unit_test(used_files_are_found_beside_their_user),
		cmocka_unit_test(profiles_share_only_equal_filters),
	};
	return cmocka_run_group_tests(model_tests, nullptr, nullptr) +
	       cmocka_run_group_tests(verdict_tests, nullptr, nullptr) +
	       cmocka_run_group_tests(tests, nullptr, nullptr);
}
