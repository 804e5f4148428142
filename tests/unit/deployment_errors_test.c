/* Each faulty deployment gives one error, at the right line, citing the other line involved. */
#include "compiler/compile.h"
#include "tests/support/test.h"

#define PROGRAM "image \"i\"; command \"c\"; "
#define TOOLS "image \"i\"; "
#define BASH "tool bash runs \"bash\" as "

/* `profiles` is line 1, and the deployment's body begins on line 2. */
static const struct row {
	const char *name, *body, *code;
	unsigned line, related_line;
	const char *suggestion, *profiles;
} rows[] = {
	{ "no container", "", "missing-statement", .line = 1 },
	{ "no image", "container a { command \"c\" }", "missing-statement", .line = 2 },
	{ "no command", "container a { image \"i\" }", "missing-statement", .line = 2 },
	{ "an egress that leads nowhere", "egress g { }", "missing-statement", .line = 2 },
	{ "a misspelt declaration", "contaner a { }", "unknown-word", 2,
	  .suggestion = "container" },
	{ "a misspelt statement", "container a { " PROGRAM "lisen 80 }", "unknown-word", 2,
	  .suggestion = "listen" },
	{ "a misspelt limit", "container a { " PROGRAM "limit memry 1g }", "unknown-word", 2,
	  .suggestion = "memory" },
	{ "a misspelt option", "container a { " PROGRAM "mount \"x\" at \"/x\" writeable }",
	  "syntax", 2, .suggestion = "writable" },
	{ "an incomplete statement", "container a { " PROGRAM "mount \"x\" }", "syntax",
	  .line = 2 },
	{ "a block where none belongs", "network n { }", "syntax", .line = 2 },
	{ "a misspelt container", "container abc { " PROGRAM "}\nallow abd -> internet on 443",
	  "unknown-name", 3, .suggestion = "abc" },
	{ "a misspelt endpoint",
	  "egress g { allow public on 443 }\ncontainer a { " PROGRAM "}\nallow a -> g.prxy",
	  "unknown-name", 4, .suggestion = "g.proxy" },
	{ "a secret for a container",
	  "secret s generated\ncontainer a { " PROGRAM "}\nallow a -> s", "unknown-name", 4,
	  .related_line = 2 },
	{ "a name used twice", "network a\ncontainer a { " PROGRAM "}", "duplicate-name", 3,
	  .related_line = 2 },
	{ "a name that is no host name", "container Web { " PROGRAM "}", "bad-name", .line = 2 },
	{ "a reserved name", "container internet { " PROGRAM "}", "bad-name", .line = 2 },
	{ "an image that is an option", "container a { image \"--help\"; command \"c\" }",
	  "bad-name", .line = 2 },
	{ "two images", "container a { " PROGRAM "\nimage \"j\" }", "set-twice", 3,
	  .related_line = 2 },
	{ "two mounts in one place",
	  "container a { " PROGRAM "mount \"x\" at \"/x\"\nscratch \"/x/\" }", "set-twice", 3,
	  .related_line = 2 },
	{ "a mount over the runtime", "container a { " PROGRAM "mount \"x\" at \"/avpol/bin\" }",
	  "bad-path", .line = 2 },
	{ "a mount over scratch", "container a { " PROGRAM "mount \"x\" at \"/tmp\" }", "bad-path",
	  .line = 2 },
	{ "scratch without a bound", "container a { " PROGRAM "scratch \"/x\" size 0 }",
	  "out-of-range", .line = 2 },
	{ "a limit of another role", "container a { " PROGRAM "limit turn_disk 1m }", "misplaced",
	  .line = 2 },
	{ "a time limit on a container", "container a { " PROGRAM "limit time 1s }", "misplaced",
	  .line = 2 },
	{ "a turn larger than a user",
	  "sandbox s { " TOOLS "limit turn_disk 9m\nlimit user_disk 8m }", "out-of-range", 2,
	  .related_line = 3 },
	{ "a user larger than scratch", "sandbox s { " TOOLS "limit user_disk 1g }", "out-of-range",
	  .line = 2 },
	{ "a secret with two sources", "secret s generated from env \"S\"", "syntax", .line = 2 },
	{ "two secrets in one variable",
	  "secret s generated; secret t generated\ncontainer a { " PROGRAM
	  "holds s as env \"V\"\nholds t as env \"V\" }",
	  "set-twice", 4, .related_line = 3 },
	{ "a sandbox with its own master",
	  "secret m generated\nsandbox s { " TOOLS "token from m\nholds m }", "holds-master", 4,
	  .related_line = 3 },
	{ "a circle of start order",
	  "container a { " PROGRAM "after b }\ncontainer b { " PROGRAM "after a }", "cycle",
	  .line = 2 },
	{ "readiness on a closed port", "container a { " PROGRAM "listen 80\nready on 81 }",
	  "not-listening", .line = 3 },
	{ "a missing template argument", "template t(x) { " PROGRAM "}\ncontainer a from t",
	  "missing-argument", 3, .related_line = 2 },
	{ "a misspelt template argument",
	  "template t(size = 1) { " PROGRAM "}\ncontainer a from t(sise = 2)", "unknown-argument",
	  3, 2, .suggestion = "size" },
	{ "subnets with host bits", "subnets \"10.0.0.1/16\"", "bad-address", .line = 2 },
	{ "subnets without room",
	  "subnets \"10.0.0.0/22\"\nnetwork a; network b; network c; network d; network "
	  "e\ncontainer x { " PROGRAM "}",
	  "too-large", .line = 2 },
	{ "a gate's URL with a user",
	  "secret k generated\negress g { forward m to \"https://u@h\" with k }", "bad-address",
	  .line = 3 },
	{ "a header that is two",
	  "secret k generated\negress g { forward m to \"https://h\" with k { header \"a\\nb\" } }",
	  "bad-name", .line = 3 },
	{ "two gates on one port",
	  "secret k generated\negress g { forward m to \"https://h\" with k\nforward n to "
	  "\"https://h\" with k }",
	  "port-collision", 4, .related_line = 3 },
	{ "a URL for a host", "egress g { allow public on 443; hosts \"https://h\" }",
	  "bad-address", .line = 2 },
	{ "a service without a port", "service s at \"host\"", "bad-address", .line = 2 },

	{ "an edge to no port",
	  "container a { " PROGRAM "}; container b { " PROGRAM "}\nallow a -> b", "not-listening",
	  .line = 3 },
	{ "an edge with one port that leads nowhere",
	  "container a { " PROGRAM "}; container b { " PROGRAM
	  "listen 80 }\nallow a -> b on 80, 81",
	  "not-listening", .line = 3 },
	{ "an edge to a network's port",
	  "network n; container a { " PROGRAM "}\ncontainer b { " PROGRAM
	  "listen 80 on n }\nallow a -> b",
	  "not-listening", 4, .related_line = 3 },
	{ "the internet on every port", "container a { " PROGRAM "}\nallow a -> internet", "syntax",
	  .line = 3 },
	{ "a denied edge", "container a { " PROGRAM "}\ndeny a -> internet on 1", "misplaced",
	  .line = 3 },
	{ "a port that opens the reverse edge",
	  "container a { " PROGRAM "listen 80 }\ncontainer b { " PROGRAM
	  "listen 81 }; container c { " PROGRAM "listen 80 }\nallow a -> b\nallow b -> c",
	  "port-collision", 5, .related_line = 2 },
	{ "a port that opens another port",
	  "container a { " PROGRAM "}; container c { " PROGRAM "listen 81 }\ncontainer b { " PROGRAM
	  "listen 80, 81 }\nallow a -> b on 80\nallow a -> c",
	  "port-collision", 5, .related_line = 3 },
	{ "a route out that opens a neighbour",
	  "container a { " PROGRAM "listen 443 }\negress g { allow public on 443 }\nallow a -> g",
	  "port-collision", 3, .related_line = 2 },
	{ "a port rule that opens a neighbour on a network",
	  "network n; container a { " PROGRAM "listen 80 on n }\ncontainer b { " PROGRAM
	  "listen 81 on n; allow connect tcp any }",
	  "port-collision", 3, .related_line = 2 },
	{ "UDP between neighbours",
	  "container a { " PROGRAM "allow connect udp 9 }\ncontainer b { " PROGRAM
	  "listen 80; allow bind udp 9 }\nallow a -> b",
	  "port-collision", 2, .related_line = 3 },
	{ "a private port on a named network",
	  "network n; container a { " PROGRAM "listen 80 on n\nlisten 81 }", "port-collision", 3,
	  .related_line = 2 },
	{ "an edge that the caller denies",
	  "container a { " PROGRAM "deny connect tcp 80 }\ncontainer b { " PROGRAM
	  "listen 80 }\nallow a -> b",
	  "container-refuses", 4, .related_line = 2 },
	{ "publishing an internal port",
	  "network n; container a { " PROGRAM "listen 80 on n\npublish 80 at 8080 }",
	  "internal-port", 3, .related_line = 2 },
	{ "publishing a sandbox", "sandbox s { " TOOLS "publish 8710 at 8080 }", "misplaced",
	  .line = 2 },
	{ "publishing a closed port", "container a { " PROGRAM "publish 80 at 8080 }",
	  "not-listening", .line = 2 },
	{ "publishing on one port twice",
	  "container a { " PROGRAM "listen 80, 81; publish 80 at 8080\npublish 81 at 8080 }",
	  "port-collision", 3, .related_line = 2 },

	{ "execute in scratch",
	  "container a { " PROGRAM "scratch \"/x\"\nallow execute on \"/x/bin\" }", "noexec-mount",
	  3, .related_line = 2 },
	{ "an executable workspace", "sandbox s { " TOOLS BASH "p }", "noexec-mount", 1, 2,
	  .profiles = "profile p extends sealed_call { allow execute on $workspace }" },
	{ "a tool with a private part", "sandbox s { " TOOLS BASH "p }", "needs-namespace", 2, 1,
	  .profiles = "profile p extends sealed_call { private proc }" },
	{ "a container with one", "container a { " PROGRAM "\nprivate network }", "needs-namespace",
	  2, .related_line = 3 },
	{ "a tool with a carve-out", "sandbox s { " TOOLS BASH "p }", "deny-beneath-grant", 1, 2,
	  .profiles = "profile p extends sealed_call { deny read on $workspace / \".env\" }" },
	{ "a container with a carve-out",
	  "container a { " PROGRAM "\ndeny read on \"/etc/shadow\" }", "deny-beneath-grant", 3,
	  .related_line = 2 },
	{ "write on the root", "container a { " PROGRAM "\nallow write on \"/var\" }",
	  "read-only-mount", 3, .related_line = 2 },
	{ "a tool that writes to a read-only mount",
	  "sandbox s { " TOOLS BASH "p(out = \"/data/out\")\nmount \"d\" at \"/data\" }",
	  "read-only-mount", 1, 3,
	  .profiles = "profile p extends sealed_call { param out path; allow write on $out }" },
	{ "a tool that reads the scratch root", "sandbox s { " TOOLS BASH "p }", "exposes-server",
	  1, 2, .profiles = "profile p extends sealed_call { allow read on \"/tmp\" }" },
	{ "a tool that reads the secrets",
	  "sandbox s { " TOOLS BASH "sealed_call\nmount \"r\" at \"/run\" }", "exposes-server", 3,
	  .related_line = 2 },
	{ "a syscall that the container refuses",
	  "sandbox s { " TOOLS BASH "p\ndeny syscall personality where arg0 == 8 }",
	  "container-refuses", 3, 1,
	  .profiles = "profile p extends sealed_call { allow syscall personality }" },
	{ "a port that the container refuses",
	  "sandbox s { " TOOLS BASH "p\ndeny connect tcp 1..1000 }", "container-refuses", 3, 1,
	  .profiles = "profile p extends sealed_call { allow connect tcp 443 }" },
	{ "a file that the container refuses",
	  "sandbox s { " TOOLS BASH "p\ndeny ioctl on \"/dev\" }", "container-refuses", 3, 1,
	  .profiles = "profile p extends sealed_call { allow ioctl on \"/dev/null\" }" },
	{ "a parameter that nothing fills", "sandbox s { " TOOLS BASH "p }", "missing-argument", 2,
	  1, .profiles = "profile p extends sealed_call { param data path }" },
	{ "a parameter outside its bound", "sandbox s { " TOOLS BASH "p(data = \"/etc\") }",
	  "out-of-range", 2,
	  .profiles = "profile p extends sealed_call { param data path under \"/data\" }" },
	{ "filling the workspace", "sandbox s { " TOOLS BASH "sealed_call(workspace = \"/x\") }",
	  "unknown-argument", .line = 2 },
	{ "an input with no fixed position",
	  "sandbox s { " TOOLS BASH
	  "sealed_call { input a text \"A\" optional\ninput b text \"B\" } }",
	  "misplaced", 3, .related_line = 2 },
	{ "a flag with no option", "sandbox s { " TOOLS BASH "sealed_call { input a flag \"A\" } }",
	  "syntax", .line = 2 },
	{ "a tool with a built-in name",
	  "sandbox s { " TOOLS "tool grep runs \"grep\" as sealed_call }", "bad-name", .line = 2 },

	{ "a parameter that is filled twice",
	  "sandbox s { " TOOLS BASH "p(data = \"/a\", data = \"/b\") }", "set-twice", 2,
	  .profiles = "profile p extends sealed_call { param data path }" },
	{ "two descriptions",
	  "sandbox s { " TOOLS BASH "sealed_call { description \"a\"\ndescription \"b\" } }",
	  "set-twice", .line = 3 },
	{ "a variable that only the sandbox's server gets", "sandbox s extends p { " TOOLS "}",
	  "no-effect", 1, .profiles = "profile p { env V = \"1\" }" },
	{ "a private address in a host list",
	  "egress g { allow public on 443\nhosts \"192.168.1.1\" }", "no-effect", .line = 3 },
	{ "a token for a proxy",
	  "secret m generated; egress g { allow public on 443\ntoken from m }", "no-effect",
	  .line = 3 },
	{ "certificate authorities for a proxy", "egress g { allow public on 443\ntrust \"ca\" }",
	  "no-effect", .line = 3 },
	{ "a body size for a proxy", "egress g { allow public on 443\nlimit body_size 1KiB }",
	  "no-effect", .line = 3 },
	{ "addresses for a host that is in the cluster",
	  "service s at \"db:1\"; kubernetes { host \"db\" from \"n\" with \"a=b\" }\n"
	  "host \"db\" at \"10.0.0.1\"",
	  "no-effect", .line = 3 },

	{ "reach through the proxy",
	  "container a { " PROGRAM
	  "}; egress g { allow public on 443 }\nallow a -> g\nassert a cannot reach internet",
	  "assertion-failed", 4, .related_line = 3 },
	{ "a second route out",
	  "container a { " PROGRAM "}; egress g { allow public on 443 }\nallow a -> internet on "
	  "443\nassert only g reaches internet directly",
	  "assertion-failed", 4, .related_line = 3 },
	{ "a token that can be derived",
	  "secret m generated; sandbox s { " TOOLS "token from m }\ncontainer a { " PROGRAM
	  "holds m }\nassert only s holds s.token",
	  "assertion-failed", 4, .related_line = 3 },
	{ "a volume",
	  "volume v\ncontainer a { " PROGRAM "mount v at \"/v\" writable }\nassert a keeps nothing",
	  "assertion-failed", 4, .related_line = 3 },
	{ "netguard twice", "container a { " PROGRAM "}; netguard\nnetguard", "set-twice", 3,
	  .related_line = 2 },
	{ "a host without netguard", "service s at \"db:1\"\nhost \"db\" at \"10.0.0.1\"",
	  "misplaced", .line = 3 },
	{ "a host that nothing leads to",
	  "service s at \"db:1\"; netguard\nhost \"bd\" at \"10.0.0.1\"", "unknown-name",
	  .line = 3 },
	{ "a host at a range", "service s at \"db:1\"; netguard\nhost \"db\" at \"10.0.0.0/8\"",
	  "bad-address", .line = 3 },
	{ "a host twice",
	  "service s at \"db:1\"; netguard; host \"db\" at \"::1\"\nhost \"DB\" at \"::2\"",
	  "set-twice", 3, .related_line = 2 },
	{ "a missing edge",
	  "container a { " PROGRAM "}; container b { " PROGRAM "}\nassert a can reach b",
	  "assertion-failed", .line = 3 },
	{ "an assertion that names nothing",
	  "container a { " PROGRAM "}\nassert a cannot reach nobody", "unknown-name", .line = 3 },
	{ "an assertion about no sandbox",
	  "container a { " PROGRAM "}\nassert sandboxes cannot reach a", "unknown-name",
	  .line = 3 },
};

static void is_refused(void **state)
{
	const struct row *row = *state;
	const char *text = FORMAT("avpol 1; use \"std/call\"; %s; deployment d {\n%s\n}\n",
				  row->profiles ? row->profiles : "", row->body);
	struct compilation *compilation = compile_policy(
		(struct policy_input){ "test.avpol", .text = text }, WITHOUT_EXPORTS);
	if (compilation->diagnostics.count != 1)
		diagnostics_print(&compilation->diagnostics, stderr, false);
	assert_int_equal(compilation->diagnostics.count, 1);

	const struct diagnostic *error = compilation->diagnostics.items[0];
	assert_string_equal(error->code, row->code);
	assert_int_equal(source_get_position(&compilation->sources, error->at.lo).line, row->line);
	if (row->related_line) {
		assert_int_not_equal(error->notes.count, 0);
		assert_int_equal(
			source_get_position(&compilation->sources, error->notes.items[0].at.lo)
				.line,
			row->related_line);
	}
	if (row->suggestion)
		assert_string_equal(error->suggestion ? error->suggestion : "", row->suggestion);
	compilation_free(compilation);
}

int main(void)
{
	ROW_TESTS(tests, rows, is_refused);
	return cmocka_run_group_tests(tests, nullptr, nullptr);
}
