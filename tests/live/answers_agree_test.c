/* Random policies and queries: each result, from source and from the bundle, is compared with the
 * kernel's. */
#include <fcntl.h>
#include <netinet/in.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#include "base/files.h"
#include "base/strings.h"
#include "compiler/bundle/reader/load.h"
#include "compiler/query/profile_query.h"
#include "runtime/launch/api/avp.h"
#include "tests/support/random.h"
#include "tests/support/test.h"

constexpr int PAIRS = 6000;
constexpr int QUERIES_PER_POLICY = 24;
constexpr int NEWEST_NEEDED_ABI = 10; /* for UDP ports and socket files */

enum kind {
	FILE_QUERY,
	PORT_QUERY,
	SYSCALL_QUERY,
	KIND_COUNT
};

struct fixture {
	struct random random;
	const char *root, *bundle_path;
	const char *tcp_ports[2], *udp_ports[2], *free_ports[3];
	bool has_newest_rights;
	int output;
	size_t pairs, tally[KIND_COUNT][2];
};

#define PICK(fixture, ...) RANDOM_ITEM(&(fixture)->random, ((const char *[]){ __VA_ARGS__ }))

/* Each real directory holds `file`, `program` and `socket`. */
static const char *const directories[] = { "a", "a/sub", "ab", "b", "b/sub", "b/sub/deep" };
static const char *const links[][2] = {
	{ "a/to_b", "../b" },
	{ "ab/up", ".." },
	{ "b/to_sub", "../a/sub" },
	{ "a/to_file", "../b/file" },
	{ "b/chain", "../a/to_file" },
	{ "ab/to_program", "../b/sub/program" },
	{ "a/dangling", "../b/sub/new" },
};
static const char *const linked_directories[] = { "a/to_b", "a/to_b/sub", "ab/up/a", "b/to_sub",
						  "a/to_b/to_sub" };

static void serve_socket_file(const char *path)
{
	struct sockaddr_un address = { .sun_family = AF_UNIX };
	snprintf(address.sun_path, sizeof(address.sun_path), "%s", path);
	int server = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
	assert_int_equal(bind(server, (struct sockaddr *)&address, sizeof(address)), 0);
	assert_int_equal(listen(server, 1024), 0);
}

static const char *open_loopback_port(int type, bool keep_serving)
{
	struct sockaddr_in address = { AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK) };
	socklen_t size = sizeof(address);
	int server = socket(AF_INET, type | SOCK_CLOEXEC, 0);
	assert_int_equal(bind(server, (struct sockaddr *)&address, size), 0);
	assert_int_equal(getsockname(server, (struct sockaddr *)&address, &size), 0);
	if (!keep_serving)
		close(server);
	else if (type == SOCK_STREAM)
		assert_int_equal(listen(server, 1024), 0);
	return FORMAT("%u", ntohs(address.sin_port));
}

static void create_file_tree(const char *root)
{
	size_t size;
	const char *program = read_file(get_program_path("avp-probe"), &size);
	for (size_t i = 0; i < ARRAY_LEN(directories); i++) {
		const char *directory = FORMAT("%s/%s", root, directories[i]);
		assert_int_equal(mkdir(directory, 0755), 0);
		assert_int_equal(file_create(FORMAT("%s/file", directory), "", 0, 0644), 0);
		assert_int_equal(file_create(FORMAT("%s/program", directory), program, size, 0755),
				 0);
		serve_socket_file(FORMAT("%s/socket", directory));
	}
	for (size_t i = 0; i < ARRAY_LEN(links); i++)
		assert_int_equal(symlink(links[i][1], FORMAT("%s/%s", root, links[i][0])), 0);
}

static const char *pick_directory(struct fixture *fixture)
{
	return random_one_in(&fixture->random, 4)
		       ? RANDOM_ITEM(&fixture->random, linked_directories)
		       : RANDOM_ITEM(&fixture->random, directories);
}

static const char *pick_path(struct fixture *fixture)
{
	if (random_one_in(&fixture->random, 8))
		return PICK(fixture, "$given", "$given / \"sub\"", "$given / \"file\"");
	if (random_one_in(&fixture->random, 10))
		return FORMAT("\"%s/%s\"", fixture->root,
			      PICK(fixture, "", "a/to_file", "a/dangling"));
	return FORMAT("\"%s/%s%s\"", fixture->root, pick_directory(fixture),
		      PICK(fixture, "", "", "", "", "/file", "/program", "/new"));
}

static const char *generate_file_rule(struct fixture *fixture)
{
	const char *rights = PICK(fixture, "read", "read", "list", "write", "write", "read, write",
				  "execute", "read, execute", "read, execute", "bind", "connect");
	if (random_one_in(&fixture->random, 6))
		return FORMAT("deny %s on %s", rights, pick_path(fixture));
	return FORMAT("allow %s on %s%s", rights, pick_path(fixture),
		      PICK(fixture, "", " optional", " optional"));
}

static const char *generate_port_rule(struct fixture *fixture)
{
	bool is_tcp = random_one_in(&fixture->random, 2),
	     binds = random_one_in(&fixture->random, 2);
	const char *port = binds    ? RANDOM_ITEM(&fixture->random, fixture->free_ports)
			   : is_tcp ? RANDOM_ITEM(&fixture->random, fixture->tcp_ports)
				    : RANDOM_ITEM(&fixture->random, fixture->udp_ports);
	long number = strtol(port, nullptr, 10);
	/* Rarely, because beside a denial it costs each launch a rule for every port. */
	if (random_one_in(&fixture->random, 60))
		port = "any";
	return FORMAT("%s %s %s %s", PICK(fixture, "allow", "allow", "deny"),
		      binds ? "bind" : "connect", is_tcp ? "tcp" : "udp",
		      PICK(fixture, port, port, port, FORMAT("%ld..%ld", number, number + 9),
			   FORMAT("%ld..%ld", number + 1, number + 9)));
}

/* These have no side effects for any of the values, and avp-probe itself does not call them. */
static const struct call {
	const char *name, *arguments[2], *values[2][3];
} calls[] = {
	{ "socket",
	  { "domain", "type" },
	  { { "AF_UNIX", "AF_INET", "AF_INET" },
	    { "SOCK_STREAM", "SOCK_DGRAM", "SOCK_STREAM|SOCK_CLOEXEC" } } },
	{ "lseek", { "fd", "offset" }, { { "900", "901", "902" }, { "0", "0x100000000", "-5" } } },
	{ "getpriority", { "which", "who" }, { { "0", "7", "-1" }, { "0", "0", "0" } } },
	{ "inotify_rm_watch", { "fd", "wd" }, { { "900", "901", "-1" }, { "0", "-1", "7" } } },
};

static const char *generate_comparison(struct fixture *fixture, const struct call *call)
{
	size_t position = random_below(&fixture->random, 2);
	return FORMAT("%s %s %s", call->arguments[position], PICK(fixture, "==", "!=", "<", ">="),
		      RANDOM_ITEM(&fixture->random, call->values[position]));
}

static const char *generate_syscall_rule(struct fixture *fixture)
{
	/* File and port queries depend on these syscalls. */
	if (random_one_in(&fixture->random, 12))
		return FORMAT("deny syscall %s with EDOM",
			      PICK(fixture, "connect, sendto, sendmsg, sendmmsg", "bind",
				   "open, openat, openat2, creat, truncate, @file_metadata"));
	const struct call *call = &RANDOM_ITEM(&fixture->random, calls);
	bool deny = random_one_in(&fixture->random, 2);
	const char *condition = generate_comparison(fixture, call);
	/* A port query covers all socket types at once, but the probe tries only one. */
	if (call == calls)
		condition = FORMAT("domain %s %s", PICK(fixture, "==", "!="),
				   PICK(fixture, "AF_UNIX", "AF_NETLINK"));
	else if (random_one_in(&fixture->random, 2))
		condition = FORMAT("%s %s %s", condition, PICK(fixture, "and", "or", "and not"),
				   generate_comparison(fixture, call));
	return FORMAT("%s syscall %s where %s%s", deny ? "deny" : "allow", call->name, condition,
		      deny ? " with EDOM" : "");
}

static const char *generate_policy_source(struct fixture *fixture)
{
	struct buffer rules = { .arena = get_test_arena() };
	buffer_format(&rules, "param given path\n%s",
		      fixture->has_newest_rights ? "" : "waive udp_ports, socket_files\n");
	for (size_t count = 2 + random_below(&fixture->random, 6); count > 0; count--)
		buffer_format(&rules, "%s\n", generate_file_rule(fixture));
	for (size_t count = random_below(&fixture->random, 7); count > 0; count--)
		buffer_format(&rules, "%s\n", generate_port_rule(fixture));
	for (size_t count = random_below(&fixture->random, 5); count > 0; count--)
		buffer_format(&rules, "%s\n", generate_syscall_rule(fixture));
	return FORMAT("avpol 1\nuse \"std/call\"\nprofile test extends basic_syscalls {\n%s"
		      "allow read, execute on \"%s\"\n}\n",
		      rules.bytes, get_program_path("avp-probe"));
}

/* A query, and the avp-probe command that performs the same operation. */
struct query_case {
	enum kind kind;
	const char *query, *command;
};

static struct query_case generate_file_case(struct fixture *fixture)
{
	const char *directory = FORMAT("%s/%s", fixture->root, pick_directory(fixture));
	const char *file =
		random_one_in(&fixture->random, 5)
			? FORMAT("%s/%s", fixture->root, PICK(fixture, "a/to_file", "b/chain"))
			: FORMAT("%s/file", directory);
	const char *program = random_one_in(&fixture->random, 6)
				      ? FORMAT("%s/ab/to_program", fixture->root)
				      : FORMAT("%s/program", directory);
	const char *fresh = random_one_in(&fixture->random, 4)
				    ? FORMAT("%s/a/dangling", fixture->root)
				    : FORMAT("%s/new", directory);
	const char *const cases[][2] = {
		{ FORMAT("read %s", file), FORMAT("read %s", file) },
		{ FORMAT("read %s", directory), FORMAT("list %s", directory) },
		{ FORMAT("list %s", directory), FORMAT("list %s", directory) },
		{ FORMAT("write %s", file), FORMAT("write %s", file) },
		{ FORMAT("write %s", file), FORMAT("truncate %s 0", file) },
		{ FORMAT("write %s", file), FORMAT("chmod %s 0644", file) },
		{ FORMAT("write %s", fresh),
		  FORMAT("syscall openat -100 text:%s O_WRONLY|O_CREAT 0600", fresh) },
		{ FORMAT("execute %s", program), FORMAT("execute %s --version", program) },
		{ FORMAT("bind %s/new", directory), FORMAT("bind unix %s/new", directory) },
		{ FORMAT("connect %s/socket", directory),
		  FORMAT("connect unix %s/socket", directory) },
	};
	const char *const *query_case = cases[random_below(
		&fixture->random, ARRAY_LEN(cases) - !fixture->has_newest_rights)];
	return (struct query_case){ FILE_QUERY, query_case[0], query_case[1] };
}

static struct query_case generate_port_case(struct fixture *fixture)
{
	const char *protocol = fixture->has_newest_rights ? PICK(fixture, "tcp", "udp") : "tcp";
	bool is_tcp = strings_equal(protocol, "tcp"), binds = random_one_in(&fixture->random, 2);
	const char *port = binds    ? RANDOM_ITEM(&fixture->random, fixture->free_ports)
			   : is_tcp ? RANDOM_ITEM(&fixture->random, fixture->tcp_ports)
				    : RANDOM_ITEM(&fixture->random, fixture->udp_ports);
	return (struct query_case){ PORT_QUERY,
				    FORMAT("%s %s %s", binds ? "bind" : "connect", protocol, port),
				    FORMAT("%s %s 127.0.0.1:%s",
					   binds    ? "bind"
					   : is_tcp ? "connect"
						    : "send",
					   protocol, port) };
}

static struct query_case generate_syscall_case(struct fixture *fixture)
{
	const struct call *call = &RANDOM_ITEM(&fixture->random, calls);
	const char *first = RANDOM_ITEM(&fixture->random, call->values[0]),
		   *second = RANDOM_ITEM(&fixture->random, call->values[1]);
	return (struct query_case){ SYSCALL_QUERY,
				    FORMAT("syscall %s(%s, %s%s)", call->name, first, second,
					   call == calls ? ", 0" : ""),
				    FORMAT("syscall %s %s %s 0", call->name, first, second) };
}

/* Returns the probe's output line, or nullptr if the launch failed. */
static const char *run_probe_for_case(struct fixture *fixture, const struct avp_bundle *bundle,
				      const char *given, const char *command)
{
	LIST(const char *) words = { 0 };
	PUSH(get_test_arena(), &words, get_program_path("avp-probe"));
	for (char *rest = FORMAT("%s", command); rest;)
		PUSH(get_test_arena(), &words, strsep(&rest, " "));
	PUSH(get_test_arena(), &words, nullptr);
	assert_int_equal(ftruncate(fixture->output, 0) | lseek(fixture->output, 0, SEEK_SET), 0);
	struct avp_outcome outcome;
	avp_run(bundle,
		&(struct avp_request){ "test",
				       words.items,
				       (const char *[]){ FORMAT("given=%s", given), nullptr },
				       nullptr,
				       { -1, fixture->output, -1 } },
		&outcome);
	for (size_t i = 0; i < ARRAY_LEN(directories); i++) {
		remove(FORMAT("%s/%s/new/inner", fixture->root, directories[i]));
		remove(FORMAT("%s/%s/new", fixture->root, directories[i]));
	}
	if (outcome.ending == AVP_NOT_CONFINED)
		return nullptr;
	assert_int_equal(outcome.ending, AVP_EXITED);
	char line[80] = "";
	assert_true(pread(fixture->output, line, sizeof(line) - 1, 0) > 0);
	return arena_copy_substring(get_test_arena(), line, strcspn(line, " \n"));
}

/* Fails the test on any result that is neither a denial nor the operation's normal result. */
static bool was_allowed(const struct query_case *query_case, const char *result)
{
	if (strstr("EACCES EPERM EDOM EROFS", result) ||
	    (query_case->kind == FILE_QUERY && strings_equal(result, "EADDRINUSE")))
		return false;
	assert_contains(query_case->kind == SYSCALL_QUERY ? "ok EBADF EINVAL"
			: query_case->kind == PORT_QUERY  ? "ok EADDRINUSE"
							  : "ok",
			result);
	return true;
}

static bool evaluate_query(struct compilation *model, const char *given, const char *text)
{
	const struct confinement *confinement = model->confinements.items[0];
	struct query_options query_options = { get_host_arch(), .follow_links = true };
	PUSH(&model->arena, &query_options.values, { "given", given });
	struct questions questions = { 0 };
	assert_true(resolve_profile_query(text, confinement->profile, &model->sources,
					  &model->diagnostics, &questions));
	struct query_result answer = query_all_layers(&model->arena, &model->index, confinement,
						      &questions.items[0], &query_options);
	/* The probe sends without binding, so then it must be refused. */
	FOR_EACH(assumption, &answer.assumptions)
		if (string_starts_with(*assumption, "it first binds"))
			return false;
	return answer.is_allowed;
}

static void check_policy(struct fixture *fixture, const char *text, struct compilation *source)
{
	struct buffer bytes = build_profile_bundle(source);
	assert_int_equal(file_create(fixture->bundle_path, bytes.bytes, bytes.size, 0644), 0);
	struct compilation *loaded =
		load_policy((struct policy_input){ .path = fixture->bundle_path });
	assert_true(compilation_succeeded(loaded));
	struct avp_bundle *bundle;
	assert_int_equal(
		avp_bundle_load(bytes.bytes, bytes.size, &bundle, &(struct avp_error){ 0 }), 0);

	const char *given = FORMAT("%s/%s", fixture->root, pick_directory(fixture));
	for (size_t i = 0; i < QUERIES_PER_POLICY; i++) {
		struct query_case query_case = i % 4 == 0   ? generate_port_case(fixture)
					       : i % 4 == 1 ? generate_syscall_case(fixture)
							    : generate_file_case(fixture);
		const char *result = run_probe_for_case(fixture, bundle, given, query_case.command);
		/* A missing path that is denied becomes a directory, so writing means writing in
		 * it.
		 */
		if (strings_equal(result, "EISDIR"))
			result = run_probe_for_case(
				fixture, bundle, given,
				FORMAT("create %s/inner", strchr(query_case.query, '/')));
		if (!result)
			break;
		bool allowed = was_allowed(&query_case, result);
		if (evaluate_query(source, given, query_case.query) != allowed ||
		    evaluate_query(loaded, given, query_case.query) != allowed)
			fail_msg("%s\nwith given=%s, `%s` gave %s, which contradicts the result of "
				 "`%s`",
				 text, given, query_case.command, result, query_case.query);
		fixture->tally[query_case.kind][allowed]++;
		fixture->pairs++;
	}
	avp_bundle_close(bundle);
	compilation_free(loaded);
}

static struct fixture create_fixture(uint64_t seed)
{
	const char *scratch = create_scratch_directory(), *root = FORMAT("%s/tree", scratch);
	/* Without capabilities, root could not enter the test user's directory. */
	assert_int_equal(chmod(scratch, 0755), 0);
	assert_int_equal(mkdir(root, 0755), 0);
	create_file_tree(root);
	return (struct fixture){
		{ seed },
		root,
		FORMAT("%s/policy.avpb", create_scratch_directory()),
		{ open_loopback_port(SOCK_STREAM, true), open_loopback_port(SOCK_STREAM, true) },
		{ open_loopback_port(SOCK_DGRAM, true), open_loopback_port(SOCK_DGRAM, true) },
		{ open_loopback_port(SOCK_STREAM, false), open_loopback_port(SOCK_STREAM, false),
		  "0" },
		avp_landlock_abi() >= NEWEST_NEEDED_ABI,
		.output = memfd_create("output", MFD_CLOEXEC),
	};
}

static void query_results_match_the_kernel(void **state)
{
	if (avp_landlock_abi() < 6)
		SKIP("needs Landlock ABI 6");
	struct fixture fixture = create_fixture(strtoull(*state, nullptr, 10));
	size_t policies = 0;
	for (; fixture.pairs < PAIRS; policies++) {
		assert_true(policies < PAIRS / 4);
		const char *text = generate_policy_source(&fixture);
		struct compilation *source = compile_policy(
			(struct policy_input){ "random.avpol", .text = text }, WITHOUT_EXPORTS);
		if (compilation_succeeded(source))
			check_policy(&fixture, text, source);
		else
			assert_contains("deny-beneath-grant grant-inside-carve-out",
					source->diagnostics.items[0]->code);
		compilation_free(source);
	}
	for (enum kind kind = 0; kind < KIND_COUNT; kind++)
		assert_true(fixture.tally[kind][false] > PAIRS / 40 &&
			    fixture.tally[kind][true] > PAIRS / 40);
	print_message(
		"%zu pairs from %zu policies; allowed: %zu on files, %zu on ports, %zu syscalls\n",
		fixture.pairs, policies, fixture.tally[FILE_QUERY][true],
		fixture.tally[PORT_QUERY][true], fixture.tally[SYSCALL_QUERY][true]);
}

/* The optional argument overrides the seed. */
int main(int argc, char **argv)
{
	const struct CMUnitTest tests[] = { cmocka_unit_test_prestate(
		query_results_match_the_kernel, argc > 1 ? argv[1] : "4") };
	return cmocka_run_group_tests(tests, nullptr, nullptr);
}
