/* Host rules, with real clients. The web servers and the DNS server are mocks in this program's
 * network namespace, which has no uplink. */
#include <sched.h>
#include <sys/mount.h>

#include "tests/support/confined.h"
#include "tests/support/egress.h"
#include "tests/support/web_server.h"

#define UPSTREAM "93.184.215.14"
#define PRIVATE_UPSTREAM "10.9.8.7"

static const char *directory, *policy;

static void set_up_fixture(void)
{
	static const struct dns_record names[] = {
		{ "pypi.org", .addresses = UPSTREAM },
		{ "files.pythonhosted.org", .addresses = UPSTREAM },
		{ "registry.npmjs.org", .addresses = UPSTREAM },
		{ "a.code.test", .addresses = UPSTREAM },
		{ "code.test", .addresses = UPSTREAM },
		{ "other.test", .addresses = UPSTREAM },
		{ "inner.code.test", .addresses = PRIVATE_UPSTREAM },
		{ 0 }
	};
	require_own_network();
	if (directory)
		return;
	require_root("give the mock name server to every program");
	use_unsanitized("avp-egress");
	directory = create_scratch_directory();
	assert_status(RUN_WITH(((struct run_options){ .directory = directory,
						      .unprivileged = true,
						      .environment = ARGUMENTS("HOME=/") }),
			       "sh", "-ec", load_script("create_packages.sh")),
		      0);
	assert_int_equal(unshare(CLONE_NEWNS) ||
				 mount(nullptr, "/", nullptr, MS_REC | MS_PRIVATE, nullptr),
			 0);
	assert_int_equal(mount(write_file(directory, "resolv.conf", "nameserver " NAME_SERVER "\n"),
			       "/etc/resolv.conf", nullptr, MS_BIND, nullptr),
			 0);
	start_name_server(names);

	const char *authority = create_certificate_authority();
	const char *certificate =
		create_certificate(authority,
				   "DNS:pypi.org,DNS:files.pythonhosted.org,DNS:registry.npmjs.org,"
				   "DNS:*.code.test,DNS:code.test,DNS:other.test,IP:" UPSTREAM,
				   1);
	write_file(directory, "authority.pem", RUN("openssl", "x509", "-in", authority).out);
	setenv("SITE_DIRECTORY", FORMAT("%s/site", directory), true);
	start_mock_script("file_site.py", UPSTREAM, 443, certificate);
	start_mock_script("file_site.py", PRIVATE_UPSTREAM, 443, certificate);
	start_mock_script("file_site.py", UPSTREAM, PROXY_PORT, nullptr);

	write_file(directory, "agent.avpol",
		   read_file(get_source_path("examples/coding-agent/agent.avpol"), nullptr));
	policy = write_file(directory, "test.avpol",
			    "avpol 1\nuse \"agent.avpol\"\nprofile wild extends sealed_call { "
			    "allow connect https \"*.Code.test\" }\n");
	get_program_path("avp-egress");
}

/* A null `profile` runs the control. The workspace is a Git repository with a `.env`. */
static struct run_result run_script(const char *profile, const char *script)
{
	set_up_fixture();
	struct run_options options = { .directory = create_scratch_directory(),
				       .unprivileged = true,
				       .environment = ARGUMENTS("HOME=/") };
	assert_status(RUN_WITH(options, "sh", "-ec",
			       "git init -q; echo KEY=1 >.env; cp \"$0\"/authority.pem .",
			       directory),
		      0);
	script =
		FORMAT("for name in CURL_CA_BUNDLE GIT_SSL_CAINFO PIP_CERT NODE_EXTRA_CA_CERTS; do "
		       "export $name=$PWD/authority.pem; done\n%s",
		       script);
	if (!profile)
		return RUN_WITH(options, "bash", "-c", script);
	return RUN_WITH(options, get_program_path("avpc"), "run", policy, profile, "--set",
			"workspace=.", "--", "bash", "-c", script);
}

static const struct client {
	const char *name, *profile, *script, *out;
} clients[] = {
	{ "curl", "agent", "curl -sS https://pypi.org/page", "hello\n" },
	{ "a wildcard", "wild", "curl -sS https://a.code.test/page", "hello\n" },
	{ "git", "wild", "git clone -q https://a.code.test/repository r && cat r/file",
	  "from git\n" },
	{ "pip", "agent",
	  "/usr/bin/python3 -m pip install -q --isolated --cert authority.pem "
	  "--disable-pip-version-check "
	  "--target t tiny && /usr/bin/python3 t/tiny.py",
	  "from pip\n" },
	{ "npm", "agent",
	  "npm install --silent --no-audit --registry https://registry.npmjs.org --prefix . tiny "
	  "&& node node_modules/tiny",
	  "from npm\n" },
	{ "Node's fetch", "agent",
	  "node -e 'fetch(\"https://pypi.org/page\").then(r => r.text()).then(console.log)'",
	  "hello\n\n" },
};

static void a_client_works(void **state)
{
	const struct client *client = *state;
	struct run_result result = run_script(client->profile, client->script);
	assert_status(result, 0);
	assert_string_equal(result.out, client->out);
}

#define TO(address, port) "echo >/dev/tcp/" address "/" port

/* Each script succeeds unconfined. */
static const struct denial_case {
	const char *name, *profile, *script, *expected_error;
} denial_cases[] = {
	{ "another host", "agent", "curl -sS https://other.test/page",
	  "avpc: refused other.test:443: to allow it, add `allow connect https \"other.test\"`" },
	{ "the wildcard's own name", "wild", "curl -sS https://code.test/page", "response 403" },
	{ "an allowed host's address", "agent", "curl -sS https://" UPSTREAM "/page",
	  "response 403" },
	{ "a private address", "wild", "curl -sS https://inner.code.test/page",
	  "it is not a public address" },
	{ "another port", "agent", "curl -fsS http://pypi.org:3128/page",
	  "host rules are for HTTPS on port 443" },
	{ "a direct connection", "agent", TO(UPSTREAM, "443"), "Network is unreachable" },
	{ "the proxy's port elsewhere", "agent", TO(UPSTREAM, "3128"), "Network is unreachable" },
	{ "the proxy's port elsewhere, when sealed", "wild", TO(UPSTREAM, "3128"),
	  "Network is unreachable" },
	{ "a datagram", "agent", "echo >/dev/udp/" UPSTREAM "/53", "Network is unreachable" },
	{ "the hidden file", "agent", "cat .env", "Permission denied" },
	{ "a hook", "agent", "touch .git/hooks/pre-commit", "Read-only file system" },
};

static void check_denial(void **state)
{
	const struct denial_case *denial_case = *state;
	assert_status(run_script(nullptr, denial_case->script), 0);
	struct run_result result = run_script(denial_case->profile, denial_case->script);
	assert_int_not_equal(result.status, 0);
	assert_contains(result.err, denial_case->expected_error);
}

static void why_names_hosts(void **)
{
	set_up_fixture();
	struct run_result result = RUN_WITH(
		((struct run_options){ .directory = create_scratch_directory(),
				       .unprivileged = true }),
		get_program_path("avpc"), "run", "--why", policy, "wild", "--set", "workspace=.",
		"--", "bash", "-c", "curl -s https://other.test; " TO(UPSTREAM, "443"));
	assert_contains(result.err, "  connect https other.test:443: the proxy refused\n");
	assert_contains(result.err,
			"fix:  to allow it, add `allow connect https \"other.test\"`\n");
	assert_contains(result.err,
			"connect tcp 443 at " UPSTREAM ": the private network gave ENETUNREACH");
	assert_contains(result.err, "the program must honour HTTPS_PROXY");
	assert_null(strstr(result.err, "3128"));
}

/* More hosts than a socket buffer holds as separate messages. Each is requested twice. */
static void test_every_refused_host_is_reported_once(void **)
{
	constexpr int host_count = 600;
	set_up_fixture();
	const char *urls = FORMAT("https://h[1-%d].test", host_count);
	struct run_result result =
		RUN_WITH(((struct run_options){ .directory = create_scratch_directory(),
						.unprivileged = true }),
			 get_program_path("avpc"), "run", "--why", policy, "wild", "--set",
			 "workspace=.", "--", "curl", "-s", urls, urls);
	for (int index = 1; index <= host_count; index++) {
		const char *line = FORMAT("avpc: refused h%d.test:443: ", index);
		assert_contains(result.err, line);
		assert_null(strstr(strstr(result.err, line) + 1, line));
	}
	/* The report of --why has 20 paragraphs, and counts the other denials. */
	assert_contains(result.err, FORMAT("\n%d more denials", host_count - 20));
}

/* Nothing reads stderr until the command is done, so the proxy's log lines arrive in batches. */
static void test_slow_stderr_reader_gets_every_refusal(void **)
{
	set_up_fixture();
	const char *script =
		"\"$0\" run \"$1\" wild --set workspace=. -- sh -c "
		"'curl -s https://h[1-1500].test; : >done' 2>&1 |\n"
		"{ timeout 60 sh -c 'until [ -e done ]; do sleep 0.05; done'; grep -c refused; }";
	struct run_result result =
		RUN_WITH(((struct run_options){ .directory = create_scratch_directory(),
						.unprivileged = true }),
			 "bash", "-c", script, get_program_path("avpc"), policy);
	assert_string_equal(result.out, "1500\n");
}

static void test_unread_stderr_does_not_defeat_the_time_limit(void **)
{
	set_up_fixture();
	const char *scratch = create_scratch_directory();
	write_file(scratch, "p.avpol",
		   "avpol 1\nuse \"std/call\"\nprofile p extends sealed_call {\n"
		   "allow connect https \"a.test\"; limit time 2s }\n");
	const char *script = "mkfifo full; exec 5<>full; head -c 65536 /dev/zero >&5;"
			     "timeout -s KILL 20 \"$0\" run p.avpol p --set workspace=. -- sh -c "
			     "'curl -s https://other.test; sleep 30' 2>full 5>&-";
	assert_status(RUN_WITH(((struct run_options){ .directory = scratch, .unprivileged = true }),
			       "bash", "-c", script, get_program_path("avpc")),
		      124);
}

static void no_name_is_looked_up_for_the_call(void **)
{
	assert_status(run_script(nullptr, "getent ahostsv4 other.test"), 0);
	unsigned queries = count_dns_queries();
	assert_status(run_script("agent", "curl -s https://other.test; getent ahostsv4 pypi.org"),
		      2);
	assert_int_equal(count_dns_queries(), queries);
}

static void the_proxy_is_confined_and_ends_with_the_call(void **)
{
	set_up_fixture();
	const char *script =
		"mkfifo go; avpc=$0; proxies() { pgrep -f \"^${avpc%/*}/avp-egress\"; }\n"
		"$avpc run \"$1\" wild --set workspace=. -- sh -c 'curl -s https://other.test; "
		"echo >go; sleep 60' 2>&- &\n"
		"read <go; grep -E '^(Seccomp|NoNewPrivs):' /proc/$(proxies)/status; kill -9 $!\n"
		"for i in $(seq 200); do proxies >/dev/null || exit 0; sleep 0.05; done; exit 1";
	struct run_result result =
		RUN_WITH(((struct run_options){ .directory = create_scratch_directory(),
						.unprivileged = true }),
			 "bash", "-c", script, get_program_path("avpc"), policy);
	assert_status(result, 0);
	assert_string_equal(result.out, "NoNewPrivs:\t1\nSeccomp:\t2\n");
}

static void learn_writes_the_hosts_that_were_used(void **)
{
	set_up_fixture();
	struct run_options options = { .directory = create_scratch_directory(),
				       .unprivileged = true,
				       .environment = ARGUMENTS("HOME=/nonexistent") };
	const char *avpc = get_program_path("avpc"),
		   *script = "curl -ksS https://pypi.org/page https://a.code.test/page";
	struct run_result learned =
		RUN_WITH(options, avpc, "learn", "--hosts", "--", "sh", "-c", script);
	assert_status(learned, 0);
	assert_contains(learned.out,
			"https \"pypi.org\"\n    allow connect https \"a.code.test\"\n");
	const char *path = write_file(create_scratch_directory(), "learned.avpol", learned.out);
	assert_string_equal(RUN_WITH(options, avpc, "run", path, "learned", "--set", "workspace=.",
				     "--", "sh", "-c", script)
				    .out,
			    "hello\nhello\n");
	assert_contains(RUN_WITH(options, avpc, "run", path, "learned", "--set", "workspace=.",
				 "--", "curl", "-k", "https://other.test")
				.err,
			"refused other.test:443");
}

static const char *write_policy(const char *rules)
{
	return write_file(
		create_scratch_directory(), "p.avpol",
		FORMAT("avpol 1\nuse \"std/call\"\nprofile p extends sealed_call {\n%s\n}\n",
		       rules));
}

static void a_launch_without_the_proxy_or_a_namespace_is_refused(void **)
{
	const char *avpc = get_program_path("avpc"),
		   *hosts = write_policy("allow connect https \"a.test\""),
		   *out = create_scratch_directory();
	assert_status(RUN(avpc, "compile", hosts, "-o", out), 0);
	assert_not_confined(RUN(get_program_path("avp-run"), FORMAT("%s/policy.avpb", out), "p",
				"--set", FORMAT("workspace=%s", out), "--", "echo", "ran"),
			    "only `avpc run` starts");
	require_program("/usr/bin/bwrap");
	/* bwrap refuses the capability that an ordinary user keeps for the test's network. */
	assert_not_confined(RUN("setpriv", "--inh-caps=-all", "bwrap", "--unshare-user",
				"--disable-userns", "--dev-bind", "/", "/", avpc, "run", hosts, "p",
				"--set", FORMAT("workspace=%s", out), "--", "echo", "ran"),
			    "user namespace");
}

static void audits_cover_host_rules(void **)
{
	const char *avpc = get_program_path("avpc"), *out = create_scratch_directory();
	const char *one = write_policy(
		"allow connect https \"a.b.test\"; assert cannot connect https \"c.b.test\"");
	const char *many = write_policy("allow connect https \"*.b.test\"");
	assert_status(RUN(avpc, "compile", many, "-o", out), 0);
	assert_status(RUN(avpc, "explain", out, "--can", "connect https c.b.test"), 0);
	assert_status(RUN(avpc, "explain", out, "--can", "connect https b.test"), 1);
	assert_status(RUN(avpc, "explain", out, "--can", "connect tcp 443"), 1);
	assert_contains(RUN(avpc, "explain", out).out, "*.b.test");
	assert_status(RUN(avpc, "diff", many, one), 0);
	struct run_result wider = RUN(avpc, "diff", one, out);
	assert_status(wider, 1);
	assert_contains(wider.out, "gains connect https \"*.b.test\"");
	assert_contains(RUN(avpc, "compile",
			    write_policy("allow connect https \"*.b.test\"; assert cannot connect "
					 "https \"c.b.test\""),
			    "-o", out)
				.err,
			"[assertion-failed]");
	assert_contains(RUN(avpc, "compile",
			    write_policy("allow connect https \"a.test\"; allow connect tcp 22"),
			    "-o", out)
				.err,
			"[private-conflict]");
	assert_contains(RUN(avpc, "compile", write_policy("allow connect https \"https://a.test\""),
			    "-o", out)
				.err,
			"[bad-address]");
}

static void probes_cover_host_rules(void **)
{
	set_up_fixture();
	struct run_result checked =
		RUN(get_program_path("avpc"), "check",
		    write_policy(
			    "allow connect https \"pypi.org\", \"*.code.test\"; assert can connect "
			    "https \"a.code.test\"; assert cannot connect https \"other.test\""));
	assert_status(checked, 0);
	for (const char *const *claim =
		     ARGUMENTS("is allowed pypi.org", "is allowed *.code.test",
			       "is refused hosts that are not listed", "is refused other ports",
			       "can connect to a.code.test", "cannot connect to other.test");
	     *claim; claim++)
		assert_contains(checked.out, *claim);
	assert_null(strstr(checked.err, "refused"));
}

int main(void)
{
	ROW_TESTS(client_tests, clients, a_client_works);
	ROW_TESTS(refusal_tests, denial_cases, check_denial);
	const struct CMUnitTest others[] = {
		cmocka_unit_test(why_names_hosts),
		cmocka_unit_test(test_every_refused_host_is_reported_once),
		cmocka_unit_test(test_slow_stderr_reader_gets_every_refusal),
		cmocka_unit_test(test_unread_stderr_does_not_defeat_the_time_limit),
		cmocka_unit_test(no_name_is_looked_up_for_the_call),
		cmocka_unit_test(the_proxy_is_confined_and_ends_with_the_call),
		cmocka_unit_test(a_launch_without_the_proxy_or_a_namespace_is_refused),
		cmocka_unit_test(learn_writes_the_hosts_that_were_used),
		cmocka_unit_test(audits_cover_host_rules),
		cmocka_unit_test(probes_cover_host_rules),
	};
	return cmocka_run_group_tests(client_tests, nullptr, nullptr) +
	       cmocka_run_group_tests(refusal_tests, nullptr, nullptr) +
	       cmocka_run_group_tests(others, nullptr, nullptr);
}
