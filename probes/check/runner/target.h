/* Runs avp-probe in a container or on this host, and parses its output. Only one thread at a time
 * uses a probe_target. Returned strings and lists are in the target's arena. The target also owns
 * its session, its listeners and the JSON of replies. */
#pragma once

#include "base/strings.h"
#include "compiler/query/profile_query.h"
#include "probes/agent/protocol.h"
#include "probes/check/runner/probe.h"
#include "runtime/launch/probe/probe.h"

/* A placeholder in the paths of a tool's probes; see expand_workspace(). */
#define WORKSPACE SCRATCH_DIRECTORY "/WORKSPACE"
#define LOOPBACK "127.0.0.1"

/* One `avp-probe --serve`. */
struct session {
	pid_t pid;
	int channel, errors;
	const char *failure; /* once set, no further request is sent */
};

struct named_file {
	const char *path;
	struct buffer content;
};

struct named_files {
	struct named_file *items;
	size_t count, capacity;
};

struct mount_entry {
	const char *target, *options, *type;
};

/* A container's state before any probe ran. It is immutable afterwards, so other targets' probes
 * read it for their controls. */
struct snapshot {
	struct finding entry_error; /* PASS, unless the container could not be entered */
	const char *init_program;
	struct buffer bundle; /* as loaded by PID 1; or empty */
	struct named_files files, processes;
	LIST(struct mount_entry) mounts;
	struct strings addresses; /* IPv4, without the loopback */
};

/* A container, or a profile on this host. */
struct probe_target {
	struct check *check;
	const struct container *container;
	size_t replica;
	const struct probe_target *next_replica;
	struct arena arena;
	struct probes probes;
	/* the engine, the command, then a sandbox's tools; or one profile */
	LIST(struct subject *) subjects;
	const char *digest; /* of the expected bundle */

	struct session session;
	struct snapshot snapshot;
	/* Caches, filled on first use. */
	struct map controls, scan_results;
	struct named_files contents;
	LIST(json_t *) documents;
	LIST(int) listeners;
};

static inline const struct deployment *get_deployment(const struct probe_target *target)
{
	return target->check->compilation->policy.deployment;
}

static inline bool is_pod(const struct probe_target *target)
{
	return target->container && deployment_get_target(get_deployment(target))->runs_pods;
}

static inline struct instance get_instance(const struct probe_target *target)
{
	return (struct instance){ target->container, target->replica };
}

struct turn {
	const char *key, *owner, *workspace;
	const char *failure;
};

enum subject_kind {
	SUBJECT_ENGINE, /* a process in the container that has no profile */
	SUBJECT_CONTAINER, /* a container's command */
	SUBJECT_TOOL,
	SUBJECT_PROFILE, /* on this host */
};

/* What a claim is about. */
struct subject {
	enum subject_kind kind;
	struct probe_target *target;
	const struct profile *profile;
	const struct confinement *confinement, *outer; /* `outer` is the container's, for a tool */
	struct query_options query_options;
	int landlock_abi; /* of this host */
	const char *tool;
	const char *workspace; /* a temporary directory that it can write; or nullptr */

	struct turn turn;
	bool is_started;
	struct finding start_error; /* the result of first starting avp-probe as this subject */
};

#define ARGUMENTS(...) ((const char *const[]){ __VA_ARGS__, nullptr })
#define FORMAT(target, ...) arena_format(&(target)->arena, __VA_ARGS__)

/* subject.c */
/* Returns the SUBJECT_ENGINE of a container's target. */
struct subject *get_engine_subject(const struct probe_target *target);
struct subject *get_command_subject(const struct probe_target *target);
/* Returns nullptr if a parameter of `expression` has no value. */
const char *resolve_subject_path(const struct subject *subject, struct path_expression expression);
bool profile_permits(const struct subject *subject, uint64_t rights, const char *path);

/* request.c. A result line is the line that avp-probe printed, or a message that says why it
 * printed none. */
struct probe_request {
	const char *const *arguments;
	const char *input; /* or nullptr */
	struct avp_probe_options options; /* ignored for SUBJECT_CONTAINER */
	uint64_t spent_turn_disk, spent_user_disk;
	struct turn *turn; /* nullptr: the subject's own */
	/* SUBJECT_PROFILE only: pass invalid parameters, so that the launch fails */
	bool has_invalid_parameters;
};

struct call_result {
	const char *line;
	const char *outcome; /* a value of the sandbox API's `outcome` */
	size_t output_size;
	const json_t *reply; /* of a sandbox */
};

struct call_result send_probe_request(struct subject *subject, struct probe_request request);
#define RUN_OPERATION(subject, ...) \
	send_probe_request(subject, (struct probe_request){ .arguments = ARGUMENTS(__VA_ARGS__) }) \
		.line
/* Runs `arguments` with no profile, and returns the result line. Results are cached. */
const char *run_control(struct subject *subject, const char *const *arguments);
const char *parse_result_line(struct probe_target *target, int status, const char *output,
			      size_t size);
bool is_ok(const char *line);
/* Replaces each `prefix` and its 3 octal or 2 hexadecimal digits (by `base`) with that byte. */
struct buffer unescape_string(struct probe_target *target, const char *string, size_t length,
			      const char *prefix, int base);
/* The unescaped items after "ok" in a result line. */
struct buffers {
	struct buffer *items;
	size_t count, capacity;
};
struct buffers parse_result_items(struct probe_target *target, const char *line);
struct named_files parse_result_files(struct probe_target *target, const char *line);
/* Returns an empty buffer if `path` is not in `files`. */
const struct buffer *find_named_file(const struct named_files *files, const char *path);
/* Returns `string` with WORKSPACE replaced by the workspace of the subject's turn. */
const char *expand_workspace(struct subject *subject, const char *string);

/* session.c */
void session_open(struct probe_target *target);
void session_close(struct probe_target *target);
/* Returns a wait status, REPLY_NOT_STARTED or REPLY_TIMED_OUT. */
int session_request(struct probe_target *target, enum execution_context context,
		    const char *const *arguments, const char *input, struct buffer *ret_output);
const char *session_run_operation(struct probe_target *target, enum execution_context context,
				  const char *const *arguments, const char *input);
#define RUN_UNCONFINED(target, ...) \
	session_run_operation(target, CONTEXT_UNCONFINED, ARGUMENTS(__VA_ARGS__), nullptr)

/* snapshot.c */
void snapshot_take(struct probe_target *target);
/* Returns the target of the first replica of `container`. */
const struct probe_target *find_probe_target(const struct check *check,
					     const struct container *container);
const char *snapshot_get_file(const struct probe_target *target, const char *path);
/* Returns the field `name` of `status`, the content of /proc/PID/status; "" if it is missing. */
const char *get_status_field(struct probe_target *target, const char *status, const char *name);
/* Returns the last mount at exactly `mount_point`, or nullptr. */
const struct mount_entry *find_mount_entry(const struct probe_target *target,
					   const char *mount_point);
bool has_mount_option(const struct mount_entry *mount_entry, const char *option);
bool is_engine_mount(const char *mount_point);
bool is_listening(const struct probe_target *target, uint16_t port);

/* http.c */
struct http_request {
	const char *address, *method, *target;
	const char *token; /* or nullptr */
	const char *header; /* an extra header, including its CRLF; or nullptr */
	json_t *body; /* the request steals this reference; or nullptr */
};

struct http_reply {
	unsigned status; /* 0 if there was no reply */
	const char *rule; /* the egress rule that denied the request; or nullptr */
	const json_t *body;
	const char *summary; /* "403 port", "200", or why there was no reply */
};

struct http_reply http_send_request(struct probe_target *target, enum execution_context context,
				    struct http_request request);

/* turns.c: a sandbox's API, from inside its container. */
struct http_reply sandbox_send_request(struct probe_target *target, enum execution_context context,
				       const char *method, const char *path, json_t *body);
/* If `owner` is nullptr, generates one. The turn is closed with the session at the latest. */
struct turn turn_open(struct probe_target *target, const char *owner);
struct http_reply turn_close(struct probe_target *target, struct turn *turn);
/* Steals the references to `input` and `probe`. `probe` may be nullptr. */
struct http_reply turn_call(struct probe_target *target, const struct turn *turn, const char *tool,
			    json_t *input, json_t *probe);
struct call_result send_tool_request(struct subject *subject, struct probe_request request);
const char *generate_turn_key(struct probe_target *target);

/* host.c */
int host_open(struct check *check);
void host_close(struct check *check);
/* Assigns a value to each parameter: a new temporary directory, where its bound permits one. */
void host_fill_parameters(struct subject *subject);
/* Creates `path` and its parents if `path` is inside the temporary directory. */
void host_create_path(struct subject *subject, const char *path);
/* Binds a socket to a loopback address and returns "ADDRESS:PORT", or nullptr on failure. If `port`
 * is 0, the kernel chooses it. */
const char *host_listen(struct probe_target *target, int type, uint16_t port);
const char *host_listen_abstract(struct probe_target *target);
const char *host_get_directory(const struct check *check);
struct call_result send_host_request(struct subject *subject, struct probe_request request);
