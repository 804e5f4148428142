/* Maps the requests of docs/reference/sandbox.openapi.yaml to calls on the core. The frontend
 * borrows the loop and the core. */
#pragma once

#include <event2/http.h>

#include "runtime/servers/common/credential.h"
#include "runtime/servers/sandbox/sandbox.h"

struct http_frontend {
	struct event_base *loop;
	struct sandbox_core *core;
	struct credential token;
	int log_fd;
	bool is_in_container;
};

/* For evhttp_set_gencb(). */
void serve_request(struct evhttp_request *request, void *frontend);
