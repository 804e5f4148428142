/*
 * Converts a Docker, Podman or OCI seccomp profile to a policy. The request is borrowed, and the
 * result is in the caller's arena.
 */
#pragma once

#include "base/arena.h"

constexpr int IMPORT_SIZE_LIMIT = 4 * 1024 * 1024;

struct import_request {
	const char *path; /* for messages */
	const char *json;
	size_t size;
	/* The container's capabilities, each from find_capability_by_name(). */
	const char *const *capabilities;
	size_t capability_count;
};

/* All strings are escaped for a terminal. */
struct import_result {
	const char *error; /* if set, the other members are empty */
	const char *policy;
	/* Differences from the JSON profile. `policy` repeats them as comments. */
	const char *const *notes;
	size_t note_count;
};

struct import_result import_seccomp(struct arena *arena, const struct import_request *request);

/* Returns "CAP_SYS_ADMIN" for that name or "sys_admin", and nullptr for an unknown capability. */
const char *find_capability_by_name(const char *name);
