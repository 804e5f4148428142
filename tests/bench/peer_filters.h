/* Syscall rules compiled by libseccomp and by kafel, to compare sizes. */
#pragma once

#include "base/arena.h"
#include "compiler/model/syscalls.h"
#include "tests/support/random.h"

enum peer_task {
	/* ENOSYS for numbers outside the table too, as far as the peer can say that. */
	PEER_SAME_VERDICTS,
	/* Only the rules: an unknown number gets the default, as their users would have it. */
	PEER_PLAIN_POLICY,
};

/*
 * The smaller of libseccomp's list and its binary tree. It takes one comparison for each argument
 * of a rule, and no exception to another rule; a call that needs more gets a bare verdict, which
 * can only make its filter smaller. The filter is empty if libseccomp does not finish.
 */
struct filter compile_with_libseccomp(struct arena *arena, const struct syscall_rules *rules,
				      enum peer_task task);

/* The rules as libseccomp takes them, translated beforehand so that this is not timed. */
struct libseccomp_job *libseccomp_prepare(struct arena *arena, const struct syscall_rules *rules,
					  enum peer_task task);
/* Builds the filter and exports it to `descriptor`. */
void libseccomp_run(const struct libseccomp_job *job, bool as_tree, int descriptor);
/* Empty if libseccomp does not finish. */
struct filter libseccomp_export(struct arena *arena, const struct libseccomp_job *job,
				bool as_tree);

/* Does the loader find libkafel.so? */
bool kafel_is_present(void);
/* For the host's architecture. */
struct filter compile_with_kafel(struct arena *arena, const struct syscall_rules *rules,
				 enum peer_task task);

/* An allow-list or a deny-list of any density, by call or by group, with conditions on the real
 * arguments that all three compilers can express. */
struct syscall_rules generate_random_profile(struct arena *arena, struct random *random,
					     enum arch arch);

/* Has every call an unconditional `allow`? Then a peer's default is to allow. */
bool is_deny_list(const struct syscall_rules *rules);
