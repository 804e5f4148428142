/*
 * Tables of probes, each aimed at things that the test itself set up. In a row's text:
 *
 *   %inside, %outside    the workspace and another directory of the same user. Each holds `file`
 *                        (with the attribute user.mark), `script` and an empty `directory`.
 *                        `%inside/way_out` is a link to `%outside/file`.
 *   %peer                the pid of an unconfined process of the same user
 *   %tcp, %other_tcp     ports with a TCP server, on 127.0.0.1 and ::1; likewise %udp, %other_udp
 *   %free                a port that nothing is bound to
 *   %servers             a directory with the listening socket files `stream` and `datagram`
 *   %abstract            a listening abstract socket
 */
#pragma once

#include "tests/support/confined.h"

struct probe_row {
	const char *name;
	const char *command;
	/* The probe's output line. A bare "ok" accepts any details after it. */
	const char *expected;
	const char *rules; /* added to sealed_call */
	/* The output of the same probe unconfined; nullptr means "ok". A denial must also leave the
	 * directories unchanged. */
	const char *control;
	int landlock_abi;
	/* Hosts may switch this feature off, so a control that fails is a skip. */
	bool host_may_lack;
};

struct probe_fixture {
	const char *inside, *outside, *free_port;
};

struct probe_fixture probe_fixture_create(void);
const char *probe_fixture_expand(const struct probe_fixture *fixture, const char *text);
/* Drains `%servers/datagram`, whose queue holds only a few messages before senders block. */
void probe_fixture_drain(void);

/* The test function for ROW_TESTS. */
void run_probe_row(void **state);
