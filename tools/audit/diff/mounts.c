/* Compares containers' mounts. */
#include "base/files.h"
#include "tools/audit/diff/comparison.h"

/* Returns true only if `inner` is within `outer` wherever the policy file is: both must be absolute
 * or both relative, and `inner` must not contain "..". */
static bool is_provably_within(struct arena *arena, const char *inner, const char *outer)
{
	return path_normalize(arena, inner) && (*inner == '/') == (*outer == '/') &&
	       (strings_equal(outer, ".") || path_is_within(inner, outer));
}

static bool mount_covers(const struct comparison *comparison, const struct mount *before,
			 const struct mount *after)
{
	if (before->kind != after->kind || !strings_equal(before->target, after->target) ||
	    (after->writable && !before->writable))
		return false;
	/* The size of SCRATCH_DIRECTORY is compared as a limit. */
	if (after->kind == MOUNT_SCRATCH)
		return after->size <= before->size ||
		       strings_equal(after->target, SCRATCH_DIRECTORY);
	return strings_equal(before->source, after->source) ||
	       (comparison->is_ceiling && after->kind == MOUNT_HOST &&
		is_provably_within(comparison->arena, after->source, before->source));
}

static const char *format_mount(const struct comparison *comparison, const struct mount *mount)
{
	if (mount->kind == MOUNT_SCRATCH)
		return TEXT("scratch %s size %s", QUOTED(mount->target),
			    format_quantity(comparison->arena, QUANTITY_SIZE, mount->size));
	return TEXT("mount %s at %s%s",
		    mount->kind == MOUNT_HOST ? QUOTED(mount->source) : mount->source,
		    QUOTED(mount->target), mount->writable ? " writable" : "");
}

static const char *format_mount_example(const struct comparison *comparison,
					const struct mount *mount)
{
	if (mount->kind == MOUNT_SCRATCH)
		return TEXT("fill %s", QUOTED(mount->target));
	return TEXT("%s %s %s", mount->writable ? "write" : "read",
		    mount->kind == MOUNT_HOST ? "the host's" : "the volume", QUOTED(mount->source));
}

static const struct mount *find_mount_by_target(const struct container *container,
						const char *target)
{
	const struct mount *mount = container_find_mount(container, target);
	return mount && strings_equal(mount->target, target) ? mount : nullptr;
}

/* The key mount restricts the container, so removing it is a widening. */
static void compare_key_mounts(const struct comparison *comparison, const struct mount *before,
			       const struct mount *after)
{
	if (after && comparison->is_new)
		add_widening(comparison, TEXT("signed by %s", QUOTED(after->source)));
	if (before && !(after && strings_equal(before->source, after->source)))
		GAIN("signing",
		     after ? TEXT("bundles signed by %s", QUOTED(after->source))
			   : "unsigned bundles",
		     TEXT("start from a bundle that %s did not sign", QUOTED(before->source)),
		     .at = after ? after->at : (struct span){ 0 }, .before_at = before->at);
}

void compare_mounts(const struct comparison *comparison, const struct container *before,
		    const struct container *after)
{
	compare_key_mounts(comparison, find_mount_by_target(before, KEY_PATH),
			   find_mount_by_target(after, KEY_PATH));
	FOR_EACH(mount, &after->mounts) {
		const struct mount *old = find_mount_by_target(before, mount->target);
		if (!strings_equal(mount->target, KEY_PATH) &&
		    (!old || !mount_covers(comparison, old, mount)))
			GAIN("mounts", format_mount(comparison, mount),
			     format_mount_example(comparison, mount),
			     old ? format_mount(comparison, old) : nullptr, mount->at,
			     old ? old->at : (struct span){ 0 },
			     .replaces = old && !mount_covers(comparison, mount, old));
	}
	/* Removing a mount exposes what the enclosing mount has at its target. */
	FOR_EACH(mask, &before->mounts) {
		const struct mount *enclosing = container_find_mount(after, mask->target);
		if (enclosing && enclosing->kind != MOUNT_SCRATCH &&
		    !strings_equal(enclosing->target, mask->target))
			GAIN("mounts", TEXT("what a mount hid at %s", QUOTED(mask->target)),
			     TEXT("%s at %s", format_mount_example(comparison, enclosing),
				  QUOTED(mask->target)),
			     .at = enclosing->at, .before_at = mask->at);
	}
}
