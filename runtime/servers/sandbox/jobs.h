/* Runs slow work on a new thread, so that one turn does not block another. The caller owns each
 * `struct job`, which must stay valid until `done` is called. */
#pragma once

#include <event2/event.h>
#include <pthread.h>

struct jobs;

struct job {
	void (*work)(void *context); /* on the job's thread */
	void (*done)(void *context); /* afterwards, on the event loop's thread */
	void *context;

	pthread_t thread;
	int finished_fd;
};

struct jobs *jobs_new(struct event_base *loop);
/* No job may be running. `jobs` may be nullptr. */
void jobs_free(struct jobs *jobs);
/* If pthread_create() fails, runs `work` and `done` before it returns. */
void job_start(struct jobs *jobs, struct job *job);
