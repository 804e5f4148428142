/* Every command of avpc that needs no engine, on the files of generated_policies.h. An argument
 * picks the rows whose names hold it. */
#include <fcntl.h>
#include <jansson.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/buffer.h"
#include "tests/bench/bench.h"
#include "tests/bench/generated_policies.h"
#include "tests/bench/growth.h"
#include "tests/support/test.h"

#define KEYED "--key", "key"
#define IN_WORKSPACE "--set", "workspace=work", "--"
#define READ_ALL "sh", "-c", "cat work/* * >/dev/null 2>&1; true"

enum {
	REQUESTS = 20
};

static const struct row {
	const char *name, *words[12];
	int status;
	const char *input; /* a file */
} rows[] = {
	{ "compile profiles", { "compile", "profiles.avpol", "-o", "again" }, .status = 0 },
	{ "compile a deployment", { "compile", "company.avpol", "-o", "anew" }, .status = 0 },
	{ "compile it for Kubernetes",
	  { "compile", "company.avpol", "--target=kubernetes", "-o", "pods" },
	  .status = 0 },
	{ "secrets", { "secrets", "company.avpol" }, .status = 0 },
	{ "compile with typos", { "compile", "typos.avpol", "-o", "never" }, .status = 1 },
	{ "run one of many profiles",
	  { "run", "profiles.avpol", "team3", IN_WORKSPACE, "true" },
	  .status = 0 },
	{ "run with many paths",
	  { "run", "monorepo.avpol", "monorepo", IN_WORKSPACE, "true" },
	  .status = 0 },
	{ "run --why",
	  { "run", "monorepo.avpol", "monorepo", "--why", IN_WORKSPACE, READ_ALL },
	  .status = 0 },
	{ "learn", { "learn", "--workspace", "work", "--", READ_ALL }, .status = 0 },
	{ "explain profiles", { "explain", "profiles.avpol" }, .status = 0 },
	{ "explain compiled profiles", { "explain", "profiles" }, .status = 0 },
	{ "explain a deployment", { "explain", "company.avpol" }, .status = 0 },
	{ "explain it as json", { "explain", "company.avpol", "--format=json" }, .status = 0 },
	{ "explain it as markdown",
	  { "explain", "company.avpol", "--format=markdown" },
	  .status = 0 },
	{ "explain it as html", { "explain", "company.avpol", "--format=html" }, .status = 0 },
	{ "explain it compiled", { "explain", "company" }, .status = 0 },
	{ "explain --can write",
	  { "explain", "profiles.avpol", "team3", "--can", "write /etc" },
	  .status = 1 },
	{ "explain --can reach",
	  { "explain", "company.avpol", "--can", "box1 reaches internet" },
	  .status = 1 },
	{ "explain --bpf", { "explain", "profiles.avpol", "team3", "--bpf" }, .status = 0 },
	{ "diff profiles", { "diff", "profiles.avpol", "profiles2.avpol" }, .status = 1 },
	{ "diff deployments", { "diff", "company.avpol", "company2.avpol" }, .status = 1 },
	{ "diff compiled deployments", { "diff", "company", "company2" }, .status = 1 },
	{ "lint profiles", { "lint", "profiles.avpol" }, .status = 1 },
	{ "lint a deployment", { "lint", "company.avpol" }, .status = 0 },
	{ "fmt", { "fmt", "--check", "profiles.avpol" }, .status = 1 },
	{ "import", { "import", "seccomp", "seccomp.json" }, .status = 0 },
	{ "lsp: open", { "lsp" }, .input = "open.lsp" },
	{ "lsp: open, 20 edits", { "lsp" }, .input = "didChange.lsp" },
	{ "lsp: open, 20 completions", { "lsp" }, .input = "completion.lsp" },
	{ "lsp: open, 20 hovers", { "lsp" }, .input = "hover.lsp" },
	{ "lsp: open, 20 definitions", { "lsp" }, .input = "definition.lsp" },
	{ "lsp: open, 20 formattings", { "lsp" }, .input = "formatting.lsp" },
	{ "mcp: start, list the tools",
	  { "mcp", "company.avpol", "box1", "--workspace", "work" },
	  .input = "list.mcp" },
	{ "sign", { "sign", "company", KEYED }, .status = 0 },
	{ "verify", { "verify", "company", "--key", "key.pub" }, .status = 0 },
	{ "check", { "check", "probed.avpol" }, .status = 0 },
	{ "evidence", { "evidence", "probed.avpol", "-o", "evidence.tar", KEYED }, .status = 0 },
	{ "doctor", { "doctor" }, .status = 0 },
};

static void add_message(struct buffer *session, const char *method, bool is_request, json_t *with)
{
	json_t *message = json_pack("{ss ss so* so*}", "jsonrpc", "2.0", "method", method, "id",
				    is_request ? json_integer(1) : nullptr, "params", with);
	char *text = json_dumps(message, 0);
	buffer_format(session, "Content-Length: %zu\r\n\r\n%s", strlen(text), text);
	free(text);
	json_decref(message);
}

/* The requests are about `$shelves0`. Each edit adds a comment at the top. */
static const char *build_editing_session(const char *policy, const char *method)
{
	struct buffer session = { .arena = get_test_arena() };
	const char *uri = "file:///profiles.avpol";
	add_message(&session, "initialize", true, nullptr);
	add_message(&session, "textDocument/didOpen", false,
		    json_pack("{s{ssss}}", "textDocument", "uri", uri, "text", policy));
	for (int i = 0; i < REQUESTS && strcmp(method, "open") != 0; i++) {
		bool is_edit = strcmp(method, "didChange") == 0;
		add_message(&session, FORMAT("textDocument/%s", method), !is_edit,
			    is_edit ? json_pack("{s{ss} s[{ss}]}", "textDocument", "uri", uri,
						"contentChanges", "text",
						FORMAT("# %d\n%s", i, policy))
				    : json_pack("{s{ss} s{sisi}}", "textDocument", "uri", uri,
						"position", "line", 7, "character", 21));
	}
	add_message(&session, "shutdown", true, nullptr);
	add_message(&session, "exit", false, nullptr);
	return session.bytes;
}

/* Kept, it would make this program large, and so each fork slow. */
static void drop_output(void)
{
	dup2(open("/dev/null", O_WRONLY | O_CLOEXEC), STDOUT_FILENO);
}

static struct run_result run_avpc_in(const char *directory, const char *const *words,
				     const char *input)
{
	const char *argv[ARRAY_LEN(rows->words) + 1] = { get_program_path("avpc") };
	for (size_t i = 0; words[i]; i++)
		argv[i + 1] = words[i];
	return run_argv((struct run_options){ input, directory, .unprivileged = true, drop_output },
			argv);
}

static const char *make_directory(size_t scale)
{
	static const char *const methods[] = { "open",	"didChange",  "completion",
					       "hover", "definition", "formatting" };
	const char *directory = create_scratch_directory(), *profiles = generate_profiles(scale, 0);
	const char *work = FORMAT("%s/work", directory);
	assert_status(
		RUN_WITH(((struct run_options){ .directory = directory, .unprivileged = true }),
			 "bash", "-c", "mkdir -p work sets/{0..99}"),
		0);
	write_file(directory, "profiles.avpol", profiles);
	write_file(directory, "profiles2.avpol", generate_profiles(scale, 1));
	write_file(directory, "typos.avpol", generate_profiles_with_typos(scale));
	write_file(directory, "company.avpol", generate_deployment(scale, 0));
	write_file(directory, "company2.avpol", generate_deployment(scale, 1));
	write_file(directory, "monorepo.avpol", generate_monorepo_profile(100 * scale, work));
	write_file(directory, "probed.avpol", generate_monorepo_profile(20 * scale, work));
	write_file(directory, "seccomp.json", generate_seccomp_json(scale));
	write_file(directory, "list.mcp",
		   "{\"jsonrpc\":\"2.0\",\"id\":1,\"method\":\"tools/list\"}\n");
	for (size_t i = 0; i < ARRAY_LEN(methods); i++)
		write_file(directory, FORMAT("%s.lsp", methods[i]),
			   build_editing_session(profiles, methods[i]));
	const char *const *preparations[] = {
		ARGUMENTS("compile", "profiles.avpol", "-o", "profiles"),
		ARGUMENTS("compile", "company.avpol", "-o", "company"),
		ARGUMENTS("compile", "company2.avpol", "-o", "company2"),
		ARGUMENTS("sign", "--new-key", "key"),
		ARGUMENTS("sign", "company", KEYED),
	};
	for (size_t i = 0; i < ARRAY_LEN(preparations); i++)
		assert_status(run_avpc_in(directory, preparations[i], nullptr), 0);
	return directory;
}

struct job {
	const struct row *row;
	const char *directory, *input;
};

static void run_job(void *context)
{
	const struct job *job = context;
	assert_status(run_avpc_in(job->directory, job->row->words, job->input), job->row->status);
	while (wait(nullptr) > 0)
		continue;
}

static struct cost measure_row_cost(const char *directory, const struct row *row)
{
	struct job job = { row, directory,
			   row->input ? read_file(FORMAT("%s/%s", directory, row->input), nullptr)
				      : nullptr };
	return measure_cost(run_job, &job, bench_get_children_cpu_seconds);
}

int main(int argc, char **argv)
{
	const char *small = make_directory(SMALL), *large = make_directory(LARGE);
	/* The observer of --why outlives avpc, and its time counts too. */
	assert_int_equal(prctl(PR_SET_CHILD_SUBREAPER, 1), 0);
	print_growth_header("Commands");
	for (const struct row *row = rows; row < rows + ARRAY_LEN(rows); row++)
		if (argc < 2 || strstr(row->name, argv[1]))
			print_growth_row(row->name, measure_row_cost(small, row),
					 measure_row_cost(large, row));
	return 0;
}
