#include "runtime/servers/sandbox/jobs.h"

#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

constexpr int STACK_SIZE = 256 << 10;

struct jobs {
	int finished[2]; /* a pipe of pointers to jobs */
	struct event *event;
	pthread_attr_t attributes;
};

static void finish_job(evutil_socket_t fd, short, void *)
{
	void *finished;
	if (read(fd, &finished, sizeof(finished)) != sizeof(finished))
		return;
	struct job *job = finished;
	pthread_join(job->thread, nullptr);
	job->done(job->context);
}

struct jobs *jobs_new(struct event_base *loop)
{
	struct jobs *jobs = calloc(1, sizeof(*jobs));
	if (!jobs || pipe2(jobs->finished, O_CLOEXEC) < 0) {
		free(jobs);
		return nullptr;
	}
	sigset_t all;
	sigfillset(&all);
	pthread_attr_init(&jobs->attributes);
	pthread_attr_setstacksize(&jobs->attributes, STACK_SIZE);
	jobs->event = event_new(loop, jobs->finished[0], EV_READ | EV_PERSIST, finish_job, nullptr);
	if (pthread_attr_setsigmask_np(&jobs->attributes, &all) == 0 && jobs->event &&
	    event_add(jobs->event, nullptr) == 0)
		return jobs;
	jobs_free(jobs);
	return nullptr;
}

void jobs_free(struct jobs *jobs)
{
	if (!jobs)
		return;
	if (jobs->event)
		event_free(jobs->event);
	pthread_attr_destroy(&jobs->attributes);
	close(jobs->finished[0]);
	close(jobs->finished[1]);
	free(jobs);
}

static void *run_job(void *context)
{
	struct job *job = context;
	job->work(job->context);
	if (write(job->finished_fd, &context, sizeof(context)) != sizeof(context))
		abort();
	return nullptr;
}

void job_start(struct jobs *jobs, struct job *job)
{
	job->finished_fd = jobs->finished[1];
	if (pthread_create(&job->thread, &jobs->attributes, run_job, job) == 0)
		return;
	/* Calls can exhaust the container's PID limit, which must not stop the enforcement of disk
	 * limits. */
	job->work(job->context);
	job->done(job->context);
}
