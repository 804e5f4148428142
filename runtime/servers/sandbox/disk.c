/* Quotas need privilege, so workspaces are measured by walking them. That is slow and fstatfs() is
 * fast, so the file system's total is polled, and its growth triggers measurements. */
#include <signal.h>
#include <sys/statfs.h>
#include <sys/timerfd.h>
#include <unistd.h>

#include "runtime/servers/sandbox/core.h"

constexpr int TICK_NS = 2000000;
/* Measure after growth of 1/GROWTH_DIVISOR of `turn_disk`, or after MAX_WAIT_TICKS. */
constexpr int GROWTH_DIVISOR = 32;
constexpr int MAX_WAIT_TICKS = 125;

static struct file_system_usage read_file_system_usage(const struct sandbox_core *core)
{
	struct statfs status;
	if (fstatfs(core->root_fd, &status) < 0)
		return core->disk.last;
	return (struct file_system_usage){ (int64_t)(status.f_blocks - status.f_bfree) *
						   status.f_frsize,
					   (int64_t)(status.f_files - status.f_ffree) };
}

static uint64_t get_increase(int64_t before, int64_t after)
{
	return after > before ? (uint64_t)(after - before) : 0;
}

/* Sums the turns of `owner`, or all if it is nullptr. A stopped turn's files are about to be
 * deleted. */
static uint64_t sum_accounts(const struct sandbox_core *core, const char *owner, bool with_stopped)
{
	uint64_t sum = 0;
	const struct turn *turn;
	TAILQ_FOREACH(turn, &core->turns, in_core)
		if ((with_stopped || !turn->stop) && (!owner || strcmp(turn->owner, owner) == 0))
			sum += turn->disk.bytes;
	return sum;
}

/* Returns the limit that `turn` would exceed with `extra_bytes` more, or STOP_NONE. */
static enum stop_reason find_exceeded_limit(const struct turn *turn, uint64_t extra_bytes)
{
	const struct sandbox_core *core = turn->core;
	if (turn->disk.bytes + extra_bytes + turn->disk.spent_turn_disk >
	    GET_LIMIT(core, TURN_DISK))
		return STOP_TURN_DISK;
	if (sum_accounts(core, turn->owner, false) + extra_bytes + turn->disk.spent_user_disk >
	    GET_LIMIT(core, USER_DISK))
		return STOP_USER_DISK;
	return STOP_NONE;
}

static void enforce_limits(struct turn *turn, uint64_t extra_bytes)
{
	enum stop_reason stop = find_exceeded_limit(turn, extra_bytes);
	if (stop)
		turn_stop(turn, stop);
}

static uint64_t get_growth_threshold(const struct sandbox_core *core)
{
	return GET_LIMIT(core, TURN_DISK) / GROWTH_DIVISOR;
}

static bool may_exceed_limit_by_threshold(const struct turn *turn)
{
	uint64_t threshold = get_growth_threshold(turn->core);
	return turn->disk.unaccounted > threshold &&
	       find_exceeded_limit(turn, turn->disk.unaccounted - threshold);
}

/* A workspace with many files is slow to measure, and its calls must not fill scratch meanwhile. */
static void set_paused(struct turn *turn, bool is_paused)
{
	struct call *call;
	turn->disk.is_paused = is_paused;
	TAILQ_FOREACH(call, &turn->calls, in_turn)
		if (call->stage == CALL_RUNNING)
			avp_signal(call->process, is_paused ? SIGSTOP : SIGCONT);
}

/* SIGSTOP is sent again on each tick, to include the calls that have started since. */
static void record_growth(struct sandbox_core *core, uint64_t growth)
{
	struct turn *turn;
	core->disk.growth += growth;
	TAILQ_FOREACH(turn, &core->turns, in_core) {
		if (!turn->running || !turn->writers || turn->stop)
			continue;
		if (!turn->disk.is_paused) {
			turn->disk.unaccounted += growth;
			turn->disk.unaccounted_since_latest += growth;
		}
		if (turn->has_job && (turn->disk.is_paused || may_exceed_limit_by_threshold(turn)))
			set_paused(turn, true);
	}
}

/* A turn with unmeasurable usage is charged for all usage that no account explains. Of the two
 * readings, the lower is used. */
static void finish_reconciliation(struct sandbox_core *core)
{
	struct disk_monitor *monitor = &core->disk;
	int64_t before = monitor->used_at_reconciliation,
		after = read_file_system_usage(core).bytes;
	int64_t explained = monitor->baseline_bytes + (int64_t)sum_accounts(core, nullptr, true);
	bool is_all_known = true;
	struct turn *turn;
	TAILQ_FOREACH(turn, &core->turns, in_core) {
		if (!turn->disk.is_incomplete || !turn->running)
			continue;
		is_all_known = false;
		enforce_limits(turn, get_increase(explained, before < after ? before : after));
	}
	if (is_all_known)
		monitor->baseline_bytes = (before > after ? before : after) -
					  (int64_t)sum_accounts(core, nullptr, false);
}

static void report_to_reconciliation(struct turn *turn)
{
	bool was_pending = turn->disk.is_pending;
	turn->disk.is_pending = false;
	if (was_pending && --turn->core->disk.pending_count == 0)
		finish_reconciliation(turn->core);
}

void disk_begin_measurement(struct turn *turn)
{
	turn->disk.is_due = false;
	turn->disk.unaccounted_since_latest = 0;
}

void disk_record(struct turn *turn, const struct usage *usage)
{
	/* `user_disk` stops only a turn that has grown, not the owner's other turns. */
	bool has_grown = usage->bytes > turn->disk.bytes;
	turn->disk.bytes = usage->bytes;
	turn->disk.is_incomplete = usage->is_incomplete;
	turn->disk.unaccounted = turn->disk.unaccounted_since_latest;
	if (has_grown)
		enforce_limits(turn, 0);
	if (turn->disk.is_paused && may_exceed_limit_by_threshold(turn))
		turn->disk.is_due = true;
	else if (turn->disk.is_paused && !turn->stop)
		set_paused(turn, false);
	/* A turn over its limit was only partly measured, and reports after it has been emptied. */
	if (!turn->stop)
		report_to_reconciliation(turn);
}

void disk_close_account(struct turn *turn)
{
	turn->disk = (struct disk_account){ .is_pending = turn->disk.is_pending };
	report_to_reconciliation(turn);
}

static void request_measurements(struct sandbox_core *core)
{
	struct disk_monitor *monitor = &core->disk;
	bool begins_reconciliation = monitor->pending_count == 0;
	if (begins_reconciliation)
		monitor->used_at_reconciliation = monitor->last.bytes;
	monitor->growth = monitor->ticks_waited = 0;

	struct turn *turn;
	TAILQ_FOREACH(turn, &core->turns, in_core) {
		if (turn->adopted || !turn->writers || !(turn->running || turn->has_job))
			continue;
		turn->disk.is_due = true;
		turn->disk.is_pending |= begins_reconciliation;
		monitor->pending_count += begins_reconciliation;
		turn_wake(turn);
	}
}

static void set_ticking(struct disk_monitor *monitor, bool is_ticking)
{
	struct timespec period = { .tv_nsec = is_ticking ? TICK_NS : 0 };
	timerfd_settime(event_get_fd(monitor->ticks), 0, &(struct itimerspec){ period, period },
			nullptr);
	monitor->is_ticking = is_ticking;
}

static void handle_tick(evutil_socket_t timer, short, void *context)
{
	struct sandbox_core *core = context;
	struct disk_monitor *monitor = &core->disk;
	uint64_t ticks;
	if (read(timer, &ticks, sizeof(ticks)) != sizeof(ticks))
		return;
	if (!core->running) {
		set_ticking(monitor, false);
		return;
	}
	struct file_system_usage usage = read_file_system_usage(core);
	uint64_t growth = get_increase(monitor->last.bytes, usage.bytes) +
			  get_increase(monitor->last.inodes, usage.inodes) * ENTRY_CHARGE;
	if (growth > 0)
		record_growth(core, growth);
	monitor->last = usage;
	monitor->ticks_waited += (unsigned)ticks;
	if (monitor->growth >= get_growth_threshold(core) ||
	    monitor->ticks_waited >= MAX_WAIT_TICKS)
		request_measurements(core);
}

void disk_monitor_start(struct sandbox_core *core)
{
	struct disk_monitor *monitor = &core->disk;
	if (!core->running) {
		monitor->last = read_file_system_usage(core);
		monitor->baseline_bytes =
			monitor->last.bytes - (int64_t)sum_accounts(core, nullptr, false);
	}
	if (!monitor->is_ticking)
		set_ticking(monitor, true);
}

/* Uses a timerfd, because libevent's timers follow a coarse clock. */
bool disk_monitor_open(struct sandbox_core *core)
{
	int timer = timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC | TFD_NONBLOCK);
	if (timer < 0)
		return false;
	core->disk.ticks =
		event_new(core->options.loop, timer, EV_READ | EV_PERSIST, handle_tick, core);
	if (!core->disk.ticks)
		close(timer);
	return core->disk.ticks && event_add(core->disk.ticks, nullptr) == 0;
}

void disk_monitor_close(struct disk_monitor *monitor)
{
	if (!monitor->ticks)
		return;
	int timer = event_get_fd(monitor->ticks);
	event_free(monitor->ticks);
	close(timer);
}
