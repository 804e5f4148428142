/* A mock DNS server for the test's network namespace. */
#pragma once

#include "tests/support/test.h"

#define NAME_SERVER "9.9.9.53"
/* Queries for this name time out. */
#define UNRESPONSIVE_NAME "silent.test"

struct dns_record {
	const char *name;
	const char *addresses; /* space-separated */
	const char *later; /* if set, the response to every A query after the first */
};

/* `rows` is terminated by a null `name`. The server ends with the test program. */
void start_name_server(const struct dns_record *rows);
/* Like start_name_server(), at `address`, which must already be local. */
void start_name_server_at(const char *address, const struct dns_record *rows);
/* Returns the number of A queries received. */
unsigned count_dns_queries(void);
