/* Assigns each parameter its value, and checks each path against its bound. */
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "runtime/launch/libavp/planner.h"

static int check_setting(struct avp_planner *planner, const char *const *setting)
{
	int length = (int)strcspn(*setting, "=");
	if (!(*setting)[length])
		return avp_fail(planner->error, EINVAL, "the setting '%.200s' is not NAME=VALUE",
				*setting);
	AVP_FOR_EACH_RECORD(record, avp_get_children(planner->plan->profile)) {
		if (record->kind != AVP_RECORD_PARAMETER ||
		    strncmp(avp_get_name(record), *setting, (size_t)length) != 0 ||
		    avp_get_name(record)[length])
			continue;
		if (avp_find_variable(setting + 1, *setting))
			return avp_fail(planner->error, EINVAL, "parameter '%s' is set twice",
					avp_get_name(record));
		return 0;
	}
	return avp_fail(planner->error, EINVAL, "profile '%.100s' has no parameter '%.*s'",
			avp_get_name(planner->plan->profile), length, *setting);
}

/* Joins `path` to `start`, dropping "." and empty components. Only leading ".." components are
 * resolved, because only `start` is known to have no symlink. Returns nullptr if out of memory. */
static char *join_paths(const char *start, const char *path)
{
	char *joined = malloc(strlen(start) + strlen(path) + sizeof("/"));
	if (!joined)
		return nullptr;
	char *end = stpcpy(joined, strcmp(start, "/") == 0 ? "" : start);
	bool within_start = true;
	for (size_t length; *path; path += length + (path[length] == '/')) {
		length = strcspn(path, "/");
		if (length == 0 || (length == 1 && *path == '.'))
			continue;
		within_start &= length == 2 && memcmp(path, "..", 2) == 0;
		if (!within_start)
			end = mempcpy(stpcpy(end, "/"), path, length);
		else if (end > joined)
			end = memrchr(joined, '/', (size_t)(end - joined));
	}
	stpcpy(end, end == joined ? "/" : "");
	return joined;
}

static char *make_absolute(const char *path)
{
	char directory[AVP_PATH_SIZE];
	if (*path == '/')
		return join_paths("/", path);
	return getcwd(directory, sizeof(directory)) ? join_paths(directory, path) : nullptr;
}

static const char *find_supplied_value(const struct avp_planner *planner,
				       const struct avp_record *record)
{
	const struct avp_request *request = planner->request;
	const struct avp_record *variable =
		avp_find_record(avp_get_children(record), AVP_RECORD_DEFAULT_VARIABLE);
	const char *value = avp_find_variable(request->settings, avp_get_name(record));
	if (value || !variable)
		return value;
	/* An empty variable names no path, and by custom counts as unset. */
	value = avp_find_variable(request->environment, avp_get_string(variable));
	return value && !*value && record->key == AVP_PARAMETER_PATH ? nullptr : value;
}

static int has_identity(void *expected, struct avp_identity identity)
{
	return avp_compare_identities(*(struct avp_identity *)expected, identity) == 0;
}

/* A value that does not exist is checked by its deepest ancestor that does. */
static int check_bound(struct avp_planner *planner, const struct avp_parameter *parameter,
		       const struct avp_record *bound)
{
	struct avp_location location;
	struct avp_file bound_file;
	int result = avp_open_path_expression(planner, bound, false, &location);
	if (result == 0)
		result = avp_stat_file(location.fd, "", &bound_file);
	if (result == 0)
		result = avp_visit_ancestors(parameter->location, has_identity,
					     &bound_file.identity);
	avp_location_close(&location);
	if (result < 0)
		return avp_fail_to_open(planner, bound, result);
	if (result > 0)
		return 0;
	return avp_fail(planner->error, EACCES,
			"parameter '%.60s' is '%s', which is not under '%s'",
			avp_get_name(parameter->record),
			avp_format_path_expression(planner, parameter->record).text,
			avp_format_path_expression(planner, bound).text);
}

static int fill_parameter(struct avp_planner *planner, struct avp_parameter *parameter,
			  bool stepwise)
{
	const struct avp_record *record = parameter->record;
	const struct avp_record *default_value =
		avp_find_record(avp_get_children(record), AVP_RECORD_DEFAULT);
	const struct avp_record *bound =
		avp_find_record(avp_get_children(record), AVP_RECORD_BOUND);
	const char *name = avp_get_name(record), *supplied = find_supplied_value(planner, record);
	bool is_path = record->key == AVP_PARAMETER_PATH;
	if (supplied ? is_path && !*supplied : !default_value)
		return avp_fail(planner->error, EINVAL,
				"parameter '%.100s' needs a value: --set %.100s=%s", name, name,
				is_path ? "PATH" : "TEXT");

	if (!is_path)
		parameter->value = strdup(supplied ? supplied : avp_get_string(default_value));
	else if (supplied)
		parameter->value = make_absolute(supplied);
	else
		parameter->value = join_paths(
			default_value->key ? planner->parameters[default_value->key - 1].value
					   : "/",
			avp_get_string(default_value));
	if (!parameter->value)
		return avp_fail(planner->error, errno, "cannot fill parameter '%.100s': %m", name);
	if (!is_path)
		return 0;

	parameter->error = supplied ? avp_open_parameter(planner, parameter, stepwise)
				    : avp_open_path_expression(planner, default_value, stepwise,
							       &parameter->location);
	if (parameter->error < 0 && !avp_is_absent(parameter->error))
		return avp_fail_to_open(planner, record, parameter->error);
	return bound ? check_bound(planner, parameter, bound) : 0;
}

int avp_fill_parameters(struct avp_planner *planner)
{
	struct avp_records records = avp_get_children(planner->plan->profile);
	int result = 0;
	for (const char *const *setting = planner->request->settings;
	     result == 0 && setting && *setting; setting++)
		result = check_setting(planner, setting);

	bool stepwise = planner->needs_ancestors;
	AVP_FOR_EACH_RECORD(record, records)
		if (record->kind == AVP_RECORD_PARAMETER &&
		    avp_find_record(avp_get_children(record), AVP_RECORD_BOUND))
			stepwise = true;

	AVP_FOR_EACH_RECORD(record, records) {
		if (result < 0 || record->kind != AVP_RECORD_PARAMETER)
			continue;
		struct avp_parameter *parameter = &planner->parameters[planner->parameter_count++];
		*parameter = (struct avp_parameter){ record, .location = { -1, -1 } };
		result = fill_parameter(planner, parameter, stepwise);
	}
	return result;
}
