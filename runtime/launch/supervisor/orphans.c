#include "runtime/launch/supervisor/orphans.h"

#include <linux/magic.h>
#include <signal.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <sys/statfs.h>
#include <time.h>

#include "runtime/launch/supervisor/supervisor.h"
#include "runtime/launch/supervisor/tree.h"

constexpr uint64_t CHECK_INTERVAL_NS = 10'000'000;
constexpr uint64_t EXIT_GRACE_NS = 2'000'000'000;
constexpr uint64_t SIGTERM_GRACE_NS = 500'000'000;
/* Waiting for a CPU or a disk stretches a grace period by at most this factor. */
constexpr uint64_t MAX_STRETCH = 5;

struct process {
	int pid, parent;
	/* Its stdin or an ancestor's is an internal pipe, as in `> >(gzip)`. */
	bool is_reader;
};

/* A breadth-first walk, so that a shell is signaled before it can see its child die. */
struct scan {
	struct process *queue;
	size_t queue_length;
	int supervisor, session_leader, signal_number;
	bool skips_readers; /* when signaling */
	struct avp_open_files *open_files;

	struct process current;
	bool current_is_alive;

	unsigned live_count, reader_count;
	uint64_t cpu_ns, pid_sum;
	bool has_runnable, has_unread_input;
};

static void enqueue_child(void *context, int pid)
{
	struct scan *scan = context;
	if (pid == scan->session_leader)
		return;
	if (scan->queue_length < AVP_BLOCK_SIZE / sizeof(*scan->queue))
		scan->queue[scan->queue_length++] =
			(struct process){ pid, scan->current.pid, scan->current.is_reader };
	else
		scan->has_runnable = true;
}

/* Returns the state letter of a process or thread, or 0 if its `stat` cannot be read. */
static char read_state(int directory, int *ret_parent)
{
	char stat_line[128];
	long index = avp_read_file(directory, "stat", stat_line, sizeof(stat_line));
	/* The name before the state may contain any character. */
	while (index > 0 && stat_line[index] != ')')
		index--;
	if (index <= 0)
		return 0;
	*ret_parent = (int)avp_parse_number(stat_line + index + 4);
	return stat_line[index + 2];
}

static bool scan_thread(void *context, int tasks, const char *name)
{
	struct scan *scan = context;
	int thread = (int)SYS(openat, tasks, name, O_PATH | O_CLOEXEC), parent;
	char state = read_state(thread, &parent);
	scan->current_is_alive |= state && state != 'Z' && state != 'X';
	/* 'D' waits for a disk, and 't' for a tracer such as `avpc run --why`. */
	scan->has_runnable |= state == 'R' || state == 'D' || state == 't';
	int children = (int)SYS(openat, thread, "children", O_RDONLY | O_CLOEXEC);
	avp_visit_children(children, enqueue_child, scan);
	avp_close(&children);
	avp_close(&thread);
	return true;
}

/* Checks whether stdin is an internal pipe, and whether that holds data. The call's own stdin does
 * not count, because idle processes inherit it too. */
static void scan_stdin(struct scan *scan, int directory)
{
	struct avp_file file, inherited;
	struct statfs file_system = { 0 };
	char path[32];
	int handle = (int)SYS(openat, directory, "fd/0", O_PATH | O_CLOEXEC), pipe = -1, size = 0;
	avp_append_number(avp_append(path, "/proc/self/fd/"), (unsigned)handle);
	if (SYS(fstatfs, handle, &file_system) == 0 && file_system.f_type == PIPEFS_MAGIC &&
	    avp_stat_file(handle, "", &file) == 0 && avp_stat_file(0, "", &inherited) == 0 &&
	    avp_compare_identities(file.identity, inherited.identity) != 0)
		pipe = (int)SYS(openat, AT_FDCWD, path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
	SYS(ioctl, pipe, FIONREAD, &size);
	scan->current.is_reader |= pipe >= 0;
	scan->has_unread_input |= size > 0;
	avp_close(&pipe);
	avp_close(&handle);
}

static bool record_open_file(void *context, int descriptors, const char *name)
{
	struct avp_open_files *files = context;
	struct avp_file link, file;
	/* The link's mode is the descriptor's access mode. */
	if (avp_stat_file(descriptors, name, &link) < 0 || !(link.mode & S_IWUSR))
		return true;
	int handle = (int)SYS(openat, descriptors, name, O_PATH | O_CLOEXEC);
	if (avp_stat_file(handle, "", &file) == 0 && S_ISREG(file.mode) &&
	    !avp_may_contain_file(files, file.identity)) {
		if (files->count < AVP_COUNT(files->identities))
			files->identities[files->count] = file.identity;
		files->count++;
	}
	avp_close(&handle);
	return true;
}

static bool should_signal(const struct scan *scan)
{
	return scan->signal_number && !(scan->skips_readers && scan->current.is_reader);
}

static void scan_process(struct scan *scan)
{
	int pid = scan->current.pid, parent = 0;
	struct timespec cpu;
	/* The clock that clock_getcpuclockid() returns. */
	if (SYS(clock_gettime, ~(long)pid * 8 + 2, &cpu) < 0)
		return;
	scan->cpu_ns += (uint64_t)cpu.tv_sec * 1'000'000'000 + (uint64_t)cpu.tv_nsec;
	scan->pid_sum += (unsigned)pid;

	char path[32];
	avp_append_number(avp_append(path, "/proc/"), (unsigned)pid);
	int directory = (int)SYS(openat, AT_FDCWD, path, O_RDONLY | O_CLOEXEC);
	if (!read_state(directory, &parent)) {
		/* `hidepid` hides a process that is not dumpable. Only a child's pid is stable. */
		scan->live_count++;
		scan->reader_count += scan->current.is_reader;
		if (should_signal(scan) && scan->current.parent == scan->supervisor)
			SYS(kill, pid, scan->signal_number);
	} else if (parent == scan->current.parent || parent == scan->supervisor) {
		/* The pid was not reused, and `directory` stays bound to this process. */
		scan->current_is_alive = false;
		scan_stdin(scan, directory);
		avp_visit_directory(directory, "task", scan_thread, scan);
		scan->live_count += scan->current_is_alive;
		scan->reader_count += scan->current_is_alive && scan->current.is_reader;
		if (should_signal(scan)) {
			avp_visit_directory(directory, "fd", record_open_file, scan->open_files);
			SYS(pidfd_send_signal, directory, scan->signal_number);
		}
	}
	avp_close(&directory);
}

static struct scan scan_descendants(struct avp_supervisor *supervisor, int signal_number,
				    bool skips_readers)
{
	struct scan scan = { .queue = (struct process *)supervisor->blocks[2],
			     .supervisor = supervisor->pid,
			     .session_leader = supervisor->command.session_leader,
			     .signal_number = signal_number,
			     .skips_readers = skips_readers,
			     .open_files = &supervisor->report.orphan_files,
			     .current.pid = supervisor->pid };
	avp_visit_children(supervisor->children_fd, enqueue_child, &scan);
	for (size_t i = 0; i < scan.queue_length; i++) {
		scan.current = scan.queue[i];
		scan_process(&scan);
	}
	return scan;
}

/* The part of `elapsed_ns` that counts against the grace period. */
static uint64_t compute_charge(const struct scan *scan, uint64_t elapsed_ns, uint64_t cpu_ns,
			       bool output_pending)
{
	if (output_pending && cpu_ns == 0)
		return 0;
	if (!scan->has_runnable || cpu_ns > elapsed_ns)
		return elapsed_ns;
	return cpu_ns > elapsed_ns / MAX_STRETCH ? cpu_ns : elapsed_ns / MAX_STRETCH;
}

/* A reader gets EOF only after the idle processes that hold its pipe have exited. */
static void signal_non_readers(struct avp_supervisor *supervisor)
{
	struct avp_orphans *orphans = &supervisor->orphans;
	if (orphans->early_count) {
		scan_descendants(supervisor, SIGKILL, true);
		orphans->early_sigkill_sent = true;
	} else {
		struct scan scan = scan_descendants(supervisor, SIGTERM, true);
		orphans->early_count = scan.live_count - scan.reader_count;
	}
}

static unsigned count_orphans(const struct avp_orphans *orphans, const struct scan *scan)
{
	bool has_counted_non_readers = orphans->early_count && !orphans->early_sigkill_sent;
	return orphans->early_count +
	       (has_counted_non_readers ? scan->reader_count : scan->live_count);
}

bool avp_check_orphans(struct avp_supervisor *supervisor)
{
	struct avp_orphans *orphans = &supervisor->orphans;
	bool output_pending = avp_output_is_pending(&supervisor->outputs[0]) ||
			      avp_output_is_pending(&supervisor->outputs[1]);
	struct scan scan = scan_descendants(supervisor, 0, false);
	if (!orphans->sigterm_sent)
		orphans->count = count_orphans(orphans, &scan);
	if (scan.queue_length == 0) {
		orphans->interrupted &= orphans->sigterm_sent;
		return false;
	}

	uint64_t now = avp_get_time_ns(), cpu_ns = scan.cpu_ns - orphans->cpu_ns;
	if (orphans->last_check_ns)
		orphans->charged_ns +=
			compute_charge(&scan, now - orphans->last_check_ns, cpu_ns, output_pending);
	/* A scan is not atomic, so it can find every stage of a busy pipeline asleep. Two scans
	 * with no CPU time used between them cannot. */
	bool active = scan.has_runnable || scan.has_unread_input || output_pending;
	bool idle =
		!active && !orphans->was_active && cpu_ns == 0 && scan.pid_sum == orphans->pid_sum;
	orphans->was_active = active;
	orphans->cpu_ns = scan.cpu_ns;
	orphans->pid_sum = scan.pid_sum;
	orphans->last_check_ns = now;
	orphans->next_check_ns = now + CHECK_INTERVAL_NS;
	if (orphans->sigterm_sent)
		return !idle && orphans->charged_ns < SIGTERM_GRACE_NS;

	orphans->interrupted = !idle || scan.reader_count;
	if ((idle && !scan.reader_count) || orphans->charged_ns >= EXIT_GRACE_NS) {
		scan = scan_descendants(supervisor, SIGTERM, false);
		orphans->count = count_orphans(orphans, &scan);
		orphans->sigterm_sent = true;
		orphans->charged_ns = 0;
	} else if (idle && scan.live_count > scan.reader_count && !orphans->early_sigkill_sent) {
		signal_non_readers(supervisor);
	}
	return true;
}
