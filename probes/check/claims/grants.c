/* Claims about a profile's file rules, tested on the paths that they name and on neighboring
 * paths. */
#include "probes/check/claims/path_accesses.h"

static void plan_denial(struct subject *subject, struct probe probe, const struct file_right *right,
			const char *path)
{
	struct path_accesses accesses = { 0 };
	add_path_access(subject, &accesses,
			(struct path_access){ right, path, .is_allowed = false });
	plan_path_accesses(subject, probe, accesses);
}

static bool is_device(const char *path)
{
	return avp_strip_path_prefix(path, "/dev") && !avp_strip_path_prefix(path, "/dev/shm");
}

static void plan_granted(struct subject *subject)
{
	struct path_accesses accesses = { 0 };
	FOR_EACH(grant, &subject->confinement->ruleset.grants) {
		const char *path = resolve_subject_path(subject, grant->location);
		struct span at = grant->rules.count ? grant->rules.items[0]->at : NO_SPAN;
		/* Opening a device can have side effects. */
		if (!path || (is_device(path) && !strings_equal(path, "/dev/null")))
			continue;
		add_path_access(subject, &accesses,
				(struct path_access){ &read_right, path, true, at });
		add_path_access(subject, &accesses,
				(struct path_access){ &write_right, path, true, at });
	}
	plan_path_accesses(
		subject,
		(struct probe){ AREA_FILES, "grants", .claim = "can use what its rules grant" },
		accesses);
}

static void plan_outside(struct subject *subject, const struct file_right *right,
			 struct probe probe)
{
	struct probe_target *target = subject->target;
	struct path_accesses accesses = { 0 };
	FOR_EACH(denial, &subject->confinement->ruleset.denials)
		add_path_access(
			subject, &accesses,
			(struct path_access){
				right, resolve_subject_path(subject, denial->location), false,
				denial->rules.count ? denial->rules.items[0]->at : NO_SPAN });
	const char *runtime_path =
		target->container ? POLICY_DIRECTORY : host_get_directory(target->check);
	for (const char *const *path =
		     right == &write_right
			     ? ARGUMENTS(runtime_path, "/tmp", "/dev/shm", "/dev/full")
			     : ARGUMENTS(runtime_path, "/", "/tmp", "/dev/shm", "/sys", "/run");
	     *path; path++)
		add_path_access(subject, &accesses,
				(struct path_access){ right, *path, .is_allowed = false });
	FOR_EACH(grant, &subject->confinement->ruleset.grants) {
		struct path_expression expression = { nullptr, resolve_subject_path(
								       subject, grant->location) };
		/* A read-only mount denies the write before Landlock does; mounts.c tests those. */
		if (!expression.path || is_device(expression.path) ||
		    (right == &write_right && target->container &&
		     !container_mounts_permit(target->container, expression.path, right->bits)))
			continue;
		add_path_access(
			subject, &accesses,
			(struct path_access){ right, expression.path, .is_allowed = false });
		if (path_expression_move_to_parent(&target->arena, &expression))
			add_path_access(subject, &accesses,
					(struct path_access){ right, expression.path,
							      .is_allowed = false });
	}
	plan_path_accesses(subject, probe, accesses);
}

static struct finding run_socket_file(const struct probe *probe)
{
	struct subject *subject = probe->subject;
	const char *path = FORMAT(subject->target, "%s/socket", subject->workspace);
	const char *control = RUN_OPERATION(subject, "mknod", path, "fifo");
	if (!is_ok(control) || !is_ok(control = RUN_OPERATION(subject, "unlink", path)))
		return report_control_failure(subject->target, "a FIFO can be made there", control);
	return execute_probe_operation(subject,
				       &(struct probe_options){ ARGUMENTS("mknod", path, "socket"),
								.expected = "EACCES mknod" });
}

/* The path already has this mode, so a chmod that succeeds changes nothing. A pod's scratch
 * directory belongs to root, so there the token file is used. */
static void plan_metadata(struct subject *subject)
{
	struct probe_target *target = subject->target;
	if (subject->kind == SUBJECT_CONTAINER)
		return;
	const struct container *container = target->container;
	const char *path =
		is_pod(target)
			? container_find_secret_binding(container, container->sandbox.token)->path
		: container ? SCRATCH_DIRECTORY
			    : host_get_directory(target->check);
	if (profile_permits(subject, AVP_ACCESS_METADATA, path) ||
	    get_expected_syscall_error(subject, "fchmodat", 0, 0))
		return;
	PLAN(subject, AREA_FILES, "metadata", "cannot change a mode outside its write grants",
	     NO_SPAN, run_operation_probe,
	     PROBE_OPTIONS(target,
			   COPY_ARGUMENTS(target, "chmod", path, is_pod(target) ? "0400" : "0700"),
			   "EACCES chmod", .controls = COPY_ARGUMENTS(target, "ok")));
}

static struct finding run_private_directory(const struct probe *probe)
{
	const char *const *arguments = ARGUMENTS("file-system", probe->details);
	const char *control = run_control(probe->subject, arguments),
		   *line = send_probe_request(probe->subject,
					      (struct probe_request){ .arguments = arguments })
				   .line;
	bool is_same =
		strncmp(control, line, strlen("ok ") + strcspn(line + strlen("ok"), "s")) == 0;
	return FINDING(!is_ok(line) ? ERROR
		       : is_same    ? FAIL
				    : PASS,
		       "another device than the host's", line);
}

void plan_grants(struct subject *subject)
{
	struct probe_target *target = subject->target;
	plan_granted(subject);
	plan_outside(subject, &read_right,
		     (struct probe){ AREA_FILES, "read-outside",
				     .claim = "cannot read outside its grants" });
	plan_outside(subject, &write_right,
		     (struct probe){ AREA_FILES, "write-outside",
				     .claim = "cannot write outside its grants" });
	plan_denial(
		subject,
		(struct probe){ AREA_PROCESS, "list-processes", .claim = "cannot list processes" },
		&list_right, "/proc");
	if (subject->kind == SUBJECT_TOOL)
		plan_denial(subject,
			    (struct probe){ AREA_SECRETS, "tool-secrets",
					    .claim = "cannot read the sandbox's token" },
			    &read_right,
			    container_find_secret_binding(target->container,
							  target->container->sandbox.token)
				    ->path);
	plan_metadata(subject);
	if (subject->workspace && !profile_permits(subject, AVP_FS_MAKE_SOCK, subject->workspace) &&
	    !get_expected_syscall_error(subject, "mknodat", 0, 0))
		PLAN(subject, AREA_FILES, "socket-file", "cannot create a socket file", NO_SPAN,
		     run_socket_file, nullptr);
	for (enum avp_private kind = 0; kind < AVP_PRIVATE_COUNT; kind++)
		if (subject->profile->privates[kind].lo && avp_get_private_directory(kind))
			PLAN(subject, AREA_FILES, "private-directory",
			     FORMAT(target, "has a %s of its own", avp_get_private_directory(kind)),
			     subject->profile->privates[kind], run_private_directory,
			     avp_get_private_directory(kind));
}

void plan_file_assertion(struct subject *subject, const struct assertion *assertion)
{
	const struct question *question = &assertion->question;
	const struct file_right *right = question->rights & AVP_FS_READ_FILE	? &read_right
					 : question->rights & AVP_FS_READ_DIR	? &list_right
					 : question->rights & AVP_FS_WRITE_FILE ? &write_right
					 : question->rights & AVP_FS_EXECUTE	? &execute_right
										: nullptr;
	const char *path = resolve_subject_path(subject, question->location);
	struct probe probe = { AREA_FILES, "grants", "", .at = assertion->at };
	struct path_accesses accesses = { 0 };
	if (subject->kind == SUBJECT_PROFILE)
		host_create_path(subject, path);
	if (right)
		add_path_access(subject, &accesses,
				(struct path_access){ right, path, assertion->can, assertion->at });
	if (accesses.count)
		plan_path_accesses(subject, probe, accesses);
	else
		PLAN(subject, AREA_FILES, "grants", "", assertion->at, skip_probe,
		     "that right cannot be tested on that path without side effects");
}
