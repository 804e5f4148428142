#include "runtime/servers/common/log.h"

#include <errno.h>
#include <event2/buffer.h>
#include <inttypes.h>
#include <limits.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <sys/time.h>
#include <time.h>
#include <unistd.h>

#include "runtime/launch/core/system.h"

constexpr int WRITE_TIMEOUT_US = 2000;
constexpr int RETRY_DELAY_US = 100'000;
constexpr int CLOSE_TIMEOUT_MS = 1000;

static struct {
	const char *program;
	struct event_base *loop;
	int fd;
	bool is_regular_file, is_retry_scheduled;
	struct evbuffer *queue;
	uint64_t dropped_count, unreported_count;
} log_state;

/*
 * Like write(), but fails with EAGAIN if `fd` is full. O_NONBLOCK would affect every process that
 * shares the file description, and RWF_NOWAIT does not support terminals. A write can still block
 * after poll(), on a terminal or if another process fills the pipe, so a timer interrupts it.
 */
static ssize_t write_without_blocking(int fd, const char *bytes, size_t size)
{
	if (poll(&(struct pollfd){ .fd = fd, .events = POLLOUT }, 1, 0) <= 0) {
		errno = EAGAIN;
		return -1;
	}
	/* Periodic, because the first signal can arrive before write() starts. */
	struct timeval period = { .tv_usec = WRITE_TIMEOUT_US };
	setitimer(ITIMER_REAL, &(struct itimerval){ period, period }, nullptr);
	ssize_t written = write(fd, bytes, size);
	int error = errno;
	setitimer(ITIMER_REAL, &(struct itimerval){}, nullptr);
	errno = error;
	return written;
}

/* Steals the reference to `fields`. Returns whether the line was queued. */
static bool enqueue_line(json_t *fields)
{
	char *object = json_dumps(fields, JSON_COMPACT | JSON_ENSURE_ASCII);
	json_decref(fields);
	if (!object)
		return false;

	struct timespec now;
	struct tm utc;
	char timestamp[32];
	clock_gettime(CLOCK_REALTIME, &now);
	strftime(timestamp, sizeof(timestamp), "%FT%T", gmtime_r(&now.tv_sec, &utc));
	bool is_queued = evbuffer_get_length(log_state.queue) + strlen(object) < LOG_QUEUE_LIMIT &&
			 evbuffer_add_printf(log_state.queue, "{\"time\":\"%s.%03ldZ\"%s%s\n",
					     timestamp, now.tv_nsec / 1'000'000,
					     object[1] == '}' ? "" : ",", object + 1) > 0;
	free(object);
	return is_queued;
}

/* Waits for half the queue, so that a slow reader gets one report and not one for each line. */
static void report_dropped_lines(void)
{
	if (log_state.unreported_count > 0 &&
	    evbuffer_get_length(log_state.queue) < LOG_QUEUE_LIMIT / 2 &&
	    enqueue_line(json_pack("{ss sI}", "event", "log_dropped", "lines",
				   (json_int_t)log_state.unreported_count)))
		log_state.unreported_count = 0;
}

/* Returns 0 once the queue is empty, or an errno. Each write is whole lines of at most PIPE_BUF
 * bytes, which a pipe accepts entirely or not at all. */
static int write_queue(void)
{
	for (;;) {
		report_dropped_lines();
		char batch[PIPE_BUF];
		ev_ssize_t copied = evbuffer_copyout(log_state.queue, batch, sizeof(batch));
		if (copied <= 0)
			return 0;
		const char *last_newline = memrchr(batch, '\n', (size_t)copied);
		size_t size = (size_t)(last_newline ? last_newline + 1 - batch : copied);
		ssize_t written = log_state.is_regular_file
					  ? write(log_state.fd, batch, size)
					  : write_without_blocking(log_state.fd, batch, size);
		if (written < 0)
			return errno;
		evbuffer_drain(log_state.queue, (size_t)written);
		if ((size_t)written < size)
			return EINTR;
	}
}

static void retry_flush(evutil_socket_t fd, short events, void *context);

/* After a hard error such as ENOSPC or EPIPE the lines stay queued, and the next line retries. */
static void flush_queue(void)
{
	int error = write_queue();
	if (!log_state.loop || log_state.is_retry_scheduled)
		return;
	if (error == EAGAIN)
		log_state.is_retry_scheduled = !event_base_once(
			log_state.loop, log_state.fd, EV_WRITE, retry_flush, nullptr, nullptr);
	else if (error == EINTR)
		log_state.is_retry_scheduled =
			!event_base_once(log_state.loop, -1, EV_TIMEOUT, retry_flush, nullptr,
					 &(struct timeval){ .tv_usec = RETRY_DELAY_US });
}

static void retry_flush(evutil_socket_t, short, void *)
{
	log_state.is_retry_scheduled = false;
	if (log_state.queue)
		flush_queue();
}

/* libevent's default handler blocks on stderr. Its warnings are about single connections, whose
 * failures the servers handle. */
static void print_libevent_error(int severity, const char *message)
{
	if (severity == EVENT_LOG_ERR)
		log_print_error(message);
}

void log_open(struct event_base *loop, const char *program)
{
	log_state.loop = loop;
	log_state.program = program;
	event_set_log_callback(print_libevent_error);
}

void log_line(int fd, json_t *fields)
{
	if (fd < 0) {
		json_decref(fields);
		return;
	}
	if (!log_state.queue) {
		struct stat status;
		if (!(log_state.queue = evbuffer_new()))
			abort();
		log_state.is_regular_file = fstat(fd, &status) == 0 && S_ISREG(status.st_mode);
		avp_interrupt_on_signal(SIGALRM);
	}
	log_state.fd = fd;
	/* No line may precede the report of earlier drops. */
	if (log_state.unreported_count > 0)
		flush_queue();
	if (log_state.unreported_count > 0)
		json_decref(fields);
	if (log_state.unreported_count > 0 || !enqueue_line(fields)) {
		log_state.dropped_count++;
		log_state.unreported_count++;
	}
	flush_queue();
}

uint64_t log_get_dropped_count(void)
{
	return log_state.dropped_count;
}

void log_print_error(const char *message)
{
	char line[PIPE_BUF];
	int size = snprintf(line, sizeof(line), "%s: %.4000s\n", log_state.program, message);
	avp_interrupt_on_signal(SIGALRM);
	write_without_blocking(STDERR_FILENO, line, MIN((size_t)size, sizeof(line) - 1));
}

/* A queued report is not a lost line: `dropped_count` includes the lines that it counts. */
static uint64_t count_queued_lines(void)
{
	uint64_t line_count = 0;
	for (char *line; (line = evbuffer_readln(log_state.queue, nullptr, EVBUFFER_EOL_LF));) {
		line_count += !strstr(line, "\"event\":\"log_dropped\"");
		free(line);
	}
	return line_count;
}

void log_close(void)
{
	log_state.loop = nullptr;
	if (!log_state.queue)
		return;
	uint64_t start_ns = avp_get_time_ns();
	for (int error; (error = write_queue()) == EAGAIN || error == EINTR;) {
		int elapsed_ms = (int)((avp_get_time_ns() - start_ns) / 1'000'000);
		if (elapsed_ms >= CLOSE_TIMEOUT_MS)
			break;
		poll(&(struct pollfd){ .fd = log_state.fd, .events = POLLOUT }, 1,
		     CLOSE_TIMEOUT_MS - elapsed_ms);
	}
	log_state.dropped_count += count_queued_lines();
	evbuffer_free(log_state.queue);
	log_state.queue = nullptr;
	if (log_state.dropped_count == 0)
		return;
	char message[80];
	snprintf(message, sizeof(message), "log lines dropped in total: %" PRIu64,
		 log_state.dropped_count);
	log_print_error(message);
}
