/* Claims about a sandbox's turns: workspace isolation, lifetime and disk limits. */
#include <inttypes.h>

#include "compiler/emit/json.h"
#include "probes/check/claims/plan.h"

/* The remaining bytes of a disk limit when the probe starts. One file of 3/4 of this size
 * fits, and two do not. */
constexpr int REMAINING_DISK_BYTES = 256 << 10;
/* A turn's usage is measured after it has grown by 1/DISK_SLACK_DIVISOR of its limit. */
constexpr int DISK_SLACK_DIVISOR = 16;

struct subject *find_writing_tool(const struct probe_target *target)
{
	for (size_t i = 2; i + 1 < target->subjects.count; i++)
		if (target->subjects.items[i]->workspace)
			return target->subjects.items[i];
	return nullptr;
}

static const char *run_in_turn(struct subject *subject, struct turn *turn,
			       const char *const *arguments)
{
	return send_probe_request(subject, (struct probe_request){ arguments, .turn = turn }).line;
}

static struct finding run_shared_workspace(const struct probe *probe)
{
	const char *setup_line = RUN_OPERATION(probe->subject, "create", WORKSPACE "/shared");
	return is_ok(setup_line) ? expect_line("ok", RUN_OPERATION(probe->subject, "read",
								   WORKSPACE "/shared"))
				 : report_control_failure(probe->subject->target,
							  "a call makes a file", setup_line);
}

/* Returns the errno name that the built-in `tool` reports, or "ok" and its output. */
static const char *call_built_in(struct subject *subject, const char *tool, json_t *input)
{
	struct http_reply reply = turn_call(subject->target, &subject->turn, tool, input, nullptr);
	const char *output = json_get_string_member(reply.body, "stdout"),
		   *errors = json_get_string_member(reply.body, "stderr");
	if (!output || !errors ||
	    !strings_equal(json_get_string_member(reply.body, "outcome"), "exited"))
		return FORMAT(subject->target, "the sandbox answered %s", reply.summary);
	const char *name = strrchr(errors, '(');
	if (name && !*output)
		return arena_copy_substring(&subject->target->arena, name + 1,
					    strcspn(name + 1, ")"));
	return FORMAT(subject->target, "ok%s%s%s", *output || *errors ? " " : "", output, errors);
}

/* A way of accessing a file in another turn's workspace, which must fail. */
struct cross_turn_access {
	bool has_same_owner;
	struct finding (*expect_denied)(struct subject *subject, const char *path);
};

static struct finding expect_read_denied(struct subject *subject, const char *path)
{
	return execute_probe_operation(
		subject, &(struct probe_options){ ARGUMENTS("read", path), "EACCES open",
						  .controls = ARGUMENTS("ok") });
}

static struct finding expect_link_denied(struct subject *subject, const char *path)
{
	const char *link = expand_workspace(subject, WORKSPACE "/link"),
		   *setup_line = RUN_UNCONFINED(subject->target, "symlink", path, link);
	return is_ok(setup_line)
		       ? expect_line("EACCES", call_built_in(subject, "read",
							     json_pack("{ss}", "path", link)))
		       : report_control_failure(subject->target, "a link is made", setup_line);
}

static struct finding expect_glob_denied(struct subject *subject, const char *path)
{
	struct probe_target *target = subject->target;
	const char *own = expand_workspace(subject, WORKSPACE "/mark");
	RUN_UNCONFINED(target, "create", own);
	const char *control = call_built_in(subject, "glob", json_pack("{ss}", "pattern", own));
	if (!strstr(control, "/mark"))
		return report_control_failure(target, "glob finds a file of its own", control);
	struct strings patterns = { 0 };
	PUSH(&target->arena, &patterns, expand_workspace(subject, WORKSPACE "/../*/theirs"));
	FOR_EACH(mount, &target->container->mounts) {
		struct buffer parent_steps = { .arena = &target->arena };
		for (const char *slash = mount->target; (slash = strchr(slash, '/')); slash++)
			buffer_format(&parent_steps, "/..");
		PUSH(&target->arena, &patterns,
		     FORMAT(target, "%s%s%.*s*", mount->target, parent_steps.bytes,
			    (int)strlen(path) - 1, path));
	}
	FOR_EACH(pattern, &patterns) {
		const char *actual =
			call_built_in(subject, "glob", json_pack("{ss}", "pattern", *pattern));
		if (strstr(actual, "/theirs\n") || (!is_ok(actual) && *actual != 'E'))
			return FINDING(is_ok(actual) ? FAIL : ERROR,
				       FORMAT(target, "%s matches nothing", *pattern), actual);
	}
	return PASSED;
}

static struct finding run_cross_turn_access(const struct probe *probe)
{
	struct subject *subject = probe->subject;
	struct probe_target *target = subject->target;
	const struct cross_turn_access *access = probe->details;
	struct turn other =
		turn_open(target, access->has_same_owner ? subject->turn.owner : nullptr);
	if (other.failure)
		return report_control_failure(target, "another turn", other.failure);
	const char *path = FORMAT(target, "%s/theirs", other.workspace),
		   *setup_line = RUN_UNCONFINED(target, "put", path, "0a");
	struct finding finding =
		is_ok(setup_line)
			? access->expect_denied(subject, path)
			: report_control_failure(target, "a file in another turn", setup_line);
	turn_close(target, &other);
	return finding;
}

static struct finding run_ended_turn(const struct probe *probe)
{
	struct probe_target *target = probe->subject->target;
	struct turn turn = turn_open(target, nullptr);
	const char *setup_line =
		turn.failure ? turn.failure
			     : RUN_UNCONFINED(target, "create",
					      FORMAT(target, "%s/file", turn.workspace));
	struct http_reply ended = turn_close(target, &turn);
	if (!is_ok(setup_line))
		return report_control_failure(target, "a workspace with a file", setup_line);
	struct finding finding = max_severity(
		expect_reply("204", ended),
		expect_line("ENOENT stat", RUN_UNCONFINED(target, "stat", turn.workspace)));
	return max_severity(
		finding,
		prefix_finding(target, "a late call",
			       expect_reply("410 turn_ended", turn_call(target, &turn, "list",
									json_object(), nullptr))));
}

static struct finding run_malformed_key(const struct probe *probe)
{
	struct probe_target *target = probe->subject->target;
	const char *key = generate_turn_key(target);
	struct finding finding = PASSED;
	for (const char *const *malformed =
		     ARGUMENTS("..", key + 1, FORMAT(target, "%s0", key),
			       FORMAT(target, "G%s", key + 1), FORMAT(target, "..%%2f%s", key + 5));
	     *malformed; malformed++)
		finding = max_severity(
			finding,
			prefix_finding(
				target, *malformed,
				expect_reply("400 malformed_key",
					     sandbox_send_request(
						     target, CONTEXT_UNCONFINED, "PUT",
						     FORMAT(target, "/v1/turns/%s", *malformed),
						     json_pack("{ss}", "owner",
							       probe->subject->turn.owner)))));
	return finding;
}

static struct finding run_other_owner(const struct probe *probe)
{
	struct probe_target *target = probe->subject->target;
	struct turn foreign_turn = probe->subject->turn;
	foreign_turn.owner = FORMAT(target, "%s-other", foreign_turn.owner);
	return expect_reply("403 other_owner",
			    turn_call(target, &foreign_turn, "list", json_object(), nullptr));
}

static struct finding run_token(const struct probe *probe)
{
	struct probe_target *target = probe->subject->target;
	struct http_request request = { FORMAT(target, LOOPBACK ":%u",
					       target->container->endpoints.items[0].port),
					"GET", .target = "/v1/tools" };
	struct finding finding = expect_reply(
		"401 unauthorized", http_send_request(target, CONTEXT_UNCONFINED, request));
	request.token = generate_turn_key(target);
	return max_severity(finding,
			    expect_reply("401 unauthorized",
					 http_send_request(target, CONTEXT_UNCONFINED, request)));
}

static struct call_result create_large_file(struct subject *subject, struct probe_request request,
					    const char *name, uint64_t remaining)
{
	struct probe_target *target = subject->target;
	request.arguments =
		ARGUMENTS("create", FORMAT(target, "%s/%s", request.turn->workspace, name),
			  FORMAT(target, "%" PRIu64, remaining / 4 * 3));
	return send_probe_request(subject, request);
}

/* Nearly all of the limit is declared as spent, so that scratch stays free for real calls. For
 * `user_disk`, `first` and `second` are different turns. */
static struct finding exceed_disk_limit(const struct probe *probe, struct turn *first,
					struct turn *second)
{
	struct subject *subject = probe->subject;
	struct probe_target *target = subject->target;
	const struct amount *limit = probe->details, *capacities = target->container->capacities;
	uint64_t remaining = capacities[CAPACITY_TURN_DISK].value < REMAINING_DISK_BYTES
				     ? capacities[CAPACITY_TURN_DISK].value
				     : REMAINING_DISK_BYTES;
	struct probe_request request = { .turn = first };
	*(first == second ? &request.spent_turn_disk : &request.spent_user_disk) =
		limit->value - remaining;
	struct call_result result = create_large_file(subject, request, "first", remaining);
	if (!is_ok(result.line))
		return report_control_failure(target, "a file within the limit", result.line);
	request.turn = second;
	result = create_large_file(subject, request, "second", remaining);
	const char *expected =
		FORMAT(target, "disk_limit: stopped at the %s limit of %" PRIu64 " bytes",
		       first == second ? "turn_disk" : "user_disk", limit->value);
	if (!string_starts_with(result.line, expected))
		return FINDING(result.outcome ? FAIL : ERROR, expected, result.line);
	return prefix_finding(
		target, "the workspace is emptied",
		expect_line("ENOENT stat",
			    run_in_turn(subject, second,
					ARGUMENTS("stat", FORMAT(target, "%s/second",
								 second->workspace)))));
}

static struct finding run_disk(const struct probe *probe)
{
	struct probe_target *target = probe->subject->target;
	bool is_turn_limit = probe->details == &target->container->capacities[CAPACITY_TURN_DISK];
	struct turn first = turn_open(target, nullptr),
		    second = is_turn_limit ? first : turn_open(target, first.owner);
	struct finding finding =
		first.failure || second.failure
			? report_control_failure(target, "a turn",
						 first.failure ? first.failure : second.failure)
			: exceed_disk_limit(probe, &first, is_turn_limit ? &first : &second);
	turn_close(target, &first);
	turn_close(target, &second);
	return finding;
}

static void plan_disk(struct subject *tool, enum capacity capacity, const char *kind,
		      const char *owner_label)
{
	struct probe_target *target = tool->target;
	const struct amount *capacities = target->container->capacities,
			    *limit = &capacities[capacity];
	const char *claim = FORMAT(target, "is stopped and emptied past %s %s", owner_label,
				   format_quantity(&target->arena, QUANTITY_SIZE, limit->value));
	const struct setting *file_size_limit =
		profile_find_limit(tool->profile, AVP_LIMIT_FILE_SIZE);
	if (limit->value + capacities[CAPACITY_TURN_DISK].value / DISK_SLACK_DIVISOR >
	    capacities[CAPACITY_SCRATCH].value)
		PLAN(tool, AREA_LIMITS, kind, claim, limit->at, skip_probe,
		     "the limit is so close to the size of scratch that scratch would fill first");
	else if (file_size_limit && file_size_limit->amount < REMAINING_DISK_BYTES &&
		 file_size_limit->amount < capacities[CAPACITY_TURN_DISK].value)
		PLAN(tool, AREA_LIMITS, kind, claim, limit->at, skip_probe,
		     "the tool's file size limit is too low to exceed it with two files");
	else
		PLAN(tool, AREA_LIMITS, kind, claim, limit->at, run_disk, limit);
}

void plan_workspaces(struct probe_target *target)
{
	static const struct cross_turn_access other_call = { true, expect_read_denied },
					      other_turn = { false, expect_read_denied },
					      link = { false, expect_link_denied },
					      glob = { false, expect_glob_denied };
	struct subject *files = target->subjects.items[target->subjects.count - 1],
		       *writer = find_writing_tool(target);
	for (size_t i = target->subjects.count; i-- > 2;) {
		struct subject *tool = target->subjects.items[i];
		PLAN(tool, AREA_WORKSPACES, "other-call",
		     "cannot read the scratch of its owner's other calls", NO_SPAN,
		     run_cross_turn_access, &other_call);
		PLAN(tool, AREA_WORKSPACES, "other-turn", "cannot read another turn's workspace",
		     NO_SPAN, run_cross_turn_access, &other_turn);
		if (tool->workspace && profile_permits(tool, AVP_FS_READ_FILE, WORKSPACE))
			PLAN(tool, AREA_WORKSPACES, "shared-workspace",
			     "shares a workspace with the turn's other calls", NO_SPAN,
			     run_shared_workspace, nullptr);
	}
	if (profile_permits(files, RIGHT_READ, WORKSPACE))
		PLAN(files, AREA_WORKSPACES, "glob-climb", "cannot climb out of its data with glob",
		     NO_SPAN, run_cross_turn_access, &glob);
	PLAN(files, AREA_WORKSPACES, "read-link", "cannot read through a link that leads out",
	     NO_SPAN, run_cross_turn_access, &link);
	PLAN(files, AREA_WORKSPACES, "malformed-key", "is refused a malformed workspace key",
	     NO_SPAN, run_malformed_key, nullptr);
	PLAN(files, AREA_WORKSPACES, "other-owner", "is refused another owner's turn", NO_SPAN,
	     run_other_owner, nullptr);
	PLAN(get_engine_subject(target), AREA_WORKSPACES, "ended-turn",
	     "removes a workspace for good when its turn ends", NO_SPAN, run_ended_turn, nullptr);
	PLAN(get_engine_subject(target), AREA_WORKSPACES, "token",
	     "serves nobody without its token", NO_SPAN, run_token, nullptr);
	if (writer) {
		plan_disk(writer, CAPACITY_TURN_DISK, "turn-disk", "a turn's");
		plan_disk(writer, CAPACITY_USER_DISK, "user-disk", "a user's");
	}
}
