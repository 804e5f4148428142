/* Opens the paths that a profile names. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "runtime/launch/libavp/planner.h"

/* A walk returns these errnos for no other reason. */
constexpr int LINK_BENEATH_PARAMETER = -EMLINK;
constexpr int LINK_IN_PROC = -EXDEV;

constexpr int MAX_RESOLVE_ATTEMPTS = 100;

struct open_context {
	struct avp_planner *planner;
	const struct avp_record *record;
};

/* Whether the call could have created the link is known only once every grant is open. */
static int mark_link(void *context, struct avp_link *link)
{
	const struct open_context *source = context;
	if (link->in_proc)
		return LINK_IN_PROC;
	struct avp_mark mark = { .role = AVP_ABOVE_LINK, UINT64_MAX, source->record };
	int result = avp_mark_ancestors(source->planner,
					(struct avp_location){ link->directory, -1 }, mark);
	/* A link that cannot be checked is not an absent file. */
	return avp_is_absent(result) ? -EPERM : result < 0 ? result : AVP_FOLLOW_TARGET;
}

static int reject_link(void *, struct avp_link *)
{
	return LINK_BENEATH_PARAMETER;
}

static int open_absolute(struct open_context source, const char *path, bool stepwise,
			 struct avp_location *ret_location)
{
	struct avp_walk walk = { .stepwise = stepwise, .on_link = mark_link, .context = &source };
	*ret_location = (struct avp_location){ -1, -1 };
	return avp_walk_path(&walk, ret_location, path);
}

int avp_open_parameter(struct avp_planner *planner, struct avp_parameter *parameter, bool stepwise)
{
	return open_absolute((struct open_context){ planner, parameter->record }, parameter->value,
			     stepwise, &parameter->location);
}

static int copy_descriptor(int fd, int *ret_copy)
{
	*ret_copy = fd < 0 ? -1 : (int)SYS(fcntl, fd, F_DUPFD_CLOEXEC, 0);
	return fd >= 0 && *ret_copy < 0 ? *ret_copy : 0;
}

int avp_open_path_expression(struct avp_planner *planner, const struct avp_record *record,
			     bool stepwise, struct avp_location *ret_location)
{
	if (!record->key)
		return open_absolute((struct open_context){ planner, record },
				     avp_get_string(record), stepwise, ret_location);

	/* Starts at the parameter's descriptor, so every rule refers to the file that was checked
	 * against the bound. */
	const struct avp_parameter *parameter = &planner->parameters[record->key - 1];
	struct avp_walk walk = { .stepwise = stepwise, .on_link = reject_link };
	*ret_location = (struct avp_location){ -1, -1 };
	int result = copy_descriptor(parameter->location.fd, &ret_location->fd);
	if (result == 0)
		result = copy_descriptor(parameter->location.parent, &ret_location->parent);
	if (result == 0)
		result = parameter->error;
	return result < 0 ? result : avp_walk_path(&walk, ret_location, avp_get_string(record));
}

char *avp_get_descriptor_path(int fd, const char *beneath)
{
	char link[32], path[AVP_PATH_SIZE];
	snprintf(link, sizeof(link), "/proc/self/fd/%d", fd);
	ssize_t length = readlink(link, path, sizeof(path));
	if (length < 0)
		return nullptr;
	if ((size_t)length + 1 + strlen(beneath) >= sizeof(path)) {
		errno = ENAMETOOLONG;
		return nullptr;
	}
	stpcpy(stpcpy(path + length, *beneath && length > 1 ? "/" : ""), beneath);
	return strdup(path);
}

/* The longest prefix of a path expression that exists, and the remainder. */
struct partial_path {
	struct avp_location location;
	struct avp_file file;
	char remaining_path[AVP_PATH_SIZE];
};

static int open_existing_prefix(struct avp_planner *planner, const struct avp_record *record,
				struct partial_path *ret_partial)
{
	struct avp_location *location = &ret_partial->location;
	*ret_partial->remaining_path = '\0';
	int result = avp_open_path_expression(planner, record, false, location);
	if (avp_is_absent(result)) {
		char full_path[2 * AVP_PATH_SIZE];
		const char *start = record->key ? planner->parameters[record->key - 1].value : "";
		struct avp_walk walk = { .stepwise = true,
					 .on_link = mark_link,
					 .context = &(struct open_context){ planner, record },
					 .remaining_path = ret_partial->remaining_path };
		avp_location_close(location);
		if (snprintf(full_path, sizeof(full_path), "%s%s%s", start,
			     *avp_get_string(record) ? "/" : "",
			     avp_get_string(record)) >= (int)sizeof(full_path))
			return -ENAMETOOLONG;
		result = avp_walk_path(&walk, location, full_path);
	}
	return result < 0 && !avp_is_absent(result)
		       ? result
		       : avp_stat_file(location->fd, "", &ret_partial->file);
}

/* A file that is moved or removed while it is open has another path in /proc, such as "x
 * (deleted)". So the path is used only if `record` still resolves to the same file afterwards. */
int avp_resolve_path_expression(struct avp_planner *planner, const struct avp_record *record,
				char **ret_path, struct avp_identity *ret_identity)
{
	int result = -EAGAIN;
	for (int attempt = 0; result == -EAGAIN && attempt < MAX_RESOLVE_ATTEMPTS; attempt++) {
		struct partial_path first, second = { .location = { -1, -1 } };
		result = open_existing_prefix(planner, record, &first);
		*ret_path = result == 0 ? avp_get_descriptor_path(first.location.fd,
								  first.remaining_path)
					: nullptr;
		if (result == 0)
			result =
				*ret_path ? open_existing_prefix(planner, record, &second) : -errno;
		if (result == 0 &&
		    (avp_compare_identities(first.file.identity, second.file.identity) != 0 ||
		     strcmp(first.remaining_path, second.remaining_path) != 0))
			result = -EAGAIN;
		avp_location_close(&first.location);
		avp_location_close(&second.location);
		if (result == 0) {
			*ret_identity = first.file.identity;
			return *first.remaining_path == '\0';
		}
		free(*ret_path);
		*ret_path = nullptr;
	}
	return result;
}

struct avp_path_label avp_format_path_expression(const struct avp_planner *planner,
						 const struct avp_record *record)
{
	const char *start = "", *rest = "";
	if (record->kind == AVP_RECORD_PARAMETER) {
		for (size_t i = 0; i < planner->parameter_count; i++)
			if (planner->parameters[i].record == record)
				start = planner->parameters[i].value;
	} else {
		start = record->key ? planner->parameters[record->key - 1].value : "";
		rest = avp_get_string(record);
	}
	struct avp_path_label name;
	const char *slash = *start && *rest && strcmp(start, "/") != 0 ? "/" : "";
	if (snprintf(name.text, sizeof(name.text), "%s%s%s", start, slash, rest) >=
	    (int)sizeof(name.text))
		memcpy(name.text + sizeof(name.text) - sizeof("..."), "...", sizeof("..."));
	return name;
}

int avp_fail_to_open(struct avp_planner *planner, const struct avp_record *record, int error)
{
	struct avp_path_label name = avp_format_path_expression(planner, record);
	if (error == LINK_BENEATH_PARAMETER)
		return avp_fail(
			planner->error, ELOOP,
			"'%s' goes through a link, and none is followed beneath a parameter",
			name.text);
	if (error == LINK_IN_PROC)
		return avp_fail(
			planner->error, ELOOP,
			"'%s' goes through a link in /proc, which would mean the launcher's "
			"own files",
			name.text);
	return avp_fail(planner->error, -error, "cannot open '%s': %m", name.text);
}

int avp_visit_ancestors(struct avp_location location,
			int (*visit)(void *context, struct avp_identity identity), void *context)
{
	if (location.parent < 0)
		return avp_walk_ancestors(location.fd, visit, context);
	struct avp_file file;
	int result = avp_stat_file(location.fd, "", &file);
	if (result == 0)
		result = visit(context, file.identity);
	return result != 0 ? result : avp_walk_ancestors(location.parent, visit, context);
}
