/* Load for avp-sandbox: concurrent clients that send every kind of request and check each response.
 */
#pragma once

#include "tests/support/sandbox.h"

#define LOAD_STATEMENTS \
	"tool true runs \"/bin/true\" as sealed_call\n" \
	"tool cat runs \"/bin/cat\" as sealed_call\n" \
	"tool missing runs \"/bin/nothing-here\" as sealed_call\n" \
	"tool brief runs \"/bin/sleep\" as sealed_call { limit time 5ms }\n" \
	"tool terse runs \"/usr/bin/yes\" as sealed_call { limit output 5000 }\n" \
	"outbox csv; limit turn_disk 1MiB, outbox_turn_files 1000"

struct resource_usage {
	size_t processes, threads, descriptors, files, resident_kib;
};

/* Measures the running server once it is idle, with no turn and no client. */
struct resource_usage measure_sandbox_usage(void);
/* The server must run LOAD_STATEMENTS. */
void run_sandbox_load(unsigned clients, unsigned calls_each);
