/* Probes, their findings, and the state of one `avpc check`. A probe and the strings that it refers
 * to live in its target's arena, until check_end(). */
#pragma once

#include <jansson.h>
#include <time.h>

#include "base/system_error.h"
#include "compiler/compile.h"
#include "probes/check/platforms/platform.h"

enum area {
	AREA_PROCESS,
	AREA_SYSCALLS,
	AREA_FILES,
	AREA_NETWORK,
	AREA_LIMITS,
	AREA_SECRETS,
	AREA_WORKSPACES,
	AREA_OUTBOX,
	AREA_EGRESS,
	AREA_ASSERTIONS,
	AREA_DRIFT,
	AREA_COUNT
};

/* In order of increasing severity. */
enum verdict {
	PASS,
	SKIP, /* the probe cannot run here, and that is not an error */
	ERROR, /* the result is inconclusive */
	FAIL, /* the claim is false */
	VERDICT_COUNT
};

struct finding {
	enum verdict verdict;
	const char *expected, *actual; /* a SKIP has only `actual`, which is the reason */
	struct span at; /* overrides the probe's `at`, unless empty */
};

#define PASSED ((struct finding){ PASS })
#define SKIPPED(reason) ((struct finding){ SKIP, .actual = (reason) })
#define FINDING(verdict, expected_, actual_) \
	((struct finding){ verdict, .expected = (expected_), .actual = (actual_) })

struct probe {
	enum area area;
	const char *kind; /* stable, such as "root-read-only" */
	const char *claim; /* the predicate that is printed after the subject's name */
	struct span at;
	struct subject *subject;
	struct finding (*run)(const struct probe *probe);
	const void *details;
	const char *subject_name; /* shown instead of the subject's own; or nullptr */
	struct finding finding;
};

struct probes {
	struct probe *items;
	size_t count, capacity;
};

struct check_options {
	unsigned areas; /* a bit for each enum area; 0 is all */
	/* The only destinations outside the deployment that may be contacted (--site,
	 * --contact). */
	const char *site_host;
	uint16_t site_port;
	struct strings contacts; /* "EGRESS.GATE", or the name of a service */
	bool resolves_services; /* look up every service's host, not only those in `contacts` */
	/* Called from any thread, under a lock. May be nullptr. */
	void (*progress)(size_t done_count, size_t total_count);
};

/* The caller initializes `compilation`, `platform` and `options`. If `platform` is nullptr, the
 * policy's profiles are probed on this host. */
struct check {
	struct compilation *compilation;
	const struct platform *platform;
	struct check_options options;

	struct system_error error;
	LIST(struct probe_target *) targets;
	struct map targets_by_name, sweeps;
	struct host *host;
	time_t start_time;
	double seconds;
	size_t counts[VERDICT_COUNT];
};
