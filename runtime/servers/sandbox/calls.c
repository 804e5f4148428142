/* A call is queued, runs, and completes after turn_lifecycle.c has inspected the workspace. */
#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "runtime/launch/core/plan.h"
#include "runtime/launch/libavp/call.h"
#include "runtime/servers/common/log.h"
#include "runtime/servers/sandbox/core.h"

static void dequeue_call(struct call *call)
{
	struct sandbox_core *core = call->turn->core;
	TAILQ_REMOVE(&core->queue, call, in_queue);
	core->queued--;
}

static void mark_call_ended(struct call *call)
{
	call->stage = CALL_ENDED;
	turn_wake(call->turn);
}

static int64_t read_clock_ns(clockid_t clock)
{
	struct timespec now;
	clock_gettime(clock, &now);
	return timespec_to_ns(now);
}

static bool was_killed(const struct call *call)
{
	enum avp_ending ending = call->outcome.ending;
	return ending != AVP_EXITED && ending != AVP_NOT_CONFINED && ending != AVP_NOT_FOUND &&
	       ending != AVP_NOT_EXECUTABLE;
}

/* The outbox is shared, so a file's ctime is the only evidence of which call wrote it. */
static void record_interruption(const struct call *call)
{
	struct turn *turn = call->turn;
	struct time_range *range = &turn->interrupted_range;
	if (!turn->has_interrupted_call || call->start_ns < range->start_ns)
		range->start_ns = call->start_ns;
	range->end_ns = turn->running ? read_clock_ns(CLOCK_REALTIME) : INT64_MAX;
	turn->has_interrupted_call = true;
}

static bool is_unlisted_file(void *files, int directory, const char *name)
{
	struct avp_file file;
	return avp_stat_file(directory, name, &file) < 0 ||
	       !avp_may_contain_file(files, file.identity);
}

static bool outbox_contains_any(struct call *call, const struct avp_open_files *files)
{
	return files->count && !avp_visit_directory(AT_FDCWD,
						    arena_format(&call->arena, "%s/" OUTBOX_NAME,
								 call->turn->workspace),
						    is_unlisted_file, (void *)files);
}

static void reap_call(evutil_socket_t, short, void *context)
{
	struct call *call = context;
	event_free(call->ending);
	struct avp_call_details details = avp_wait_for_details(call->process);
	call->orphans_killed = details.orphans_killed;
	bool has_incomplete_files =
		details.orphans_interrupted || outbox_contains_any(call, details.orphan_files);
	avp_wait(call->process, &call->outcome);
	call->turn->running--;
	call->turn->core->running--;
	if ((was_killed(call) || has_incomplete_files) && !call->invocation.built_in &&
	    !call->turn->adopted)
		record_interruption(call);
	mark_call_ended(call);
	start_queued_calls(call->turn->core);
}

/* The supervisor writes to this memfd directly. F_SEAL_GROW caps it at STREAM_LIMIT. */
static int open_output(void)
{
	int fd = memfd_create("output", MFD_CLOEXEC | MFD_ALLOW_SEALING);
	if (fd < 0 ||
	    (ftruncate(fd, STREAM_LIMIT) == 0 && fcntl(fd, F_ADD_SEALS, F_SEAL_GROW) == 0))
		return fd;
	close(fd);
	return -1;
}

static bool open_streams(struct call *call)
{
	const struct invocation *invocation = &call->invocation;
	if (invocation->stdin_size > 0 &&
	    ((call->streams[0] = memfd_create("input", MFD_CLOEXEC)) < 0 ||
	     pwrite(call->streams[0], invocation->stdin_bytes, invocation->stdin_size, 0) !=
		     (ssize_t)invocation->stdin_size))
		return false;
	return (call->streams[1] = open_output()) >= 0 && (call->streams[2] = open_output()) >= 0;
}

/* An earlier call may have changed the workspace's mode or removed the outbox. Errors are ignored
 * here; the tool reports them when it uses the directory. */
static void restore_workspace(struct call *call)
{
	const struct turn *turn = call->turn;
	if (turn->adopted)
		return;
	chmod(turn->workspace, 0700);
	mkdir(arena_format(&call->arena, "%s/" OUTBOX_NAME, turn->workspace), 0700);
}

static int start_process(struct call *call, const struct avp_request *request,
			 struct avp_error *error)
{
	const struct sandbox_options *options = &call->turn->core->options;
	const struct sandbox_probe_options *probe_options = call->invocation.probe_options;
	if (!probe_options && !options->unconfined)
		return avp_start(options->bundle, request, &call->process, error);
	struct avp_probe_options launch_options =
		probe_options ? probe_options->launch : (struct avp_probe_options){ 0 };
	launch_options.layers = options->unconfined ? AVP_NO_LAYERS : launch_options.layers;
	if (probe_options) {
		call->turn->disk.spent_turn_disk = probe_options->spent_turn_disk;
		call->turn->disk.spent_user_disk = probe_options->spent_user_disk;
	}
	return avp_start_probe(options->bundle, request, &launch_options, &call->process, error);
}

static int launch_call(struct call *call, struct avp_error *error)
{
	struct sandbox_core *core = call->turn->core;
	const struct invocation *invocation = &call->invocation;
	if (!open_streams(call))
		return avp_fail(error, errno, "cannot make the call's streams: %m");
	restore_workspace(call);

	const char *settings[3] = { 0 }, **setting = settings;
	if (invocation->takes_workspace)
		*setting++ = arena_format(&call->arena, "workspace=%s", call->turn->workspace);
	if (invocation->built_in)
		*setting = arena_format(&call->arena, "server=%s", core->program);
	struct avp_request request = { invocation->profile,
				       invocation->argv,
				       settings,
				       (const char *const *)environ,
				       { call->streams[0], call->streams[1], call->streams[2] } };

	disk_monitor_start(core);
	int result = start_process(call, &request, error);
	if (result < 0)
		return result;
	call->ending =
		event_new(core->options.loop, avp_call_fd(call->process), EV_READ, reap_call, call);
	if (!call->ending)
		abort();
	if (event_add(call->ending, nullptr) < 0) {
		avp_cancel(call->process);
		event_active(call->ending, EV_READ, 0);
	}
	return 0;
}

static void start_call(struct call *call)
{
	struct avp_error error;
	dequeue_call(call);
	/* With no earlier writer the outbox is empty. File times can lag by a clock tick. */
	call->start_ns = call->turn->writers ? read_clock_ns(CLOCK_REALTIME_COARSE) : 0;
	if (launch_call(call, &error) < 0) {
		call->outcome.ending = AVP_NOT_CONFINED;
		memcpy(call->outcome.message, error.message, sizeof(error.message));
		mark_call_ended(call);
		return;
	}
	call->stage = CALL_RUNNING;
	call->turn->writers += !call->invocation.built_in;
	call->turn->running++;
	call->turn->core->running++;
}

static bool can_start_call(const struct turn *turn)
{
	return turn->core->running < GET_LIMIT(turn->core, CALLS) && !turn->stop &&
	       !(turn->has_job && turn->job_is_exclusive) &&
	       !(turn->has_interrupted_call && !turn->running);
}

void start_queued_calls(struct sandbox_core *core)
{
	for (struct call *call = TAILQ_FIRST(&core->queue), *next;
	     call && core->running < GET_LIMIT(core, CALLS); call = next) {
		next = TAILQ_NEXT(call, in_queue);
		if (can_start_call(call->turn))
			start_call(call);
	}
}

struct call *call_enqueue(struct turn *turn, struct arena *arena, struct invocation invocation,
			  const struct call_request *request, struct request_error *request_error)
{
	struct sandbox_core *core = turn->core;
	if (core->queued >= GET_LIMIT(core, QUEUED_CALLS) && !can_start_call(turn)) {
		arena_free(arena);
		return REJECT(request_error, REQUEST_ERROR_BUSY,
			      "%zu calls are waiting, which is the limit `queued_calls`",
			      core->queued);
	}
	struct call *call =
		NEW(arena, struct call, .turn = turn, .invocation = invocation,
		    .done = request->done, .context = request->context, .streams = { -1, -1, -1 });
	call->arena = *arena;
	TAILQ_INSERT_TAIL(&turn->calls, call, in_turn);
	TAILQ_INSERT_TAIL(&core->queue, call, in_queue);
	core->queued++;
	start_queued_calls(core);
	return call;
}

struct call *call_submit(struct turn *turn, const struct call_request *request,
			 struct request_error *request_error)
{
	struct arena arena = { 0 };
	struct invocation invocation;
	if (tools_invoke(turn->core, &arena, request, &invocation, request_error))
		return call_enqueue(turn, &arena, invocation, request, request_error);
	arena_free(&arena);
	return nullptr;
}

struct call *call_submit_without_turn(struct sandbox_core *core, const char *owner,
				      const struct call_request *request,
				      struct request_error *request_error)
{
	struct turn *turn = turn_begin_unnamed(core, owner, request_error);
	struct call *call = turn ? call_submit(turn, request, request_error) : nullptr;
	if (turn && !call)
		turn_stop(turn, STOP_TURN_ENDED);
	return call;
}

struct call_progress call_get_progress(const struct call *call)
{
	struct call_progress progress = { .is_queued = call->stage == CALL_QUEUED };
	for (int stream = STDOUT_FILENO; stream <= STDERR_FILENO; stream++) {
		off_t size =
			call->streams[stream] < 0 ? 0 : lseek(call->streams[stream], 0, SEEK_CUR);
		progress.output_size += size > 0 ? (size_t)size : 0;
	}
	return progress;
}

void call_cancel(struct call *call)
{
	call->canceled = true;
	if (call->stage == CALL_RUNNING)
		avp_cancel(call->process);
	if (call->stage == CALL_QUEUED) {
		dequeue_call(call);
		call->outcome.ending = AVP_CANCELED;
		mark_call_ended(call);
	}
}

void call_stop(struct call *call, enum stop_reason stop)
{
	/* A queued call did not contribute to the disk usage, and will start in the emptied
	 * workspace. */
	if (call->stop || (call->stage == CALL_QUEUED && !is_ending(stop)))
		return;
	call->stop = stop;
	call_cancel(call);
}

static void log_call(const struct call *call, json_t *result)
{
	const struct turn *turn = call->turn;
	/* clang-format off */
	log_line(turn->core->options.log_fd, json_pack("{ss ss ss ss* sO sO sO sI ss}",
		"event", "call",
		"tool", call->invocation.tool,
		"owner", turn->owner,
		"turn", *turn->key ? turn->key : nullptr,
		"outcome", json_object_get(result, "outcome"),
		"exit_code", json_object_get(result, "exit_code"),
		"orphans_killed", json_object_get(result, "orphans_killed"),
		"duration_us", (json_int_t)(call->outcome.duration_ns / 1000),
		"digest", turn->core->digest.hex));
	/* clang-format on */
}

void call_complete(struct call *call, const struct outbox_contents *outbox)
{
	struct turn *turn = call->turn;
	json_t *result = build_call_result(call, outbox);
	log_call(call, result);
	TAILQ_REMOVE(&turn->calls, call, in_turn);
	call->done(call->context, result);

	for (size_t i = 0; i < ARRAY_LEN(call->streams); i++)
		if (call->streams[i] >= 0)
			close(call->streams[i]);
	struct arena arena = call->arena;
	arena_free(&arena);
	if (turn->ends_with_call)
		turn_stop(turn, STOP_TURN_ENDED);
}
