/* Parses a profile's actions and converts them to a policy's. */
#include <errno.h>

#include "base/strings.h"
#include "tools/import/importer.h"

constexpr int MAX_ERRNO = 4095;

static const struct action_name {
	const char *name;
	uint32_t action;
} action_names[] = {
	{ "SCMP_ACT_ALLOW", SECCOMP_RET_ALLOW },
	{ "SCMP_ACT_ERRNO", SECCOMP_RET_ERRNO },
	{ "SCMP_ACT_TRAP", SECCOMP_RET_TRAP },
	{ "SCMP_ACT_KILL_PROCESS", SECCOMP_RET_KILL_PROCESS },
	{ "SCMP_ACT_KILL", SECCOMP_RET_KILL_THREAD },
	{ "SCMP_ACT_KILL_THREAD", SECCOMP_RET_KILL_THREAD },
	{ "SCMP_ACT_LOG", SECCOMP_RET_LOG },
	{ "SCMP_ACT_TRACE", SECCOMP_RET_TRACE },
	{ "SCMP_ACT_NOTIFY", SECCOMP_RET_USER_NOTIF },
};

/* Podman's field, a name or a number, takes precedence over the standard one. */
static bool read_errno(struct importer *importer, struct field object, struct action_keys keys,
		       uint64_t *ret_number)
{
	struct field named = field_get_member(importer, object, keys.errno_name);
	const char *name = "";
	if (!read_unsigned(importer, field_get_member(importer, object, keys.errno_number),
			   MAX_ERRNO, ret_number) ||
	    !read_string(importer, named, &name))
		return false;
	if (!*name)
		return true;
	const struct constant *known = find_errno_by_name(name);
	*ret_number = known ? (uint64_t)known->value[0] : strtoull(name, nullptr, 10);
	return known || (!name[strspn(name, "0123456789")] && *ret_number <= MAX_ERRNO) ||
	       field_fail(importer, named, "an errno such as \"EPERM\"");
}

bool read_profile_action(struct importer *importer, struct field object, struct action_keys keys,
			 uint32_t *ret_action)
{
	struct field field = field_get_member(importer, object, keys.action);
	uint64_t number = EPERM;
	if (!read_errno(importer, object, keys, &number))
		return false;
	for (size_t i = 0; i < ARRAY_LEN(action_names); i++) {
		if (!strings_equal(json_string_value(field.value), action_names[i].name))
			continue;
		*ret_action = action_names[i].action;
		if (*ret_action == SECCOMP_RET_ERRNO || *ret_action == SECCOMP_RET_TRACE)
			*ret_action |= (uint32_t)number;
		return true;
	}
	return field_fail(importer, field, "an action such as \"SCMP_ACT_ERRNO\"");
}

uint32_t convert_action(uint32_t action)
{
	switch (action & SECCOMP_RET_ACTION_FULL) {
	case SECCOMP_RET_KILL_THREAD:
		return SECCOMP_RET_KILL_PROCESS;
	case SECCOMP_RET_LOG:
		return SECCOMP_RET_ERRNO | EPERM;
	/* The kernel returns ENOSYS when there is no tracer or listener. */
	case SECCOMP_RET_TRACE:
	case SECCOMP_RET_USER_NOTIF:
		return SECCOMP_RET_ERRNO | ENOSYS;
	default:
		return action;
	}
}

void add_action_note(struct importer *importer, uint32_t action, const char *subject)
{
	if (convert_action(action) == action)
		return;
	const struct action_name *known = action_names;
	while (known->action != (action & SECCOMP_RET_ACTION_FULL))
		known++;
	import_add_note(importer, subject, "A policy has no %s, so each of these %s", known->name,
			describe_verdict(importer->arena, convert_action(action)));
}
