/* Runs the plan: takes a snapshot of every container, then runs each target's probes in order.
 * Targets run in parallel threads, because probes mostly wait for I/O. */
#include <errno.h>
#include <pthread.h>
#include <unistd.h>

#include "probes/check/check.h"
#include "probes/check/claims/plan.h"

/* With at most this many targets, each session stays open between the snapshot and the
 * probes. */
constexpr int THREAD_LIMIT = 32;

struct worker_pool {
	struct check *check;
	void (*work)(struct worker_pool *pool, struct probe_target *target);
	pthread_mutex_t lock;
	size_t next_index, done_count, total_count;
};

static void snapshot_target(struct worker_pool *pool, struct probe_target *target)
{
	session_open(target);
	snapshot_take(target);
	if (pool->check->targets.count > THREAD_LIMIT)
		session_close(target);
}

/* Closes the subject's turn, so that the number of open turns does not grow with the number of
 * tools. */
static void release_subject(struct subject *subject)
{
	if (!subject || !subject->is_started)
		return;
	turn_close(subject->target, &subject->turn);
	subject->is_started = false;
}

static void run_target_probes(struct worker_pool *pool, struct probe_target *target)
{
	struct check *check = pool->check;
	if (target->container && !target->session.pid &&
	    target->snapshot.entry_error.verdict == PASS && target->probes.count)
		session_open(target);
	struct subject *last = nullptr;
	FOR_EACH(probe, &target->probes) {
		if (probe->subject->kind == SUBJECT_TOOL && probe->subject != last) {
			release_subject(last);
			last = probe->subject;
		}
		probe->finding = run_probe(probe);
		pthread_mutex_lock(&pool->lock);
		check->counts[probe->finding.verdict]++;
		if (check->options.progress)
			check->options.progress(++pool->done_count, pool->total_count);
		pthread_mutex_unlock(&pool->lock);
	}
	release_subject(last);
	session_close(target);
	FOR_EACH(listener, &target->listeners)
		close(*listener);
}

static void *run_worker(void *context)
{
	struct worker_pool *pool = context;
	for (;;) {
		pthread_mutex_lock(&pool->lock);
		size_t index = pool->next_index++;
		pthread_mutex_unlock(&pool->lock);
		if (index >= pool->check->targets.count)
			return nullptr;
		pool->work(pool, pool->check->targets.items[index]);
	}
}

/* The calling thread is a worker too, so the work completes even if pthread_create() fails. */
static void run_on_all_targets(struct worker_pool *pool,
			       void (*work)(struct worker_pool *pool, struct probe_target *target))
{
	pthread_t threads[THREAD_LIMIT];
	size_t count = 0;
	pool->work = work;
	pool->next_index = 0;
	while (count + 1 < THREAD_LIMIT && count + 1 < pool->check->targets.count &&
	       pthread_create(&threads[count], nullptr, run_worker, pool) == 0)
		count++;
	run_worker(pool);
	while (count > 0)
		pthread_join(threads[--count], nullptr);
}

static int snapshot_all_targets(struct worker_pool *pool)
{
	struct check *check = pool->check;
	run_on_all_targets(pool, snapshot_target);
	FOR_EACH(target, &check->targets)
		if ((*target)->snapshot.entry_error.verdict != ERROR)
			return 0;
	FOR_EACH(target, &check->targets)
		session_close(*target);
	return system_error_set(&check->error, -ESRCH, "no container of `%s` answers; %s",
				check->compilation->policy.deployment->name,
				check->targets.count
					? check->targets.items[0]->snapshot.entry_error.actual
					: "it has none");
}

static double get_monotonic_seconds(void)
{
	struct timespec time;
	clock_gettime(CLOCK_MONOTONIC, &time);
	return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

int check_run(struct check *check)
{
	struct worker_pool pool = { check, .lock = PTHREAD_MUTEX_INITIALIZER };
	double start = get_monotonic_seconds();
	check->start_time = time(nullptr);
	FOR_EACH(target, &check->targets)
		pool.total_count += (*target)->probes.count;
	int result = check->platform && pool.total_count ? snapshot_all_targets(&pool) : 0;
	if (result == 0)
		run_on_all_targets(&pool, run_target_probes);
	check->seconds = get_monotonic_seconds() - start;
	return result;
}
