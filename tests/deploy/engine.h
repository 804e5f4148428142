/* A private Docker engine for a test program, in a network namespace with no uplink. */
#pragma once

#include "tests/support/confined.h"

/* Comes first in main(): starts the program again under scripts/with-docker. Where no engine can
 * run, it prints the reason as a skip and exits. */
void enter_private_engine(char **argv);
/* The same under any script, with its options, that answers to --check. */
void reexecute_under(const char *const *wrapper, char **argv);

/* Fails the test unless the command succeeds, and returns its output without the last line end. */
const char *get_output(struct run_result result);
#define DOCKER(...) get_output(RUN("docker", __VA_ARGS__))

/* `kind` is one of scripts/make-image. The files of `directory`, unless it is nullptr, go to /app.
 */
void make_image(const char *image, const char *kind, const char *directory);

/* Makes an address one of the engine's host, so that it can stand in for one elsewhere. */
void add_mock_address(const char *address);
/* Starts a program in the background. It ends with the engine. */
pid_t start_mock_server(const char *const *argv);

/* Tries for a minute, and fails the test if the condition has not become true. */
#define WAIT_UNTIL(condition) \
	for (unsigned tries_ = 0; !(condition); tries_++) \
	sleep_or_time_out(tries_, #condition)
void sleep_or_time_out(unsigned tries, const char *condition);
