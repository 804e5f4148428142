/* The comparison behind `avpc check` knows every key of compose.yml, and ignores no other. */
#include "base/strings.h"
#include "compiler/emit/json.h"
#include "probes/check/drift/engine.h"
#include "tests/support/test.h"

/* With the example, this makes the emitter write every key that it has. */
static const char policy[] =
	"avpol 1\ndeployment shop { netguard; secret word generated; volume store; network front\n"
	"container web { image \"one\"; command \"httpd\", \"a$b\"; listen 8000; ready on 8000\n"
	"  publish 8000 at 18000; holds word; mount store at \"/store\" writable\n"
	"  mount \"../data\" at \"/data\"; after job }\n"
	"container idle { image \"one\"; command \"sleep\"; listen 9000 on front }\n"
	"container job { image \"one\"; command \"true\"; restart never }\n"
	"host \"host.docker.internal\" at \"172.17.0.1\"\n"
	"service db at \"host.docker.internal:5432\"; allow web -> db }\n";

struct fixture {
	struct project project;
	struct drift drift;
	struct engine_state engine;
	json_t *documents;
	/* The entry that is being mutated. */
	json_t *(*translate)(const struct translation *translation, json_t *entry);
	const char *name;
	json_t *entry, *original_record;
	size_t mutation_count;
};

static void open_fixture(struct fixture *fixture, const char *path)
{
	struct compilation *compilation =
		compile_policy((struct policy_input){ .path = path }, WITHOUT_EXPORTS);
	assert_true(compilation_succeeded(compilation));
	assert_int_equal(project_begin(&fixture->project, compilation, path), 0);
	project_load_stored_secrets(&fixture->project);
	struct artifacts artifacts = build_artifacts(compilation);
	compose_add_files(compilation, &artifacts);
	fixture->drift = (struct drift){ &fixture->project, .files = artifacts.files };
	fixture->documents = parse_emitted_yaml(find_emitted_file(&fixture->drift, COMPOSE_FILE));
}

static void close_fixture(struct fixture *fixture)
{
	json_decref(fixture->documents);
	compilation_free(fixture->project.compilation);
}

/* nullptr if the translation reports a key. */
static json_t *translate_current_entry(struct fixture *fixture)
{
	struct instance instance = { .container = deployment_find_container(
					     fixture->project.deployment, fixture->name) };
	struct translation translation = { &fixture->drift, &fixture->engine,
					   add_comparison_result(&fixture->drift, "", instance, ""),
					   fixture->name, "/output" };
	json_auto_t *record = fixture->translate(&translation, fixture->entry);
	if (translation.result->differences.count && !fixture->original_record)
		fail_msg("%s: %s: %s", fixture->name, translation.result->differences.items->field,
			 translation.result->differences.items->actual);
	return translation.result->differences.count ? nullptr : json_incref(record);
}

static void assert_mutation_detected(struct fixture *fixture, const char *path)
{
	json_auto_t *record = translate_current_entry(fixture);
	if (json_equal(record, fixture->original_record))
		fail_msg("a change of %s is ignored", path);
	fixture->mutation_count++;
}

/* Adds a key to each object and changes each scalar, one at a time. */
static void mutate_value(struct fixture *fixture, const char *path, json_t *value)
{
	const char *key;
	json_t *item;
	size_t index;
	if (json_is_string(value)) {
		const char *original = FORMAT("%s", json_string_value(value));
		json_string_set(value, FORMAT("%sx", original));
		assert_mutation_detected(fixture, path);
		json_string_set(value, original);
	} else if (json_is_integer(value)) {
		json_integer_set(value, json_integer_value(value) + 1);
		assert_mutation_detected(fixture, path);
		json_integer_set(value, json_integer_value(value) - 1);
	} else if (json_is_object(value)) {
		json_object_set_new(value, "new_key", json_true());
		assert_mutation_detected(fixture, FORMAT("%s.new_key", path));
		json_object_del(value, "new_key");
	}
	json_array_foreach(value, index, item)
		mutate_value(fixture, FORMAT("%s[%zu]", path, index), item);
	json_object_foreach(value, key, item) {
		/* These two leave no state in the engine. */
		if (strings_equal(key, "condition") || strings_equal(key, "create_host_path"))
			continue;
		if (json_is_boolean(item)) {
			json_object_set_new(value, key, json_boolean(json_is_false(item)));
			assert_mutation_detected(fixture, FORMAT("%s.%s", path, key));
			json_object_set(value, key, item);
		}
		mutate_value(fixture, FORMAT("%s.%s", path, key), item);
	}
}

static void mutate_section(struct fixture *fixture, const char *section,
			   json_t *(*translate)(const struct translation *, json_t *))
{
	fixture->translate = translate;
	json_object_foreach(json_object_get(json_array_get(fixture->documents, 0), section),
			    fixture->name, fixture->entry) {
		fixture->original_record = translate_current_entry(fixture);
		mutate_value(fixture, fixture->name, fixture->entry);
		json_decref(fixture->original_record);
		fixture->original_record = nullptr;
	}
}

static const char *write_policy(void)
{
	return write_file(create_scratch_directory(), "deployment.avpol", policy);
}

static void test_translates_every_emitted_key(void **)
{
	for (const char *const *path = ARGUMENTS(
		     write_policy(), get_source_path("examples/agent-platform/deployment.avpol"));
	     *path; path++) {
		struct fixture fixture = {};
		open_fixture(&fixture, *path);
		mutate_section(&fixture, "services", translate_service);
		mutate_section(&fixture, "networks", translate_network);
		mutate_section(&fixture, "volumes", translate_volume);
		print_message("%zu mutations detected\n", fixture.mutation_count);
		assert_true(fixture.mutation_count > 200);
		close_fixture(&fixture);
	}
}

static const char *list_different_fields(struct fixture *fixture)
{
	struct buffer fields = { .arena = get_test_arena() };
	fixture->drift.results.count = 0;
	compare_compose_file(&fixture->drift, &fixture->engine,
			     json_array_get(fixture->documents, 0));
	FOR_EACH(result, &fixture->drift.results)
		FOR_EACH(difference, &(*result)->differences)
			buffer_join(&fields, "\n", difference->field);
	return buffer_get_string(&fields);
}

static void test_reports_unknown_keys_as_differences(void **)
{
	struct fixture fixture = {};
	open_fixture(&fixture, write_policy());
	json_t *compose_file = json_array_get(fixture.documents, 0);
	assert_null(strstr(list_different_fields(&fixture), "compose.yml key"));
	ADD_MEMBERS(compose_file, "{s{}}", "configs");
	ADD_MEMBERS(get_json_path(compose_file, "services.web"), "{ss}", "shm_size", "1m");
	assert_contains(list_different_fields(&fixture), "compose.yml key `(top level)`");
	assert_contains(list_different_fields(&fixture), "compose.yml key `shm_size`");
	close_fixture(&fixture);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_translates_every_emitted_key),
		cmocka_unit_test(test_reports_unknown_keys_as_differences),
	};
	return cmocka_run_group_tests(tests, nullptr, nullptr);
}
