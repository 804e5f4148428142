/* Internal state of the sandbox core. Only the event loop's thread uses it, apart from the members
 * that a turn's job works on. The core owns its turns, a turn its calls, and a call its arena and
 * streams. */
#pragma once

#include <sys/queue.h>

#include "base/arena.h"
#include "runtime/launch/libavp/message.h"
#include "runtime/servers/common/digest.h"
#include "runtime/servers/sandbox/disk.h"
#include "runtime/servers/sandbox/inspection.h"
#include "runtime/servers/sandbox/jobs.h"
#include "runtime/servers/sandbox/sandbox.h"
#include "runtime/servers/sandbox/tools.h"

constexpr int KEY_LENGTH = 32;
constexpr int OWNER_LIMIT = 256;
/* Bytes per stream, whatever the profile's output limit, because a reply is built in
 * memory. */
constexpr int STREAM_LIMIT = 32 << 20;

/* Why the core, and not the command or its supervisor, ended a call. */
enum stop_reason {
	STOP_NONE,
	STOP_TURN_DISK,
	STOP_USER_DISK,
	STOP_TURN_ENDED,
	STOP_TURN_TIME,
};

static inline bool is_ending(enum stop_reason stop)
{
	return stop == STOP_TURN_ENDED || stop == STOP_TURN_TIME;
}

struct call {
	TAILQ_ENTRY(call) in_turn, in_queue;
	struct turn *turn;
	enum call_stage {
		CALL_QUEUED,
		CALL_RUNNING,
		CALL_ENDED,
		CALL_INSPECTED, /* the turn's current inspection began after it had ended */
	} stage;
	struct arena arena;
	struct invocation invocation;
	void (*done)(void *context, json_t *result);
	void *context;
	bool canceled;
	enum stop_reason stop;

	int streams[3]; /* memfds, or -1 */
	struct avp_call *process;
	struct event *ending;
	struct avp_outcome outcome;
	unsigned orphans_killed;
	int64_t start_ns; /* no outbox file of this call has an earlier ctime */
};

struct turn {
	TAILQ_ENTRY(turn) in_core;
	struct sandbox_core *core;
	char key[KEY_LENGTH + 1], owner[OWNER_LIMIT + 1];
	char *workspace;
	bool adopted, ends_with_call;
	struct event *expiry;
	uint64_t expires_at_ms;

	TAILQ_HEAD(, call) calls;
	size_t running;
	/* Runs turn_advance() from the loop. */
	struct event *next_step;
	/* Set until the workspace has been emptied or removed. */
	enum stop_reason stop;
	void (*on_removed)(void *context);
	void *on_removed_context;

	/* One job at a time inspects or clears the workspace. */
	struct job job;
	int clear_result; /* 0 or a negative errno */
	bool has_job, job_is_exclusive;
	struct inspection inspection;
	/* Declared tools that have been started since the outbox was last emptied. */
	uint64_t writers;
	/* A declared tool was killed, so outbox files changed in that range may be incomplete. */
	bool has_interrupted_call;
	struct time_range interrupted_range;
	json_t *interrupted_names; /* of files removed for that reason and not yet reported */
	uint64_t returned_files, returned_bytes;
	struct disk_account disk;
};

struct sandbox_core {
	struct sandbox_options options;
	struct sandbox_settings settings;
	struct bundle_digest digest;
	char *program; /* the path of this executable */
	char *root; /* holds the workspaces */
	int root_fd; /* locked */
	json_t *self_test;
	bool closing;

	TAILQ_HEAD(, turn) turns;
	size_t turn_count;
	struct ended_keys *ended_keys;
	TAILQ_HEAD(, call) queue;
	size_t queued, running;
	struct jobs *jobs;
	struct disk_monitor disk;
};

#define GET_LIMIT(core, name) ((core)->settings.limits[AVP_SANDBOX_##name])

/* Both set `request_error`. The first evaluates to false, and the second to nullptr. */
#define FAIL_REQUEST(request_error, error_code, ...) \
	((request_error)->code = (error_code), \
	 avp_fail(&(request_error)->error, errno, __VA_ARGS__), false)
#define REJECT(...) ((void)FAIL_REQUEST(__VA_ARGS__), nullptr)

/* turns.c */
struct turn *turn_begin_unnamed(struct sandbox_core *core, const char *owner,
				struct request_error *request_error);
/* Ends the turn's calls, then empties or removes its workspace. */
void turn_stop(struct turn *turn, enum stop_reason stop);
void turn_free(struct turn *turn);

/* turn_lifecycle.c */
void turn_advance(evutil_socket_t unused, short events, void *turn);
void turn_wake(struct turn *turn);

/* calls.c */
/* Takes ownership of `arena`, even on failure. */
struct call *call_enqueue(struct turn *turn, struct arena *arena, struct invocation invocation,
			  const struct call_request *request, struct request_error *request_error);
void start_queued_calls(struct sandbox_core *core);
void call_stop(struct call *call, enum stop_reason stop);
/* Passes the result to `call->done` and frees `call`. `outbox` may be nullptr. */
void call_complete(struct call *call, const struct outbox_contents *outbox);

/* result.c */
json_t *build_call_result(const struct call *call, const struct outbox_contents *outbox);

/* exposure.c */
/* Fails if this kernel cannot enforce a tool's profile, or if a profile grants access to the token
 * or to every workspace. */
int check_profiles(const struct sandbox_core *core, struct avp_error *error);

/* self_test.c */
/* Sets `core->self_test`. Fails if any check fails, unless `options.unconfined`. */
int run_self_test(struct sandbox_core *core, struct avp_error *error);
/* The confined half of the self-test. Returns the exit status. */
int run_self_test_operations(int argc, char **argv);
