/* A turn's state machine. A call completes only after an inspection that began after it ended. A
 * stopped turn's calls complete only after its workspace has been cleared. */
#include <fcntl.h>
#include <stdckdint.h>
#include <unistd.h>

#include "runtime/servers/common/log.h"
#include "runtime/servers/sandbox/core.h"
#include "runtime/servers/sandbox/tree.h"

void turn_wake(struct turn *turn)
{
	event_active(turn->next_step, 0, 0);
}

static void start_job(struct turn *turn, void (*work)(void *turn), void (*done)(void *turn))
{
	turn->has_job = true;
	turn->job = (struct job){ .work = work, .done = done, .context = turn };
	job_start(turn->core->jobs, &turn->job);
}

/* Completes the calls in `stage`. `outbox` goes to the last one that was not canceled. */
static void complete_calls(struct turn *turn, enum call_stage stage,
			   const struct outbox_contents *outbox)
{
	struct call *call, *next, *receiver = nullptr;
	TAILQ_FOREACH(call, &turn->calls, in_turn)
		if (call->stage == stage && (!call->canceled || !receiver))
			receiver = call;
	for (call = TAILQ_FIRST(&turn->calls); call; call = next) {
		next = TAILQ_NEXT(call, in_turn);
		if (call->stage == stage)
			call_complete(call, call == receiver ? outbox : nullptr);
	}
}

static void resume_turn(struct turn *turn)
{
	turn->has_job = false;
	turn_wake(turn);
	start_queued_calls(turn->core);
}

/* No call of the turn is running, so only a file system error makes this fail. */
static void clear_workspace(struct turn *turn, int (*clear_tree)(int directory, const char *name))
{
	turn->clear_result = turn->adopted ? 0 : clear_tree(AT_FDCWD, turn->workspace);
}

/* clear_workspace() runs on a job's thread, which must not log. */
static void log_clear_error(const struct turn *turn)
{
	if (turn->clear_result < 0)
		log_line(turn->core->options.log_fd,
			 json_pack("{ss ss ss}", "event", "cannot_clear", "workspace",
				   turn->workspace, "error", strerrorname_np(-turn->clear_result)));
}

static void empty_workspace(void *turn)
{
	clear_workspace(turn, tree_empty);
}

static void remove_workspace(void *turn)
{
	clear_workspace(turn, tree_remove);
}

static void finish_emptying(void *context)
{
	struct turn *turn = context;
	log_clear_error(turn);
	complete_calls(turn, CALL_ENDED, nullptr);
	disk_close_account(turn);
	turn->writers = 0;
	turn->has_interrupted_call = false;
	if (!is_ending(turn->stop))
		turn->stop = STOP_NONE;
	resume_turn(turn);
}

static void finish_removal(void *context)
{
	struct turn *turn = context;
	log_clear_error(turn);
	complete_calls(turn, CALL_ENDED, nullptr);
	if (turn->on_removed)
		turn->on_removed(turn->on_removed_context);
	turn_free(turn);
}

static void run_inspection_job(void *context)
{
	struct turn *turn = context;
	inspection_run(&turn->inspection);
}

static void finish_inspection(void *context)
{
	struct turn *turn = context;
	struct inspection *inspection = &turn->inspection;
	disk_record(turn, &inspection->usage);
	turn->returned_files += json_array_size(inspection->outbox.files);
	turn->returned_bytes += inspection->outbox.bytes;
	if (inspection->collects_outbox && turn->interrupted_names && !turn->stop) {
		outbox_report_interrupted(&inspection->outbox, turn->interrupted_names);
		json_array_clear(turn->interrupted_names);
	}
	if (!turn->stop)
		complete_calls(turn, CALL_INSPECTED, &inspection->outbox);

	struct call *call;
	TAILQ_FOREACH(call, &turn->calls, in_turn)
		if (call->stage == CALL_INSPECTED)
			call->stage = CALL_ENDED;
	inspection_release(inspection);
	resume_turn(turn);
}

static struct outbox_quota get_remaining_quota(const struct turn *turn)
{
	const struct sandbox_core *core = turn->core;
	uint64_t call_files;
	if (ckd_mul(&call_files, GET_LIMIT(core, OUTBOX_CALL_FILES), turn->writers))
		call_files = UINT64_MAX;
	return (struct outbox_quota){
		.types = core->settings.outbox_types,
		.file_size = GET_LIMIT(core, OUTBOX_FILE_SIZE),
		.call_files = call_files,
		.turn_files = GET_LIMIT(core, OUTBOX_TURN_FILES) - turn->returned_files,
		.turn_size = GET_LIMIT(core, OUTBOX_TURN_SIZE) - turn->returned_bytes,
	};
}

static void start_inspection(struct turn *turn)
{
	struct inspection *inspection = &turn->inspection;
	*inspection = (struct inspection){ .workspace = turn->workspace,
					   .disk_limit = GET_LIMIT(turn->core, TURN_DISK),
					   .quota = get_remaining_quota(turn) };
	bool has_receiver = false;
	struct call *call;
	TAILQ_FOREACH(call, &turn->calls, in_turn) {
		if (call->stage == CALL_RUNNING)
			inspection_add_call(inspection, call->process);
		if (call->stage == CALL_ENDED)
			call->stage = CALL_INSPECTED;
		has_receiver |= call->stage == CALL_INSPECTED && !call->canceled;
	}
	/* A running call may be partway through a file, or may replace one while it is read. */
	inspection->collects_outbox = turn->job_is_exclusive = has_receiver && !turn->running;
	if (inspection->collects_outbox)
		turn->writers = 0;
	/* Even with no receiver, so that the next call cannot append to an incomplete file. */
	if (turn->has_interrupted_call && !turn->running) {
		if (!turn->interrupted_names && !(turn->interrupted_names = json_array()))
			abort();
		inspection->interrupted_names = turn->interrupted_names;
		inspection->interrupted_range = turn->interrupted_range;
		turn->has_interrupted_call = false;
		turn->job_is_exclusive = true;
	}
	disk_begin_measurement(turn);

	if (inspection_try_inline(inspection))
		finish_inspection(turn);
	else
		start_job(turn, run_inspection_job, finish_inspection);
}

static bool has_ended_call(const struct turn *turn)
{
	struct call *call;
	TAILQ_FOREACH(call, &turn->calls, in_turn)
		if (call->stage == CALL_ENDED)
			return true;
	return false;
}

void turn_advance(evutil_socket_t, short, void *context)
{
	struct turn *turn = context;
	if (turn->has_job || (turn->stop && turn->running))
		return;
	if (is_ending(turn->stop))
		start_job(turn, remove_workspace, finish_removal);
	else if (turn->stop)
		start_job(turn, empty_workspace, finish_emptying);
	else if (turn->adopted || (!turn->writers && !turn->disk.is_due))
		complete_calls(turn, CALL_ENDED, nullptr);
	else if (turn->disk.is_due || has_ended_call(turn))
		start_inspection(turn);
}
