/* TLS to a gate's upstream, verified against the operator's CA bundle and the host's name. */
#pragma once

#include <event2/bufferevent.h>
#include <openssl/types.h>

#include "runtime/launch/api/avp.h"

int tls_load(const char *ca_bundle, SSL_CTX **ret_context, struct avp_error *error);
/* Takes ownership of `socket`. The stream reports BEV_EVENT_CONNECTED once the host is verified. */
struct bufferevent *tls_connect(struct event_base *events, SSL_CTX *context, int socket,
				const char *host, int options);
/* Returns the handshake's error message, or nullptr. */
const char *tls_get_error(struct bufferevent *stream);
