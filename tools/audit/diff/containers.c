/* Compares containers' images, commands, users and limits. */
#include "tools/audit/diff/comparison.h"

static const char *format_command(const struct comparison *comparison,
				  const struct strings *command)
{
	struct buffer text = { .arena = comparison->arena };
	FOR_EACH(argument, command)
		buffer_join(&text, ", ", QUOTED(*argument));
	return buffer_get_string(&text);
}

/* A ceiling limits permissions, not commands. */
void compare_command(const struct comparison *comparison, const char *noun,
		     const struct strings *before, const struct strings *after, struct span at)
{
	const char *old = before && before->count ? format_command(comparison, before) : nullptr,
		   *new = format_command(comparison, after);
	if (after->count && !strings_equal(old, new) &&
	    (!comparison->is_ceiling || comparison->is_new))
		GAIN("command", TEXT("%s %s", noun, new), TEXT("run %s", new), old, at,
		     .replaces = old);
}

bool image_is_within(const char *image, const char *ceiling)
{
	const char *last_part = strrchr(ceiling, '/') ?: ceiling;
	size_t length = strlen(ceiling);
	if (!length || !string_starts_with(image, ceiling))
		return false;
	const char *rest = image + length;
	if (ceiling[length - 1] == '/' || *rest == '@')
		return true;
	/* "registry:5000/x" is another host than "registry". */
	return !strpbrk(last_part, ":@") && (*rest == '/' || (*rest == ':' && !strchr(rest, '/')));
}

static void compare_images(const struct comparison *comparison, const struct container *before,
			   const struct container *after)
{
	if (strings_equal(before->image, after->image) ||
	    (comparison->is_ceiling &&
	     (!after->image || (before->image && image_is_within(after->image, before->image)))))
		return;
	const char *new = after->image ? QUOTED(after->image) : "none";
	GAIN("image", TEXT("image %s", new), "run other code with all of its rights",
	     before->image ? QUOTED(before->image) : nullptr, after->image_at, before->image_at,
	     .replaces = true);
}

/* Any change of ID gives access to other files, except a change from root. */
static void compare_id(const struct comparison *comparison, const char *noun, uint32_t before,
		       uint32_t after, struct span at)
{
	if (comparison->is_new || (before != after && before != 0))
		GAIN("user", TEXT("%s %u", noun, after),
		     TEXT("use the mounted files of %s %u", noun, after),
		     comparison->is_new ? nullptr : TEXT("%u", before), at, .replaces = after != 0);
}

static const char *format_dependencies(const struct comparison *comparison,
				       const struct container *container)
{
	struct strings names = { 0 };
	FOR_EACH(other, &container->after)
		PUSH(comparison->arena, &names, (*other)->name);
	return names.count ? join_sorted_unique(comparison->arena, names, ", ") : "nothing";
}

static void compare_startup(const struct comparison *comparison, const struct container *before,
			    const struct container *after)
{
	if (before->restart != after->restart)
		add_neutral(comparison,
			    (struct finding){
				    "restart",
				    TEXT("restart %s", restart_keywords.items[after->restart].name),
				    .replaced_text = restart_keywords.items[before->restart].name,
				    .at = after->at });
	const char *old = format_dependencies(comparison, before),
		   *new = format_dependencies(comparison, after);
	if (!strings_equal(old, new))
		add_neutral(comparison, (struct finding){ "order", TEXT("after %s", new),
							  .replaced_text = old, .at = after->at });
}

void compare_containers(const struct comparison *comparison, const struct container *before,
			const struct container *after)
{
	compare_images(comparison, before, after);
	compare_command(comparison, "command", &before->command, &after->command,
			after->command_at);
	compare_command(comparison, "ready runs", &before->ready_command, &after->ready_command,
			after->ready_profile && after->role == ROLE_SERVICE
				? after->ready_profile->at
				: (struct span){ 0 });
	compare_id(comparison, "user", before->user, after->user, after->user_at);
	compare_id(comparison, "group", before->group, after->group, after->user_at);
	compare_startup(comparison, before, after);
	for (enum capacity capacity = 0; capacity < CAPACITY_COUNT; capacity++) {
		const struct amount *old = &before->capacities[capacity],
				    *new = &after->capacities[capacity];
		compare_limit(comparison, &capacity_keywords.items[capacity],
			      old->value ? old : nullptr, new->value ? new : nullptr, new->at);
	}
	FOR_EACH(type, &outbox_keywords)
		if (type->value & after->sandbox.outbox_types & ~before->sandbox.outbox_types)
			GAIN("outbox", TEXT("outbox %s", type->name),
			     TEXT("return a .%s file from a call", type->name),
			     .at = after->sandbox.outbox_at);
	compare_pods(comparison, before, after);
	compare_mounts(comparison, before, after);
	compare_secret_bindings(comparison, before, after);
	compare_reach(comparison, before, after);
	compare_listeners(comparison, before, after);
}
