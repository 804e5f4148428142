/* The core of a sandbox: turns, their workspaces, and confined calls. It runs on the caller's event
 * loop and is independent of the protocol. The core owns its turns and calls, and borrows the loop
 * and the bundle. Returned JSON values are new references, in the formats of
 * docs/reference/sandbox.openapi.yaml. */
#pragma once

#include <event2/event.h>
#include <jansson.h>

#include "runtime/launch/bundle/format.h"
#include "runtime/launch/probe/probe.h"

struct sandbox_core;
struct turn;
struct call;

struct sandbox_options {
	struct event_base *loop;
	const struct avp_bundle *bundle; /* of the sandbox's container */
	const char *scratch; /* the workspaces go in a directory beneath it */
	const char *secret; /* a file that no tool's profile may reach, or nullptr */
	int log_fd; /* gets a line for each call */
	bool unconfined;
};

/* The sandbox's record in the bundle. The strings point into the bundle. */
struct sandbox_settings {
	const char *name, *token_file, *files_profile;
	uint16_t port;
	unsigned outbox_types;
	uint64_t limits[AVP_SANDBOX_LIMIT_COUNT];
	const struct avp_record *record;
};

/* These return 0, or a negative errno with `error` filled in. */
[[nodiscard]] int sandbox_read_settings(const struct avp_bundle *bundle,
					struct sandbox_settings *ret_settings,
					struct avp_error *error);
/* Fails unless calls can be confined here. It runs the loop until the self-test has ended. */
[[nodiscard]] int sandbox_open(const struct sandbox_options *options,
			       struct sandbox_core **ret_core, struct avp_error *error);
/* Ends every turn, and runs the loop until every call has completed. `core` may be nullptr. */
void sandbox_close(struct sandbox_core *core);

json_t *sandbox_get_status(const struct sandbox_core *core);
json_t *sandbox_list_tools(const struct sandbox_core *core);

/* A built-in tool is this executable, run again with BUILT_IN_OPTION as its first argument. main()
 * must then call sandbox_run_built_in(). */
#define BUILT_IN_OPTION "--built-in"
[[noreturn]] void sandbox_run_built_in(int argc, char **argv);

/* Why a function below returned nullptr or false. */
struct request_error {
	enum request_error_code {
		REQUEST_ERROR_BAD_REQUEST,
		REQUEST_ERROR_MALFORMED_KEY,
		REQUEST_ERROR_OTHER_OWNER,
		REQUEST_ERROR_UNKNOWN_TOOL,
		REQUEST_ERROR_UNKNOWN_TURN,
		REQUEST_ERROR_TURN_ENDED,
		REQUEST_ERROR_BUSY,
		REQUEST_ERROR_SYSTEM,
	} code;
	struct avp_error error;
};

/* A turn may end whenever the loop runs, so keep its key and not the pointer. */
struct turn *turn_begin(struct sandbox_core *core, const char *key, const char *owner,
			struct request_error *request_error);
struct turn *turn_find(struct sandbox_core *core, const char *key, const char *owner,
		       struct request_error *request_error);
json_t *turn_describe(const struct turn *turn);
/* `done` is called once the workspace is gone, which may be before this returns. */
bool turn_end(struct sandbox_core *core, const char *key, void (*done)(void *context),
	      void *context, struct request_error *request_error);

/* Begins a turn in the user's existing `directory`, which lasts until the sandbox closes. Nothing
 * in `directory` is measured or removed, so the turn has no disk limit and no outbox. */
struct turn *turn_adopt(struct sandbox_core *core, const char *directory, const char *owner,
			struct request_error *request_error);

struct sandbox_probe_options {
	struct avp_probe_options launch;
	/* Bytes added to the measured usage of the turn and of its owner. */
	uint64_t spent_turn_disk, spent_user_disk;
};

struct call_request {
	const char *tool;
	json_t *input; /* as the tool's schema says; nullptr is empty */
	/* Called once, from the loop; it owns `result`. The call is freed afterwards. */
	void (*done)(void *context, json_t *result);
	void *context;
	/* Runs avp-probe under the tool's profile, with the input of a declared tool; or nullptr.
	 */
	const struct sandbox_probe_options *probe_options;
};

struct call *call_submit(struct turn *turn, const struct call_request *request,
			 struct request_error *request_error);
/* Submits the call in a new turn, which ends with the call. */
struct call *call_submit_without_turn(struct sandbox_core *core, const char *owner,
				      const struct call_request *request,
				      struct request_error *request_error);
struct call_progress {
	bool is_queued;
	size_t output_size; /* bytes written to stdout and stderr so far */
};

struct call_progress call_get_progress(const struct call *call);
/* Terminates the call early. Its `done` callback is still called. */
void call_cancel(struct call *call);
