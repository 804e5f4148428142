/* The operations of avp-probe. To add one, define a function with OPERATION() and add a row to its
 * file's table. The process is single-threaded and usually exits after one operation, so operations
 * need not close their descriptors. */
#pragma once

#include <stddef.h>
#include <stdint.h>
#include <stdio.h>

/* Success is all zero. */
struct result {
	int error;
	const char *step; /* the failed syscall, which identifies the layer that denied it */
};

struct operation {
	const char *name;
	/* The usage string: one name per argument. "[X]" is optional, and "..." repeats. */
	const char *arguments;
	const char *summary;
	/* `arguments` is nullptr-terminated. Result items go to `output`, each after a space. */
	struct result (*run)(char **arguments, FILE *output);
};

struct operation_group {
	const char *title;
	const struct operation *operations;
	size_t count;
};

#define OPERATION_GROUP(title, operations) \
	{ title, operations, sizeof(operations) / sizeof((operations)[0]) }

extern const struct operation_group file_operations_group, metadata_operations_group,
	socket_operations_group, process_operations_group, state_operations_group,
	inspection_operations_group, verdict_operations_group;

/* Runs the operation that `arguments` names, prints its result line to `out`, and returns the exit
 * status. */
int run_command_line(char **arguments, FILE *out);
void print_help(void);
/* Serves the requests of protocol.h on stdin and stdout, until EOF. */
int serve_requests(void);

/* Defines the `run` function of an operation. Either parameter may be unused. */
#define OPERATION(function) \
	static struct result function([[maybe_unused]] char **arguments, \
				      [[maybe_unused]] FILE *output)

#define SUCCESS ((struct result){ 0 })

/* The result of a call that returns a negative number and sets errno when it fails. */
struct result make_result(const char *step, long returned);
/* Like make_result(), and closes `fd`, because `while` repeats these operations in one process. */
struct result make_open_result(int fd);

/* Evaluates to the value of `call`. If that is negative, returns errno from the enclosing
 * operation. */
#define STEP(step, call) \
	({ \
		auto returned_ = (call); \
		if (returned_ < 0) \
			return make_result(step, returned_); \
		returned_; \
	})

/* These exit with status 2 on an invalid argument, so call them before any side effect. */
[[noreturn, gnu::format(printf, 1, 2)]] void fail_usage(const char *format, ...);
/* Parses numbers and named constants, joined by "|". */
uint64_t parse_value(const char *argument);
/* Returns the index of `argument` in the nullptr-terminated `choices`. */
size_t parse_choice(const char *argument, const char *const *choices);

/* Writes untrusted `bytes` as one item, with spaces, backslashes and unprintable bytes as \xHH. */
void add_escaped_item(FILE *output, const char *bytes, size_t length);
