/* Streams one request through a gate, and its reply back. The connection owns the state. */
#pragma once

#include "runtime/servers/egress/egress.h"

void exchange_start(struct connection *connection);
void exchange_end(struct connection *connection);
