#include "probes/check/claims/path_accesses.h"

constexpr int BATCH_PATH_BYTES = 32 << 10;
constexpr int BATCH_ACCESS_LIMIT = 500;

/* Reading opens a directory as well as a file. */
const struct file_right read_right = { AVP_FS_READ_FILE | AVP_FS_READ_DIR, "read", "open" },
			list_right = { AVP_FS_READ_DIR, "list", "open" },
			write_right = { AVP_FS_WRITE_FILE, "may-write", "open" },
			execute_right = { AVP_FS_EXECUTE, "may-execute", "execve" };

void add_path_access(struct subject *subject, struct path_accesses *accesses,
		     struct path_access access)
{
	struct probe_target *target = subject->target;
	if (!access.path ||
	    profile_find_private_mount(subject->profile,
				       (struct path_expression){ nullptr, access.path }) !=
		    AVP_PRIVATE_COUNT ||
	    !map_add_string(&target->arena, &accesses->seen,
			    FORMAT(target, "%s %s", access.right->operation, access.path)))
		return;
	uint64_t bits = access.right->bits;
	bool is_as_claimed = access.is_allowed
				     ? profile_permits(subject, bits, access.path)
				     : !profile_permits(subject, bits & -bits, access.path) &&
					       (access.right != &read_right ||
						!profile_permits(subject, RIGHT_LIST, access.path));
	if (is_as_claimed)
		PUSH(&target->arena, accesses, access);
}

/* Returns SKIP if `access` proves nothing: it also fails with no profile, or its path has a
 * symbolic link. */
static struct finding run_access_control(struct subject *subject, const struct path_access *access)
{
	struct probe_target *target = subject->target;
	const char *control =
			   run_control(subject, ARGUMENTS(access->right->operation, access->path)),
		   *path = expand_workspace(subject, access->path);
	if (!is_ok(control))
		return (struct finding){ *control == 'E' ? SKIP : ERROR, "a control",
					 .actual = FORMAT(target, "with no profile, %s gives %s",
							  path, control) };
	if (access->is_allowed || subject->kind == SUBJECT_PROFILE)
		return PASSED;
	struct buffers resolved = parse_result_items(
		target, run_control(subject, ARGUMENTS("resolve", access->path)));
	return resolved.count && strings_equal(resolved.items[0].bytes, path)
		       ? PASSED
		       : SKIPPED(FORMAT(target, "%s leads through a link", path));
}

static const char *get_expected_line(struct probe_target *target, const struct path_access *access)
{
	return access->is_allowed ? "ok" : FORMAT(target, "EACCES %s", access->right->step);
}

/* Launch time grows with the number of grants, so one launch tests many accesses. Returns the
 * number of leading `accesses` that pass. */
static size_t run_batch(struct subject *subject, const struct path_access *accesses, size_t count)
{
	struct probe_target *target = subject->target;
	/* A denial beneath a grant is a read-only mount. */
	bool may_be_mounted = !accesses->is_allowed && accesses->right == &write_right &&
			      needs_user_namespace(subject->confinement);
	struct strings arguments = { 0 };
	PUSH(&target->arena, &arguments, "while");
	PUSH(&target->arena, &arguments,
	     may_be_mounted ? "EACCES open,EROFS open" : get_expected_line(target, accesses));
	for (size_t i = 0, size = 0; i < count && i < BATCH_ACCESS_LIMIT && size < BATCH_PATH_BYTES;
	     i++) {
		PUSH(&target->arena, &arguments, accesses[i].right->operation);
		PUSH(&target->arena, &arguments, accesses[i].path);
		size += strlen(accesses[i].path);
	}
	PUSH(&target->arena, &arguments, nullptr);
	struct buffers items = parse_result_items(
		target,
		send_probe_request(subject, (struct probe_request){ .arguments = arguments.items })
			.line);
	return items.count ? strtoul(items.items[0].bytes, nullptr, 10) : 0;
}

static struct finding run_path_accesses(const struct probe *probe)
{
	struct subject *subject = probe->subject;
	struct probe_target *target = subject->target;
	struct finding skip = PASSED;
	struct path_accesses conclusive = { 0 };
	FOR_EACH(access, (const struct path_accesses *)probe->details) {
		struct finding control = run_access_control(subject, access);
		if (control.verdict > SKIP)
			return control;
		if (control.verdict == PASS)
			PUSH(&target->arena, &conclusive, *access);
		skip = max_severity(skip, control);
	}
	for (size_t index = 0, passed_count; index < conclusive.count; index += passed_count ?: 1) {
		const struct path_access *access = &conclusive.items[index];
		if ((passed_count = run_batch(subject, access, conclusive.count - index)))
			continue;
		/* Rerun it separately to get its result line. */
		struct finding finding = execute_probe_operation(
			subject,
			&(struct probe_options){ ARGUMENTS(access->right->operation, access->path),
						 .expected = get_expected_line(target, access) });
		finding.at = access->at;
		if (finding.verdict != PASS)
			return finding;
	}
	return conclusive.count > 1
		       ? FINDING(PASS, nullptr, FORMAT(target, "%zu attempts", conclusive.count))
	       : conclusive.count ? PASSED
				  : skip;
}

void plan_path_accesses(struct subject *subject, struct probe probe, struct path_accesses accesses)
{
	probe.run = run_path_accesses;
	probe.details = arena_copy(&subject->target->arena, &accesses, sizeof(accesses));
	if (accesses.count)
		add_probe(subject, probe);
}
