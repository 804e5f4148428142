/* A gate authenticates a client by the gate's token, and sends the real key upstream. The listener
 * owns its gate. */
#pragma once

#include "runtime/servers/common/credential.h"
#include "runtime/servers/egress/egress.h"
#include "runtime/servers/egress/mask.h"
#include "runtime/servers/egress/message.h"

struct gate {
	struct credential token, key;
	struct mask mask; /* of the key */
	const char *base_path;
	const char *key_header; /* nullptr: the key is a Bearer token */
	bool uses_tls;
};

/* Reads the listener's secrets from the directory `secrets`. Call gate_free() even after a
 * failure. */
int gate_load(struct listener *listener, const char *secrets, struct avp_error *error);
void gate_free(struct listener *listener);

/* Writes the rewritten request head for the upstream. */
void gate_write_request(const struct connection *connection, struct evbuffer *output);
/* Writes the rewritten reply head for the client, without its framing headers and empty line.
 * Writes nothing if the returned decision is a refusal. */
struct decision gate_write_reply(const struct connection *connection, const struct message *reply,
				 struct evbuffer *output);
