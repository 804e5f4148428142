/* The command's arguments and environment, copied so that the caller can free the request. */
#include <stdlib.h>
#include <string.h>

#include "runtime/launch/libavp/planner.h"

#define DEFAULT_SEARCH_PATH "/usr/local/bin:/usr/bin:/bin"

const char *avp_find_variable(const char *const *list, const char *name)
{
	size_t length = strcspn(name, "=");
	/* NOLINTNEXTLINE(clang-analyzer-security.ArrayBound): `list` ends in nullptr */
	for (; list && *list; list++)
		if (strncmp(*list, name, length) == 0 && (*list)[length] == '=')
			return *list + length + 1;
	return nullptr;
}

/* Used twice: with `list` nullptr to compute the sizes, then to copy. */
struct vector_builder {
	char **list, *strings;
	size_t count, size;
};

static void begin_entry(struct vector_builder *builder)
{
	if (builder->list)
		/* NOLINTNEXTLINE(clang-analyzer-security.ArrayBound): sized by the first pass */
		builder->list[builder->count] = builder->strings + builder->size;
	builder->count++;
}

static void add_bytes(struct vector_builder *builder, const char *bytes, size_t size)
{
	if (builder->list)
		memcpy(builder->strings + builder->size, bytes, size);
	builder->size += size;
}

static void add_entry(struct vector_builder *builder, const char *string)
{
	begin_entry(builder);
	add_bytes(builder, string, strlen(string) + 1);
}

static void add_variable(struct vector_builder *builder, const struct avp_planner *planner,
			 const struct avp_record *variable)
{
	const char *name = avp_get_string(variable), *rest = strchrnul(name, '=');
	const char *value = variable->key ? planner->parameters[variable->key - 1].value : "";
	if (variable->flags & AVP_INHERIT)
		value = avp_find_variable(planner->request->environment, name);
	if (!value)
		return;
	begin_entry(builder);
	add_bytes(builder, name, (size_t)(rest - name));
	add_bytes(builder, "=", 1);
	add_bytes(builder, value, strlen(value));
	rest += *rest == '=';
	add_bytes(builder, rest, strlen(rest) + 1);
}

static bool profile_sets_variable(const struct avp_plan *plan, const char *entry)
{
	size_t length = strcspn(entry, "=");
	AVP_FOR_EACH_RECORD(record, avp_get_children(plan->profile))
		if (record->kind == AVP_RECORD_VARIABLE &&
		    strcspn(avp_get_string(record), "=") == length &&
		    memcmp(avp_get_string(record), entry, length) == 0)
			return true;
	return false;
}

/* Returns where the environment begins in the list. A slot is left after each part, for nullptr. */
static size_t pack_strings(struct vector_builder *builder, const struct avp_planner *planner)
{
	for (const char *const *argument = planner->request->argv; *argument; argument++)
		add_entry(builder, *argument);
	size_t environment = ++builder->count;

	AVP_FOR_EACH_RECORD(record, avp_get_children(planner->plan->profile))
		if (record->kind == AVP_RECORD_VARIABLE)
			add_variable(builder, planner, record);
	const char *const *entry = planner->request->environment;
	for (; avp_is_container(planner->plan) && entry && *entry; entry++)
		if (!profile_sets_variable(planner->plan, *entry))
			add_entry(builder, *entry);
	builder->count++;
	return environment;
}

int avp_plan_command(struct avp_planner *planner)
{
	struct avp_plan *plan = planner->plan;
	struct vector_builder sizes = { 0 };
	pack_strings(&sizes, planner);
	plan->argv = calloc(1, sizes.count * sizeof(char *) + sizes.size);
	if (!plan->argv)
		return avp_fail(planner->error, ENOMEM, "cannot copy the command: %m");
	struct vector_builder builder = { plan->argv,
					  .strings = (char *)(plan->argv + sizes.count) };
	plan->environment = plan->argv + pack_strings(&builder, planner);

	const char *path = avp_find_variable((const char *const *)plan->environment, "PATH");
	plan->search_path = path ? path : DEFAULT_SEARCH_PATH;
	if (strchr(planner->request->argv[0], '/'))
		plan->search_path = "";
	return 0;
}
