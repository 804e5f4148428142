/* Fixture: one avp-egress process, in the test program's network namespace. */
#pragma once

#include "tests/support/name_server.h"
#include "tests/support/network.h"

#define GATE_TOKEN "7c1f0e5a9b3d4c6e8f2a1b0c9d8e7f6a"
#define GATE_KEY "sk-real/Key+0123456789abcdefghij"
#define BEARER "Authorization: Bearer " GATE_TOKEN "\r\n"

constexpr int PROXY_PORT = 3128;
constexpr int GATE_PORT = 8080;

/* The deployment has the containers `a` and `b`, the secret `key`, and `statements`, which begin on
 * line 5 of test.avpol. The server is the container named `container`, by default `door`. Its gates
 * must be named `model` or `other`. Names resolve through `hosts`, then NAME_SERVER. */
struct egress_config {
	const char *statements, *container, *hosts, *authorities;
	const char *const *options;
};

/* Enters a private network namespace, or skips the test. */
void require_own_network(void);
/* Compiles `config` and returns the server's argv. */
const char *const *build_egress_command(struct egress_config config);
/* Stops the previous server, starts a new one, and waits until it is ready. */
void start_egress(struct egress_config config);
/* Like start_egress(), but reuses a server with the same `statements` and skips its log so far. */
void use_egress(struct egress_config config);
/* A test: the server exits with status 0 and empty stderr, so no sanitizer reported an error. */
void egress_stops_cleanly(void **state);

/* Starts a process that ends with the test program at the latest. `input` is its stdin; `out` and
 * `err` are the paths for its stdout and stderr. */
pid_t start_server(const char *const *argv, int input, const char *out, const char *err);
pid_t get_egress_pid(void);
size_t count_egress_descriptors(void);
/* Waits until the server has at most `count` open descriptors. */
void wait_for_descriptor_count(size_t count);
size_t get_resident_kib(pid_t pid);

/* Returns the source address that the bundle expects for `container`, and makes it local. */
const char *get_client_address(const char *container);
/* Connects to `port` from the address of `container`, sends `text`, and returns the socket. */
int send_as_container(const char *container, uint16_t port, const char *text);

/* Waits for the next log line, which must contain `fields`, such as "rule=port port=22". */
#define assert_logged(fields) expect_logged_at(fields, __FILE__, __LINE__)
void expect_logged_at(const char *fields, const char *file, int line);
const char *read_egress_log(void);
/* Asserts that the server itself replied with `status` and `rule`, and logged both. */
void expect_refusal(int client, int status, const char *rule);
