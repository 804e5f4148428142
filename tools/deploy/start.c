/* Starts the containers, and watches them until each is ready or one has failed. */
#include <errno.h>
#include <jansson.h>
#include <math.h>
#include <time.h>
#include <unistd.h>

#include "base/strings.h"
#include "compiler/emit/json.h"
#include "tools/deploy/netguard.h"

constexpr int POLL_MICROSECONDS = 150000;
/* A container with no readiness check is ready once it has run for this many polls. */
constexpr int STABLE_POLL_COUNT = 4;
constexpr int LOG_LINE_COUNT = 10;

/* Selects fields, because the full record contains the secrets' transport variables. */
static const char state_format[] =
	"{\"id\": {{json .Id}}, \"restarts\": {{.RestartCount}}, \"state\": {{json .State}}, "
	"\"service\": {{json (index .Config.Labels \"com.docker.compose.service\")}}}";

struct startup_monitor {
	struct project *project;
	struct strings pending_ids; /* ids */
	json_t *earlier_exits; /* by id: the FinishedAt of an exit that is not a failure to start */
	/* The engine may have restarted the cause since, so its current state is not enough. */
	bool compose_failed;
	unsigned poll_count;
};

/* The secrets in `text` must already be redacted. */
static void add_output_notes(struct project *project, struct diagnostic *error, const char *label,
			     const char *text)
{
	char *rest = arena_copy_string(project->arena, text);
	const char *previous = "";
	for (char *line; (line = strsep(&rest, "\n")); previous = line)
		if (*line && !strings_equal(line, previous))
			PUSH(project->arena, &error->notes,
			     { .text = arena_format(project->arena, "%s: %s", label, line) });
}

static int inspect_containers(struct project *project, const struct strings *ids,
			      const char *format, struct buffer *ret_output)
{
	struct process inspect = { 0 };
	PROCESS_ADD(project->arena, &inspect, "docker", "container", "inspect", "--format", format);
	PUSH_ALL(project->arena, &inspect.arguments, ids);
	return project_query(project, inspect, ret_output);
}

/* Returns at most LOG_LINE_COUNT lines of `docker logs OPTION VALUE`. */
static const char *read_log_tail(struct project *project, const char *id, const char *option,
				 const char *value)
{
	struct buffer log = { .arena = project->arena };
	struct process logs = { .output = &log, .errors = &log };
	PROCESS_ADD(project->arena, &logs, "docker", "logs", option, value, id);
	if (process_run(&logs, &project->error) != 0)
		return "";
	/* A secret may span lines, so redaction precedes truncation. */
	const char *start = secret_store_redact(&project->secret_store, buffer_get_string(&log)),
		   *tail = start + string_get_trimmed_length(start, strlen(start));
	for (int line_count = 0; tail > start; tail--)
		if (tail[-1] == '\n' && ++line_count == LOG_LINE_COUNT)
			break;
	return tail;
}

/* Converts the engine's RFC 3339 time in UTC to seconds since the epoch, or NAN. */
static double parse_timestamp(const char *timestamp)
{
	struct tm fields = { 0 };
	const char *fraction = strptime(timestamp, "%FT%T", &fields);
	return fraction ? (double)timegm(&fields) + strtod(fraction, nullptr) : NAN;
}

/* After a restart, the next run's output could displace that of the run that exited. The restart is
 * looked for after the log is read, since it can happen at any time. */
static const char *read_failure_log(struct project *project, const char *id, bool has_exited)
{
	const char *tail = read_log_tail(project, id, "--tail",
					 arena_format(project->arena, "%d", LOG_LINE_COUNT));
	struct buffer times;
	if (!has_exited ||
	    inspect_containers(project, &(struct strings){ &id, .count = 1 },
			       "{{.State.FinishedAt}} {{.State.StartedAt}}", &times) < 0)
		return tail;
	double exit_time = parse_timestamp(strsep(&times.bytes, " ") ?: ""),
	       start_time = parse_timestamp(times.bytes ?: "");
	if (!(start_time > exit_time))
		return tail;
	/* A line can be logged just after FinishedAt, or just before StartedAt. */
	return read_log_tail(project, id, "--until",
			     arena_format(project->arena, "%.6f", (exit_time + start_time) / 2));
}

/* The engine keeps the last five readiness checks. Returns nullptr if none of them failed. */
static json_t *find_last_failed_check(json_t *state)
{
	json_t *check, *failed_check = nullptr;
	size_t index;
	json_array_foreach(json_object_get(json_object_get(state, "Health"), "Log"), index, check)
		if (json_integer_value(json_object_get(check, "ExitCode")) != 0)
			failed_check = check;
	return failed_check;
}

static bool has_restarted(struct startup_monitor *monitor, json_t *record)
{
	const char *id = json_get_string_member(record, "id");
	json_t *exit_time = json_object_get(json_object_get(record, "state"), "FinishedAt");
	if (!monitor->compose_failed && monitor->poll_count == 1)
		json_object_set(monitor->earlier_exits, id, exit_time);
	return json_integer_value(json_object_get(record, "restarts")) > 0 &&
	       !json_equal(exit_time, json_object_get(monitor->earlier_exits, id));
}

static void report_failure(struct startup_monitor *monitor, json_t *record, const char *cause)
{
	struct project *project = monitor->project;
	const char *name = json_get_string_member(record, "service");
	const struct container *container = deployment_find_container(project->deployment, name);
	struct diagnostic *error = report_error(&project->compilation->diagnostics, "not-ready",
						container ? container->at : (struct span){ 0 },
						"`%s` %s", name, cause);

	json_t *state = json_object_get(record, "state");
	const char *check_output = json_get_string_member(find_last_failed_check(state), "Output");
	if (check_output)
		add_output_notes(project, error, "readiness check",
				 secret_store_redact(&project->secret_store, check_output));
	bool has_exited = !strings_equal(json_get_string_member(state, "Status"), "running") ||
			  has_restarted(monitor, record);
	add_output_notes(
		project, error, "log",
		read_failure_log(project, json_get_string_member(record, "id"), has_exited));
}

/* True if Compose waits for `service` to be ready before it starts another container. */
static bool is_awaited(const struct deployment *deployment, const char *service)
{
	FOR_EACH(container, &deployment->containers)
		FOR_EACH(dependency, &(*container)->after)
			if ((*dependency)->ready_profile &&
			    strings_equal((*dependency)->name, service))
				return true;
	return false;
}

/* Returns nullptr if the container has not failed. */
static const char *describe_failure(struct startup_monitor *monitor, json_t *record)
{
	struct arena *arena = monitor->project->arena;
	json_t *state = json_object_get(record, "state");
	const char *status = json_get_string_member(state, "Status"),
		   *error = json_get_string_member(state, "Error");
	json_int_t code = json_integer_value(json_object_get(state, "ExitCode"));
	bool restarted = has_restarted(monitor, record),
	     is_running = strings_equal(status, "running");
	if (!is_running && error && *error)
		return arena_format(arena, "could not start: %s", error);
	if (!is_running && json_is_true(json_object_get(state, "OOMKilled")))
		return "ran out of memory; raise its `limit memory`";
	if (!is_running && (code || strings_equal(status, "restarting")))
		return arena_format(arena, "exited with status %lld", code);
	if (restarted)
		return "exited, and keeps restarting";
	if (is_running &&
	    strings_equal(json_get_string_member(json_object_get(state, "Health"), "Status"),
			  "unhealthy"))
		return "did not become ready";
	if (!monitor->compose_failed ||
	    !is_awaited(monitor->project->deployment, json_get_string_member(record, "service")))
		return nullptr;
	if (strings_equal(status, "exited"))
		return "exited with status 0, but another container needs it to be ready";
	return find_last_failed_check(state) ? "did not become ready in time" : nullptr;
}

/* Returns false for a container that has exited successfully or was never started. */
static bool is_starting(const struct startup_monitor *monitor, json_t *state)
{
	const char *health = json_get_string_member(json_object_get(state, "Health"), "Status");
	return strings_equal(json_get_string_member(state, "Status"), "running") &&
	       (health ? !strings_equal(health, "healthy")
		       : monitor->poll_count < STABLE_POLL_COUNT);
}

static int poll_containers(struct startup_monitor *monitor)
{
	struct project *project = monitor->project;
	struct buffer output;
	int result = inspect_containers(project, &monitor->pending_ids, state_format, &output);
	monitor->pending_ids.count = 0;
	monitor->poll_count++;
	for (char *line; result == 0 && (line = strsep(&output.bytes, "\n")) && *line;) {
		json_t *record = json_loads(line, JSON_ALLOW_NUL, nullptr);
		const char *id = json_get_string_member(record, "id"), *failure;
		if (!id || !json_get_string_member(record, "service"))
			result = system_error_set(&project->error, -EBADMSG,
						  "cannot read what `docker inspect` printed");
		else if ((failure = describe_failure(monitor, record)))
			report_failure(monitor, record, failure);
		else if (is_starting(monitor, json_object_get(record, "state")))
			PUSH(project->arena, &monitor->pending_ids,
			     arena_copy_string(project->arena, id));
		json_decref(record);
	}
	return result;
}

/* Polls only once if Compose failed. */
static int wait_for_containers(struct startup_monitor *monitor)
{
	struct project *project = monitor->project;
	int result = project_list(project, "container", "{{.ID}}", &monitor->pending_ids);
	while (result == 0 && monitor->pending_ids.count &&
	       compilation_succeeded(project->compilation) &&
	       (!monitor->compose_failed || !monitor->poll_count)) {
		if (monitor->poll_count)
			usleep(POLL_MICROSECONDS);
		result = poll_containers(monitor);
	}
	return result;
}

static int record_earlier_exits(struct startup_monitor *monitor)
{
	struct strings ids;
	int result = project_list(monitor->project, "container", "{{.ID}}", &ids);
	if (result < 0 || !ids.count)
		return result;
	struct buffer output;
	result = inspect_containers(monitor->project, &ids, "{{.Id}} {{.State.FinishedAt}}",
				    &output);
	for (char *line; result == 0 && (line = strsep(&output.bytes, "\n")) && *line;) {
		const char *id = strsep(&line, " ");
		json_object_set_new(monitor->earlier_exits, id, json_string(line));
	}
	return result;
}

/* Compose does not remove the network of a deleted edge, whose subnet would stay allocated. */
static int remove_unused_networks(struct project *project)
{
	struct process prune = { 0 };
	struct buffer output;
	PROCESS_ADD(project->arena, &prune, "docker", "network", "prune", "--force", "--filter",
		    arena_format(project->arena, "label=com.docker.compose.project=%s",
				 project->deployment->name));
	return project_query(project, prune, &output);
}

static int start_and_wait(struct startup_monitor *monitor)
{
	struct project *project = monitor->project;
	int result = record_earlier_exits(monitor);
	if (result < 0)
		return result;
	struct process up = project_build_compose_file_command(
		project,
		arena_format(project->arena, "%s/" COMPOSE_FILE, project->output_directory), true);
	PROCESS_ADD(project->arena, &up, "up", "--detach", "--remove-orphans");
	int status = process_run(&up, &project->error);
	monitor->compose_failed = status != 0;
	result = status < 0 ? status : netguard_confirm(project);
	return result < 0 ? result : wait_for_containers(monitor);
}

int project_start(struct project *project)
{
	int result = netguard_attach(project);
	if (result < 0)
		return result;
	struct startup_monitor monitor = { project, .earlier_exits = json_object() };
	result = start_and_wait(&monitor);
	json_decref(monitor.earlier_exits);
	if (result < 0 || !compilation_succeeded(project->compilation))
		return result;
	if (monitor.compose_failed)
		return system_error_set(&project->error, -EIO, "`docker compose up` failed");
	/* An earlier version of the policy may have enabled netguard. */
	result = project->deployment->netguard.at.lo ? 0 : netguard_detach(project);
	return result < 0 ? result : remove_unused_networks(project);
}
