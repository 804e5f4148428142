/*
 * Performs, on the command's behalf, the system calls that Landlock does not govern. A notified
 * system call is never continued: by then its path or descriptor could refer to another file. The
 * caller of each function owns any descriptor that it returns.
 */
#pragma once

#include "runtime/launch/core/plan.h"

/* A thread that is waiting in a notified call. */
struct avp_caller {
	const struct avp_plan *plan;
	int listener;
	uint64_t notification;
	int thread;
	long number;
	uint64_t arguments[6];
	char *block; /* AVP_BLOCK_SIZE bytes of scratch */
};

void avp_mediation_begin(int listener);
/* Receives one notification and sends its result. */
void avp_mediate(const struct avp_plan *plan, int listener, char *block);

/* These return the result of the system call. */
long avp_mediate_metadata(const struct avp_caller *caller);
long avp_mediate_listen(const struct avp_caller *caller);
long avp_mediate_connect(const struct avp_caller *caller);

/* Call between reading a caller's state and acting on it, since its tid may have been reused. */
bool avp_caller_is_waiting(const struct avp_caller *caller);
long avp_caller_read(const struct avp_caller *caller, uint64_t address, void *to, size_t size);
/* Returns -ENAMETOOLONG if the string does not end within `size` bytes. */
long avp_caller_read_string(const struct avp_caller *caller, uint64_t address, char *to,
			    size_t size);

/* Returns a copy of the descriptor in the first argument, or the errno that the caller would
 * get. */
int avp_caller_copy_descriptor(const struct avp_caller *caller);

/*
 * These resolve a descriptor or path as the caller would. They return an O_PATH descriptor, or the
 * errno that the caller would get. `address` is in the caller's memory; `path` is in the
 * supervisor's.
 */
int avp_caller_open_descriptor(const struct avp_caller *caller, int fd);
int avp_caller_open_path(const struct avp_caller *caller, int directory, uint64_t address,
			 int flags);
int avp_caller_open_string(const struct avp_caller *caller, int directory, const char *path,
			   int flags);
