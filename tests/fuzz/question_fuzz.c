/* The text of `avpc explain --can`, asked of a deployment and of profiles, both from their source
 * and from their bundle. */
#include "base/strings.h"
#include "compiler/emit/artifacts.h"
#include "tests/fuzz/audit.h"
#include "tests/support/policies.h"
#include "tools/cli/replies.h"

/* It follows the example's deployment. */
static const char profile[] =
	"let ports = 443, 8000..8010\n"
	"profile asked extends sealed_call {\n"
	"    param w path = \"/w\" under \"/\"; param label text\n"
	"    allow read, write on \"/a\", $w / \"f\"; deny write on \"/a/b\"\n"
	"    allow read, execute on \"/b\" optional\n"
	"    allow connect tcp $ports; allow bind tcp 80; deny connect tcp 8005\n"
	"    allow connect udp 53; waive udp_ports; allow signal outside\n"
	"    deny syscall lseek where offset >= 0x80000000 with EOVERFLOW\n"
	"}\n";

/* nullptr: the deployment. */
static const char *const subjects[] = { nullptr, "asked", "vessel", "analyst.chart" };

static struct compilation *source, *bundle;

static void set_up(struct seeds *seeds)
{
	source = compile_text(FORMAT(
		"%s%s",
		read_file(get_source_path("examples/agent-platform/deployment.avpol"), nullptr),
		profile));
	expect_success(source);
	struct buffer bytes = build_main_bundle(source);
	bundle = load_bundle_bytes(bytes.bytes, bytes.size);
	expect_success(bundle);

	struct seeds literals =
			     extract_string_literals("tests/unit/{,deployment_}questions_test.c"),
		     claims = extract_passages("{docs/*.md,docs/*/*.md,examples/*/*.avpol}",
					       "    assert ", "\n");
	*seeds = extract_passages("{README.md,docs/*.md,docs/*/*.md}", "--can '", "'");
	PUSH_ALL(get_test_arena(), seeds, &claims);
	FOR_EACH(text, &literals)
		if (strchr(text->bytes, ' ') && !strchr(text->bytes, '\n'))
			add_text_seed(seeds, text->bytes);
	add_text_seed(seeds, "vessel, search reaches gate.model, analyst on 8710");
	add_text_seed(seeds, "search reaches \"example.org:443\"");
}

static const struct confinement *find_named_confinement(struct compilation *compilation,
							const char *name)
{
	struct profiles profiles = { 0 };
	PUSH_ALL(&compilation->arena, &profiles, &compilation->policy.profiles);
	FOR_EACH(container, &compilation->policy.deployment->containers) {
		struct profiles own = container_list_profiles(&compilation->arena, *container);
		PUSH_ALL(&compilation->arena, &profiles, &own);
	}
	FOR_EACH(each, &profiles)
		if (strings_equal((*each)->name, name))
			return find_confinement(&compilation->index, *each);
	abort();
}

/* A question adds to the sources and the diagnostics, so it gets its own. */
static struct compilation *copy_for_query(const struct compilation *original)
{
	struct compilation *copy = compilation_new();
	copy->policy = original->policy;
	copy->confinements = original->confinements;
	copy->index = original->index;
	PUSH_ALL(&copy->arena, &copy->sources, &original->sources);
	return copy;
}

enum verdict {
	NOT_A_QUESTION,
	YES,
	NO
};

static enum verdict run_query(const struct compilation *policy, const char *subject,
			      const char *text)
{
	struct compilation *compilation = copy_for_query(policy);
	struct query_options query_options = { .arch = strlen(text) % ARCH_COUNT };
	struct replies replies = { 0 };
	bool is_question = subject ? run_profile_query(compilation,
						       find_named_confinement(compilation, subject),
						       text, &query_options, &replies)
				   : run_deployment_query(compilation, text, &replies);
	assert_int_equal(is_question, !compilation->diagnostics.error_count);
	show_diagnostics(&compilation->diagnostics);

	struct buffer words = { .arena = &compilation->arena }, json = words;
	write_replies_as_text(&words, &compilation->sources, &replies);
	expect_printable(buffer_get_string(&words));
	write_replies_as_json(&json, &compilation->sources, &replies);
	expect_json(json.bytes);
	enum verdict verdict = !is_question ? NOT_A_QUESTION : are_all_allowed(&replies) ? YES : NO;
	compilation_free(compilation);
	return verdict;
}

static void try_input(const struct buffer *input)
{
	for (size_t i = 0; i < ARRAY_LEN(subjects); i++) {
		enum verdict verdict = run_query(source, subjects[i], input->bytes);
		if (verdict != NOT_A_QUESTION)
			assert_int_equal(run_query(bundle, subjects[i], input->bytes), verdict);
	}
}

const struct fuzz_target fuzz_target = { set_up, .try_input = try_input };
