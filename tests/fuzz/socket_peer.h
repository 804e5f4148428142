/* For targets whose input is several messages. */
#pragma once

#include <event2/event.h>

#include "runtime/launch/api/avp.h"
#include "tests/fuzz/fuzz.h"

/* A form feed ends each piece of an input. */
#define BREAK "\f"
/* A question mark here becomes the size of the piece's body, so a body can change alone. */
#define SIZED "Content-Length: ?\r\n\r\n"

/* Takes the first piece off `rest`. False when none is left. */
bool read_next_message(struct buffer *rest, struct buffer *ret_piece);
bool buffer_contains(const struct buffer *bytes, const char *text);

/* One end of a socket pair, with all that has arrived there. */
struct socket_peer {
	int socket; /* -1: closed */
	struct buffer received;
};

/* Returns the server's end. */
int peer_connect(struct socket_peer *peer, struct arena *arena);
void peer_send(const struct socket_peer *peer, const char *bytes, size_t size);
void peer_close(struct socket_peer *peer);
/* Runs the loop until it has nothing to do. Returns whether `peer` received data. */
bool peer_receive(struct socket_peer *peer, struct event_base *loop);

/* Of one container of the policy. */
struct avp_bundle *compile_container_bundle(const char *policy, const char *container);
