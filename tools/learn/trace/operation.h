/*
 * Decodes a traced syscall into file, port and scope operations. Strings are in the call's arena;
 * use operation_copy() to keep them.
 */
#pragma once

#include "tools/learn/trace/tracer.h"

/* Masks the flags out of the `type` argument of socket(). */
constexpr int SOCKET_TYPE_BITS = 0xf;

enum operation_kind {
	OPERATION_FILE,
	OPERATION_PORT,
	OPERATION_SCOPE,
	OPERATION_SYSCALL
};

struct operation {
	enum operation_kind kind;
	uint64_t rights; /* rights of the language, as Landlock's bits of this kind */

	/* A resolved absolute path, the address of a port, or the object of a scope. */
	const char *target;
	const char *unresolved_path; /* absolute, with symbolic links unresolved */
	bool changes_directory; /* creates or removes the entry, so needs the right on its parent */
	const char *created_path; /* the file or its highest ancestor that the command creates */

	uint16_t port;
	bool is_loopback;
	bool is_own; /* the command is both the only server and the only client of the port */

	struct seccomp_data call;
};

struct operations {
	struct operation *items;
	size_t count, capacity;
};

/* Returns the operations that `call` performs, in its arena. Its thread must be stopped. */
struct operations decode_operations(struct traced_call *call);
struct operation operation_copy(struct arena *arena, const struct operation *operation);

/*
 * Formats as `read "/etc/shadow"` or `ioctl(request = TIOCSCTTY)`. The result is escaped for a
 * terminal, and identical for repeated operations.
 */
const char *operation_format(struct arena *arena, const struct operation *operation);
/*
 * Returns why programs attempt this operation and tolerate its denial, or nullptr if it is not
 * known to be harmless. `description` is from operation_format().
 */
const char *find_harmless_reason(const char *description);
/*
 * Formats what follows `allow syscall`, as in "ioctl where request == TIOCSCTTY". Returns nullptr
 * for an unknown syscall.
 */
const char *format_syscall_rule(struct arena *arena, const struct seccomp_data *call);
/* Returns "" for a syscall that is not in the table. */
const char *get_syscall_name(const struct seccomp_data *call);

/* The parts of decode_operations(). */
void add_file_operations(struct traced_call *call, struct operations *operations);
void add_socket_operations(struct traced_call *call, struct operations *operations);

enum path_use {
	PATH_FOLLOWED, /* a final symbolic link is followed */
	PATH_NOT_FOLLOWED, /* a final symbolic link is itself the target */
	PATH_CREATED,
	PATH_REMOVED,
};

/* `directory` is the tracee's descriptor against which a relative `path` is resolved. */
void add_path_operation(struct traced_call *call, struct operations *operations, uint64_t rights,
			int directory, const char *path, enum path_use use);
/* Returns the port that getsockname() has just stored, or 0 after any other syscall. */
uint16_t get_bound_port(const struct traced_call *call);
