/* Command lines as benchmark cases: bare, under avp-run, and under its peers. */
#pragma once

#include "tests/bench/bench.h"
#include "tests/support/confined.h"

pid_t spawn(char *const *argv, int input, int output);
bool command_succeeds(void *argv);
/* A benchmark case's `run`, whose context is one of the command lines below. */
void run_to_completion(void *argv);

void *build_bare_command(const char *const *command);
void *build_confined_command(const struct confined *confinement, const char *const *command);
/* These run /bin/true, confined as nearly like `sealed` as they can. Its profile is `test`. */
void *build_minijail_command(const char *program, const struct confined *sealed);
void *build_bubblewrap_command(const char *program, const struct confined *sealed);
void *build_bubblewrap_host_network_command(const char *program, const struct confined *sealed);

/* Returns the peer's index among the benchmark cases, or 0 if it cannot run here. */
size_t add_peer_case(struct benchmark_case *cases, size_t *count, const char *name,
		     void *(*command_line)(const char *program, const struct confined *sealed),
		     const struct confined *sealed);
