/*
 * Compares Compose's configuration with and without the user's files. Only changes that are known
 * to be harmless are accepted, so a key that a later Compose adds is rejected.
 */
#include <errno.h>

#include "base/cleanup.h"
#include "base/strings.h"
#include "compiler/emit/json.h"
#include "tools/deploy/checks.h"

/* A shorter secret could match a substring by chance, so it must match the whole string. */
constexpr size_t MIN_SUBSTRING_MATCH_SIZE = 8;

static const char *const harmless_keys[] = { "stop_grace_period", "stop_signal", "pull_policy",
					     "platform",	  "attach",	 "hostname",
					     "working_dir",	  nullptr };

void reject_key(const struct merge *merge, const char *key, const char *reason)
{
	report_error(&merge->project->compilation->diagnostics, "weakens-policy",
		     (struct span){ 0 }, "the merged files weaken the policy at %s: %s", key,
		     reason);
}

bool is_key_listed(const char *const *list, const char *key)
{
	while (*list && !strings_equal(*list, key))
		list++;
	return *list || string_starts_with(key, "x-");
}

static bool contains_secret(const char *string, const char *value)
{
	return strlen(value) < MIN_SUBSTRING_MATCH_SIZE ? *value && strings_equal(string, value)
							: strstr(string, value) != nullptr;
}

static void check_string(const struct merge *merge, const char *key, const char *string,
			 const struct container *holder)
{
	const struct secret_store *store = &merge->project->secret_store;
	AUTO_ARENA struct arena scratch = { 0 };
	FOR_EACH(secret, &store->deployment->secrets) {
		const struct buffer *value = secret_store_get_value(store, *secret);
		if (value && !(holder && container_find_secret_binding(holder, *secret)) &&
		    (contains_secret(string, buffer_get_string(value)) ||
		     contains_secret(string, secret_store_encode_value(&scratch, store, *secret))))
			reject_key(merge, key,
				   arena_format(&scratch,
						"it has the secret `%s`, and the policy says who "
						"holds that",
						(*secret)->name));
	}
}

void check_no_secret(const struct merge *merge, const char *key, json_t *value,
		     const struct container *holder)
{
	const char *name;
	json_t *item;
	size_t index;
	if (json_is_string(value))
		check_string(merge, key, json_string_value(value), holder);
	json_array_foreach(value, index, item)
		check_no_secret(merge, key, item, holder);
	json_object_foreach(value, name, item)
		check_no_secret(merge, arena_format(merge->project->arena, "%s.%s", key, name),
				item, holder);
}

void check_build(const struct merge *merge, const char *key, json_t *build)
{
	if (build_context_has_secrets(merge->project, json_get_string_member(build, "context")))
		reject_key(merge, key,
			   "its context holds the secrets; add the line **/" GENERATED_DIRECTORY
			   " to its .dockerignore");
	check_no_secret(merge, key, build, nullptr);
}

/* Entries may be added, unless their name starts with `prefix`, but not changed or removed. */
static void check_additions(const struct merge *merge, const char *key, json_t *generated,
			    json_t *merged, const char *prefix, const struct container *container)
{
	struct arena *arena = merge->project->arena;
	const char *name;
	json_t *value;
	json_object_foreach(generated, name, value)
		if (!json_equal(value, json_object_get(merged, name)))
			reject_key(merge, arena_format(arena, "%s.%s", key, name),
				   "the policy sets this");
	json_object_foreach(merged, name, value) {
		const char *entry = arena_format(arena, "%s.%s", key, name);
		if (json_object_get(generated, name))
			continue;
		if (prefix && string_starts_with(name, prefix))
			reject_key(merge, entry, "names like this are the policy's");
		else
			check_no_secret(merge, entry, value, container);
	}
}

static void check_change(const struct merge *merge, const char *service, const char *name,
			 json_t *generated, json_t *merged)
{
	const struct container *container =
		deployment_find_container(merge->project->deployment, service);
	const char *key = arena_format(merge->project->arena, "services.%s.%s", service, name);
	if (strings_equal(name, "labels"))
		check_additions(merge, key, generated, merged, "avpol.", container);
	else if (strings_equal(name, "depends_on"))
		check_additions(merge, key, generated, merged, nullptr, container);
	else if (strings_equal(name, "environment") && container && container->role == ROLE_SERVICE)
		check_additions(merge, key, generated, merged, SECRET_VARIABLE_PREFIX, container);
	else if (strings_equal(name, "build") && container && container->image)
		check_build(merge, key, merged);
	else if (is_key_listed(harmless_keys, name))
		check_no_secret(merge, key, merged, container);
	else
		reject_key(merge, key, "only the policy may set this for its containers");
}

static void check_generated_service(const struct merge *merge, const char *service,
				    json_t *generated, json_t *merged)
{
	const char *name;
	json_t *value;
	json_object_foreach(generated, name, value)
		if (!json_equal(value, json_object_get(merged, name)))
			check_change(merge, service, name, value, json_object_get(merged, name));
	json_object_foreach(merged, name, value)
		if (!json_object_get(generated, name))
			check_change(merge, service, name, nullptr, value);
}

static void check_section(const struct merge *merge, const char *section)
{
	json_t *generated = json_object_get(merge->generated, section),
	       *merged = json_object_get(merge->merged, section), *value;
	bool is_services = strings_equal(section, "services");
	const char *name;
	json_object_foreach(generated, name, value) {
		json_t *changed = json_object_get(merged, name);
		if (is_services && changed)
			check_generated_service(merge, name, value, changed);
		else if (!json_equal(value, changed))
			reject_key(merge,
				   arena_format(merge->project->arena, "%s.%s", section, name),
				   "the policy defines this");
	}
	json_object_foreach(merged, name, value) {
		if (json_object_get(generated, name))
			continue;
		if (is_services)
			check_user_service(merge, name, value);
		else
			check_user_resource(merge, section, name, value);
	}
}

static void compare_configurations(const struct merge *merge)
{
	static const char *const sections[] = { "services", "networks", "volumes",
						"secrets",  "configs",	nullptr };
	for (const char *const *section = sections; *section; section++)
		check_section(merge, *section);
	const char *key;
	json_t *value;
	json_object_foreach(merge->merged, key, value)
		if (!is_key_listed(sections, key) && !strings_equal(key, "name"))
			reject_key(merge, key, "it is not known to be harmless");
}

/* `config` doubles each dollar sign. */
static const char *unescape_dollar_signs(struct arena *arena, const char *string)
{
	char *unescaped = arena_allocate(arena, 1, strlen(string) + 1), *next = unescaped;
	for (; *string; string += 1 + string_starts_with(string, "$$"))
		*next++ = *string;
	return unescaped;
}

static int read_configuration(struct project *project, const struct buffer *compose_file,
			      bool with_merged, json_t **ret_configuration)
{
	struct process process = project_build_compose_file_command(project, "-", with_merged);
	PROCESS_ADD(project->arena, &process, "--profile", "*", "config", "--format", "json");
	process.input = compose_file;
	struct buffer output;
	int result = project_query(project, process, &output);
	if (result < 0)
		return result;
	*ret_configuration = json_loads(
		unescape_dollar_signs(project->arena, buffer_get_string(&output)), 0, nullptr);
	if (!json_object_get(*ret_configuration, "services"))
		return system_error_set(&project->error, -EBADMSG,
					"cannot read what `docker compose config` printed");
	return 0;
}

int check_merged_files(struct project *project, const struct buffer *compose_file)
{
	struct merge merge = { .project = project };
	int result = read_configuration(project, compose_file, false, &merge.generated);
	if (result == 0)
		result = read_configuration(project, compose_file, true, &merge.merged);
	if (result == 0)
		compare_configurations(&merge);
	json_decref(merge.generated);
	json_decref(merge.merged);
	return result;
}
