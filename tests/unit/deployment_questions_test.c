/* Questions and assertions about a deployment, and about its containers across every layer. */
#include <jansson.h>

#include "tests/support/test.h"

#define POLICY(more) \
	"avpol 1; use \"std/call\"; deployment d {\n" \
	"secret master generated; secret key from file \"./keys/model\"; volume store\n" \
	"container vessel { image \"i\"; command \"c\"; holds master; listen 8700\n" \
	"    mount store at \"/store\" writable; mount \"./seed\" at \"/store/seed\" }\n" \
	"container search { image \"i\"; command \"c\"; listen 8081; mount \"./keys\" at \"/k\" " \
	"}\n" \
	"container direct { image \"i\"; command \"c\"; allow connect tcp 22 }\n" \
	"sandbox analyst { image \"i\"; token from master; mount \"./data\" at \"/data\"\n" \
	"    tool bash runs \"bash\" as sealed_call }\n" \
	"egress gate { allow public on 443; hosts \"pypi.org\", \"*.npmjs.org\" for search\n" \
	"    forward model to \"https://api.example.com\" with key }\n" \
	"service db at \"10.0.0.5:5432\"\n" \
	"allow vessel -> analyst, search, gate.model, db; allow search -> gate.proxy\n" \
	"allow direct -> internet on 443\n" more "\n}\n"

#define WITH_ENGINE \
	"container app { image \"i\"; command \"c\"; mount \"/var/run/docker.sock\" at \"/e\" }"

static const struct question {
	const char *name, *subject;
	int status;
	const char *says, *more;
} questions[] = {
	{ "vessel reaches search", nullptr, 0,
	  .says = "port 8081 is opened to it by p:12: allow vessel" },
	{ "search reaches vessel", nullptr, 1, .says = "no: `search` cannot reach `vessel`" },
	{ "search reaches gate.model", nullptr, 1, .says = "only to other ports" },
	{ "search reaches internet", nullptr, 0,
	  .says = "through the proxy of `gate` on port 443" },
	{ "search reaches internet directly", nullptr, 1, .says = "no route out" },
	{ "vessel reaches internet", nullptr, 1, .says = "no: " },
	{ "search reaches \"PyPI.org\"", nullptr, 0, .says = "its hosts are listed by p:9" },
	{ "search reaches \"a.b.npmjs.org:443\"", nullptr, 0, .says = "yes: " },
	{ "search reaches \"npmjs.org\"", nullptr, 1, .says = "restricted to other hosts by p:9" },
	{ "search reaches \"evilpypi.org\"", nullptr, 1, .says = "no: " },
	{ "search reaches \"pypi.org:80\"", nullptr, 1, .says = "restricted to other ports" },
	{ "search reaches \"169.254.169.254\"", nullptr, 1,
	  .says = "restricted to public addresses" },
	{ "vessel reaches \"api.example.com\"", nullptr, 0,
	  .says = "through `gate.model` on port 443" },
	{ "vessel reaches \"10.0.0.5:5432\"", nullptr, 0, .says = "through `db`" },
	{ "vessel reaches \"10.0.0.6\"", nullptr, 1, .says = "no: " },
	{ "direct reaches \"10.0.0.6:22\"", nullptr, 0, .says = "by p:6: allow connect tcp 22" },
	{ "direct reaches \"[::1]:23\"", nullptr, 1, .says = "no: " },
	{ "direct reaches \"10.0.0.6:443\"", nullptr, 1, "addresses are closed by p:14",
	  "netguard" },
	{ "direct reaches \"example.org:22\"", nullptr, 1, "no: ", "netguard" },
	{ "direct reaches \"example.org:443\"", nullptr, 0, "yes: ", "netguard" },
	{ "app reaches internet", nullptr, 0, "on port 81",
	  "container app { image \"i\"; command \"c\"; deny connect tcp 80 }; "
	  "allow app -> internet on 80..81" },
	{ "app reaches internet directly", nullptr, 0, "by looking up a name",
	  "container app { image \"i\"; command \"c\"; deny connect tcp 80 }; "
	  "allow app -> internet on 80; netguard" },
	{ "vessel holds analyst.token", nullptr, 0, .says = "its source `master`" },
	{ "analyst holds master", nullptr, 1, .says = "no: `analyst` does not hold `master`" },
	{ "only gate holds key", nullptr, 1, .says = "the file of the secret is mounted by p:5" },
	{ "only vessel holds master", nullptr, 0, .says = "yes: no other container does" },
	{ "app holds master", nullptr, 0, "is mounted by p:14",
	  "container app { image \"i\"; command \"c\"; mount \".\" at \"/app\" }" },
	{ "app holds gate.model.token", nullptr, 0, "is mounted by p:14",
	  "container app { image \"i\"; command \"c\"; mount \"./.generated/d\" at \"/a\" }" },
	{ "app reaches internet directly", nullptr, 0, "socket is mounted by p:14", WITH_ENGINE },
	{ "app reaches search", nullptr, 0, "socket is mounted by p:14", WITH_ENGINE },
	{ "app holds key", nullptr, 0, "socket is mounted by p:14", WITH_ENGINE },
	{ "app keeps nothing", nullptr, 1, "socket is mounted by p:14", WITH_ENGINE },
	{ "sandboxes cannot reach internet", nullptr, 0, .says = "yes: `analyst` cannot" },
	{ "vessel keeps nothing", nullptr, 1, .says = "\"/store\" is mounted writable" },
	{ "vessel holds no file \"/run/secrets\"", nullptr, 1, .says = "a secret is put there" },
	{ "serch reaches vessel", nullptr, 2, .says = "did you mean `search`?" },
	{ "search reaches gate.prox", nullptr, 2, .says = "did you mean `gate.proxy`?" },
	{ "search reaches pypi.org", nullptr, 2, .says = "goes in quotes" },
	{ "search reaches \"vessel\"", nullptr, 2, .says = "drop the quotes" },
	{ "search reaches search", nullptr, 2, .says = "on both sides" },
	{ "write /etc", nullptr, 2, .says = "name a container" },

	{ "write /store/x", "vessel", 0, .says = "\"/store\" is mounted writable by p:4" },
	{ "write /store/seed/x", "vessel", 1, .says = "\"/store/seed\" is mounted read-only" },
	{ "execute /usr/bin/x", "vessel", 0, .says = "yes: " },
	{ "execute /tmp/x", "vessel", 1, .says = "noexec" },
	{ "connect tcp 8081", "vessel", 0, .says = "that port of `search` is opened" },
	{ "read /data/x", "analyst.bash", 0, .says = "its container `analyst` allows it too" },
	{ "write /data/x", "analyst.bash", 1, .says = "mounted read-only by p:7" },
	{ "write $workspace/x", "analyst.bash", 0, .says = "can write to $workspace / \"x\"" },
	{ "write /tmp", "analyst.bash", 1, .says = "though it can write \"/tmp/WORKSPACE\"" },
	{ "read /run/secrets", "analyst.bash", 1, .says = "no: " },
	{ "read /run/secrets", "analyst", 0, .says = "yes: " },
	{ "write /dev/stdin", "analyst.bash", 1, .says = "no link is on the path" },
};

static struct run_result run_query(const char *directory, const char *input,
				   const struct question *row, const char *format)
{
	return RUN_WITH((struct run_options){ .directory = directory }, get_program_path("avpc"),
			"explain", "--format", format, "--can", row->name, input, row->subject);
}

static const char *create_policy_directory(const struct question *row)
{
	const char *directory = create_scratch_directory();
	write_file(directory, "p", FORMAT(POLICY("%s"), row->more ? row->more : ""));
	return directory;
}

static void is_answered(void **state)
{
	const struct question *row = *state;
	const char *directory = create_policy_directory(row);
	struct run_result text = run_query(directory, "p", row, "text"),
			  json = run_query(directory, "p", row, "json");
	assert_status(text, row->status);
	assert_contains(row->status == 2 ? text.err : text.out, row->says);
	assert_status(json, row->status);
	assert_status(RUN_WITH((struct run_options){ .directory = directory },
			       get_program_path("avpc"), "compile", "p", "-o", "out"),
		      0);
	assert_status(run_query(directory, "out", row, "text"), row->status);
	if (row->status == 2)
		return;
	json_t *value = json_loads(json.out, 0, nullptr);
	int yes;
	const char *sentence;
	assert_int_equal(
		json_unpack(value, "{sb s[{ss}]}", "yes", &yes, "answers", "text", &sentence), 0);
	assert_int_equal(yes, row->status == 0);
	assert_contains(text.out, sentence);
	json_decref(value);
}

#define IN_CONTAINER(rules) \
	"container c { image \"i\"; command \"c\"; mount store at \"/s\" writable; " \
	"mount \"./r\" at \"/s/r\"; " rules " }"

/* "" for one that holds. */
static const struct claim {
	const char *name, *says[2];
} claims[] = {
	{ "assert search cannot reach \"example.org\"", { "" } },
	{ "assert search cannot reach \"pypi.org\"",
	  { "for example, through the proxy of `gate` on port 443", "p:12:" } },
	{ "assert search can reach \"example.org\"", { "restricted to other hosts here", "p:9:" } },
	{ "assert analyst can reach search", { "no edge leads there" } },
	{ "assert only gate reaches internet directly", { "`direct` reaches", "p:13:" } },
	{ WITH_ENGINE "; assert app cannot reach internet",
	  { "for example, by taking over the host", "the engine's socket is mounted here" } },
	{ "assert vessel cannot reach vessel", { "on both sides" } },
	{ "assert vessel cannot hold nothing", { "no secret is named `nothing`" } },
	{ IN_CONTAINER("assert cannot write \"/s/r\"; assert cannot execute \"/tmp\""), { "" } },
	{ IN_CONTAINER("assert can write \"/s/r/x\""), { "is mounted read-only here" } },
	{ IN_CONTAINER("assert cannot syscall kill where pid < 0 and pid > 0"),
	  { "asserts nothing" } },
};

static void is_checked(void **state)
{
	const struct claim *row = *state;
	const char *directory = create_scratch_directory();
	write_file(directory, "p", FORMAT(POLICY("%s"), row->name));
	struct run_result result = RUN_WITH((struct run_options){ .directory = directory },
					    get_program_path("avpc"), "explain", "p");
	assert_status(result, *row->says[0] ? 1 : 0);
	for (size_t i = 0; i < ARRAY_LEN(row->says) && row->says[i]; i++)
		assert_contains(result.err, row->says[i]);
}

int main(void)
{
	ROW_TESTS(answers, questions, is_answered);
	ROW_TESTS(checks, claims, is_checked);
	return cmocka_run_group_tests(answers, nullptr, nullptr) +
	       cmocka_run_group_tests(checks, nullptr, nullptr);
}
