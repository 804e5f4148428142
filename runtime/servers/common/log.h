/*
 * A server's log: one JSON object a line, written without waiting for the reader. A process has one
 * log, so every call passes the same `fd`, from the event loop's thread. Takes SIGALRM and
 * ITIMER_REAL; other threads must block that signal.
 */
#pragma once

#include <event2/event.h>
#include <jansson.h>
#include <stdint.h>

/* The most bytes that are queued for a slow reader. */
constexpr int LOG_QUEUE_LIMIT = 4 << 20;

/* Makes `loop` write queued lines when the reader has room. `program` prefixes stderr messages,
 * which include libevent's fatal errors. */
void log_open(struct event_base *loop, const char *program);
/* Writes `fields`, after a "time" in UTC, as one line of ASCII. Steals the reference, so the
 * argument can be a json_pack() call. If the queue is full the line is dropped, and a later
 * "log_dropped" line has the count. A negative `fd` disables the log. */
void log_line(int fd, json_t *fields);
uint64_t log_get_dropped_count(void);
/* Writes "PROGRAM: message" to stderr, unless that would block. */
void log_print_error(const char *message);
/* Waits up to a second for the reader, then reports on stderr how many lines were lost. */
void log_close(void);
