/* What every test includes: cmocka, scratch directories, and running programs. */
#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

#include <cmocka.h>

#include "base/arena.h"

/* Lives until the test program ends. Every string below comes from it. */
struct arena *get_test_arena(void);
#define FORMAT(...) arena_format(get_test_arena(), __VA_ARGS__)

/* Skips the test and prints the reason. */
#define SKIP(...) (print_message("SKIP: %s\n", FORMAT(__VA_ARGS__)), skip())
/* These skip the test, and print the reason, if the requirement is not met. */
void require_root(const char *purpose);
void require_landlock_abi(int abi);
void require_user_namespaces(void);
void require_program(const char *path);
void require_no_emulator(const char *reason);

void expect_contains_at(const char *text, const char *part, const char *file, int line);
#define assert_contains(text, part) expect_contains_at(text, part, __FILE__, __LINE__)

/* With THOROUGH set in the environment, tests that sample their cases try them all. */
bool is_thorough(void);

/* One test for each row of a table whose rows have a `name`; the row is the test's state. */
#define ROW_TESTS(tests, rows, function) \
	struct CMUnitTest tests[ARRAY_LEN(rows)]; \
	for (size_t row_ = 0; row_ < ARRAY_LEN(rows); row_++) \
		(tests)[row_] = (struct CMUnitTest) \
		{ \
			(rows)[row_].name, function, .initial_state = (void *)&(rows)[row_] \
		}

/* The user that unprivileged programs run as: nobody if the tests run as root, else their own. */
uid_t get_test_user(void);
/* A new empty directory of that user, removed when the test program ends. */
const char *create_scratch_directory(void);
/* Writes a file of that user and returns its path. */
const char *write_file(const char *directory, const char *name, const char *text);
/* Fails the test if the file cannot be read. `ret_size` may be nullptr. */
char *read_file(const char *path, size_t *ret_size);

/* A file of the source tree. */
const char *get_source_path(const char *relative);
/* Returns the content of the file `name` in tests/scripts. */
const char *load_script(const char *name);
/* Returns a copy of tests/scripts that the test user can read. Confined programs cannot. */
const char *get_scripts_directory(void);
/* A file of the reference directory beside the source tree; skips the test if it is absent. */
const char *get_reference_path(const char *relative);
/* A program from the build's bin/, at a path that the test user can reach. */
const char *get_program_path(const char *name);
#ifdef __SANITIZE_ADDRESS__
#define IS_SANITIZED true
#else
#define IS_SANITIZED false
#endif
/* Replaces the program `name` with its unsanitized build: sanitizers need access that some profiles
 * deny. */
void use_unsanitized(const char *name);

struct run_options {
	const char *input; /* stdin; nullptr is empty */
	const char *directory; /* the working directory */
	const char *const *environment; /* "NAME=VALUE" to add, ending in nullptr */
	bool unprivileged; /* as get_test_user() */
	void (*before_exec)(void);
	int (*wait_for)(pid_t child); /* replaces waitpid(), and returns the wait status */
};

struct run_result {
	int status; /* the exit status, or 128 + the signal */
	const char *out, *err;
};

/* Runs a program, found through PATH, and waits for it to exit. */
struct run_result run_argv(struct run_options options, const char *const *argv);
#define ARGUMENTS(...) ((const char *const[]){ __VA_ARGS__, nullptr })
#define RUN_WITH(options, ...) run_argv(options, ARGUMENTS(__VA_ARGS__))
#define RUN(...) RUN_WITH((struct run_options){ 0 }, __VA_ARGS__)

/* Shows the program's output when the status is not the expected one. */
void expect_status_at(struct run_result result, int status, const char *file, int line);
#define assert_status(result, status) expect_status_at(result, status, __FILE__, __LINE__)
