/* Every statement in every context and for every target either changes the enforced output, or is
 * an error that cites it. A new keyword, limit or claim fails the last tests until it has a row. */
#include "base/strings.h"
#include "compiler/bundle/writer/sandbox.h"
#include "compiler/emit/compose/compose.h"
#include "compiler/emit/kubernetes/kubernetes.h"
#include "compiler/model/keywords.h"
#include "runtime/servers/common/digest.h"
#include "tests/support/policies.h"
#include "tools/editor/assist.h"

/*
 * Each context is a letter, and `%LETTER` marks its block in the fixtures.
 *
 *   P  a call's profile             C  a container              D  the deployment
 *   X  a container's profile        S  a sandbox                K  its `kubernetes` block
 *   T  a tool's block               E  an egress                G  a gate's block
 *   t  a tool under `avpc mcp`      s  a sandbox without an image, under `avpc mcp`
 */
static const char all_contexts[] = "PXCTSEGDKts";

static const char profile_fixture[] = "profile p extends sealed_call {\n%P\n}\n";
static const char host_fixture[] = "deployment d { secret spare generated; volume data\n"
				   "network front; container other { listen 9000; command \"c\" }\n"
				   "sandbox s {\n%s\n"
				   "tool t runs \"/bin/true\" as sealed_call {\n%t\n} } }\n";
/* A block may replace what its template sets. */
static const char deployment_fixture[] =
	"profile base {\n%X\n}\n"
	"deployment d {\n%D\n"
	"secret key generated; secret spare generated; volume data; network front\n"
	"template program { image \"i\"; command \"c\" }\n"
	"template tools { image \"i\" }\n"
	"template trusting { trust \"ca.pem\" }\n"
	"container other from program { listen 9000 }\n"
	"container c from program extends base {\n%C\n}\n"
	"sandbox s from tools {\n%S\ntool t runs \"/bin/true\" as sealed_call {\n%T\n} }\n"
	"egress g from trusting {\n%E\n"
	"forward m to \"https://api.example.com\" with key {\n%G\n} }\n"
	"service db at \"db.example.com:5432\"\n"
	"allow c -> s, g, db\n";

enum variant {
	COMPOSE = 1,
	NETGUARD = 2,
	KUBERNETES = 4,
};

static const struct row {
	const char *name; /* the statement */
	const char
		*effective; /* the contexts where it changes the output; elsewhere it is refused */
	/* Precedes the statement in both policies. Then only the `effective` contexts are tried. */
	const char *setup;
	unsigned refused_for; /* variants that refuse it in the `effective` contexts too */
	unsigned ignored_by; /* variants that accept it because it is meant for another target */
	const char *ignored_in; /* contexts that do */
	const char *failing; /* contexts that evaluate it as an assertion and report it as false */
} rows[] = {
	/* Files */
	{ "avpol 1", .effective = "" },
	{ "use \"std/tools\"", .effective = "" },
	{ "profile q { }", .effective = "" },
	{ "deployment e { }", .effective = "" },
	{ "let v = 7", .effective = "PXCTSEts", .setup = "limit open_files $v" },

	/* Profiles */
	{ "param v text = \"1\"", .effective = "PTt" },
	{ "param v text from env \"V\" = \"1\"", .effective = "P" },
	{ "param workspace path = \"/w\"", .effective = "P" },
	{ "allow ioctl on \"/dev/null\"", .effective = "PXCTt" },
	{ "deny write on \"/dev/null\"", .effective = "PXCTEts" },
	{ "allow bind tcp 7000", .effective = "PXCTt" },
	{ "allow bind udp 7000", .effective = "PXCTt" },
	{ "allow connect tcp 7000", .effective = "PTt" },
	{ "allow connect tcp 7000", .effective = "C", .setup = "listen 7000" },
	{ "allow connect udp 7000", .effective = "C", .setup = "allow self -> internet on 443" },
	{ "deny bind tcp 7000", .effective = "PXCTt", .setup = "allow bind tcp 7000..7001" },
	{ "deny bind tcp 7000", .effective = "s",
	  .setup = "tool u runs \"u\" as sealed_call { allow bind tcp 7000..7001 }" },
	{ "allow connect https \"example.org\"", .effective = "P" },
	{ "allow connect https \"11.1.2.3\"", .effective = "P" },
	{ "allow connect https \"10.0.0.5\"", .effective = "" },
	{ "allow connect https \"169.254.169.254\"", .effective = "" },
	{ "allow connect https \"0xb.1.2.3\"", .effective = "" },
	{ "allow connect https \"*.0.0.1\"", .effective = "" },
	{ "allow connect https \"localhost\"", .effective = "" },
	{ "allow connect https \"*.localhost\"", .effective = "" },
	{ "allow signal outside", .effective = "PXCTt" },
	{ "allow abstract_socket outside", .effective = "PXCTt" },
	{ "deny signal outside", .effective = "PXCTt", .setup = "allow signal outside" },
	{ "allow syscall personality", .effective = "PXCTt" },
	{ "deny syscall sysinfo with EIO", .effective = "PXCTEts" },
	{ "default deny with ENOSYS", .effective = "PXCTSEt" },
	{ "env V = \"1\"", .effective = "PXCTSts" },
	{ "env V inherit", .effective = "PTSts" },
	{ "env LANG none", .effective = "PTSts" },
	{ "env HTTPS_PROXY none", .effective = "C",
	  .setup = "allow self -> h }\negress h { allow public on 443" },
	{ "workdir \"/usr\"", .effective = "PXCTt" },
	{ "limit time 1s", .effective = "PTSts" },
	{ "limit output 1KiB", .effective = "PTSts" },
	{ "limit open_files 77", .effective = "PXCTSEts" },
	{ "limit file_size 1KiB", .effective = "PXCTSEts" },
	{ "limit memory 77MiB", .effective = "PXCTSEt" },
	{ "limit stack 1MiB", .effective = "PXCTSEts" },
	{ "limit core_size 1MiB", .effective = "PCTSEts" },
	{ "limit cpu_time 7s", .effective = "PXCTSEts" },
	{ "limit processes 77", .effective = "PXCTSEts" },
	{ "waive scopes", .effective = "PXCTSEts" },
	{ "waive device_ioctl", .effective = "PXCTSEts", .setup = "waive scopes" },
	{ "waive tcp_ports", .effective = "PTt",
	  .setup = "waive scopes, device_ioctl; allow bind tcp 7000" },
	{ "waive truncate", .effective = "PTt", .setup = "waive scopes, device_ioctl, tcp_ports" },
	{ "waive rename", .effective = "PTt",
	  .setup = "waive scopes, device_ioctl, tcp_ports, truncate" },
	{ "waive udp_ports", .effective = "PXCTt", .setup = "allow bind udp 7000" },
	{ "waive socket_files", .effective = "PTt", .setup = "allow connect on $workspace" },
	{ "private proc", .effective = "Pt" },
	{ "private shm", .effective = "Pt" },
	{ "private pty", .effective = "Pt" },
	{ "private tmp", .effective = "Pt" },
	{ "private network", .effective = "Pt" },
	{ "private terminal", .effective = "PTt" },
	{ "assert cannot syscall read", .effective = "", .failing = "PXCTSEts" },
	{ "assert c cannot reach s", .effective = "", .failing = "D" },

	/* Deployments */
	{ "container n from program", .effective = "D" },
	{ "sandbox n from tools", .effective = "D" },
	{ "egress n { allow public on 443 }", .effective = "D" },
	{ "service n at \"n.example.com:1\"", .effective = "D" },
	{ "service n at \"other:9000\"", .effective = "" },
	{ "service n at \"host.docker.internal:1\"", .effective = "D",
	  .refused_for = NETGUARD | KUBERNETES },
	{ "service n at \"db.data.svc:1\"", .effective = "D", .refused_for = KUBERNETES },
	{ "secret n generated", .effective = "D", .setup = "container h from program { holds n }" },
	{ "network n", .effective = "D", .setup = "container h from program { listen 1 on n }" },
	{ "volume n", .effective = "D",
	  .setup = "container h from program { mount n at \"/n\" writable }" },
	{ "template n { image \"n\" }", .effective = "D", .setup = "sandbox h from n" },
	{ "subnets \"10.64.0.0/16\"", .effective = "D", .ignored_by = KUBERNETES },
	{ "signed by \"ca.pem\"", .effective = "D" },
	{ "netguard", .effective = "D", .refused_for = NETGUARD, .ignored_by = KUBERNETES },
	{ "host \"db.example.com\" at \"10.0.0.5\"", .effective = "D", .refused_for = COMPOSE },
	{ "kubernetes { }", .effective = "D", .refused_for = KUBERNETES,
	  .ignored_by = COMPOSE | NETGUARD },
	{ "allow c -> other", .effective = "DCSE" },
	{ "allow self -> other", .effective = "CS" },
	{ "allow self -> internet on 444", .effective = "CS" },

	/* The `kubernetes` block */
	{ "runtime \"r\"", .effective = "K", .ignored_by = COMPOSE | NETGUARD },
	{ "dns at \"10.0.0.53\"", .effective = "K", .ignored_by = COMPOSE | NETGUARD },
	{ "host \"db.example.com\" from \"n\" with \"a=b\"", .effective = "K",
	  .ignored_by = COMPOSE | NETGUARD },
	{ "claim \"n\" for data", .effective = "K", .ignored_by = COMPOSE | NETGUARD },

	/* Containers */
	{ "image \"j\"", .effective = "CSE", .ignored_in = "s" },
	{ "user 7 group 8", .effective = "CSE" },
	{ "restart never", .effective = "CSE" },
	{ "replicas 2", .effective = "CSE", .refused_for = COMPOSE | NETGUARD },
	{ "mount \"files\" at \"/files\"", .effective = "CSs" },
	{ "mount \"ca.pem\" at \"/etc/resolv.conf\"", .effective = "CSEs" },
	{ "mount data at \"/data\" writable", .effective = "C" },
	{ "mount data at \"/data\" writable", .effective = "S",
	  .setup = "tool u runs \"u\" as sealed_call { allow write on \"/data\" }" },
	{ "scratch \"/cache\"", .effective = "C" },
	{ "scratch \"/cache\"", .effective = "S",
	  .setup = "tool u runs \"u\" as sealed_call { allow write on \"/cache\" }" },
	{ "holds spare", .effective = "C" },
	{ "holds spare(1)", .effective = "" },
	{ "holds spare as env \"V\"", .effective = "C" },
	{ "holds spare as env \"V\"", .effective = "S", .setup = "env V inherit" },
	{ "after other", .effective = "CSE" },
	{ "command \"d\"", .effective = "C" },
	{ "listen 7000", .effective = "CS" },
	{ "listen 7000", .effective = "E", .setup = "allow public on 443" },
	{ "listen 7000 on front", .effective = "C", .setup = "listen 7001 on front" },
	{ "publish 7000 at 7001", .effective = "C", .setup = "listen 7000" },
	{ "ready runs \"r\"", .effective = "C" },
	{ "ready on 7000", .effective = "C", .setup = "listen 7000" },
	{ "token from spare", .effective = "SE" },
	{ "limit cpus 1", .effective = "CSE" },
	{ "limit pids 77", .effective = "CSE", .ignored_by = KUBERNETES },
	{ "limit scratch 7MiB", .effective = "CSE" },
	{ "limit logs 7MiB", .effective = "CSE", .ignored_by = KUBERNETES },
	{ "limit ready_time 7s", .effective = "SE" },
	{ "limit ready_time 7s", .effective = "C", .setup = "ready runs \"r\"" },

	/* Sandboxes and tools */
	{ "tool u runs \"u\" as sealed_call", .effective = "Ss" },
	{ "files as sealed_call { limit time 1s }", .effective = "Ss" },
	{ "outbox csv", .effective = "S" },
	{ "description \"d\"", .effective = "Tt" },
	{ "input i text \"d\"", .effective = "Tt" },
	{ "limit turn_disk 7MiB", .effective = "S" },
	{ "limit user_disk 77MiB", .effective = "S" },
	{ "limit turn_time 7s", .effective = "S" },
	{ "limit turns 7", .effective = "S" },
	{ "limit calls 7", .effective = "Ss" },
	{ "limit queued_calls 7", .effective = "Ss" },
	{ "limit outbox_file_size 7", .effective = "" },
	{ "limit outbox_file_size 7", .effective = "S", .setup = "outbox csv" },
	{ "limit outbox_turn_size 7", .effective = "S", .setup = "outbox csv" },
	{ "limit outbox_call_files 7", .effective = "S", .setup = "outbox csv" },
	{ "limit outbox_turn_files 7", .effective = "S", .setup = "outbox csv" },
	{ "limit read_lines 7", .effective = "Ss" },
	{ "limit max_read_lines 7", .effective = "Ss" },
	{ "limit glob_matches 7", .effective = "Ss" },
	{ "limit max_glob_matches 7", .effective = "Ss" },
	{ "limit grep_hits 7", .effective = "Ss" },
	{ "limit max_grep_hits 7", .effective = "Ss" },
	{ "limit list_entries 7", .effective = "Ss" },
	{ "limit connections 77", .effective = "SE" },
	{ "limit connect_time 7s", .effective = "E" },
	{ "limit idle_time 7s", .effective = "SE" },
	{ "limit head_size 7KiB", .effective = "SE" },
	{ "limit body_size 7KiB", .effective = "SE" },

	/* Egresses and gates */
	{ "allow public on 444", .effective = "E" },
	{ "hosts \"example.org\"", .effective = "" },
	{ "hosts \"example.org\"", .effective = "E", .setup = "allow public on 443" },
	{ "forward n to \"https://n.example.com\" with key on 7000", .effective = "E" },
	{ "forward n to \"http://other:9000\" with key on 7000", .effective = "" },
	{ "forward n to \"http://other:9000\" with key on 7000", .effective = "E",
	  .setup = "allow self -> other" },
	{ "forward n to \"http://localhost:11434\" with key on 7000", .effective = "" },
	{ "trust \"files/ca.pem\"", .effective = "E" },
	{ "route GET \"/v1/files\"", .effective = "G" },
	{ "route GET \"/v1/files/*\"", .effective = "" },
	{ "route GET \"/v1/files/:id\"", .effective = "" },
	{ "route POST \"/v1/models/m:generate\"", .effective = "G" },
	{ "header \"x-key\"", .effective = "G" },
};

static const char *policy_directory;

struct trial {
	const struct row *row;
	char context;
	enum variant variant;
};

static bool is_host_context(char context)
{
	return context == 't' || context == 's';
}

static const char *get_fixture(const struct trial *trial)
{
	if (trial->context == 'P')
		return profile_fixture;
	if (is_host_context(trial->context))
		return host_fixture;
	const char *name = trial->row->name;
	bool has_block = trial->variant == KUBERNETES || trial->context == 'K';
	bool sets_runtime = trial->context == 'K' && string_starts_with(name, "runtime");
	return FORMAT("%s%s\n%s\n%s}\n", deployment_fixture,
		      string_starts_with(name, "claim")
			      ? "container h from program { mount data at \"/d\" writable }"
			      : "",
		      trial->variant == NETGUARD ? "netguard" : "",
		      has_block ? FORMAT("kubernetes { %s\nwaive pids, noexec, inodes, logs, dns, "
					 "syscalls\n%%K\n}\n",
					 sets_runtime ? "" : "runtime \"i\"")
				: "");
}

struct outcome {
	struct compilation *compilation;
	struct span statement_span;
};

static struct outcome compile_trial(const struct trial *trial, const char *statement)
{
	struct buffer text = { .arena = get_test_arena() };
	size_t offset = 0;
	buffer_format(&text, "avpol 1; use \"std/call\"\n");
	for (const char *next = get_fixture(trial); *next; next++) {
		if (*next != '%') {
			buffer_add(&text, next, 1);
		} else if (*++next == trial->context) {
			offset = text.size;
			buffer_format(&text, "%s\n%s", statement, trial->row->setup ?: "");
		}
	}
	struct compilation *compilation = compile_policy(
		(struct policy_input){
			FORMAT("%s/test.avpol", policy_directory), .text = buffer_get_string(&text),
			.host_sandbox = { is_host_context(trial->context) ? "s" : nullptr,
					  policy_directory },
			.target =
				trial->variant == KUBERNETES ? TARGET_KUBERNETES : TARGET_COMPOSE },
		WITH_EXPORTS);
	uint32_t start = compilation->sources.items[0]->start + (uint32_t)offset;
	return (struct outcome){ compilation, { start, start + (uint32_t)strlen(statement) } };
}

static const char *get_bundle_digest(const void *bundle)
{
	return FORMAT("%s\n", compute_bundle_digest(bundle).hex);
}

/* `avpc mcp` never loads the sandbox's own profile. */
static const char *get_host_digest(struct compilation *compilation, const struct container *sandbox)
{
	struct bundle_writer writer = writer_begin(&compilation->arena, &compilation->sources);
	struct profiles profiles = container_list_profiles(&compilation->arena, sandbox);
	FOR_EACH(profile, &profiles)
		if (!(*profile)->is_container)
			writer_add_profile(&writer,
					   find_confinement(&compilation->index, *profile));
	writer_add_sandbox(&writer, sandbox);
	return get_bundle_digest(writer_finish(&writer).bytes);
}

/* What the runtime, the engine or the cluster reads, without source maps and audit records. */
static const char *get_enforced_output(const struct trial *trial, struct compilation *compilation)
{
	const struct deployment *deployment = compilation->policy.deployment;
	if (!compilation_succeeded(compilation))
		return "";
	if (!deployment)
		return get_bundle_digest(build_profile_bundle(compilation).bytes);
	if (is_host_context(trial->context))
		return get_host_digest(compilation, deployment_find_container(deployment, "s"));
	struct buffer output = { .arena = get_test_arena() };
	struct artifacts artifacts = build_artifacts(compilation);
	if (trial->variant == KUBERNETES)
		kubernetes_add_files(compilation, &artifacts);
	else
		compose_add_files(compilation, &artifacts);
	/* `avpc up` and `avpc secrets` create these. */
	FOR_EACH(secret, &deployment->secrets)
		buffer_format(&output, "%s %d\n", (*secret)->name, (*secret)->source);
	FOR_EACH(file, &artifacts.files) {
		if (strings_equal(file->path, NETGUARD_BUNDLE))
			buffer_format(&output, "%s", get_bundle_digest(file->bytes));
		if (!strstr(file->path, ".yml") && !strstr(file->path, "peers.json"))
			continue;
		/* The manifests have each container's digest as a label. */
		char *rest = arena_copy_substring(&compilation->arena, file->bytes, file->size);
		for (const char *line; (line = strsep(&rest, "\n"));)
			if (!strstr(line, MAIN_BUNDLE ": "))
				buffer_format(&output, "%s\n", line);
	}
	return FORMAT("%s", compute_digest(output.bytes, output.size).hex);
}

static const char *get_baseline_output(const struct trial *trial)
{
	static struct map outputs;
	void **slot = map_get_string_slot(get_test_arena(), &outputs,
					  FORMAT("%c %d %s %s", trial->context, trial->variant,
						 trial->row->setup ?: "", get_fixture(trial)));
	if (!*slot) {
		struct compilation *compilation = compile_trial(trial, "").compilation;
		*slot = (void *)get_enforced_output(trial, compilation);
		/* Only a statement that completes its setup may have a baseline that fails. */
		if (!trial->row->setup && !string_starts_with(trial->row->name, "runtime"))
			assert_string_equal(format_diagnostics(compilation), "");
		compilation_free(compilation);
	}
	return *slot;
}

static bool is_within(struct span inner, struct span outer)
{
	return outer.lo <= inner.lo && inner.lo < outer.hi;
}

static const struct diagnostic *find_citing_error(struct outcome outcome)
{
	FOR_EACH(each, &outcome.compilation->diagnostics) {
		bool is_cited = is_within((*each)->at, outcome.statement_span);
		FOR_EACH(note, &(*each)->notes)
			is_cited |= is_within(note->at, outcome.statement_span);
		if (is_cited && (*each)->severity == SEVERITY_ERROR)
			return *each;
	}
	return nullptr;
}

static const char *get_actual_result(const struct trial *trial, struct outcome outcome)
{
	const char *output = get_enforced_output(trial, outcome.compilation);
	if (compilation_succeeded(outcome.compilation))
		return strings_equal(output, get_baseline_output(trial)) ? "ignored" : "effective";
	const struct diagnostic *error = find_citing_error(outcome);
	if (!error)
		return "refused at another line";
	return strings_equal(error->code, "assertion-failed") ? "failing" : "refused";
}

static const char *get_expected_result(const struct trial *trial)
{
	const struct row *row = trial->row;
	if (row->failing && strchr(row->failing, trial->context))
		return "failing";
	if (row->ignored_in && strchr(row->ignored_in, trial->context))
		return "ignored";
	if (!strchr(row->effective, trial->context) || (row->refused_for & trial->variant))
		return "refused";
	return row->ignored_by & trial->variant ? "ignored" : "effective";
}

static bool check_trial(const struct trial *trial)
{
	struct outcome outcome = compile_trial(trial, trial->row->name);
	const char *actual = get_actual_result(trial, outcome),
		   *expected = get_expected_result(trial);
	if (!strings_equal(actual, expected))
		print_message("context %c, variant %d: %s, expected %s\n%s", trial->context,
			      trial->variant, actual, expected,
			      format_diagnostics(outcome.compilation));
	compilation_free(outcome.compilation);
	return strings_equal(actual, expected);
}

static void check_row(void **state)
{
	const struct row *row = *state;
	size_t mismatch_count = 0;
	for (const char *context = row->setup ? row->effective : all_contexts; *context;
	     context++) {
		unsigned last = *context == 'P' || is_host_context(*context) ? COMPOSE : KUBERNETES;
		for (unsigned variant = COMPOSE; variant <= last; variant <<= 1)
			mismatch_count += !check_trial(&(struct trial){ row, *context, variant });
	}
	assert_int_equal(mismatch_count, 0);
}

/* `context` is 0 for a row of any context. */
static void require_row(const char *prefix, char context)
{
	size_t length = strlen(prefix);
	for (const struct row *row = rows; row < rows + ARRAY_LEN(rows); row++)
		if (string_starts_with(row->name, prefix) && strchr(" ", row->name[length]) &&
		    (!context || strchr(row->effective, context)))
			return;
	fail_msg("`%s` has no row in the table (context %c)", prefix, context ?: '*');
}

static void check_every_keyword_has_a_row(void **)
{
	for (const char *const *block = ARGUMENTS("", "profile", "deployment", "kubernetes",
						  "template", "tool", "forward");
	     *block; block++) {
		struct completions statements = list_block_statements(get_test_arena(), *block);
		assert_int_not_equal(statements.count, 0);
		FOR_EACH(statement, &statements)
			require_row(statement->word, 0);
	}
}

static void check_every_word_has_a_row(void **)
{
	FOR_EACH(word, &limit_keywords)
		require_row(FORMAT("limit %s", word->name), 'P');
	FOR_EACH(word, &capacity_keywords)
		require_row(FORMAT("limit %s", word->name), 0);
	FOR_EACH(word, &claim_keywords)
		require_row(FORMAT("waive %s", word->name), 'P');
	FOR_EACH(word, &private_keywords)
		require_row(FORMAT("private %s", word->name), 'P');
	FOR_EACH(word, &scope_keywords)
		require_row(FORMAT("allow %s", word->name), 'P');
}

static int create_policy_directory(void **)
{
	policy_directory = create_scratch_directory();
	assert_status(RUN("mkdir", FORMAT("%s/files", policy_directory)), 0);
	write_file(policy_directory, "ca.pem", "first");
	write_file(policy_directory, "files/ca.pem", "second");
	return 0;
}

int main(void)
{
	ROW_TESTS(row_tests, rows, check_row);
	const struct CMUnitTest coverage_tests[] = {
		cmocka_unit_test(check_every_keyword_has_a_row),
		cmocka_unit_test(check_every_word_has_a_row),
	};
	return cmocka_run_group_tests(row_tests, create_policy_directory, nullptr) +
	       cmocka_run_group_tests(coverage_tests, nullptr, nullptr);
}
