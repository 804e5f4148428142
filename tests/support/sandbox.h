/* Fixture: one avp-sandbox process, in the test program's network and mount namespaces. Its scratch
 * directory is a tmpfs, as in a container, and /run/data is a directory that a policy can mount. */
#pragma once

#include <jansson.h>

#include "tests/support/egress.h"

#define SANDBOX_TOKEN "5d0c7a1e9b3f4a6c8e2d1b0a9f8e7d6c"
#define SANDBOX_DATA "/run/data"

struct sandbox_config {
	/* Of the sandbox `box`, which also has the tool `bash`. */
	const char *statements;
	const char *profiles; /* inserted before the deployment */
	const char *const *options; /* appended to the default options, which they override */
	/* Otherwise it runs under its container's profile, unless it is sanitized. */
	bool on_host;
	void (*before_exec)(void);
};

/* Compiles `config` and returns the server's argv. Skips the test if it cannot mount. */
const char *const *build_sandbox_command(struct sandbox_config config);
/* Stops the previous server, starts a new one, and waits until it listens. */
void start_sandbox(struct sandbox_config config);
/* Like start_sandbox(), but reuses a running server with the same `statements`. */
void use_sandbox(const char *statements);
/* A test: the server ends with status 0, nothing on stderr and nothing in its scratch. */
void sandbox_stops_cleanly(void **state);
void kill_sandbox(void);

pid_t get_sandbox_pid(void);
const char *get_sandbox_bundle(void);
const char *get_sandbox_scratch(void);
const char *read_sandbox_log(void);
/* Returns the server's stderr so far, and clears it. */
const char *take_sandbox_errors(void);
size_t count_entries(const char *directory);
/* Counts the server's descendant processes. */
size_t count_sandbox_children(void);

/* Keeps the value until the test program ends. */
json_t *retain_json(json_t *value);
#define JSON(...) retain_json(json_pack(__VA_ARGS__))
/* Returns the member `name`: a string unquoted, any other value as JSON, or "absent". */
const char *get_member_string(const json_t *object, const char *name);
#define assert_member(object, name, expected) \
	assert_string_equal(get_member_string(object, name), expected)

struct reply {
	int status;
	const char *head;
	json_t *body; /* nullptr if it is not JSON */
};

int sandbox_connect(void);
/* The request carries SANDBOX_TOKEN. `body` may be null. */
const char *format_request(const char *method, const char *path, const char *body);
struct reply receive_reply(int socket);
/* Receives a reply and closes. */
struct reply receive_final_reply(int socket);
struct reply send_sandbox_request(const char *method, const char *path, const char *body);
#define assert_refused(actual, expected_status, name) \
	do { \
		struct reply refused_ = (actual); \
		assert_member(refused_.body, "error", name); \
		assert_int_equal(refused_.status, expected_status); \
	} while (0)

struct test_turn {
	const char *path, *owner, *workspace;
};

/* "/v1/turns/KEY" for a key that has not been used. */
const char *generate_turn_path(void);
struct test_turn begin_turn(const char *owner);
void end_turn(struct test_turn turn);
const char *format_call_request(struct test_turn turn, const char *tool, json_t *input);
/* Each returns the connection on which the result will come. */
int send_call(struct test_turn turn, const char *tool, json_t *input);
int send_bash(struct test_turn turn, const char *script);
json_t *receive_call_result(int socket);
json_t *call_tool(struct test_turn turn, const char *tool, json_t *input);
json_t *call_bash(struct test_turn turn, const char *script);
/* Fails the test unless `script` exits with 0, and returns its stdout. */
const char *get_bash_output(struct test_turn turn, const char *script);

/* Polls `condition`, and fails the test after a timeout of ten seconds. */
#define WAIT_FOR_SANDBOX(condition) \
	for (unsigned tries_ = 0; !(condition); tries_++) \
	sleep_before_retry(tries_, #condition)
void sleep_before_retry(unsigned tries, const char *condition);
bool has_file(struct test_turn turn, const char *name);
