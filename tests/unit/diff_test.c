/* What `avpc diff` makes of each kind of change, from sources and from bundles. */
#include "base/strings.h"
#include "tests/support/audits.h"

/* Going from `less` to `more` is wider, and `shown` is in the output. The way back is the relation.
 * For SAME, both ways are equal. */
enum relation {
	SAME,
	ORDERED, /* back is narrower */
	UNORDERED /* back is wider too */
};

struct row {
	const char *name;
	enum relation relation;
	const char *less, *more, *shown;
};

#define CALL(rules) "use \"std/call\"\nprofile p extends sealed_call {\n" rules "\n}"
#define TOOLS(parents) "use \"std/tools\"\nprofile p extends " parents " {}"

static const struct row profile_rows[] = {
	{ "order and comments", SAME, "allow read on \"/a\", \"/b\"; allow syscall read, write",
	  "# c\nallow syscall write\nallow read on \"/b\"\nallow syscall read\nallow read on "
	  "\"/a\"",
	  nullptr },
	{ "a parent in place of rules", SAME, "allow read on \"/a\"; limit time 60s",
	  "avpol 1\nuse \"std/call\"\nprofile p { let a = \"/a\"; allow read on $a; limit time 1m "
	  "}",
	  nullptr },
	{ "a grant beneath a grant", SAME, "allow read on \"/a\"",
	  "allow read on \"/a\", \"/a/b\"; allow list on \"/a/c\"", nullptr },
	{ "a grant and its denial", SAME, "", "allow read on \"/a/b\"; deny read on \"/a\"",
	  nullptr },
	{ "conditions that say the same", SAME, "allow syscall dup where arg0 in { 1, 2, 3 }",
	  "allow syscall dup where arg0 > 0\ndeny syscall dup where arg0 >= 4", nullptr },
	{ "ports that say the same", SAME, "allow connect tcp 1..10",
	  "allow connect tcp 1..4, 5..20; deny connect tcp 11..30", nullptr },
	{ "an unused parameter", SAME, "", "param x path = \"/a\"", nullptr },
	{ "a waiver that is not needed", SAME, "", "waive udp_ports", nullptr },
	{ "another errno", SAME, "", "deny syscall ptrace with EACCES",
	  "has syscall ptrace: EACCES (was EPERM)" },

	{ "a syscall", ORDERED, "", "allow syscall ptrace",
	  "gains syscall ptrace (was EPERM)\n      for example: ptrace(request = 0, pid = 0, addr "
	  "= 0, data = 0) on x86_64\n      new test.avpol:2: allow syscall ptrace\n" },
	{ "one more value", ORDERED, "allow syscall personality where arg0 == 0",
	  "allow syscall personality where arg0 in { 0, 8 }", "personality(persona = 8)" },
	{ "the high half of an argument", ORDERED, "allow syscall lseek where offset == 1",
	  "allow syscall lseek where (offset & 0x1ffffffff) in { 1, 0x100000001 }",
	  "offset = 0x100000001" },
	{ "one architecture", ORDERED, "allow syscall dup on x86_64", "allow syscall dup",
	  "syscall dup on aarch64" },
	{ "a denial dropped", ORDERED,
	  "allow syscall socket; waive udp_ports, socket_files\ndeny syscall socket where domain "
	  "== AF_PACKET",
	  "allow syscall socket; waive udp_ports, socket_files",
	  "old test.avpol:3: deny syscall socket where domain == AF_PACKET" },
	{ "kill to errno", ORDERED, "deny syscall ptrace with kill", "",
	  "gains syscall ptrace: EPERM (was kill)" },
	{ "kill to trap", ORDERED, "default deny with kill", "default deny with trap",
	  "new test.avpol:2: default deny with trap" },
	{ "errno to errno 0", ORDERED, "", "deny syscall setuid with 0",
	  "gains syscall setuid: errno 0 (was EPERM)" },
	{ "allowed to errno 0", UNORDERED, "allow syscall setuid", "deny syscall setuid with 0",
	  "(was allow)" },
	{ "refused to supervised", ORDERED, "", "allow syscall fchmod",
	  "syscall fchmod: supervise (was EPERM)" },
	{ "supervised to allowed", ORDERED, "allow bind tcp 80", "allow bind tcp 0, 80",
	  "gains syscall listen (was supervise)" },

	{ "a path", ORDERED, "allow read on \"/a/b\"", "allow read on \"/a\"",
	  "gains read on \"/a\"\n      for example: read \"/a\"\n      new test.avpol:2" },
	{ "a name that only begins alike", UNORDERED, "allow read on \"/a\"",
	  "allow read on \"/ab\"", "\"/ab\"" },
	{ "a right", ORDERED, "allow read on \"/a\"", "allow read on \"/a\"\nallow write on \"/a\"",
	  "write \"/a\"\n      new test.avpol:3" },
	{ "list to read", ORDERED, "allow list on \"/a\"", "allow read on \"/a\"",
	  "gains read on" },
	{ "a carve-out dropped", ORDERED, "allow read on \"/a\"; deny read on \"/a/k\"",
	  "allow read on \"/a\"", "gains read on \"/a/k\" (was denied)" },
	{ "a carve-out shrunk", ORDERED, "allow read on \"/a\"; deny read on \"/a/k\"",
	  "allow read on \"/a\"; deny read on \"/a/k/1\"", "read \"/a/k\"" },
	{ "a carve-out that no longer hides", UNORDERED,
	  "allow read, write on \"/a\"; deny read on \"/a/k\"",
	  "allow write on \"/a\"; deny read on \"/a/k\"", "gains write on \"/a/k\"" },
	{ "a denial that a parameter could meet", ORDERED, CALL("deny read on \"/home\""), CALL(""),
	  "in a launch where it overlaps $workspace" },
	{ "a carve-out that hid in some launch", UNORDERED,
	  "param d path under \"/a\"; allow write on \"/a\"; deny read on $d / \"c\"; allow read "
	  "on \"/a/b\"",
	  "param d path under \"/a\"; allow write on \"/a\"; deny read on $d / \"c\"",
	  "gains write on $d / \"c\"" },
	{ "a denial that no bound can meet", SAME,
	  "param d path under \"/a\"; allow read on $d; deny read on \"/b\"",
	  "param d path under \"/a\"; allow read on $d", nullptr },

	{ "a port", ORDERED, "allow connect tcp 443", "allow connect tcp 440..445",
	  "gains connect tcp 444..445" },
	{ "the first port, with its guards", ORDERED, CALL(""),
	  CALL("allow connect tcp 443; allow bind tcp 80"), "connect tcp 443" },
	{ "a denied port", ORDERED, "allow connect tcp any\ndeny connect tcp 22",
	  "allow connect tcp any", "old test.avpol:3: deny connect tcp 22" },
	{ "a scope", ORDERED, "", "allow signal outside", "gains signal outside" },
	{ "a waiver", ORDERED, "", "waive scopes", "start on Landlock ABI 5" },
	{ "a waiver of what UDP needs", ORDERED, "allow connect udp 53",
	  "allow connect udp 53; waive udp_ports", "a waiver of udp_ports" },

	{ "a variable", ORDERED, "", "env A = \"1\"", "gains env A = \"1\"" },
	{ "another value", UNORDERED, "env A = \"1\"", "env A = \"2\"", "(was \"1\")" },
	{ "inherited", ORDERED, "env A = \"1\"", "env A inherit", "read the launcher's A" },
	{ "the working directory", UNORDERED, "workdir \"/a\"", "workdir \"/b\"",
	  "workdir \"/b\" (was \"/a\")" },
	{ "a higher limit", ORDERED, "limit time 1s", "limit time 2s", "limit time 2s (was 1s)" },
	{ "no limit", ORDERED, CALL(""), CALL("limit core_size none"),
	  "limit core_size none (was 0B)" },

	{ "a looser bound", ORDERED, "param d path under \"/a/b\"; allow read on $d",
	  "param d path under \"/a\"; allow read on $d", "be launched with $d = \"/a\"" },
	{ "no bound", ORDERED, "param d path under \"/a\"; allow read on $d",
	  "param d path; allow read on $d", "$d anywhere under \"/\"" },
	{ "a parameter in place of its default", ORDERED, "allow read on \"/a\"",
	  "param d path = \"/a\"; allow read on $d", "gains read on $d" },
	{ "a directory in place of a bounded parameter", ORDERED,
	  "param d path under \"/a\"; allow read on $d", "allow read on \"/a\"",
	  "gains read on \"/a\"" },
	{ "a default", ORDERED, "param d path; allow read on $d",
	  "param d path = \"/\"; allow read on $d", "the default $d = \"/\"" },
	{ "a higher default", ORDERED, "param d path = \"/a/b\"; allow read on $d",
	  "param d path = \"/a\"; allow read on $d", "(was \"/a/b\")" },
	{ "a default that moves a grant", UNORDERED,
	  "param d path = \"/a/b\"; allow read on $d / \"x\"",
	  "param d path = \"/a\"; allow read on $d / \"x\"", "the default $d" },
	{ "filled from a variable", ORDERED, "param d path; allow read on $d",
	  "param d path from env \"D\"; allow read on $d", "$d from env \"D\"" },

	{ "the host's /proc", ORDERED, "private proc; allow read on \"/proc\"",
	  "allow read on \"/proc\"", "gains the host's proc (was private proc)" },
	{ "the host's processes", ORDERED, "private proc; allow syscall setpriority",
	  "allow syscall setpriority", "setpriority(" },
	{ "the host's IPC", ORDERED, "private shm; allow syscall shmget", "allow syscall shmget",
	  "shmget(" },
	{ "the host's network", ORDERED,
	  "private network; allow syscall socket where domain == AF_NETLINK",
	  "allow syscall socket where domain == AF_NETLINK", "the host's network" },
	{ "the launcher's terminal", ORDERED,
	  "private terminal; allow syscall ioctl where request == TCSETS",
	  "allow syscall ioctl where request == TCSETS", "the host's terminal" },
	{ "opt-ins with their private parts", ORDERED, TOOLS("sealed_call"),
	  TOOLS("sealed_call, proc, shm, pty, tmp, loopback, interactive"), "read on \"/proc\"" },
	{ "a new profile", ORDERED, "profile p {}",
	  "profile p {}\nprofile q { allow connect tcp 25 }", "profile q: is new" },
};

#define APP(more) "container app { image \"app:1\"; command \"/app\"; " more " }\n"
#define OTHER(more) "container other { image \"o\"; command \"/o\"; " more " }\n"
#define BOX(more) "sandbox box { image \"box:1\"; " more " }\n"
#define TOOL(more) "tool t runs \"/t\" as sealed_call { " more " }"
#define GATE(more) "secret k generated; secret k2 generated\negress gate { " more " }\n"
#define PROXY(more) \
	APP("") OTHER("") GATE("allow public on 443; " more) "allow app, other -> gate.proxy"
#define MODEL(url, more) GATE("forward m to \"" url "\" with " more)

static const struct row deployment_rows[] = {
	{ "a template", SAME, BOX(TOOL("")),
	  "template a { image \"box:1\"; " TOOL("") " }\nsandbox box from a", nullptr },
	{ "other subnets", SAME, APP("") BOX("") "allow app -> box",
	  "subnets \"10.9.0.0/16\"\n" BOX("") APP("allow self -> box"), nullptr },
	{ "an argument in place of a path", SAME, BOX(TOOL("allow ioctl on \"/dev/null\"")),
	  BOX("tool t runs \"/t\" as device(d = \"/dev/null\")"), nullptr },
	{ "a spelling of a URL", SAME, MODEL("https://a.example/v", "k"),
	  MODEL("https://a.example:443/v/", "k"), nullptr },
	{ "a host beneath a wildcard", SAME, PROXY("hosts \"*.a.org\""),
	  PROXY("hosts \"*.a.org\", \"x.a.org\", \"*.y.a.org\""), nullptr },
	{ "restarting", SAME, APP(""), APP("restart never"), "has restart never" },
	{ "a description", SAME, BOX(TOOL("")), BOX(TOOL("description \"x\"")),
	  "description \"x\"" },

	{ "a container", ORDERED, APP(""), APP("") OTHER(""), "container other: is new" },
	{ "an image", UNORDERED, APP(""), "container app {\nimage \"app:2\"; command \"/app\" }",
	  "new test.avpol:6: image \"app:2\"" },
	{ "a command", UNORDERED, APP(""),
	  "container app { image \"app:1\"; command \"/app\", \"-x\" }", "run \"/app\", \"-x\"" },
	{ "a readiness check", ORDERED, APP(""), APP("ready runs \"/ok\""), "ready runs \"/ok\"" },
	{ "a user", UNORDERED, APP("user 5"), APP("user 6"), "gains user 6 (was 5)" },
	{ "root", ORDERED, APP(""), APP("user 0"), "gains user 0" },
	{ "memory", ORDERED, APP(""), APP("limit memory 2GiB"), "limit memory 2GiB (was 1GiB)" },
	{ "unlimited pids", ORDERED, APP(""), APP("limit pids none"), "limit pids none (was 256)" },
	{ "a rule of a container", ORDERED, APP(""), APP("allow syscall ptrace"),
	  "container app: gains syscall ptrace" },

	{ "a mount", ORDERED, APP(""), APP("mount \"/etc\" at \"/m\""),
	  "read the host's \"/etc\"" },
	{ "a writable mount", ORDERED, APP("mount \"d\" at \"/m\""),
	  APP("mount \"d\" at \"/m\" writable"), "write the host's \"d\"" },
	{ "another source", UNORDERED, APP("mount \"a\" at \"/m\""), APP("mount \"b\" at \"/m\""),
	  "mount \"b\" at \"/m\"" },
	{ "a volume", ORDERED, "volume v\n" APP(""), "volume v\n" APP("mount v at \"/m\" writable"),
	  "write the volume \"v\"" },
	{ "more scratch", ORDERED, APP("scratch \"/s\" size 1MiB"), APP("scratch \"/s\" size 2MiB"),
	  "size 2MiB" },
	{ "a mount that hid something", UNORDERED,
	  APP("mount \"a\" at \"/m\" writable; mount \"e\" at \"/m/k\""),
	  APP("mount \"a\" at \"/m\" writable"), "what a mount hid at \"/m/k\"" },

	{ "an edge", ORDERED, APP("") BOX(""), APP("") BOX("") "allow app -> box",
	  "connect to box:8710" },
	{ "an edge beside a proxy", ORDERED, PROXY("") "\n" BOX(""),
	  PROXY("") "\n" BOX("") "allow app -> box", "an edge to box" },
	{ "a port of an edge", ORDERED, APP("allow self -> other on 1") OTHER("listen 1, 2"),
	  APP("allow self -> other") OTHER("listen 1, 2"), "an edge to other on 2" },
	{ "a route out", ORDERED, APP(""), APP("allow self -> internet on 443"),
	  "the internet directly on 443" },
	{ "a named network", ORDERED, "network n\n" APP("listen 1"),
	  "network n\n" APP("listen 1 on n"), "whatever joins n" },
	{ "a published port", ORDERED, APP("listen 80"), APP("listen 80; publish 80 at 8080"),
	  "published at 127.0.0.1:8080" },
	{ "published to all", ORDERED, APP("listen 80; publish 80 at 8080"),
	  APP("listen 80; publish 80 at \"0.0.0.0:8080\""), "0.0.0.0:8080" },
	{ "a service's address", UNORDERED, "service db at \"a.example:1\"",
	  "service db at \"b.example:1\"", "connect to b.example:1" },
	{ "netguard", ORDERED, "netguard\n" APP(""), APP(""), "freedom from `netguard`" },
	{ "an address under netguard", ORDERED,
	  "netguard; service db at \"a.example:1\"; host \"a.example\" at \"10.0.0.1\"",
	  "netguard; service db at \"a.example:1\"; host \"a.example\" at \"10.0.0.1\", "
	  "\"10.0.0.2\"",
	  "connect to 10.0.0.2" },

	{ "a public port", ORDERED, PROXY(""), PROXY("allow public on 22"),
	  "through its proxy on 22" },
	{ "a host", ORDERED, PROXY("hosts \"a.org\""), PROXY("hosts \"a.org\", \"b.org\""),
	  "container app, other: gains host \"b.org\"" },
	{ "a wildcard", ORDERED, PROXY("hosts \"x.a.org\""), PROXY("hosts \"*.a.org\""),
	  "send data to www.a.org" },
	{ "a wildcard is not its own name", UNORDERED, PROXY("hosts \"*.a.org\""),
	  PROXY("hosts \"a.org\""), "host \"a.org\"" },
	{ "a caller freed from a list", ORDERED, PROXY("hosts \"a.org\""),
	  PROXY("hosts \"a.org\" for app"), "container other: gains any public host" },
	{ "an upstream", UNORDERED, MODEL("https://a.example", "k"),
	  MODEL("https://b.example", "k"), "send k to b.example" },
	{ "an upstream's path", UNORDERED, MODEL("https://a.example/a", "k"),
	  MODEL("https://a.example/b", "k"), "a.example:443/b" },
	{ "a gate's key", UNORDERED, MODEL("https://a.example", "k"),
	  MODEL("https://a.example", "k2"), "send k2 to" },
	{ "a gate's header", UNORDERED, MODEL("https://a.example", "k"),
	  MODEL("https://a.example", "k { header \"x\" }"), "in \"x\"" },
	{ "a route", ORDERED, MODEL("https://a.example", "k { route GET \"/v1/models\" }"),
	  MODEL("https://a.example", "k"), "route POST \"/v1/chat/completions\"" },

	{ "a tool", ORDERED, BOX(""), BOX(TOOL("")), "tool box.t: is new" },
	{ "a tool's command", UNORDERED, BOX(TOOL("")), BOX("tool t runs \"/u\" as sealed_call"),
	  "command \"/u\" (was \"/t\")" },
	{ "a tool's rule", ORDERED, BOX(TOOL("")), BOX(TOOL("limit time 2m")),
	  "tool box.t: gains limit time 2m" },
	{ "a tool's argument", UNORDERED, BOX("tool t runs \"/t\" as device(d = \"/dev/null\")"),
	  BOX("tool t runs \"/t\" as device(d = \"/dev/zero\")"), "ioctl on \"/dev/zero\"" },
	{ "any arguments in place of inputs", ORDERED, BOX(TOOL("input a text \"A\"")),
	  BOX(TOOL("")), "gains any arguments" },
	{ "other inputs", UNORDERED, BOX(TOOL("input a text \"A\"")),
	  BOX(TOOL("input a text \"A\" as \"-e\"")), "as \"-e\"" },
	{ "unsigned bundles", ORDERED, "signed by \"./release.pub\"\n" APP(""), APP(""),
	  "gains unsigned bundles" },
	{ "the outbox", ORDERED, BOX("outbox csv"), BOX("outbox csv, svg"), "outbox svg" },

	{ "a secret", ORDERED, "secret s generated\n" APP(""),
	  "secret s generated\n" APP("holds s"), "read it from /run/secrets/s" },
	{ "a secret in a variable", ORDERED, "secret s generated\n" APP("holds s"),
	  "secret s generated\n" APP("holds s; holds s as env \"S\""), "secret s as env \"S\"" },
	{ "a secret's source", UNORDERED, "secret s from env \"A\"\n" APP("holds s"),
	  "secret s from env \"B\"\n" APP("holds s"), "secret s from env \"B\"" },
	{ "the master in place of a token", ORDERED,
	  "secret m generated\n" BOX("token from m") APP("allow self -> box"),
	  "secret m generated\n" BOX("token from m") APP("allow self -> box; holds m"),
	  "container app: gains secret m" },
	{ "a derived token", ORDERED, "secret m generated\n" BOX("") APP("holds m"),
	  "secret m generated\n" BOX("token from m") APP("holds m"),
	  "let whoever holds m work it out" },
};

static const char *wrap_in_deployment(const char *statements)
{
	return FORMAT("avpol 1\nuse \"std/call\"\nprofile device extends sealed_call { param d "
		      "path; allow ioctl on $d }\n"
		      "deployment d {\n%s\n}\n",
		      statements);
}

static const char *expect_verdict(const struct compilation *old, const struct compilation *new,
				  enum diff_mode mode, enum change_direction verdict,
				  struct bundle_digest *ret_digest)
{
	struct diff diff = diff_policies(get_test_arena(), old, new, mode);
	const char *text = diff_render_text(get_test_arena(), &diff);
	if (diff.verdict != verdict)
		fail_msg("expected verdict %d, but got:\n%s", verdict, text);
	assert_int_equal(*diff.digest.hex != 0, verdict == CHANGE_WIDER);
	FOR_EACH(change, &diff.changes)
		if ((*change)->direction == CHANGE_WIDER && !(*change)->new_line.file &&
		    !(*change)->old_line.file)
			fail_msg("no line is cited for %s", (*change)->text);
	*ret_digest = diff.digest;
	return text;
}

static void check_row(const struct row *row, struct compilation *less, struct compilation *more)
{
	static const enum change_direction back[] = { [SAME] = CHANGE_NEUTRAL,
						      [ORDERED] = CHANGE_NARROWER,
						      [UNORDERED] = CHANGE_WIDER };
	enum change_direction forth = row->relation == SAME ? CHANGE_NEUTRAL : CHANGE_WIDER;
	struct bundle_digest digest, other;
	const char *text = expect_verdict(less, more, DIFF_VERSIONS, forth, &digest);
	if (row->shown)
		assert_contains(text, row->shown);
	else
		assert_string_equal(text, "equal: both allow the same\n");
	expect_verdict(more, less, DIFF_VERSIONS, back[row->relation], &other);

	struct compilation *loaded_less = round_trip_bundle(less),
			   *loaded_more = round_trip_bundle(more);
	expect_verdict(loaded_less, loaded_more, DIFF_VERSIONS, forth, &other);
	assert_string_equal(digest.hex, other.hex);
	expect_verdict(loaded_more, less, DIFF_VERSIONS, back[row->relation], &other);
	assert_string_equal(
		expect_verdict(more, loaded_more, DIFF_VERSIONS, CHANGE_NEUTRAL, &other),
		"equal: both allow the same\n");
	compilation_free(loaded_less);
	compilation_free(loaded_more);
}

static void compares_profiles(void **state)
{
	const struct row *row = *state;
	check_row(row, compile_fragment(row->less), compile_fragment(row->more));
}

static void compares_deployments(void **state)
{
	const struct row *row = *state;
	check_row(row, compile_fragment(wrap_in_deployment(row->less)),
		  compile_fragment(wrap_in_deployment(row->more)));
}

static const struct digest_row {
	const char *name;
	bool is_same;
	const char *old, *first, *second;
} digest_rows[] = {
	{ "comments and order", true, "",
	  "allow syscall dup, ptrace; allow read on \"/a\", \"/b\"; allow connect tcp 1, 2",
	  "# why\n\nallow connect tcp 1..2\nallow read on \"/b\", \"/b/c\"\nallow syscall "
	  "ptrace\nallow read on \"/a\"\nallow syscall dup" },
	{ "another spelling of a condition", true, "",
	  "allow syscall dup where arg0 in { 1, 2, 3 }",
	  "allow syscall dup where arg0 == 3\nallow syscall dup where arg0 > 0 and arg0 < 3" },
	{ "a narrowing beside it", true, "allow read on \"/old\"", "allow read on \"/old\", \"/a\"",
	  "allow read on \"/a\"" },
	{ "a further widening", false, "", "allow read on \"/a\"",
	  "allow read on \"/a\"; allow signal outside" },
	{ "a value behind the example", false, "", "allow syscall dup where arg0 in { 1, 2 }",
	  "allow syscall dup where arg0 in { 1, 3 }" },
	{ "the other architecture", false, "", "allow syscall dup on x86_64", "allow syscall dup" },
	{ "a higher limit", false, "limit time 1s", "limit time 2s", "limit time 3s" },
	{ "a carve-out of the new grant", false, "", "allow read on \"/a\"; deny read on \"/a/k\"",
	  "allow read on \"/a\"" },
	{ "the bound of a new parameter", false, "", "param d path under \"/a\"; allow read on $d",
	  "param d path; allow read on $d" },
	{ "the private part of a new grant", false, "", "private tmp; allow write on \"/tmp\"",
	  "allow write on \"/tmp\"" },
	{ "a new profile's limit", false, "profile q {}", CALL(""), CALL("limit time none") },
	{ "a new profile's syscall", false, "profile q {}", CALL("deny syscall flock"), CALL("") },
	{ "a new deployment's netguard", false, "avpol 1",
	  "avpol 1\ndeployment d { netguard\n" APP("") "}", "avpol 1\ndeployment d {" APP("") "}" },
	{ "a new container's limit", false, "avpol 1", "avpol 1\ndeployment d {" APP("") "}",
	  "avpol 1\ndeployment d {" APP("limit pids none") "}" },
	{ "a new secret's source", false, "avpol 1",
	  "avpol 1\ndeployment d { secret s generated\n" APP("holds s") "}",
	  "avpol 1\ndeployment d { secret s from env \"HOME\"\n" APP("holds s") "}" },
};

static void test_digest(void **state)
{
	const struct digest_row *row = *state;
	struct bundle_digest first, second;
	expect_verdict(compile_fragment(row->old), compile_fragment(row->first), DIFF_VERSIONS,
		       CHANGE_WIDER, &first);
	expect_verdict(compile_fragment(row->old), compile_fragment(row->second), DIFF_VERSIONS,
		       CHANGE_WIDER, &second);
	assert_int_equal(strings_equal(first.hex, second.hex), row->is_same);
}

static const char profile_ceiling[] =
	"avpol 1\nuse \"std/container\"\n"
	"profile any_profile extends sealed_call { allow connect tcp 443; allow read on \"/data\"; "
	"deny read on \"/data/keys\" }\n"
	"profile builder extends sealed_call { limit time 1h }\n"
	"profile any_tool extends sealed_call { allow read, execute on \"/agent\" }\n"
	"profile any_container extends service { allow read, write on \"/tmp\"; allow bind tcp "
	"8000..8999 }\n"
	"profile any_sandbox extends sandbox_server, service { allow read, write on \"/tmp\"; "
	"allow bind tcp 8710 }\n";

static const char deployment_ceiling[] =
	"avpol 1\nuse \"std/call\"\ndeployment ceiling {\n"
	"secret master generated\n"
	"container app { image \"registry.example/apps\"; command \"any\"; holds master }\n"
	"sandbox any_sandbox {\n"
	"    image \"registry.example/tools/\"; token from master; outbox csv, png\n"
	"    mount \"./agents\" at \"/agent\"\n"
	"    tool any_tool runs \"/any\" as sealed_call { limit time 5m }\n"
	"}\n"
	"allow app -> any_sandbox\n}\n";

#define GUARDED(rules) CALL("deny read on \"/data/keys\"\n" rules)
#define POLICY(statements) "avpol 1\nuse \"std/call\"\ndeployment mine {\n" statements "\n}"
#define MINE(image, box, more) \
	POLICY("secret master generated\ncontainer app { image \"" image \
	       "\"; command \"/app\"; holds master }\n" \
	       "sandbox box { image \"registry.example/tools/py:3\"; token from master\n" box \
	       " }\nallow app -> box\n" more)
#define OURS "registry.example/apps:7"

static const struct ceiling_row {
	const char *name, *ceiling, *policy, *excess;
} ceiling_rows[] = {
	{ "a profile with less", profile_ceiling,
	  GUARDED("allow read on \"/data/a\"; env A = \"1\"; workdir \"/data/a\""), nullptr },
	{ "a port too many", profile_ceiling, GUARDED("allow connect tcp 80, 443"),
	  "profile p: has connect tcp 80\n" },
	{ "a denial left out", profile_ceiling, CALL(""),
	  "has read on \"/data/keys\" (the ceiling has denied)" },
	{ "the launcher's variable", profile_ceiling, GUARDED("env TOKEN inherit"),
	  "env TOKEN inherit" },
	{ "the same through a parameter", profile_ceiling,
	  GUARDED("param t text from env \"TOKEN\"; env T = $t"), "env T = $t" },
	{ "a default for the workspace", profile_ceiling, GUARDED("param workspace path = \"/\""),
	  "the default $workspace" },
	{ "a named exception", profile_ceiling,
	  "use \"std/call\"\nprofile builder extends sealed_call { limit time 1h }", nullptr },
	{ "another's exception", profile_ceiling, GUARDED("limit time 1h"),
	  "limit time 1h (the ceiling has 1m)" },
	{ "nothing to hold it to", "profile q {}", "",
	  "profile p: has no counterpart in the ceiling" },
	{ "containers and tools under profiles", profile_ceiling,
	  POLICY(APP("listen 8080; ready on 8080") BOX("mount \"a\" at \"/agent\"; " TOOL(""))),
	  nullptr },
	{ "a container past its profile", profile_ceiling, POLICY(APP("listen 22")),
	  "container app: has bind tcp 22" },
	{ "a tool past its profile", profile_ceiling, POLICY(BOX(TOOL("allow syscall setsid"))),
	  "tool box.t: has syscall setsid" },

	{ "a deployment with less", deployment_ceiling,
	  MINE(OURS, "mount \"agents/box\" at \"/agent\"; outbox csv; " TOOL("limit time 2m"), ""),
	  nullptr },
	{ "a foreign image", deployment_ceiling, MINE("registry.example/apps-evil:7", "", ""),
	  "has image" },
	{ "a mount from elsewhere", deployment_ceiling,
	  MINE(OURS, "mount \"agents-x\" at \"/agent\"", ""), "mount \"agents-x\"" },
	{ "a mount that climbs out", deployment_ceiling,
	  MINE(OURS, "mount \"agents/../..\" at \"/agent\"", ""), "agents/../.." },
	{ "a writable mount", deployment_ceiling,
	  MINE(OURS, "mount \"agents\" at \"/agent\" writable; " TOOL("allow write on \"/agent\""),
	       ""),
	  "writable" },
	{ "a slow tool", deployment_ceiling, MINE(OURS, TOOL("limit time 6m"), ""),
	  "tool box.t: has limit time 6m" },
	{ "a route out", deployment_ceiling, MINE(OURS, "", "allow box -> internet on 443"),
	  "the internet directly" },
	{ "an unforeseen container", deployment_ceiling, MINE(OURS, "", OTHER("")),
	  "container other: has no counterpart" },
};

static void holds_under_a_ceiling(void **state)
{
	const struct ceiling_row *row = *state;
	struct compilation *ceiling = compile_fragment(row->ceiling),
			   *policy = compile_fragment(row->policy),
			   *loaded = round_trip_bundle(ceiling);
	enum change_direction verdict = row->excess ? CHANGE_WIDER : CHANGE_NEUTRAL;
	struct bundle_digest digest, other;
	assert_contains(expect_verdict(ceiling, policy, DIFF_CEILING, verdict, &digest),
			row->excess ?: "within: ");
	expect_verdict(loaded, policy, DIFF_CEILING, verdict, &other);
	assert_string_equal(digest.hex, other.hex);
	compilation_free(loaded);
}

int main(void)
{
	ROW_TESTS(profiles, profile_rows, compares_profiles);
	ROW_TESTS(deployments, deployment_rows, compares_deployments);
	ROW_TESTS(digest_tests, digest_rows, test_digest);
	ROW_TESTS(ceilings, ceiling_rows, holds_under_a_ceiling);
	return cmocka_run_group_tests(profiles, nullptr, nullptr) |
	       cmocka_run_group_tests(deployments, nullptr, nullptr) |
	       cmocka_run_group_tests(digest_tests, nullptr, nullptr) |
	       cmocka_run_group_tests(ceilings, nullptr, nullptr);
}
