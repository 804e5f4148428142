/* A network namespace with no uplink, and TCP helpers for it. Every wait fails the test after a
 * timeout of ten seconds. */
#pragma once

#include "tests/support/test.h"

/* The first call moves this process into the namespace. Returns false if the host forbids that. */
bool enter_private_network(void);
/* Assigns `address` to the loopback interface, so that the test can mock that host. */
void add_local_address(const char *address);

/* Makes `address` local and listens on it. A null `address` listens on all local addresses. */
int tcp_listen(const char *address, uint16_t port);
/* `from` may be nullptr. */
int tcp_connect(const char *from, const char *address, uint16_t port);
int tcp_accept(int listener);
/* Returns the destination address that the peer of `socket` connected to. */
const char *get_local_address(int socket);
bool is_readable_within(int socket, int milliseconds);
void tcp_reset(int socket);

void send_text(int socket, const char *text);
/* Receives up to and including `end`. */
const char *receive_until(int socket, const char *end);
/* Receives until EOF, then closes `socket`. */
const char *receive_all(int socket);
/* Discards all input, then closes `socket`. Returns 0 on EOF, or the errno. */
int wait_for_close(int socket);

/* Sends a repeating pattern until `socket` blocks or `limit` bytes are sent. Returns the byte
 * count. */
size_t send_until_stalled(int socket, size_t limit);
/* Receives `size` bytes, which must match the start of that pattern. */
void receive_pattern(int socket, size_t size);
